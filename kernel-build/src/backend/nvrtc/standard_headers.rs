//! The host headers that device code usually includes, which NVRTC does not have.

use std::{fs, path::PathBuf};

use crate::{
    error::{Error, Result},
    exec::Scratch,
};

/// Each header's text, and the names that it goes by.
const HEADERS: [(&str, &[&str]); 6] = [
    (
        include_str!("headers/integers.h"),
        &["stdint.h", "cstdint", "limits.h", "climits", "inttypes.h"],
    ),
    (include_str!("headers/math.h"), &["math.h", "cmath", "float.h", "cfloat"]),
    (
        include_str!("headers/basics.h"),
        &[
            "stddef.h",
            "cstddef",
            "stdio.h",
            "cstdio",
            "stdlib.h",
            "cstdlib",
            "string.h",
            "cstring",
            "assert.h",
            "cassert",
            "stdbool.h",
        ],
    ),
    (
        "#include <cuda/std/limits>\nnamespace std { using ::cuda::std::numeric_limits; }\n",
        &["limits"],
    ),
    (
        "#include <cuda/std/type_traits>\nnamespace std { using namespace ::cuda::std; }\n",
        &["type_traits"],
    ),
    ("#include <cuda/std/utility>\nnamespace std { using namespace ::cuda::std; }\n", &["utility"]),
];

/// Writes them into `scratch`, and returns the folder to search.
pub(super) fn write(scratch: &Scratch) -> Result<PathBuf> {
    let folder = scratch.path().join("standard");
    fs::create_dir(&folder).map_err(Error::io("make", &folder))?;
    for (text, names) in HEADERS {
        for name in names {
            scratch.write(&format!("standard/{name}"), text)?;
        }
    }
    Ok(folder)
}
