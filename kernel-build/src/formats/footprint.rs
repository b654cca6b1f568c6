//! All in a PTX text that its kernels could have in common with the kernels of another.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

pub(crate) use super::ptx_addresses::Use;
use super::{
    ptx::{Ptx, is_symbol, words},
    ptx_addresses,
    ptx_body::{Body, Statement},
};
use crate::short_hash::short_hash;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Footprint {
    /// What is defined in global or constant memory, at any depth.
    pub variables: Vec<Variable>,
    pub uses_function_addresses: bool,
    /// The alignment of each `extern __shared__` array.
    pub dynamic_shared: BTreeMap<String, u64>,
    /// The other variables in shared memory.
    pub static_shared: BTreeSet<String>,
    /// Those of them that some kernel may have beside another. ptxas orders such variables by how
    /// many kernels use each.
    pub placed_among_others: BTreeSet<String>,
    /// The symbols of the device functions that were not inlined.
    pub functions: BTreeSet<String>,
    /// Those of the maths library are kept apart, each with a hash of its code.
    pub library_functions: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub symbol: String,
    /// For the compiler's own read-only data, whose names differ between texts: a hash of it.
    pub literal: Option<String>,
    pub usage: Use,
}

impl Footprint {
    pub(crate) fn of(ptx: &Ptx<'_>) -> Self {
        let mut survey = Survey::new(ptx);
        for variable in &ptx.variables {
            survey.initialiser(variable.initialiser);
        }
        let mut shared_of_callees = BTreeSet::new();
        for function in &ptx.functions {
            shared_of_callees.extend(survey.function(&Body::parse(function.body)).shared);
            let symbol = original(function.symbol).to_owned();
            if symbol.starts_with("__internal_") {
                *survey.footprint.library_functions.entry(symbol).or_default() +=
                    &code_hash(function.body);
            } else {
                survey.footprint.functions.insert(symbol);
            }
        }
        for entry in &ptx.entries {
            let Needs { mut shared, has_callees } = survey.function(&Body::parse(entry.body));
            if has_callees {
                shared.extend(shared_of_callees.iter().cloned());
            }
            if shared.len() > 1 {
                survey.footprint.placed_among_others.extend(shared);
            }
        }
        let mut footprint = survey.footprint;
        let defined = ptx.variables.iter().zip(survey.uses).map(|(variable, usage)| Variable {
            symbol: variable.symbol.to_owned(),
            literal: is_literal(variable.symbol).then(|| short_hash(variable.initialiser)),
            usage,
        });
        footprint.variables.splice(0..0, defined);
        footprint
    }

    /// ptxas rounds every kernel's static shared memory up to this.
    pub(crate) fn dynamic_alignment(&self) -> u64 {
        self.dynamic_shared.values().copied().max().unwrap_or(1)
    }
}

/// What one function adds to the shared memory of the kernels that run it.
#[derive(Default)]
struct Needs {
    /// The symbols of static shared memory.
    shared: BTreeSet<String>,
    has_callees: bool,
}

struct Survey<'a> {
    footprint: Footprint,
    functions: HashSet<&'a str>,
    /// Each variable's place in `uses`.
    variables: HashMap<&'a str, usize>,
    uses: Vec<Use>,
}

impl<'a> Survey<'a> {
    fn new(ptx: &Ptx<'a>) -> Self {
        let defined = ptx.entries.iter().chain(&ptx.functions).map(|function| function.symbol);
        let mut survey = Self {
            footprint: Footprint::default(),
            functions: defined.chain(ptx.declared_functions.iter().copied()).collect(),
            variables: ptx.variables.iter().map(|variable| variable.symbol).zip(0..).collect(),
            uses: vec![Use::None; ptx.variables.len()],
        };
        for declaration in &ptx.shared {
            survey.shared(&words(declaration).collect::<Vec<_>>());
        }
        survey
    }

    fn initialiser(&mut self, text: &str) {
        // Most tables are numbers alone.
        if !text.bytes().any(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'$')) {
            return;
        }
        for word in words(text) {
            self.footprint.uses_function_addresses |= self.functions.contains(word);
            if let Some(&variable) = self.variables.get(word) {
                self.uses[variable] = Use::Escapes;
            }
        }
    }

    fn function(&mut self, body: &Body<'_>) -> Needs {
        let mut needs = Needs::default();
        let mut names_variables = false;
        for statement in &body.statements {
            if statement.opcode.as_bytes()[0] == b'.' {
                needs.shared.extend(self.declaration(body, statement));
                continue;
            }
            needs.has_callees |= statement.opcode.starts_with("call");
            for word in body.words(statement) {
                if word.is_local || matches!(word.text.as_bytes()[0], b'.' | b'0'..=b'9') {
                    continue;
                }
                names_variables |= self.variables.contains_key(word.text);
                if self.footprint.static_shared.contains(word.text) {
                    needs.shared.insert(word.text.to_owned());
                }
                if self.functions.contains(word.text) && !statement.opcode.starts_with("call") {
                    self.footprint.uses_function_addresses = true;
                }
            }
        }
        if names_variables {
            ptx_addresses::follow(body, &self.variables, &mut self.uses);
        }
        needs
    }

    /// Notes a declaration inside a function. Returns its symbol if it is of static shared memory.
    fn declaration(&mut self, body: &Body<'_>, statement: &Statement<'_>) -> Option<String> {
        match statement.opcode {
            ".reg" | ".param" | ".local" | ".pragma" => return None,
            ".callprototype" | ".calltargets" => self.footprint.uses_function_addresses = true,
            _ => {}
        }
        let mut words = vec![statement.opcode];
        words.extend(body.words(statement).iter().map(|word| word.text));
        if words.contains(&".global") || words.contains(&".const") {
            // Only assembly defines a variable here, and nothing says that it is constant.
            let symbol = words.iter().find(|word| is_symbol(word)).copied().unwrap_or_default();
            let variable = Variable { symbol: symbol.into(), literal: None, usage: Use::Read };
            self.footprint.variables.push(variable);
        }
        if words.contains(&".shared") { self.shared(&words) } else { None }
    }

    /// From words like `.extern .shared .align 16 .b8 name`. Returns the symbol if it is static.
    fn shared(&mut self, words: &[&str]) -> Option<String> {
        let symbol = (*words.iter().find(|word| is_symbol(word))?).to_owned();
        if !words.contains(&".extern") {
            self.footprint.static_shared.insert(symbol.clone());
            return Some(symbol);
        }
        let stated = words.iter().skip_while(|word| **word != ".align").nth(1);
        let alignment = stated.and_then(|number| number.parse().ok()).unwrap_or(1);
        let known = self.footprint.dynamic_shared.entry(symbol).or_default();
        *known = alignment.max(*known);
        None
    }
}

/// Strings, `__PRETTY_FUNCTION__`, the initial values of local arrays, and the maths tables.
fn is_literal(symbol: &str) -> bool {
    let stem = symbol.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '$' | '_'));
    matches!(stem, "$str" | "__unnamed" | "constinit")
        || ["__const$", "__const_$", "__cudart_"].iter().any(|prefix| symbol.starts_with(prefix))
}

/// The compiler numbers its copies of a function, as in `f$1`.
fn original(symbol: &str) -> &str {
    match symbol.rfind('$') {
        Some(at) if at > 0 => &symbol[..at],
        _ => symbol,
    }
}

/// Ignores comments and label numbers, which depend on the function's place in the file.
fn code_hash(body: &str) -> String {
    let mut code = String::new();
    for line in body.lines() {
        let statement = line.split("//").next().unwrap_or_default();
        let numbered =
            ["$L__BB", "__local_depot"].iter().find_map(|stem| statement.split_once(stem));
        match numbered {
            Some((before, after)) => {
                code += before;
                code += after.trim_start_matches(|c: char| c.is_ascii_digit());
            }
            None => code += statement,
        }
    }
    short_hash(&code)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn footprint(code: &str) -> Footprint {
        let text = format!(
            ".extern .func (.param .b32 r) vprintf (.param .b64 a, .param .b64 b);
            .global .align 4 .b8 table[8] = {{1, 2}};
            .func f() {{ ret; }}
            .visible .entry k() {{\n.loc 1 2 3\n{code}\n}}"
        );
        Footprint::of(&Ptx::parse(&text))
    }

    #[test]
    fn an_address_is_followed_to_what_is_done_with_it() {
        let print = "add.u64 %a, %SP, 8; add.u64 %b, %SPL, 8; add.u64 %c, %SPL, 0; \
            st.local.u64 [%b+8], %x; { .param .b64 param1; st.param.b64 [param1], %a; \
            call.uni (retval0), vprintf, (param0, param1); }";
        for (code, expected) in [
            ("ld.global.u32 %r, [%x+4]; st.global.u32 [%o], %r;", Use::Read),
            ("add.s64 %e, %x, 8; setp.ne.s64 %p, %x, %e;", Use::Read),
            (print, Use::Read),
            (&print.replace("[%b+8]", "[%c]"), Use::Escapes),
            (&print.replace("vprintf", "f"), Use::Escapes),
            ("setp.eq.s64 %p, %x, %o;", Use::Escapes),
            ("L: @!%p st.global.v2.u64 [%o], {%z, %y}; cvta.global.u64 %y, %x;", Use::Escapes),
            ("st.param.b64 [func_retval0], %x;", Use::Escapes),
            ("unheard.of %r, [%x];", Use::Escapes),
            ("{ .reg .u64 t; add.u64 t, %x, 4; red.global.add.u32 [t], 1; }", Use::Written),
            ("st.global.u32 [table+4], 1;", Use::Written),
        ] {
            let found = footprint(&format!("mov.u64 %x, table; {code}"));
            assert_eq!(found.variables[0].usage, expected, "{code}");
        }
        assert_eq!(
            footprint("{ .reg .b32 table; mov.b32 table, 1; }").variables[0].usage,
            Use::None
        );
    }

    #[test]
    fn copies_of_a_function_differ_by_all_but_their_place_in_the_file() {
        let code =
            "mov.u64 %SP, __local_depot1; // callseq 3\n@%p bra $L__BB1_2;\nadd.s32 %r, %r, 1;";
        assert_eq!(code_hash(code), code_hash(&code.replace("t1", "t7").replace("BB1", "BB7")));
        assert_eq!(code_hash(code), code_hash(&code.replace("seq 3", "seq 4")));
        for (old, new) in [("@%p", "@!%p"), ("_2", "_3"), (", 1", ", -1")] {
            assert_ne!(code_hash(code), code_hash(&code.replace(old, new)), "{new}");
        }
    }

    #[test]
    fn declarations_are_found_at_any_depth() {
        let found = footprint(
            "{ { .global.u32 n; } .const .b8 c[1] = {1}; .extern .shared .align 64 .b8 s[]; }",
        );
        let symbols: Vec<_> = found.variables.iter().map(|variable| &variable.symbol).collect();
        assert_eq!(symbols, ["table", "n", "c"]);
        assert_eq!(found.dynamic_alignment(), 64);
    }

    #[test]
    fn any_mention_of_a_function_but_a_call_takes_its_address() {
        for (code, takes) in [
            ("call.uni f, ();", false),
            ("{ .reg .b32 f; mov.b32 %r, f; }", false),
            ("{ .reg .b32 f; } mov.u64 %x, f;", true),
            ("add.u64 %x, k, 0;", true),
            ("p : .callprototype _ (); call %x, (), p;", true),
        ] {
            assert_eq!(footprint(code).uses_function_addresses, takes, "{code}");
        }
        let table = Ptx::parse(".func f() { ret; } .global .u64 t[1] = {f};");
        assert!(Footprint::of(&table).uses_function_addresses);
    }
}
