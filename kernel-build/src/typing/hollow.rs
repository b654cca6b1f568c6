//! Empties the kernels, so that a debug compile is quick and keeps every parameter.

use crate::cpp::{
    Edit, Function, INSTANCE_HASH, Outline, Role, Text, helper_stub, parameter_names,
};

/// Starts the comment that says which definition an entry of the PTX was made from.
pub(super) const DEFINITION_MARK: &str = "// kernel-build definition ";
/// Starts the names that unnamed parameters are given.
pub(super) const UNNAMED_PREFIX: &str = "__kb_unnamed";

/// Like [`INSTANCE_HASH`], for the standards before C++17.
const INSTANCE_DIGEST: &str = "::__kb_digest(__PRETTY_FUNCTION__, sizeof __PRETTY_FUNCTION__)";

/// With `hash_instances`, each template instance also says what tells it from the others.
/// `leave_out` gives the edit for a kernel, by its number, that this pass is not about.
pub(crate) fn hollow_edits(
    text: &Text<'_>,
    outline: &Outline,
    hash_instances: bool,
    leave_out: impl Fn(usize, &Function) -> Option<Edit>,
) -> Vec<Edit> {
    let mut edits = Vec::new();
    // Counting kernels alone keeps this text the same when a helper comes or goes.
    let mut definitions = 0..;
    for function in outline.functions.iter().filter(|function| !function.body.is_empty()) {
        if function.role == Role::Helper {
            edits.push(helper_stub(function));
            continue;
        }
        let definition = definitions.next().unwrap_or(0);
        if let Some(edit) = leave_out(definition, function) {
            edits.push(edit);
            continue;
        }
        let mut body = String::from("{ ");
        for (index, parameter) in parameter_names(text, outline, function).iter().enumerate() {
            let name = match parameter.exists {
                true => String::from_utf8_lossy(text.word(parameter.token)).into_owned(),
                false => format!("{UNNAMED_PREFIX}{index}"),
            };
            body += &match parameter.is_pack {
                true => format!("{{ int __kb_each[] = {{0, (::__kb_keep({name}), 0)...}}; }} "),
                false => format!("::__kb_keep({name}); "),
            };
            if !parameter.exists {
                edits.push(Edit { tokens: parameter.token..parameter.token, text: name });
            }
        }
        let hash = if function.is_template && hash_instances { INSTANCE_HASH } else { "0" };
        if function.is_template {
            let seed = if hash_instances { INSTANCE_HASH } else { INSTANCE_DIGEST };
            body +=
                &format!("(void)sizeof(::__kb_instance< ::__kb_mix(::__kb_mix({seed})) / 2>); ");
        }
        body += &format!("asm volatile(\"{DEFINITION_MARK}{definition} %0\" :: \"n\"({hash})); }}");
        edits.push(Edit { tokens: function.body.clone(), text: body });
    }
    edits
}
