//! Sizes past which input is refused. Each is far above the largest real use that we know of.

use crate::error::{Result, fail};

/// Bytes of one source file, and of the text that preprocessing makes of it.
pub(crate) const SOURCE_BYTES: u64 = 256 << 20;

/// Kernels in one module.
pub(crate) const KERNELS: usize = 65_536;

/// Data members of one class, with those that it inherits. C++ asks compilers for this many.
pub(crate) const FIELDS: usize = 16_384;

/// Structs, arrays and pointers inside each other in one type.
pub(crate) const TYPE_NESTING: usize = 128;

/// `bytes` is the size of a source together with its headers.
pub(crate) fn check_size_with_headers(bytes: u64) -> Result<()> {
    if bytes > SOURCE_BYTES {
        fail!("with its headers it is over the limit of {} MiB; split it", SOURCE_BYTES >> 20);
    }
    Ok(())
}

pub(crate) fn check_kernel_count(count: usize) -> Result<()> {
    if count > KERNELS {
        fail!("it has more than {KERNELS} kernels; split the file");
    }
    Ok(())
}
