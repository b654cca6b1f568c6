//! The host stubs that the front end writes beside a file's device code.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

/// What a compile tells the host of one kernel or variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stub {
    /// Its symbol in the PTX.
    pub symbol: String,
    pub declared: Declared,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Declared {
    Kernel {
        /// A mangled name with the parameter types, for an `extern "C"` kernel too. A template's
        /// has expressions in their place, so the types that these came to follow it.
        types: String,
        /// Where each parameter lies among the kernel's arguments.
        offsets: Vec<u64>,
        /// The qualified name of an `extern "C"` kernel in a namespace, which its symbol lacks.
        scoped_name: Option<String>,
    },
    Variable {
        bytes: u64,
        /// In relocatable code, such a variable is another file's.
        is_extern: bool,
    },
}

/// One for each kernel and instance, and then for each variable.
pub(crate) fn stubs(text: &str) -> Vec<Stub> {
    let mut file = StubFile::default();
    for arguments in text.split("__cudaRegisterEntry(").skip(1) {
        file.symbols.extend(registration(arguments));
    }
    for line in text.lines().filter(|line| line.starts_with("typedef ")) {
        file.typedefs.extend(mangled_words(line).last().map(|name| (name, line)));
    }
    let mut stubs = Vec::new();
    for function in text.split("__device_stub_").skip(1) {
        stubs.extend(file.kernel(function));
    }
    for arguments in text.split("__shadow_var(").skip(1) {
        stubs.extend(variable(arguments));
    }
    stubs
}

#[derive(Default)]
struct StubFile<'a> {
    /// A stub launches an expression, and that expression is registered under the symbol.
    symbols: HashMap<&'a str, &'a str>,
    /// The line that defines each mangled name that stands for a type.
    typedefs: HashMap<&'a str, &'a str>,
}

impl StubFile<'_> {
    /// `None` for a declaration or a call, which launches nothing.
    fn kernel(&self, function: &str) -> Option<Stub> {
        let (mangled, rest) = function.split_at(function.find('(')?);
        let (setup, launch) = rest.split_once("__cudaLaunch(((char *)")?;
        let expression = parenthesised(launch)?;
        let symbol = self.symbols.get(expression)?;
        let offsets = setup.split("__cudaSetupArg").skip(1).map(offset).collect::<Option<_>>()?;
        let mut types = format!("{mangled}{}", self.with_typedefs(parenthesised(setup)?));
        // The spacing depends on the columns of the source.
        types.retain(|c| !c.is_whitespace());
        let scoped_name = scoped_name(expression, symbol);
        let declared = Declared::Kernel { types, offsets, scoped_name };
        Some(Stub { symbol: (*symbol).to_owned(), declared })
    }

    fn with_typedefs(&self, parameters: &str) -> String {
        let mut text = parameters.to_owned();
        let mut seen = BTreeSet::new();
        let mut pending: Vec<_> = mangled_words(parameters).collect();
        while let Some(name) = pending.pop() {
            if let Some(line) = self.typedefs.get(name)
                && seen.insert(name)
            {
                text += line;
                pending.extend(mangled_words(line));
            }
        }
        text
    }
}

/// From `((void ( *)(int))outer::symbol)`.
fn scoped_name(expression: &str, symbol: &str) -> Option<String> {
    let (_, name) = expression.strip_suffix(')')?.rsplit_once(')')?;
    let is_scoped = name.strip_suffix(symbol)?.ends_with("::");
    is_scoped.then(|| name.replace("_NV_ANON_NAMESPACE::", ""))
}

fn mangled_words(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("_Z").filter_map(|(at, _)| {
        let starts_word = !text[..at].ends_with(is_in_word);
        starts_word.then(|| text[at..].split(|c| !is_in_word(c)).next().unwrap_or_default())
    })
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The expression and the symbol in `__T1, (expression), symbol, (-1));`.
fn registration(arguments: &str) -> Option<(&str, &str)> {
    let (_, rest) = arguments.split_once(", ")?;
    let expression = parenthesised(rest)?;
    let symbol = rest[expression.len()..].split(',').nth(1)?;
    Some((expression, symbol.trim()))
}

/// From `symbol,::name), 0, 4UL, 0, 0);`, where the first number is 1 for `extern`.
fn variable(arguments: &str) -> Option<Stub> {
    let (symbol, rest) = arguments.split_once(',')?;
    let mut numbers = rest.split_once(");")?.0.rsplit(", ").skip(2);
    let bytes = number(numbers.next()?)?;
    let is_extern = numbers.next()? != "0";
    Some(Stub { symbol: symbol.to_owned(), declared: Declared::Variable { bytes, is_extern } })
}

/// From `Simple(__par1, 8UL);`.
fn offset(call: &str) -> Option<u64> {
    number(call.split_once(';')?.0.rsplit_once(", ")?.1)
}

fn number(with_suffix: &str) -> Option<u64> {
    with_suffix.trim_end_matches(|c: char| !c.is_ascii_digit()).parse().ok()
}

/// The start of `text`, up to the parenthesis that closes its first.
fn parenthesised(text: &str) -> Option<&str> {
    let mut depth = 0_usize;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => depth += 1,
            b')' if depth <= 1 => return Some(&text[..=at]),
            b')' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_have_their_types_and_offsets_and_variables_their_sizes() {
        let text = "typedef long _ZN1W4typeE;\n\
            extern void __device_stub__Z1kcl(char, _ZN1W4typeE);\n\
            void __device_stub__Z1kcl(char __par0, _ZN1W4typeE __par1){__cudaLaunchPrologue(2);\
            __cudaSetupArgSimple(__par0, 0UL);__cudaSetupArg(__par1, 8UL);\
            __cudaLaunch(((char *)((void ( *)(char, long))k)), 0U);}\n\
            void k( char __cuda_0,long __cuda_1)\n{__device_stub__Z1kcl( __cuda_0,__cuda_1); }\n\
            static void f( void **__T1) { __cudaRegisterEntry(__T1, ((void ( *)(char, long))k), k, (-1)); \
            __cudaRegisterVariable(__T1, __shadow_var(_Z1vIiiE,(::v<int, int> )), 0, 4UL, 0, 0); \
            __cudaRegisterVariable(__T1, __shadow_var(elsewhere,::elsewhere), 1, 4UL, 0, 0); }";
        let types = "_Z1kcl(char__par0,_ZN1W4typeE__par1)typedeflong_ZN1W4typeE;".to_owned();
        let expected = [
            Stub {
                symbol: "k".into(),
                declared: Declared::Kernel { types, offsets: vec![0, 8], scoped_name: None },
            },
            Stub {
                symbol: "_Z1vIiiE".into(),
                declared: Declared::Variable { bytes: 4, is_extern: false },
            },
            Stub {
                symbol: "elsewhere".into(),
                declared: Declared::Variable { bytes: 4, is_extern: true },
            },
        ];
        assert_eq!(stubs(text), expected);
    }
}
