//! The methods that [`Build`](super::Build) and [`Source`](super::Source) share.

/// Gives a type with a field `options` the methods that set them. Those that only choose a
/// compiler's flags are rows of the table in `plan::options`.
macro_rules! option_setters {
    () => {
        /// Sets the target archs: `"80,90a"`, `"8.6 9.0+PTX"`, `"80-real;90-virtual"`, `"native"`,
        /// `"all-major"`. Each gets a cubin, and the newest plain one PTX for later GPUs.
        ///
        /// A source's own list comes first. After it come `KERNEL_ARCHS`, the build's list,
        /// `CUDA_COMPUTE_CAP`, `CUDAARCHS`, every local GPU, and the portable set
        /// `75,80,89,90,100+PTX,120`.
        pub fn archs(&mut self, archs: impl Into<String>) -> &mut Self {
            self.options.archs = Some(archs.into());
            self
        }

        /// Adds a folder to search for headers, relative to the package root.
        pub fn include(&mut self, folder: impl AsRef<std::path::Path>) -> &mut Self {
            self.options.includes.push(folder.as_ref().to_owned());
            self
        }

        /// Defines a macro, with a value or with `None`. No shell ever reads the text.
        pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
            self.options.defines.push((name.to_owned(), value.into().map(str::to_owned)));
            self
        }

        /// Adds one argument for the compiler, such as `--expt-relaxed-constexpr`.
        pub fn flag(&mut self, flag: impl Into<String>) -> &mut Self {
            self.options.flags.push(flag.into());
            self
        }

        /// Chooses the compiler for `.cu` files.
        pub fn compiler(&mut self, compiler: $crate::plan::Compiler) -> &mut Self {
            self.options.compiler = Some(compiler);
            self
        }

        /// Whether a large file may be split into units that compile side by side. On by default.
        pub fn split(&mut self, split: bool) -> &mut Self {
            self.options.split = Some(split);
            self
        }

        /// Limits how many kernels a unit has. By default, units are large enough that starting a
        /// compiler is a small part of their compile time. Smaller ones rebuild sooner after an
        /// edit, and make a cold build slower.
        pub fn kernels_per_unit(&mut self, most: usize) -> &mut Self {
            self.options.kernels_per_unit = Some(most);
            self
        }

        /// Also writes each arch's PTX as text, for code that loads it by itself; see
        /// [`FileReport::ptx`](crate::FileReport::ptx). The file is then compiled whole.
        pub fn keep_ptx(&mut self, keep: bool) -> &mut Self {
            self.options.keep_ptx = Some(keep);
            self
        }

        $crate::plan::setters_from_table!();
    };
}
pub(super) use option_setters;
