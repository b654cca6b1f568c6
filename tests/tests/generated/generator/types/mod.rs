//! The types of parameters and members.

mod records;

use super::{Generator, Scope};
use crate::case::{DefaultKind, Member, MemberForm, Record, TypeId, UserType};

const NUMBERS: &str = "«bool¦char¦signed char¦unsigned char¦short¦unsigned short¦int¦int¦unsigned¦long¦
    unsigned long long¦size_t¦ptrdiff_t¦float¦float¦double¦__int128¦unsigned __int128¦char16_t¦wchar_t»";
const OTHER_BUILT_INS: &str =
    "«float2¦float3¦int4¦uchar3¦double2¦void*¦const void*¦const char* const*¦
    cudaTextureObject_t¦If<true, int (*)(float)>::type¦If<true, const short (*)[3]>::type»";

/// A type, as it is written at the top level of the file.
#[derive(Clone, Default)]
pub(super) struct TypeName {
    pub spelling: String,
    /// The user's type at the bottom of its pointers and arrays.
    pub mentions: Option<TypeId>,
    kind: Kind,
    /// How deep records nest in it. This bounds its size.
    depth: usize,
    /// A type with a constructor cannot be in a union or in an anonymous struct.
    has_constructor: bool,
    default: DefaultKind,
    may_be_misplaced: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    /// A number or an enum.
    Number,
    /// A struct or class.
    Class,
    #[default]
    Other,
}

impl Generator {
    pub(super) fn add_type(&mut self) {
        let scope = self.scope();
        let name = match self.dice.below(14) {
            0..=2 => self.add_enum(&scope),
            3 | 4 => self.add_deduced_type(&scope),
            5 => self.add_pointer_to_incomplete(&scope),
            6 => self.add_namesake_of_cudas(),
            _ => self.add_record(&scope),
        };
        self.type_names.push(name);
    }

    pub(super) fn parameter_type(&mut self) -> TypeName {
        // This header makes every compile much slower, so it is rare.
        if self.one_in(150) {
            self.case.source += "#include <cuda_fp16.h>\n";
            return TypeName {
                spelling: self.expand("«__half¦const __half2*»"),
                ..TypeName::default()
            };
        }
        let mut ty = match self.dice.below(4) {
            0 => self.built_in_type(),
            // The last type is the likeliest to hold the others.
            1 => self.type_names[self.type_names.len() - 1].clone(),
            _ => self.dice.pick(&self.type_names),
        };
        let declarator = self.expand("«¦¦¦¦¦*¦*¦const*¦**¦* __restrict__¦volatile*¦const&»");
        ty.spelling = format!("{} {declarator}", ty.spelling);
        ty
    }

    fn built_in_type(&mut self) -> TypeName {
        if self.one_in(4) {
            return TypeName { spelling: self.expand(OTHER_BUILT_INS), ..TypeName::default() };
        }
        self.number_type()
    }

    fn number_type(&mut self) -> TypeName {
        TypeName { spelling: self.expand(NUMBERS), kind: Kind::Number, ..TypeName::default() }
    }

    fn register(&mut self, ty: UserType) -> Option<TypeId> {
        self.case.types.push(ty);
        Some(self.case.types.len() - 1)
    }

    fn add_enum(&mut self, scope: &Scope) -> TypeName {
        let (declaration, mut ty) = self.enum_declaration();
        self.write(scope, &declaration);
        ty.spelling.insert_str(0, &scope.prefix);
        ty
    }

    fn enum_declaration(&mut self) -> (String, TypeName) {
        let name = format!("E{}", self.number());
        let (integer, value) = self.dice.pick(&[
            ("", "«1¦-1¦0x7fffffff¦0x80000000u¦1ll << 40¦-(1ll << 40)»"),
            (": int", "«1¦2¦-1¦-2147483647 - 1»"),
            (": bool", "«false¦true»"),
            (": char", "«'a'¦'}'»"),
            (": signed char", "«1¦-128¦127»"),
            (": unsigned char", "«1¦128¦255»"),
            (": short", "«1¦-300¦32767»"),
            (": unsigned short", "«1¦65535»"),
            (": unsigned", "«1¦0xffffffff»"),
            (": long long", "«1¦-1¦1ll << 62»"),
            (": unsigned long", "«1¦~0ul¦1ul << 63»"),
            (": __int128", "«1¦-1¦(__int128)1 << 100¦-((__int128)3 << 70)¦~0ull»"),
            (": unsigned __int128", "«1¦~0ull¦~(unsigned __int128)0¦(unsigned __int128)5 << 64»"),
        ]);
        let enumerators: Vec<_> = (0..self.dice.pick(&[0, 1, 1, 2, 2, 3, 3, 3]))
            .map(|index| format!("{name}_{index}"))
            .collect();
        let list: String = enumerators.iter().map(|name| format!("{name} = {value}, ")).collect();
        let keyword = if integer.is_empty() { "enum" } else { "«enum¦enum class¦enum struct»" };
        let declaration = self.expand(&format!("{keyword} {name} {integer} {{ {list} }};"));
        let mentions = self.register(UserType::Enum(enumerators));
        (
            declaration,
            TypeName { spelling: name, mentions, kind: Kind::Number, ..TypeName::default() },
        )
    }

    /// A type that changes if a function's body does.
    fn add_deduced_type(&mut self, scope: &Scope) -> TypeName {
        let number = self.number();
        let result = self.expand("«double¦short¦unsigned¦long long¦float»");
        let pattern = format!(
            "«$FUNCTION «$DEDUCED make@(float x) $NOEXCEPT¦auto make@(float x) -> «auto¦decltype(auto)»»
                {{ return ({result})x; }}¦
              $TEMPLATE $SPECIFIERS $DEDUCED make@(T x) $REQUIRES {{ return ({result})x; }}¦
              $FUNCTION auto* make@(float x) {{ return ({result}*)nullptr; }}¦
              $FUNCTION «auto&¦auto&&¦DEDUCED» at@({result}* p) {{ return *p; }}
                $FUNCTION auto make@(float x) {{ return at@(nullptr); }}¦
              struct Maker@ {{ static $DEVICE $DEDUCED get() {{ return ({result})1; }} }};
                $DEVICE decltype(Maker@::get()) make@(float);»
             «using D@ = decltype(make@(1.f));¦typedef decltype(make@(1.f)) D@;¦
              using D@ = Pick<sizeof(decltype(make@(1.f))) == sizeof({result}), float, int>::type;¦
              template <class> struct Is@ {{ using type = int; }}; template <> struct Is@<void> {{ using type = char; }};
                using D@ = Is@<decltype(make@(1.f))>::type;»"
        );
        // The alias may be `const`, which a member could not be without an initialiser.
        let declaration = self.expand(&pattern.replace('@', &number)).replace("const auto", "auto");
        self.write(scope, &declaration);
        TypeName { spelling: format!("{}D{number}", scope.prefix), ..TypeName::default() }
    }

    fn add_pointer_to_incomplete(&mut self, scope: &Scope) -> TypeName {
        let pattern = "struct Later@; «using P@ = Later@*;¦
            template <class T> struct Box@ { T value; }; using P@ = Box@<Later@>*;¦
            template <class T> struct Box@ { static_assert(sizeof(T) == 0); }; using P@ = const Box@<int>*;¦
            template <class T> struct Box@; using P@ = Box@<float>*;»";
        let number = self.number();
        let declaration = self.expand(&pattern.replace('@', &number));
        self.write(scope, &declaration);
        let mentions = self.register(UserType::Incomplete);
        TypeName { spelling: format!("{}P{number}", scope.prefix), mentions, ..TypeName::default() }
    }

    /// A struct with the name and size of one of CUDA's, and other members.
    fn add_namesake_of_cudas(&mut self) -> TypeName {
        let (name, ty, count) = self.dice.pick(&[
            ("float3", "int", 3),
            ("int2", "float", 2),
            ("uchar4", "signed char", 4),
            ("dim3", "float", 3),
            ("double2", "long", 2),
            ("__half", "short", 1),
        ]);
        let number = self.number();
        let mut record = Record::default();
        let mut body = String::new();
        for index in 0..count {
            let name = format!("m{number}_{index}");
            body += &format!("{ty} {name}; ");
            record.members.push(Member {
                name,
                form: MemberForm::Field,
                mentions: None,
                initialiser: None,
            });
        }
        let keyword = self.dice.pick(&["namespace", "struct"]);
        self.write(
            &Scope::global(),
            &format!("{keyword} geo{number} {{ struct {name} {{ {body}}}; }};"),
        );
        let mentions = self.register(UserType::Record(record));
        TypeName {
            spelling: format!("geo{number}::{name}"),
            mentions,
            depth: 1,
            ..TypeName::default()
        }
    }
}
