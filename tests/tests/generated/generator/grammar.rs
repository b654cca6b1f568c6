//! Turns a pattern into one of the C++ texts that it stands for.
//!
//! - `«a¦b¦»` is `a`, `b` or nothing. Choices nest, and one that starts with `C++20:` is taken only
//!   under that standard. One that starts with `odd:` is taken only in a few of the cases.
//! - `$NAME` is a rule of [`RULES`].

use kernel_tests::Dice;

const CPP20_ONLY: &str = "C++20:";
const ODD: &str = "odd:";

/// What the rules rely on. `Oracle` is the friend through which private members are checked.
pub(super) const PRELUDE: &str = "\
struct Oracle;
struct Tag { int value; };
template <bool, class A, class B> struct Pick { using type = A; };
template <class A, class B> struct Pick<false, A, B> { using type = B; };
template <bool, class T = int> struct If {};
template <class T> struct If<true, T> { using type = T; };
#if __cplusplus >= 202002L
template <class T> concept Sized = requires(T* p) { sizeof(T); { p + 1 }; };
#endif
#define ON_DEVICE __device__
#define KERNEL __global__
#define DEDUCED decltype(auto)
#define BEGIN {
#define END }
";

const RULES: &[(&str, &str)] = &[
    // A constant that is true. It may stand as a template argument.
    (
        "$TRUE",
        r#"«true¦int{1} == 1¦Tag{2}.value == 2¦(2 > 1)¦1 < 2¦(4 >> 1) == 2¦1'000 != 0¦'}' != '{'¦
           sizeof("};{") == 4¦sizeof(R"x(}")x") == 3¦sizeof(Tag{}) == 4¦
           sizeof(Pick<(1 > 2), char, Pick<true, int, char>>::type) == 1¦
           C++20:requires { 1 + 1; }¦C++20:requires(int i) { { i + 1 } -> Sized; }»"#,
    ),
    // A constraint that every complete `T` meets.
    (
        "$CONSTRAINT",
        "«requires(T t) { sizeof(t); }¦requires { typename If<true, T>::type; }¦Sized<T>¦($TRUE)¦
          Sized<T> && requires(T* p) { { p + 1 } -> Sized; }¦(sizeof(T) > 0)¦
          requires { sizeof(T); } || (sizeof(T{}) > 99)¦requires(T* p) { requires Sized<T>; *p; }»",
    ),
    ("$MORE_PARAMETERS", "«¦¦, int = int{3}¦, bool = $TRUE¦, class = decltype(Tag{1})¦, class...»"),
    // The head of a template whose one argument is `T`.
    (
        "$TEMPLATE",
        "«template <«class¦typename¦C++20:Sized» T $MORE_PARAMETERS>¦
          template <class T, typename If<sizeof(T) != 0 && $TRUE>::type = 0>¦
          C++20:template <class T $MORE_PARAMETERS> requires $CONSTRAINT¦
          C++20:template <class T> requires $CONSTRAINT»",
    ),
    ("$REQUIRES", "«¦C++20:requires $CONSTRAINT»"),
    ("$DEVICE", "«__device__¦__device__¦ON_DEVICE¦__attribute__((device))»"),
    ("$GLOBAL", "«__global__¦__global__¦KERNEL¦__attribute__((global))»"),
    ("$ATTRIBUTE", r#"«¦¦¦[[maybe_unused]]¦[[deprecated("{;")]]¦__attribute__((unused))»"#),
    (
        "$SPECIFIERS",
        "«$DEVICE¦$DEVICE¦static $DEVICE¦$DEVICE inline¦__forceinline__ $DEVICE¦
          $DEVICE static inline¦$DEVICE¦static $DEVICE¦$DEVICE inline¦
          «$DEVICE¦$DEVICE¦$DEVICE __noinline__¦static __noinline__ $DEVICE»»",
    ),
    ("$FUNCTION", "$ATTRIBUTE $SPECIFIERS"),
    (
        "$NOEXCEPT",
        "«¦¦noexcept¦noexcept($TRUE)¦noexcept(noexcept(Tag{1}))¦
          C++20:noexcept([] { return true; }())»",
    ),
    (
        "$FLOAT",
        "«float¦float¦decltype(float{1})¦typename Pick<$TRUE, float, int>::type¦
          C++20:decltype([] { return 1.f; }())»",
    ),
    ("$DEFAULT", "«2¦{}¦{3}¦int{4}¦Tag{5}.value¦($TRUE) ? 6 : 7¦[] { return 8; }()»"),
    ("$DEDUCED", "«auto¦decltype(auto)¦DEDUCED¦decltype ( auto )¦const auto»"),
    ("$OPEN", "«{¦{¦{¦BEGIN»"),
    ("$CLOSE", "«}¦}¦}¦END¦};»"),
    ("$NUMBER", "«2¦3¦5¦7¦11¦13¦17¦19¦23¦29»"),
    // Inside a kernel: a place to write, and values that are known only at run time.
    ("$OUT", "o[$NUMBER]"),
    ("$VALUE", "«o[0]¦o[1]¦o[threadIdx.x]»"),
    ("$INDEX", "«(int)o[1]¦(int)threadIdx.x¦(int)blockIdx.x»"),
    ("$ALIGNED", "«¦__align__(16)¦__align__(64)¦__attribute__((aligned(256)))¦__align__(1024)»"),
];

/// The rules whose first choice is the plain one, and whose others may keep a file whole.
const HARD_RULES: [&str; 6] =
    ["$TRUE", "$MORE_PARAMETERS", "$NOEXCEPT", "$FLOAT", "$DEFAULT", "$ATTRIBUTE"];

/// The part of the grammar that one case uses. If every case had every hard form, the product would
/// give up on most, and one fault would hide the next.
pub(super) struct Grammar {
    standard: u32,
    pub has_digraphs: bool,
    has_odd_forms: bool,
    /// These rules always take their first choice.
    plain_rules: Vec<&'static str>,
}

impl Grammar {
    pub(super) fn new(standard: u32, dice: &mut Dice) -> Self {
        let mut plain_rules = Vec::new();
        for rule in HARD_RULES {
            if dice.below(2) == 0 {
                plain_rules.push(rule);
            }
        }
        let has_digraphs = dice.below(6) == 0;
        let has_odd_forms = dice.below(4) == 0;
        Self { standard, has_digraphs, has_odd_forms, plain_rules }
    }

    pub(super) fn expand(&self, pattern: &str, dice: &mut Dice) -> String {
        let mut text = String::new();
        let mut rest = pattern;
        while let Some(start) = rest.find(['«', '$']) {
            text += &rest[..start];
            rest = &rest[start..];
            let chosen;
            if rest.starts_with('«') {
                let mut choices;
                (choices, rest) = split_choices(rest);
                choices.retain(|choice| self.standard >= 20 || !choice.starts_with(CPP20_ONLY));
                choices.retain(|choice| self.has_odd_forms || !choice.starts_with(ODD));
                chosen = dice.pick(&choices).trim_start_matches(CPP20_ONLY).trim_start_matches(ODD);
            } else {
                let (name, rule) = RULES
                    .iter()
                    .find(|(name, _)| rest.starts_with(name))
                    .unwrap_or_else(|| panic!("there is no rule for {rest}"));
                rest = &rest[name.len()..];
                chosen =
                    if self.plain_rules.contains(name) { split_choices(rule).0[0] } else { rule };
            }
            text += &self.expand(chosen, dice);
        }
        text + rest
    }
}

/// The choices that `pattern` starts with, and the text after their closing `»`.
fn split_choices(pattern: &str) -> (Vec<&str>, &str) {
    let text = &pattern['«'.len_utf8()..];
    let mut choices = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, character) in text.char_indices() {
        match character {
            '«' => depth += 1,
            '»' if depth > 0 => depth -= 1,
            '¦' | '»' if depth == 0 => {
                choices.push(text[start..at].trim_start());
                start = at + character.len_utf8();
                if character == '»' {
                    return (choices, &text[start..]);
                }
            }
            _ => {}
        }
    }
    panic!("a choice is not closed: {text}");
}
