//! What the kernels of `kernels/launch` do to their parameters, which a real driver cannot know.

use crate::memory::Access;

pub(crate) struct Kernel {
    pub name: &'static str,
    /// The position of each pointer parameter.
    pub pointers: &'static [(usize, Access)],
}

pub(crate) static KERNELS: [Kernel; 4] = [
    Kernel { name: "add", pointers: &[(2, Access::Read), (3, Access::Write)] },
    Kernel { name: "copy_byte", pointers: &[(0, Access::Read), (1, Access::Write)] },
    Kernel { name: "copy_vector", pointers: &[(0, Access::Read), (1, Access::Write)] },
    Kernel { name: "slow_fill", pointers: &[(2, Access::Write)] },
];
