//! Structs, classes and unions.

use super::{Kind, TypeName};
use crate::{
    case::{DefaultKind, Member, MemberForm, Record, TypeId, UserType},
    generator::{Generator, Scope},
};

/// Deeper nesting could pass the size that a kernel's parameters may have.
const DEEPEST_PART: usize = 2;

/// A record while its members are being chosen.
#[derive(Default)]
struct Draft {
    /// Declarations that must come before the record.
    before: String,
    body: String,
    record: Record,
    depth: usize,
    has_constructor: bool,
    /// Whether it may have a member or a base that is not public.
    hides_parts: bool,
    enums: Vec<TypeId>,
}

impl Generator {
    pub(super) fn add_record(&mut self, scope: &Scope) -> TypeName {
        let name = format!("S{}", self.number());
        let mut draft = Draft::default();
        let is_union = self.one_in(7);
        let mut bases = String::new();
        if is_union {
            self.add_union_members(&mut draft);
        } else {
            bases = self.bases(&mut draft);
            for _ in 0..self.dice.pick(&[0, 1, 2, 3, 3, 4, 5]) {
                self.add_member(&mut draft);
            }
            // nvcc cannot pass a class whose only members have no address.
            let members = &draft.record.members;
            if !members.is_empty() && members.iter().all(|m| m.form == MemberForm::FieldOrNothing) {
                let ty = self.number_type();
                self.declare_member(&mut draft, &ty, "", MemberForm::Field);
            }
            if self.one_in(15) {
                draft.body += &format!("public: $DEVICE {name}() {{}} ");
                draft.has_constructor = true;
                draft.record.default = draft.record.default.max(DefaultKind::Indeterminate);
            }
        }
        let keyword =
            if is_union { "union" } else { self.dice.pick(&["struct", "struct", "class"]) };
        if draft.has_constructor && (draft.hides_parts || keyword == "class") {
            draft.record.default = draft.record.default.max(DefaultKind::ConstantIfEvaluated);
        }
        let attribute = self.expand("«¦¦¦¦¦__attribute__((packed))¦alignas(64)¦__align__(32)»");
        draft.record.may_be_misplaced |= attribute.contains("packed");
        let body = format!("{{ friend struct ::Oracle; {} }}", draft.body);
        // Inside a derived class, the plain name could mean a private base.
        let mut spelling = format!("::{}{name}", scope.prefix);
        let mut definition = format!("{keyword} {attribute} {name} {bases} {body};");
        if self.one_in(6) {
            definition.insert_str(0, "template <class, int> ");
            self.case.enums_in_templates.append(&mut draft.enums);
            // The compiler can refuse the initialiser in a template's anonymous union.
            if draft.has_constructor && draft.body.contains("union {") {
                draft.record.default = draft.record.default.max(DefaultKind::ConstantIfEvaluated);
            }
            spelling += &self.expand("<«float¦Tag¦const char*», «1¦-2»>");
        }
        if self.one_in(8) {
            draft.record.may_be_misplaced = true;
            definition =
                format!(r#"_Pragma("pack(push, «1¦2¦4»)") {definition} _Pragma("pack(pop)")"#);
        }
        let declaration = self.expand(&(draft.before + &definition));
        self.write(scope, &declaration);
        TypeName {
            spelling,
            kind: if is_union { Kind::Other } else { Kind::Class },
            depth: draft.depth + 1,
            has_constructor: draft.has_constructor,
            default: draft.record.default,
            may_be_misplaced: draft.record.may_be_misplaced,
            mentions: self.register(UserType::Record(draft.record)),
        }
    }

    fn bases(&mut self, draft: &mut Draft) -> String {
        let mut bases = Vec::new();
        if let Some(base) = self.earlier_type(2).filter(|ty| ty.kind == Kind::Class) {
            if let Some(UserType::Record(record)) = base.mentions.map(|id| &self.case.types[id]) {
                draft.record.members.extend_from_slice(&record.members);
            }
            draft.holds(&base);
            let access = self.dice.pick(&["public", "public", "private"]);
            draft.hides_parts |= access != "public";
            bases.push(format!("{access} {}", base.spelling));
        }
        if self.one_in(6) {
            let name = format!("Base{}", self.number());
            let mut base = Draft::default();
            if self.one_in(2) {
                let ty = self.built_in_type();
                self.declare_member(&mut base, &ty, "", MemberForm::Field);
            }
            draft.before += &format!("struct {name} {{ {} }}; ", base.body);
            draft.record.members.extend(base.record.members);
            bases.insert(self.dice.below(bases.len() + 1), format!("public {name}"));
        }
        if bases.is_empty() { String::new() } else { format!(": {}", bases.join(", ")) }
    }

    fn add_member(&mut self, draft: &mut Draft) {
        if self.one_in(3) {
            let access = self.dice.pick(&["public", "private", "protected"]);
            draft.hides_parts |= access != "public";
            draft.body += &format!("{access}: ");
        }
        match self.dice.below(20) {
            0 | 1 => self.add_bit_field(draft),
            2 => {
                draft.body += "public: union { ";
                self.add_union_members(draft);
                draft.body += "}; ";
            }
            3 => self.add_member_of_unnamed_type(draft),
            4 | 5 => self.add_overlapping_member(draft),
            6 => {
                let (declaration, ty) = self.enum_declaration();
                draft.body += &declaration;
                draft.enums.extend(ty.mentions);
                self.declare_member(draft, &ty, "", MemberForm::Field);
            }
            7 => {
                let pattern = "«static constexpr int limit@ = 3;¦using Alias@ = int;¦
                    $DEVICE int get@() const $NOEXCEPT { return 1; }¦static int shared@;» ";
                draft.body += &pattern.replace('@', &self.number());
            }
            8 if self.one_in(6) => {
                draft.record.may_be_misplaced = true;
                let ty = TypeName { spelling: "long double".to_owned(), ..TypeName::default() };
                self.declare_member(draft, &ty, "", MemberForm::FieldOrBytes);
            }
            12 if self.one_in(2) => {
                let ty = self.earlier_type(3).unwrap_or_else(|| self.built_in_type());
                let ty = self.realigned(draft, ty);
                self.declare_member(draft, &ty, "", MemberForm::Field);
            }
            8..=11 => self.add_initialised_member(draft),
            _ => {
                let mut ty = self.earlier_type(2).unwrap_or_else(|| self.built_in_type());
                if self.one_in(5) {
                    let spelling = format!("{} «*¦const*»", ty.spelling);
                    ty = TypeName { spelling, mentions: ty.mentions, ..TypeName::default() };
                }
                let suffix = "«¦¦¦¦[2]¦[1][3]» «¦¦¦¦¦¦__attribute__((aligned(16)))»";
                self.declare_member(draft, &ty, suffix, MemberForm::Field);
            }
        }
    }

    fn add_union_members(&mut self, draft: &mut Draft) {
        for _ in 0..1 + self.dice.below(2) {
            let ty = self.earlier_type(3).filter(|ty| !ty.has_constructor);
            let ty = ty.unwrap_or_else(|| self.built_in_type());
            self.declare_member(draft, &ty, "«¦¦[3]»", MemberForm::Field);
        }
        match self.dice.below(4) {
            0 => self.add_constant_member(draft, ""),
            1 => {
                draft.body += "public: struct { ";
                for _ in 0..2 {
                    let mut ty = self.built_in_type();
                    if self.one_in(4) {
                        ty = self.realigned(draft, ty);
                    }
                    self.declare_member(draft, &ty, "", MemberForm::Field);
                }
                draft.body += "}; ";
            }
            _ => {}
        }
    }

    /// A typedef can lower an alignment as well as raise it.
    fn realigned(&mut self, draft: &mut Draft, ty: TypeName) -> TypeName {
        draft.record.may_be_misplaced = true;
        let spelling = format!("Realigned{}", self.number());
        draft.before +=
            &format!("typedef {} {spelling} __attribute__((aligned(«1¦2¦4¦32»))); ", ty.spelling);
        TypeName { spelling, ..ty }
    }

    fn add_bit_field(&mut self, draft: &mut Draft) {
        // None fills its type: the compiler reports that as a plain member, but refuses `offsetof`.
        let width = self.dice.pick(&[1, 3, 6, 7]);
        let spelling = self.expand("«int¦unsigned¦unsigned char¦long long»");
        let ty = TypeName { spelling, ..TypeName::default() };
        self.declare_member(draft, &ty, &format!(": {width}"), MemberForm::Bits(width));
        draft.body += "«¦¦¦int : 0;¦unsigned : 5;» ";
    }

    fn add_member_of_unnamed_type(&mut self, draft: &mut Draft) {
        let mut inner = Draft::default();
        for _ in 0..2 {
            let ty = self.earlier_type(3).unwrap_or_else(|| self.built_in_type());
            self.declare_member(&mut inner, &ty, "", MemberForm::Field);
        }
        let ty = TypeName {
            spelling: format!("struct «¦¦__align__(32)» {{ {} }}", inner.body),
            kind: Kind::Other,
            depth: inner.depth + 1,
            has_constructor: inner.has_constructor,
            default: inner.record.default,
            may_be_misplaced: inner.record.may_be_misplaced,
            mentions: self.register(UserType::Record(inner.record)),
        };
        self.declare_member(draft, &ty, "", MemberForm::Field);
    }

    /// An empty member or a class, which may share its bytes with the members after it.
    fn add_overlapping_member(&mut self, draft: &mut Draft) {
        draft.record.may_be_misplaced = true;
        if let Some(ty) = self.earlier_type(1).filter(|ty| ty.kind == Kind::Class)
            && let Some(UserType::Record(record)) = ty.mentions.map(|id| &self.case.types[id])
            // nvcc can crash on such a member if it has one like it inside.
            && record.members.iter().all(|member| member.form != MemberForm::FieldOrNothing)
        {
            let is_empty = record.members.is_empty();
            let form = if is_empty { MemberForm::FieldOrNothing } else { MemberForm::FieldOrBytes };
            draft.body += "[[no_unique_address]] ";
            // nvcc's constants of such a class can have its members in other places.
            draft.record.default = draft.record.default.max(DefaultKind::ConstantIfEvaluated);
            self.declare_member(draft, &ty, "", form);
            return;
        }
        let spelling = format!("Empty{}", self.number());
        draft.before += &format!("struct {spelling} {{}}; ");
        let mentions = self.register(UserType::Record(Record::default()));
        let ty = TypeName { spelling, mentions, ..TypeName::default() };
        if self.one_in(3) {
            self.declare_member(draft, &ty, "", MemberForm::Field);
        } else {
            draft.body += "[[no_unique_address]] ";
            self.declare_member(draft, &ty, "", MemberForm::FieldOrNothing);
        }
    }

    fn add_initialised_member(&mut self, draft: &mut Draft) {
        if !self.one_in(8) {
            return self.add_constant_member(draft, "«¦¦¦const»");
        }
        let function = format!("lane{}", self.number());
        draft.before += &format!("$DEVICE inline int {function}() {{ return threadIdx.x; }} ");
        let ty = TypeName { spelling: "int".to_owned(), ..TypeName::default() };
        self.declare_member(draft, &ty, &format!("= {function}()"), MemberForm::Field);
        draft.has_constructor = true;
        draft.record.default = DefaultKind::NotConstant;
    }

    /// A number or an enum with a constant initialiser.
    fn add_constant_member(&mut self, draft: &mut Draft, qualifier: &str) {
        let number = self.earlier_type(2).filter(|ty| ty.kind == Kind::Number);
        let ty = number.unwrap_or_else(|| self.number_type());
        let value =
            if ty.mentions.is_some() { "0 + ($TRUE)" } else { "«1¦-1¦2.5¦0¦Tag{100}.value»" };
        let initialiser = self.expand(&format!("({})({value})", ty.spelling));
        draft.body += &format!("{qualifier} ");
        let suffix = format!("«= {initialiser}¦{{{initialiser}}}»");
        self.declare_member(draft, &ty, &suffix, MemberForm::Field).initialiser = Some(initialiser);
        draft.has_constructor = true;
    }

    fn declare_member<'a>(
        &mut self,
        draft: &'a mut Draft,
        ty: &TypeName,
        suffix: &str,
        form: MemberForm,
    ) -> &'a mut Member {
        let name = format!("m{}", self.number());
        draft.body += &format!("{} {name} {suffix}; ", ty.spelling);
        draft.holds(ty);
        draft.record.members.push(Member { name, form, mentions: ty.mentions, initialiser: None });
        draft.record.members.last_mut().unwrap()
    }

    /// One time in `rarity`, one of the user's types that is small enough to be a part of another.
    fn earlier_type(&mut self, rarity: usize) -> Option<TypeName> {
        if self.type_names.is_empty() || !self.one_in(rarity) {
            return None;
        }
        Some(self.dice.pick(&self.type_names)).filter(|ty| ty.depth <= DEEPEST_PART)
    }
}

impl Draft {
    fn holds(&mut self, part: &TypeName) {
        self.depth = self.depth.max(part.depth);
        self.record.may_be_misplaced |= part.may_be_misplaced;
        self.has_constructor |= part.has_constructor;
        self.record.default = self.record.default.max(part.default);
    }
}
