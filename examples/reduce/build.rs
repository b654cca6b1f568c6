//! Asks for one instance of the template for each dtype.

use kernel_build::{Build, Source};

fn main() {
    let dtypes = ["float", "double", "int"];
    Build::new()
        .source(Source::new("kernels/reduce.cu").instantiate_product("sum", &[&dtypes]))
        .compile();
}
