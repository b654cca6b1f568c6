//! candle's 755 kernels, with wrappers.

use std::sync::Arc;

use kernel_runtime::{Error, Module, cudarc::driver::CudaContext, include_kernel};

macro_rules! files {
    ($($name:ident $path:literal)*) => {
        $(include_kernel!(pub mod $name = $path);)*

        pub fn load_all(context: &Arc<CudaContext>) -> Result<Vec<Module>, Error> {
            Ok(vec![$(Module::clone(&*$name::load(context)?)),*])
        }
    };
}

files! {
    affine "affine.cu" binary "binary.cu" cast "cast.cu" conv "conv.cu" fill "fill.cu"
    indexing "indexing.cu" quantized "quantized.cu" reduce "reduce.cu" sort "sort.cu"
    ternary "ternary.cu" unary "unary.cu"
}
