//! The ways to say how a kernel is launched.

use cudarc::driver::LaunchConfig;

/// Launches at least one thread for each of `n` elements, along x.
///
/// Blocks have 256 threads, or as many as the kernel's registers and bounds allow. Nothing is
/// launched for 0 elements. Past 2³² elements the kernel must compute its index in 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elements(pub usize);

/// The extent of a grid, block or cluster. Converts from `x`, `(x, y)` and `(x, y, z)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions(pub [u32; 3]);

/// A launch shape with everything that CUDA can ask for.
///
/// ```
/// use kernel_runtime::{Elements, Launch};
///
/// let tiles = Launch::new((16, 16), 256).shared_memory(200 * 1024).cluster(2);
/// let whole_grid = Launch::from(Elements(4096)).cooperative();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Launch {
    pub(super) extent: Extent,
    pub(super) shared_bytes: u32,
    pub(super) attributes: Attributes,
}

/// How many threads a launch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    /// At least this many. The grid and block are chosen once the kernel is known.
    Elements(usize),
    Exact {
        grid: [u32; 3],
        block: [u32; 3],
    },
}

/// The options that only the driver's extended launch call, `cuLaunchKernelEx`, takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Attributes {
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
    pub programmatic: bool,
}

impl Launch {
    /// A grid of blocks. Nothing is launched if the grid is empty.
    pub fn new(grid: impl Into<Dimensions>, block: impl Into<Dimensions>) -> Self {
        Self::of(Extent::Exact { grid: grid.into().0, block: block.into().0 })
    }

    #[inline]
    fn of(extent: Extent) -> Self {
        Self { extent, shared_bytes: 0, attributes: Attributes::default() }
    }

    /// The same blocks in the smallest grid, for asking how many fit.
    ///
    /// That grid is one block, or one cluster. `declared_cluster` is the kernel's own.
    pub(crate) fn with_smallest_grid(mut self, declared_cluster: Option<[u32; 3]>) -> Self {
        self.attributes.cooperative = false;
        match &mut self.extent {
            Extent::Elements(count) => *count = 1,
            Extent::Exact { grid, .. } => {
                *grid = self.attributes.cluster.or(declared_cluster).unwrap_or([1; 3]);
            }
        }
        self
    }

    /// Sets the dynamic shared memory per block. Sizes over 48 KiB are opted in to for you.
    #[inline]
    pub fn shared_memory(mut self, bytes: u32) -> Self {
        self.shared_bytes = bytes;
        self
    }

    /// Groups the blocks into clusters of this many. Needs compute capability 9.0.
    pub fn cluster(mut self, blocks: impl Into<Dimensions>) -> Self {
        self.attributes.cluster = Some(blocks.into().0);
        self
    }

    /// Lets the kernel synchronise its whole grid. Fails unless all blocks fit on the GPU at once.
    pub fn cooperative(mut self) -> Self {
        self.attributes.cooperative = true;
        self
    }

    /// Lets the kernel start before the one ahead of it in the stream has ended (programmatic
    /// dependent launch). It must call `cudaGridDependencySynchronize()` before it touches that
    /// kernel's results. Needs compute capability 9.0.
    pub fn programmatic(mut self) -> Self {
        self.attributes.programmatic = true;
        self
    }
}

impl From<Elements> for Launch {
    #[inline]
    fn from(Elements(count): Elements) -> Self {
        Self::of(Extent::Elements(count))
    }
}

impl From<LaunchConfig> for Launch {
    #[inline]
    fn from(config: LaunchConfig) -> Self {
        Self::new(config.grid_dim, config.block_dim).shared_memory(config.shared_mem_bytes)
    }
}

impl From<u32> for Dimensions {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<(u32, u32)> for Dimensions {
    fn from((x, y): (u32, u32)) -> Self {
        Self([x, y, 1])
    }
}

impl From<(u32, u32, u32)> for Dimensions {
    #[inline]
    fn from(dimensions: (u32, u32, u32)) -> Self {
        Self(dimensions.into())
    }
}
