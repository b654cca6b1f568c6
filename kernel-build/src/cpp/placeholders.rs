//! The placeholders that stand in for bodies which are left out.
//!
//! Each is inline assembly that holds only a comment. If the comment shows in the PTX, the compiler
//! has used that placeholder.

use super::{Edit, Function};

/// The comment in the PTX of a kernel that belongs to another unit.
pub(crate) const KERNEL_PLACEHOLDER: &str = "// kernel-build: kernel of another unit";
/// The comment in PTX that calls a function whose body was left out.
pub(crate) const HELPER_PLACEHOLDER: &str = "// kernel-build: body left out";

/// A number that tells the instances of a kernel template apart, as a C++ expression.
pub(crate) const INSTANCE_HASH: &str = "::__kb_hash(__PRETTY_FUNCTION__)";

/// Defines what [`INSTANCE_HASH`] calls. `host_device` is how `__host__ __device__` is spelled.
pub(crate) fn instance_prelude(host_device: &str) -> String {
    format!(
        "{host_device} constexpr long long __kb_hash(const char* text) {{ \
         unsigned long long hash = 0; \
         while (*text) hash = (hash ^ *text++) * 1099511628211ull; \
         return (hash >> 2) + 1; }}\n"
    )
}

/// The body, with its braces, for a kernel that belongs to another unit.
pub(crate) fn kernel_placeholder() -> String {
    format!("{{ asm volatile(\"{KERNEL_PLACEHOLDER}\"); }}")
}

/// Swaps a helper's body for a placeholder.
pub(crate) fn helper_placeholder(helper: &Function) -> Edit {
    // The loop never ends, so no return value is needed, whatever its type.
    Edit {
        tokens: helper.body.clone(),
        text: format!("{{ for (;;) asm volatile(\"{HELPER_PLACEHOLDER}\"); }}"),
    }
}
