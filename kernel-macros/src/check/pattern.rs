//! The pattern of a dtype family, such as `cast_{From}_{To}`, and the names that match it.

use kernel_manifest::Scalar;

use crate::names::scalar_word;

const MOST_PLACEHOLDERS: usize = 4;

/// A wrapper's name, with placeholders where it spells dtypes.
pub(super) struct Pattern<'a> {
    /// The text around the placeholders: `cast_`, `_` and an empty one in `cast_{From}_{To}`.
    literals: Vec<&'a str>,
    /// The names in braces. There is at least one.
    pub placeholders: Vec<&'a str>,
    spellings: Vec<DtypeSpelling>,
}

/// One way in which the name of a kernel can spell a dtype.
struct DtypeSpelling {
    text: String,
    dtype: Scalar,
}

impl<'a> Pattern<'a> {
    /// The error is a message for the user.
    pub(super) fn parse(text: &'a str) -> Result<Self, String> {
        let mut pieces = text.split('{');
        let mut literals = vec![pieces.next().unwrap_or_default()];
        let mut placeholders = Vec::new();
        for piece in pieces {
            let (placeholder, literal) = piece.split_once('}').ok_or_else(syntax_message)?;
            if placeholder.is_empty() || placeholders.contains(&placeholder) {
                return Err(syntax_message());
            }
            placeholders.push(placeholder);
            literals.push(literal);
        }
        if !(1..=MOST_PLACEHOLDERS).contains(&placeholders.len()) {
            return Err(syntax_message());
        }
        Ok(Self { literals, placeholders, spellings: dtype_spellings() })
    }

    /// The dtype that `name` has for each placeholder, if it matches.
    pub(super) fn dtypes_in(&self, name: &str) -> Option<Vec<Scalar>> {
        self.match_rest(name, &self.literals)
    }

    /// Matches the end of a name against the last `literals`, with a dtype between each two.
    fn match_rest(&self, text: &str, literals: &[&str]) -> Option<Vec<Scalar>> {
        let (literal, later_literals) = literals.split_first()?;
        let rest = text.strip_prefix(literal)?;
        if later_literals.is_empty() {
            return if rest.is_empty() { Some(Vec::new()) } else { None };
        }
        for spelling in &self.spellings {
            if let Some(after_dtype) = rest.strip_prefix(&spelling.text)
                && let Some(mut dtypes) = self.match_rest(after_dtype, later_literals)
            {
                dtypes.insert(0, spelling.dtype);
                return Some(dtypes);
            }
        }
        None
    }
}

fn syntax_message() -> String {
    format!(
        "a pattern is a wrapper's name with 1 to {MOST_PLACEHOLDERS} different type \
         parameters in braces, such as \"cast_{{From}}_{{To}}\""
    )
}

fn dtype_spellings() -> Vec<DtypeSpelling> {
    let mut spellings = Vec::new();
    for &dtype in Scalar::ALL {
        spellings.push(DtypeSpelling { text: scalar_word(dtype), dtype });
        for &alias in dtype.dtype_aliases() {
            spellings.push(DtypeSpelling { text: alias.to_owned(), dtype });
        }
    }
    spellings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_dtypes_in_order() {
        let pattern = Pattern::parse("cast_{From}_{To}").unwrap();
        assert_eq!(pattern.dtypes_in("cast_fp8_e4m3_f32").unwrap(), [Scalar::F8E4M3, Scalar::F32]);
        assert_eq!(pattern.dtypes_in("cast_half_f32_strided"), None);
    }

    #[test]
    fn malformed_patterns_are_refused() {
        for text in ["k", "k_{}", "k_{T", "k_{T}_{T}", "{A}{B}{C}{D}{E}"] {
            assert!(Pattern::parse(text).is_err(), "{text}");
        }
    }
}
