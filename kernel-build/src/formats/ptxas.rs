//! The resource report of `ptxas -v`, NVRTC and nvJitLink.

use std::collections::{HashMap, HashSet};

use kernel_manifest::Resources;

/// The constant banks of `__constant__` data and of a kernel's literals. Bank 0 has the
/// parameters, and bank 4 addresses.
const CONSTANT_BANKS: [&str; 2] = ["bytes cmem[3]", "bytes cmem[2]"];

#[derive(Debug, Default)]
pub(crate) struct Log<'a> {
    /// Only those whose registers were reported. The largest block and occupancy are not set.
    pub kernels: HashMap<&'a str, Resources>,
    /// The device functions that spill.
    pub spilling_functions: Vec<FunctionSpill<'a>>,
    /// Each kernel with each function that was listed under it, spilling or not.
    pub listed_under: HashSet<(&'a str, &'a str)>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct FunctionSpill<'a> {
    pub symbol: &'a str,
    /// The kernel that it was listed under. In optimised code, each kernel has its own copy.
    pub after_kernel: &'a str,
    pub store_bytes: u32,
    pub load_bytes: u32,
}

impl<'a> Log<'a> {
    /// In a log of several archs, `arch` picks one.
    pub(crate) fn parse(text: &'a str, arch: Option<&str>) -> Self {
        let mut log = Self::default();
        let (mut kernel, mut function, mut wanted) = ("", "", true);
        let (mut module_constants, mut resources) = (0, Resources::default());
        for line in text.lines() {
            let count = |label| number_before(line, label).unwrap_or(0);
            if let Some((_, rest)) = line.split_once("Compiling entry function '") {
                let mut quoted = rest.split('\'').step_by(2);
                (kernel, resources) = (quoted.next().unwrap_or_default(), Resources::default());
                wanted = arch.is_none() || quoted.next() == arch;
            } else if let Some((_, name)) = line.split_once("Function properties for ") {
                function = name.trim().trim_matches(['\'', ':']);
                // The linker names its kernels only here, and in quotes.
                if name.starts_with('\'') {
                    (kernel, resources) = (function, Resources::default());
                }
            } else if line.contains(" bytes gmem") {
                module_constants = count(CONSTANT_BANKS[0]);
            } else if line.contains(" bytes stack frame") {
                let (store_bytes, load_bytes) =
                    (count("bytes spill stores"), count("bytes spill loads"));
                if function == kernel {
                    resources.stack_bytes = count("bytes stack frame");
                    (resources.spill_store_bytes, resources.spill_load_bytes) =
                        (store_bytes, load_bytes);
                } else if wanted {
                    log.listed_under.insert((kernel, function));
                    let spill = FunctionSpill {
                        symbol: function,
                        after_kernel: kernel,
                        store_bytes,
                        load_bytes,
                    };
                    log.spilling_functions
                        .extend((store_bytes > 0 || load_bytes > 0).then_some(spill));
                }
            } else if let Some(registers) = number_before(line, "registers")
                && wanted
                && (line.contains(": Used ") || line.contains(": used "))
            {
                resources.registers = registers;
                resources.shared_bytes = count("bytes smem");
                resources.constant_bytes =
                    count(CONSTANT_BANKS[1]).saturating_add(module_constants);
                let whole_stack = count("bytes cumulative stack size").max(count("stack,"));
                resources.stack_bytes = resources.stack_bytes.max(whole_stack);
                log.kernels.insert(kernel, resources);
            }
        }
        log
    }
}

fn number_before(line: &str, label: &str) -> Option<u32> {
    line.match_indices(label)
        .find_map(|(at, _)| line[..at].strip_suffix(' ')?.rsplit(' ').next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_lines_and_fields_are_passed_over() {
        let log = Log::parse(
            "ptxas info    : 16 bytes gmem, 32 bytes cmem[3], 8 bytes cmem[4]\n\
             ptxas info    : Compiling entry function 'outer' for 'sm_80'\n\
             ptxas info    : Something new: 9 registers of another kind\n\
             ptxas info    : Function properties for outer\n\
             ptxas         .     320 bytes stack frame, 4 bytes spill stores, 8 bytes spill loads\n\
             ptxas info    : Used 64 registers, 3 widgets, 256 bytes smem, 360 bytes cmem[0], 8 bytes cmem[2]\n\
             ptxas info    : Function properties for _Z3mixPKfi\n\
             \x20   0 bytes stack frame, 592 bytes spill stores, 732 bytes spill loads\n\
             ptxas info    : Compiling entry function 'unreported' for 'sm_80'\n",
            None,
        );
        let expected = Resources {
            registers: 64,
            spill_store_bytes: 4,
            spill_load_bytes: 8,
            stack_bytes: 320,
            shared_bytes: 256,
            constant_bytes: 40,
            ..Resources::default()
        };
        assert_eq!(log.kernels, HashMap::from([("outer", expected)]));
        let spill = FunctionSpill {
            symbol: "_Z3mixPKfi",
            after_kernel: "outer",
            store_bytes: 592,
            load_bytes: 732,
        };
        assert_eq!(log.spilling_functions, [spill]);
    }
}
