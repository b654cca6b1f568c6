//! Empties the kernels, so that a debug compile is quick and keeps every parameter.

use super::comments::DEFINITION_PREFIX;
use crate::cpp::{
    Edit, Function, INSTANCE_HASH, Outline, Role, Text, helper_placeholder, parameter_names,
};

/// Starts the names that unnamed parameters are given.
pub(super) const UNNAMED_PREFIX: &str = "__kb_unnamed";

/// Like [`INSTANCE_HASH`], for the standards before C++17.
const INSTANCE_DIGEST: &str = "::__kb_digest(__PRETTY_FUNCTION__, sizeof __PRETTY_FUNCTION__)";

/// The edits that swap each kernel's body for one that only probes its parameters, and each
/// helper's for a placeholder.
///
/// With `hash_instances`, each template instance also reports the hash that tells it from the
/// others. `leave_out` gets each kernel with its number. If this pass is not about that kernel, it
/// returns the edit to make instead.
pub(crate) fn empty_body_edits(
    text: &Text<'_>,
    outline: &Outline,
    hash_instances: bool,
    leave_out: impl Fn(usize, &Function) -> Option<Edit>,
) -> Vec<Edit> {
    let mut edits = Vec::new();
    // Counting kernels alone keeps this text the same when a helper comes or goes.
    let mut kernel_count = 0;
    for function in outline.functions.iter().filter(|function| !function.body.is_empty()) {
        if function.role == Role::Helper {
            edits.push(helper_placeholder(function));
            continue;
        }
        let number = kernel_count;
        kernel_count += 1;
        if let Some(edit) = leave_out(number, function) {
            edits.push(edit);
            continue;
        }
        let probes = probe_parameters(text, outline, function, &mut edits);
        let identity = identify_kernel(function, number, hash_instances);
        let body = format!("{{ {probes}{identity} }}");
        edits.push(Edit { tokens: function.body.clone(), text: body });
    }
    edits
}

/// The statements that keep each parameter in DWARF, and ask about its type. A parameter that has
/// no name gets one, through a further edit in `edits`.
fn probe_parameters(
    text: &Text<'_>,
    outline: &Outline,
    kernel: &Function,
    edits: &mut Vec<Edit>,
) -> String {
    let mut code = String::new();
    for (index, parameter) in parameter_names(text, outline, kernel).iter().enumerate() {
        let name = if parameter.is_named {
            String::from_utf8_lossy(text.word(parameter.token)).into_owned()
        } else {
            let name = format!("{UNNAMED_PREFIX}{index}");
            edits.push(Edit { tokens: parameter.token..parameter.token, text: name.clone() });
            name
        };
        if parameter.is_pack {
            code += &format!("{{ int __kb_each[] = {{0, (::__kb_keep({name}), 0)...}}; }} ");
        } else {
            code += &format!("::__kb_keep({name}); ");
        }
    }
    code
}

/// The statements that leave the kernel's [`Instance`](super::Instance) in the PTX. A template's
/// also take part in the check for too many instances, which
/// is `__kb_count_instance` in `probe.cuh`.
fn identify_kernel(kernel: &Function, number: usize, hash_instances: bool) -> String {
    let mut code = String::new();
    if kernel.is_template {
        let seed = if hash_instances { INSTANCE_HASH } else { INSTANCE_DIGEST };
        // The check picks instances by a few bits of their hashes. Mixing makes those bits
        // unrelated even for names that differ in one digit.
        let scattered = format!("::__kb_mix(::__kb_mix({seed})) / 2");
        code += &format!("(void)sizeof(::__kb_count_instance< {scattered}>); ");
    }
    let hash = if kernel.is_template && hash_instances { INSTANCE_HASH } else { "0" };
    code += &format!("asm volatile(\"{DEFINITION_PREFIX}{number} %0\" :: \"n\"({hash}));");
    code
}
