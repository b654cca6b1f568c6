//! One module, with options of its own.

use std::path::{Path, PathBuf};

use super::options::option_setters;
use crate::{limits, plan::Options};

/// A source with options of its own, for [`Build::source`](crate::Build::source).
///
/// Its includes, defines and flags add to the build's. Its other options replace the build's.
///
/// ```no_run
/// use kernel_build::{Build, Source};
///
/// Build::new()
///     .dir("kernels")
///     .source(Source::new("kernels/wgmma.cu").archs("90a").define("STAGES", "4"))
///     .source(Source::new("kernels/reduce.cu").instantiate("reduce<float, 256>"))
///     .compile();
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) paths: Vec<PathBuf>,
    pub(super) name: Option<String>,
    pub(super) form: Form,
    pub(super) instances: Vec<String>,
    pub(super) signatures: Vec<String>,
    pub(super) link_time_optimization: bool,
    pub(super) options: Options,
}

/// Which constructor made a [`Source`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Single,
    Linked,
    Library,
}

impl Source {
    /// One file, relative to the package root: CUDA C++, PTX (`.ptx`) or NVVM IR (`.ll`, `.bc`).
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::of(Form::Single, None, [path])
    }

    /// Several `.cu` files that call each other's device functions, linked into one module.
    /// `include_kernel!` takes `name` in place of a path.
    pub fn linked(name: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::of(Form::Linked, Some(name), paths)
    }

    /// Files whose kernels are launched by their own C++ host code. They become the static
    /// library `name`, which is linked along with the CUDA runtime. They get register reports
    /// but no wrappers.
    pub fn library(name: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::of(Form::Library, Some(name), paths)
    }

    fn of(
        form: Form,
        name: Option<&str>,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Self {
        Self {
            paths: paths.into_iter().map(|path| path.as_ref().to_owned()).collect(),
            name: name.map(str::to_owned),
            form,
            instances: Vec::new(),
            signatures: Vec::new(),
            link_time_optimization: false,
            options: Options::default(),
        }
    }

    /// Sets what `include_kernel!` takes in place of the path, so that one file can be built
    /// twice with different options.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.name = Some(name.to_owned());
        self
    }

    /// Asks for an instance of a kernel template, such as `reduce<float, 256>`.
    pub fn instantiate(&mut self, instance: &str) -> &mut Self {
        self.instances.push(instance.to_owned());
        self
    }

    /// Asks for an instance for each way to pick one argument from each list.
    ///
    /// ```
    /// # let mut source = kernel_build::Source::new("reduce.cu");
    /// source.instantiate_product("reduce", &[&["float", "__half"], &["128", "256"]]);
    /// ```
    pub fn instantiate_product(&mut self, template: &str, arguments: &[&[&str]]) -> &mut Self {
        for combination in combinations(arguments) {
            self.instances.push(format!("{template}<{}>", combination.join(", ")));
        }
        self
    }

    /// Declares a kernel of a PTX or NVVM IR file in C++, such as
    /// `scale(int n, const float* x, float* y)`. It is checked against the PTX, and gives the
    /// wrapper its names and types. Needs `nvcc`.
    ///
    /// Fixed-width integers, half, bf16 and fp8 are known. Other types can be defined first, in
    /// the same text: `struct P { float x, y; }; shift(P* points)`. The kernel's own declaration
    /// must then be on one line.
    pub fn signature(&mut self, declaration: &str) -> &mut Self {
        self.signatures.push(declaration.to_owned());
        self
    }

    /// Optimises across the files of a [`linked`](Self::linked) module, which lets calls between
    /// them be inlined.
    pub fn link_time_optimization(&mut self, optimize: bool) -> &mut Self {
        self.link_time_optimization = optimize;
        self
    }

    option_setters!();
}

impl AsRef<Source> for Source {
    fn as_ref(&self) -> &Source {
        self
    }
}

/// Each way to pick one entry from each list. It stops at one more than the limit on kernels,
/// which is enough for the build to be refused.
fn combinations<'a>(lists: &[&[&'a str]]) -> Vec<Vec<&'a str>> {
    let mut combinations = vec![Vec::new()];
    for list in lists {
        let mut longer = Vec::new();
        for start in &combinations {
            let room = limits::KERNELS + 1 - longer.len();
            for entry in list.iter().take(room) {
                longer.push([start.as_slice(), &[*entry]].concat());
            }
        }
        combinations = longer;
    }
    combinations
}
