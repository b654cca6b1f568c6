//! The host stubs that the front end writes beside a file's device code.
//!
//! A host stub is the function that launches a kernel. The same file registers each kernel and
//! variable with the CUDA runtime. It is C++, but the front end prints it from a few fixed
//! patterns, so this module looks for those and needs no tokens.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::demangle::closing_parenthesis;

/// What a compile tells the host of one kernel or variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HostStub {
    /// Its symbol in the PTX.
    pub symbol: String,
    pub declared: Declared,
}

/// What a [`HostStub`] is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Declared {
    Kernel {
        /// A mangled name that holds the parameter types, even for an `extern "C"` kernel. In a
        /// template's name these may be expressions, so the parameter list and its typedefs follow.
        types: String,
        /// Where each parameter lies among the kernel's arguments.
        offsets: Vec<u64>,
        /// The qualified name of an `extern "C"` kernel in a namespace, which its symbol lacks.
        scoped_name: Option<String>,
    },
    Variable {
        bytes: u64,
        /// In relocatable code, an `extern` variable belongs to another file.
        is_extern: bool,
    },
}

/// One for each kernel and instance, and then for each variable.
pub(crate) fn stubs(text: &str) -> Vec<HostStub> {
    let file = StubFile::new(text);
    let mut stubs = Vec::new();
    for function in text.split("__device_stub_").skip(1) {
        stubs.extend(file.kernel(function));
    }
    for arguments in text.split("__shadow_var(").skip(1) {
        stubs.extend(variable(arguments));
    }
    stubs
}

/// The parts of the file that a kernel's stub refers to.
struct StubFile<'a> {
    /// The symbol under which each expression is registered. A stub names its kernel only by such
    /// an expression.
    symbols: HashMap<&'a str, &'a str>,
    /// The line that defines each mangled name that stands for a type.
    typedefs: HashMap<&'a str, &'a str>,
}

impl<'a> StubFile<'a> {
    fn new(text: &'a str) -> Self {
        let mut symbols = HashMap::new();
        for arguments in text.split("__cudaRegisterEntry(").skip(1) {
            if let Some(Registration { expression, symbol }) = registration(arguments) {
                symbols.insert(expression, symbol);
            }
        }
        let mut typedefs = HashMap::new();
        for line in text.lines().filter(|line| line.starts_with("typedef ")) {
            if let Some(name) = mangled_words(line).pop() {
                typedefs.insert(name, line);
            }
        }
        Self { symbols, typedefs }
    }

    /// Reads what follows a `__device_stub_`. Returns `None` for a declaration or a call, which
    /// launches nothing.
    fn kernel(&self, function: &str) -> Option<HostStub> {
        let (mangled, rest) = function.split_at(function.find('(')?);
        let (setup, launch) = rest.split_once("__cudaLaunch(((char *)")?;
        let expression = parenthesised(launch)?;
        let symbol = self.symbols.get(expression)?;
        let offsets = setup.split("__cudaSetupArg").skip(1).map(offset).collect::<Option<_>>()?;
        let mut types = format!("{mangled}{}", self.with_typedefs(parenthesised(setup)?));
        // The spacing depends on the columns of the source.
        types.retain(|character| !character.is_whitespace());
        let scoped_name = scoped_name(expression, symbol);
        let declared = Declared::Kernel { types, offsets, scoped_name };
        Some(HostStub { symbol: (*symbol).to_owned(), declared })
    }

    /// The parameters, followed by each typedef that they use, at any depth.
    fn with_typedefs(&self, parameters: &str) -> String {
        let mut text = parameters.to_owned();
        let mut seen = BTreeSet::new();
        let mut pending = mangled_words(parameters);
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

/// Reads `outer::symbol` from `((void ( *)(int))outer::symbol)`, if the name has a scope.
fn scoped_name(expression: &str, symbol: &str) -> Option<String> {
    let (_, name) = expression.strip_suffix(')')?.rsplit_once(')')?;
    if !name.strip_suffix(symbol)?.ends_with("::") {
        return None;
    }
    Some(name.replace("_NV_ANON_NAMESPACE::", ""))
}

/// The words that start with `_Z`.
fn mangled_words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for (at, _) in text.match_indices("_Z") {
        let (before, rest) = text.split_at(at);
        if !before.ends_with(is_in_mangled_name) {
            let length =
                rest.find(|character| !is_in_mangled_name(character)).unwrap_or(rest.len());
            words.push(&rest[..length]);
        }
    }
    words
}

fn is_in_mangled_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// A call that registers a kernel with the CUDA runtime.
struct Registration<'a> {
    /// The kernel's address, in parentheses.
    expression: &'a str,
    symbol: &'a str,
}

/// Reads `__T1, (expression), symbol, (-1));`.
fn registration(arguments: &str) -> Option<Registration<'_>> {
    let (_, rest) = arguments.split_once(", ")?;
    let expression = parenthesised(rest)?;
    let symbol = rest[expression.len()..].split(',').nth(1)?;
    Some(Registration { expression, symbol: symbol.trim() })
}

/// Reads `symbol,::name), 0, 4UL, 0, 0);`. The first number is 1 for `extern`, and the second is
/// the size.
fn variable(arguments: &str) -> Option<HostStub> {
    let (symbol, rest) = arguments.split_once(',')?;
    let (call, _) = rest.split_once(");")?;
    // The name may have commas in it, so the numbers are counted from the end.
    let mut numbers = call.rsplit(", ").skip(2);
    let bytes = number(numbers.next()?)?;
    let is_extern = numbers.next()? != "0";
    Some(HostStub { symbol: symbol.to_owned(), declared: Declared::Variable { bytes, is_extern } })
}

/// Reads the 8 from `Simple(__par1, 8UL);`.
fn offset(call: &str) -> Option<u64> {
    let (call, _) = call.split_once(';')?;
    let (_, last_argument) = call.rsplit_once(", ")?;
    number(last_argument)
}

fn number(with_suffix: &str) -> Option<u64> {
    with_suffix.trim_end_matches(|character: char| !character.is_ascii_digit()).parse().ok()
}

/// The start of `text`, up to the parenthesis that closes its first.
fn parenthesised(text: &str) -> Option<&str> {
    Some(&text[..=closing_parenthesis(text, 0)?])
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
            static void f( void **__T1) { \
            __cudaRegisterEntry(__T1, ((void ( *)(char, long))k), k, (-1)); \
            __cudaRegisterVariable(__T1, __shadow_var(_Z1vIiiE,(::v<int, int> )), 0, 4UL, 0, 0); \
            __cudaRegisterVariable(__T1, __shadow_var(elsewhere,::elsewhere), 1, 4UL, 0, 0); }";
        let types = "_Z1kcl(char__par0,_ZN1W4typeE__par1)typedeflong_ZN1W4typeE;".to_owned();
        let expected = [
            HostStub {
                symbol: "k".into(),
                declared: Declared::Kernel { types, offsets: vec![0, 8], scoped_name: None },
            },
            HostStub {
                symbol: "_Z1vIiiE".into(),
                declared: Declared::Variable { bytes: 4, is_extern: false },
            },
            HostStub {
                symbol: "elsewhere".into(),
                declared: Declared::Variable { bytes: 4, is_extern: true },
            },
        ];
        assert_eq!(stubs(text), expected);
    }
}
