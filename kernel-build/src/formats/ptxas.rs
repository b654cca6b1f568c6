//! The resource report of `ptxas -v`, NVRTC and nvJitLink.
//!
//! It has lines like these, each after a prefix such as `ptxas info    : `.
//!
//! ```text
//! 16 bytes gmem, 32 bytes cmem[3]
//! Compiling entry function 'k' for 'sm_80'
//! Function properties for k
//!     320 bytes stack frame, 4 bytes spill stores, 8 bytes spill loads
//! Used 64 registers, used 1 barriers, 256 bytes smem, 360 bytes cmem[0], 8 bytes cmem[2]
//! Function properties for a_callee_of_k
//!     0 bytes stack frame, 592 bytes spill stores, 732 bytes spill loads
//! ```
//!
//! [`Reader`] has one method for each kind of line. Most figures are on the "Used" line, which
//! [`Reader::read_usage`] reads. A figure is found by the label after it, with [`number_before`].
//! ptxas leaves out most figures that are 0, and [`number_or_zero`] is for those.

use std::collections::{HashMap, HashSet};

use kernel_manifest::Resources;

/// The label of the constant bank that holds the module's `__constant__` data. Bank 0, which has
/// the parameters, and bank 4, which has addresses, are not counted.
const MODULE_CONSTANTS: &str = "bytes cmem[3]";
/// The label of the constant bank that holds a kernel's literals.
const KERNEL_LITERALS: &str = "bytes cmem[2]";

/// What a report says of the kernels and device functions of one arch.
#[derive(Debug, Default)]
pub(crate) struct Log<'a> {
    /// The kernels whose registers were reported. The largest block and occupancy are not set.
    pub kernels: HashMap<&'a str, Resources>,
    /// The device functions that spill.
    pub spilling_functions: Vec<FunctionSpill<'a>>,
    /// A `(kernel, function)` for each function that was listed under a kernel, spilling or not.
    pub listed_under: HashSet<(&'a str, &'a str)>,
}

/// How much one device function spills.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct FunctionSpill<'a> {
    pub symbol: &'a str,
    /// The kernel that it was listed under. In optimised code, each kernel has its own copy.
    pub kernel: &'a str,
    pub store_bytes: u32,
    pub load_bytes: u32,
}

impl<'a> Log<'a> {
    /// In a log of several archs, `arch` picks one.
    pub(crate) fn parse(text: &'a str, arch: Option<&str>) -> Self {
        let mut reader = Reader::default();
        for line in text.lines() {
            if let Some((_, rest)) = line.split_once("Compiling entry function '") {
                reader.read_kernel_heading(rest, arch);
            } else if let Some((_, name)) = line.split_once("Function properties for ") {
                reader.read_function_heading(name);
            } else if line.contains(" bytes gmem") {
                reader.read_module_memory(line);
            } else if line.contains(" bytes stack frame") {
                reader.read_stack_and_spills(line);
            } else if line.contains(": Used ") || line.contains(": used ") {
                reader.read_usage(line);
            }
        }
        reader.log
    }
}

/// The state of [`Log::parse`]. A line of figures belongs to the latest heading.
#[derive(Default)]
struct Reader<'a> {
    log: Log<'a>,
    /// The symbol of the kernel that is being reported.
    kernel: &'a str,
    /// What has been read of that kernel so far.
    resources: Resources,
    /// Whether that kernel is compiled for another arch than the one asked for.
    is_other_arch: bool,
    /// The symbol in the latest "Function properties" heading: the kernel's, or a callee's.
    function: &'a str,
    /// The size of the module's `__constant__` data, which counts towards each kernel.
    module_constant_bytes: u32,
}

impl<'a> Reader<'a> {
    fn start_kernel(&mut self, symbol: &'a str) {
        self.kernel = symbol;
        self.resources = Resources::default();
    }

    /// Reads the `k' for 'sm_80'` of `Compiling entry function 'k' for 'sm_80'`.
    fn read_kernel_heading(&mut self, rest: &'a str, wanted_arch: Option<&str>) {
        let mut pieces = rest.split('\'');
        self.start_kernel(pieces.next().unwrap_or_default());
        let arch = pieces.nth(1);
        self.is_other_arch = wanted_arch.is_some() && arch != wanted_arch;
    }

    /// Reads the name in `Function properties for k`.
    fn read_function_heading(&mut self, name: &'a str) {
        self.function = name.trim().trim_matches(['\'', ':']);
        // The linker names its kernels only here, and in quotes.
        if name.starts_with('\'') {
            self.start_kernel(self.function);
        }
    }

    /// Reads `16 bytes gmem, 32 bytes cmem[3]`.
    fn read_module_memory(&mut self, line: &str) {
        self.module_constant_bytes = number_or_zero(line, MODULE_CONSTANTS);
    }

    /// Reads `320 bytes stack frame, 4 bytes spill stores, 8 bytes spill loads`.
    fn read_stack_and_spills(&mut self, line: &str) {
        let store_bytes = number_or_zero(line, "bytes spill stores");
        let load_bytes = number_or_zero(line, "bytes spill loads");
        if self.function == self.kernel {
            self.resources.stack_bytes = number_or_zero(line, "bytes stack frame");
            self.resources.spill_store_bytes = store_bytes;
            self.resources.spill_load_bytes = load_bytes;
            return;
        }
        if self.is_other_arch {
            return;
        }
        self.log.listed_under.insert((self.kernel, self.function));
        if store_bytes > 0 || load_bytes > 0 {
            self.log.spilling_functions.push(FunctionSpill {
                symbol: self.function,
                kernel: self.kernel,
                store_bytes,
                load_bytes,
            });
        }
    }

    /// Reads `Used 64 registers, 256 bytes smem, ...`, which completes the kernel's figures.
    fn read_usage(&mut self, line: &str) {
        if self.is_other_arch {
            return;
        }
        let Some(registers) = number_before(line, "registers") else { return };
        let resources = &mut self.resources;
        resources.registers = registers;
        resources.shared_bytes = number_or_zero(line, "bytes smem");
        resources.constant_bytes =
            number_or_zero(line, KERNEL_LITERALS).saturating_add(self.module_constant_bytes);
        // ptxas and the linker have different labels for the stack that includes the callees'.
        let whole_stack =
            number_or_zero(line, "bytes cumulative stack size").max(number_or_zero(line, "stack,"));
        resources.stack_bytes = resources.stack_bytes.max(whole_stack);
        self.log.kernels.insert(self.kernel, *resources);
    }
}

/// The number before `label`, or 0 if the line has none. Figures that are 0 are often left out.
fn number_or_zero(line: &str, label: &str) -> u32 {
    number_before(line, label).unwrap_or(0)
}

/// The 64 of `Used 64 registers`, for the label `registers`.
fn number_before(line: &str, label: &str) -> Option<u32> {
    line.match_indices(label).find_map(|(label_start, _)| {
        let before = line[..label_start].strip_suffix(' ')?;
        let last_word = before.rsplit(' ').next()?;
        last_word.parse().ok()
    })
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
             ptxas info    : Used 64 registers, 3 widgets, 256 bytes smem, 360 bytes cmem[0], \
                 8 bytes cmem[2]\n\
             ptxas info    : Function properties for _Z3mixPKfi\n\
             \x20   0 bytes stack frame, 592 bytes spill stores, 732 bytes spill loads\n\
             ptxas info    : Compiling entry function 'unreported' for 'sm_80'\n",
            None,
        );
        assert_eq!(log.kernels.len(), 1);
        let outer = log.kernels["outer"];
        assert_eq!(outer.registers, 64);
        assert_eq!(outer.spill_store_bytes, 4);
        assert_eq!(outer.spill_load_bytes, 8);
        assert_eq!(outer.stack_bytes, 320);
        assert_eq!(outer.shared_bytes, 256);
        assert_eq!(outer.constant_bytes, 40);
        assert_eq!(outer.largest_block, 0);
        assert_eq!(outer.occupancy, None);
        let spill = FunctionSpill {
            symbol: "_Z3mixPKfi",
            kernel: "outer",
            store_bytes: 592,
            load_bytes: 732,
        };
        assert_eq!(log.spilling_functions, [spill]);
    }
}
