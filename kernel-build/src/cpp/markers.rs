//! The code that stands in for a body, and the comments that it leaves in the PTX.

use super::{Edit, Function};

/// In the PTX of a kernel that belongs to another unit.
pub(crate) const KERNEL_STUB_MARK: &str = "// kernel-build: kernel of another unit";
/// In PTX that calls a function whose body was left out.
pub(crate) const HELPER_STUB_MARK: &str = "// kernel-build: body left out";

/// A number that tells the instances of a kernel template apart, as a C++ expression.
pub(crate) const INSTANCE_HASH: &str = "::__kb_hash(__PRETTY_FUNCTION__)";

/// Defines what [`INSTANCE_HASH`] calls. `both` is how `__host__ __device__` is spelled.
pub(crate) fn instance_prelude(both: &str) -> String {
    format!(
        "{both} constexpr long long __kb_hash(const char* text) {{ unsigned long long hash = 0; \
         while (*text) hash = (hash ^ *text++) * 1099511628211ull; return (hash >> 2) + 1; }}\n"
    )
}

pub(crate) fn helper_stub(helper: &Function) -> Edit {
    // The loop stands in for a return value of any type.
    Edit {
        tokens: helper.body.clone(),
        text: format!("{{ for (;;) asm volatile(\"{HELPER_STUB_MARK}\"); }}"),
    }
}
