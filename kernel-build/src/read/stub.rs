//! The host stubs that the front end writes beside a file's device code.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// What the real compile says of one kernel's parameters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stub {
    /// The kernel's symbol in the PTX.
    pub symbol: String,
    /// A mangled name with the parameter types, for an `extern "C"` kernel too.
    pub mangled: String,
    /// Where each parameter lies among the kernel's arguments.
    pub offsets: Vec<u64>,
}

/// One for each kernel and instance, in the order of the file.
pub(crate) fn stubs(text: &str) -> Vec<Stub> {
    // A stub launches an expression, and that expression is registered under the symbol.
    let mut symbols = HashMap::new();
    for arguments in text.split("__cudaRegisterEntry(").skip(1) {
        symbols.extend(registration(arguments));
    }
    let mut stubs = Vec::new();
    for function in text.split("__device_stub_").skip(1) {
        stubs.extend(stub(function, &symbols));
    }
    stubs
}

/// The expression and the symbol in `__T1, (expression), symbol, (-1));`.
fn registration(arguments: &str) -> Option<(&str, &str)> {
    let (_, rest) = arguments.split_once(", ")?;
    let expression = parenthesised(rest)?;
    let symbol = rest[expression.len()..].split(',').nth(1)?;
    Some((expression, symbol.trim()))
}

/// `None` for a declaration or a call, which launches nothing.
fn stub(function: &str, symbols: &HashMap<&str, &str>) -> Option<Stub> {
    let (mangled, rest) = function.split_once('(')?;
    let (setup, launch) = rest.split_once("__cudaLaunch(((char *)")?;
    let symbol = symbols.get(parenthesised(launch)?)?;
    let offsets = setup.split("__cudaSetupArg").skip(1).map(offset).collect::<Option<_>>()?;
    Some(Stub { symbol: (*symbol).to_owned(), mangled: mangled.to_owned(), offsets })
}

/// From `Simple(__par1, 8UL);`.
fn offset(call: &str) -> Option<u64> {
    let (_, number) = call.split_once(';')?.0.rsplit_once(", ")?;
    number.trim_end_matches(|c: char| !c.is_ascii_digit()).parse().ok()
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
    fn a_c_kernel_has_its_types_and_offsets() {
        let text = "extern void __device_stub__Z1kc1P(char, struct P&);\n\
            void __device_stub__Z1kc1P(char __par0, struct P&__par1){__cudaLaunchPrologue(2);\
            __cudaSetupArgSimple(__par0, 0UL);__cudaSetupArg(__par1, 8UL);\
            __cudaLaunch(((char *)((void ( *)(char, struct P))k)), 0U);}\n\
            void k( char __cuda_0,struct ::P __cuda_1)\n{__device_stub__Z1kc1P( __cuda_0,__cuda_1); }\n\
            static void f( void **__T1) { __cudaRegisterEntry(__T1, ((void ( *)(char, struct P))k), k, (-1)); }";
        let expected = Stub { symbol: "k".into(), mangled: "_Z1kc1P".into(), offsets: vec![0, 8] };
        assert_eq!(stubs(text), [expected]);
    }
}
