//! Everything in a PTX text that its kernels could have in common with the kernels of another.
//!
//! A file is compiled in several units only if their footprints show that they share nothing.
//! This file collects a footprint. `body` cuts a function into statements, and `addresses` works
//! out what those do with each variable.

mod addresses;
mod body;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub(crate) use addresses::Use;
use body::{Body, Statement};
use serde::{Deserialize, Serialize};

use super::ptx::{Function, Ptx, is_symbol, words};
use crate::short_hash::short_hash;

/// The variables, shared memory and device functions of one PTX text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Footprint {
    /// What is defined in global or constant memory, inside functions too.
    pub variables: Vec<Variable>,
    /// Whether anything takes a function's address, or calls through one.
    pub uses_function_addresses: bool,
    /// The alignment of each `extern __shared__` array.
    pub dynamic_shared: BTreeMap<String, u64>,
    /// The other variables in shared memory.
    pub static_shared: BTreeSet<String>,
    /// Those of `static_shared` that some kernel may use together with another one. ptxas orders
    /// such variables by how many kernels use each.
    pub placed_among_others: BTreeSet<String>,
    /// The symbols of the device functions that were not inlined, except the maths library's.
    pub functions: BTreeSet<String>,
    /// The maths library's functions that were not inlined, each with a hash of its code.
    pub library_functions: BTreeMap<String, String>,
}

/// A variable in global or constant memory, and what the code does with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub symbol: String,
    /// A hash of its value, if it is the compiler's own read-only data. The name of such data
    /// differs between texts, so the value has to identify it.
    pub literal: Option<String>,
    pub usage: Use,
}

impl Footprint {
    pub(crate) fn of(ptx: &Ptx<'_>) -> Self {
        let mut collector = Collector::new(ptx);
        for declaration in &ptx.shared_declarations {
            collector.add_shared_variable(&words(declaration).collect::<Vec<_>>());
        }
        for variable in &ptx.variables {
            collector.scan_initialiser(variable.initialiser);
        }
        // Device functions go first, since a kernel's shared memory includes theirs.
        for function in &ptx.functions {
            collector.add_device_function(function);
        }
        for kernel in &ptx.entries {
            collector.add_kernel(kernel);
        }
        collector.finish(ptx)
    }

    /// The largest alignment of dynamic shared memory. ptxas rounds every kernel's static shared
    /// memory up to this.
    pub(crate) fn dynamic_alignment(&self) -> u64 {
        self.dynamic_shared.values().copied().max().unwrap_or(1)
    }
}

/// What one function adds to the shared memory of the kernels that run it.
#[derive(Default)]
struct SharedMemoryNeeds {
    /// The static shared variables that it declares or names.
    symbols: BTreeSet<String>,
    /// Whether it calls other functions, which may need more.
    has_callees: bool,
}

/// A [`Footprint`] in the making.
struct Collector<'a> {
    footprint: Footprint,
    /// The symbols of all kernels and device functions, whether defined or only declared.
    function_symbols: HashSet<&'a str>,
    /// Each top-level variable's index in `uses`.
    variable_indices: HashMap<&'a str, usize>,
    uses: Vec<Use>,
    /// The static shared variables that any device function needs.
    shared_of_device_functions: BTreeSet<String>,
}

impl<'a> Collector<'a> {
    fn new(ptx: &Ptx<'a>) -> Self {
        let defined = ptx.entries.iter().chain(&ptx.functions).map(|function| function.symbol);
        let declared = ptx.declared_functions.iter().copied();
        let variable_symbols = ptx.variables.iter().map(|variable| variable.symbol);
        Self {
            footprint: Footprint::default(),
            function_symbols: defined.chain(declared).collect(),
            variable_indices: variable_symbols.zip(0..).collect(),
            uses: vec![Use::None; ptx.variables.len()],
            shared_of_device_functions: BTreeSet::new(),
        }
    }

    /// Notes the functions and variables whose addresses a variable's initial value holds.
    fn scan_initialiser(&mut self, text: &str) {
        // Most tables hold only numbers, and need not be cut into words.
        if !text.bytes().any(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'$')) {
            return;
        }
        for word in words(text) {
            self.footprint.uses_function_addresses |= self.function_symbols.contains(word);
            if let Some(&index) = self.variable_indices.get(word) {
                self.uses[index] = Use::Escapes;
            }
        }
    }

    fn add_device_function(&mut self, function: &Function<'_>) {
        let needs = self.scan_body(&Body::parse(function.body));
        self.shared_of_device_functions.extend(needs.symbols);

        let symbol = original_symbol(function.symbol).to_owned();
        let is_of_maths_library = symbol.starts_with("__internal_");
        if is_of_maths_library {
            let hashes_of_copies = self.footprint.library_functions.entry(symbol).or_default();
            hashes_of_copies.push_str(&code_hash(function.body));
        } else {
            self.footprint.functions.insert(symbol);
        }
    }

    fn add_kernel(&mut self, kernel: &Function<'_>) {
        let mut needs = self.scan_body(&Body::parse(kernel.body));
        // Calls are not followed, so a kernel that makes one is taken to reach every function.
        if needs.has_callees {
            needs.symbols.extend(self.shared_of_device_functions.iter().cloned());
        }
        if needs.symbols.len() > 1 {
            self.footprint.placed_among_others.extend(needs.symbols);
        }
    }

    /// Notes what a function declares, and what it does with variables and other functions.
    fn scan_body(&mut self, body: &Body<'_>) -> SharedMemoryNeeds {
        let mut needs = SharedMemoryNeeds::default();
        let mut names_variables = false;
        for statement in &body.statements {
            let is_declaration = statement.opcode.as_bytes()[0] == b'.';
            if is_declaration {
                needs.symbols.extend(self.add_declaration(body, statement));
                continue;
            }
            let is_call = statement.opcode.starts_with("call");
            needs.has_callees |= is_call;
            for word in body.words(statement) {
                if !word.may_be_symbol {
                    continue;
                }
                names_variables |= self.variable_indices.contains_key(word.text);
                if self.footprint.static_shared.contains(word.text) {
                    needs.symbols.insert(word.text.to_owned());
                }
                if !is_call && self.function_symbols.contains(word.text) {
                    self.footprint.uses_function_addresses = true;
                }
            }
        }
        if names_variables {
            addresses::follow(body, &self.variable_indices, &mut self.uses);
        }
        needs
    }

    /// Notes a declaration inside a function. Returns its symbol if it is of static shared memory.
    fn add_declaration(&mut self, body: &Body<'_>, statement: &Statement<'_>) -> Option<String> {
        match statement.opcode {
            ".reg" | ".param" | ".local" | ".pragma" => return None,
            ".callprototype" | ".calltargets" => self.footprint.uses_function_addresses = true,
            _ => {}
        }
        let mut words = vec![statement.opcode];
        words.extend(body.words(statement).iter().map(|word| word.text));
        if words.contains(&".global") || words.contains(&".const") {
            // Only inline assembly defines a variable here, and nothing says that it is constant.
            let symbol = first_symbol(&words).unwrap_or_default().to_owned();
            self.footprint.variables.push(Variable { symbol, literal: None, usage: Use::Read });
        }
        if words.contains(&".shared") { self.add_shared_variable(&words) } else { None }
    }

    /// Notes a declaration like `.extern .shared .align 16 .b8 name`. Returns the symbol if the
    /// variable is static, which is when it is not `.extern`.
    fn add_shared_variable(&mut self, words: &[&str]) -> Option<String> {
        let symbol = first_symbol(words)?.to_owned();
        if !words.contains(&".extern") {
            self.footprint.static_shared.insert(symbol.clone());
            return Some(symbol);
        }
        let alignment = stated_alignment(words).unwrap_or(1);
        let largest = self.footprint.dynamic_shared.entry(symbol).or_default();
        *largest = alignment.max(*largest);
        None
    }

    /// Lists the top-level variables with their uses, ahead of those found inside functions.
    fn finish(mut self, ptx: &Ptx<'_>) -> Footprint {
        let mut variables = Vec::new();
        for (variable, usage) in ptx.variables.iter().zip(self.uses) {
            variables.push(Variable {
                symbol: variable.symbol.to_owned(),
                literal: is_literal(variable.symbol).then(|| short_hash(variable.initialiser)),
                usage,
            });
        }
        variables.append(&mut self.footprint.variables);
        Footprint { variables, ..self.footprint }
    }
}

fn first_symbol<'a>(words: &[&'a str]) -> Option<&'a str> {
    words.iter().copied().find(|word| is_symbol(word))
}

/// The number after `.align`.
fn stated_alignment(words: &[&str]) -> Option<u64> {
    let directive = words.iter().position(|word| *word == ".align")?;
    words.get(directive + 1)?.parse().ok()
}

/// Whether a symbol names the compiler's own read-only data: a string, `__PRETTY_FUNCTION__`, the
/// initial value of a local array, or a table of the maths library.
fn is_literal(symbol: &str) -> bool {
    let stem = symbol.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '$' | '_'));
    matches!(stem, "$str" | "__unnamed" | "constinit")
        || ["__const$", "__const_$", "__cudart_"].iter().any(|prefix| symbol.starts_with(prefix))
}

/// The `f` of `f$1`. The compiler numbers its copies of a function in this way.
fn original_symbol(symbol: &str) -> &str {
    match symbol.rsplit_once('$') {
        Some((original, _)) if !original.is_empty() => original,
        _ => symbol,
    }
}

/// A hash of a function's code that does not depend on the function's place in the file. It
/// ignores comments, and the function's number in names like `$L__BB7_2` and `__local_depot7`.
fn code_hash(body: &str) -> String {
    let mut code = String::new();
    for line in body.lines() {
        let statement = line.split("//").next().unwrap_or_default();
        let around_name =
            statement.split_once("$L__BB").or_else(|| statement.split_once("__local_depot"));
        match around_name {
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
