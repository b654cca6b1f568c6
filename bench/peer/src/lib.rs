//! candle's kernels as PTX text.

include!(concat!(env!("OUT_DIR"), "/ptx.rs"));

pub static ALL: [&str; 11] =
    [AFFINE, BINARY, CAST, CONV, FILL, INDEXING, QUANTIZED, REDUCE, SORT, TERNARY, UNARY];
