//! Finds what the build script made of a source path.

use std::{env, fs, path::Path};

use kernel_manifest::{Manifest, source_key};
use syn::LitStr;

/// The build script's output for one source.
pub(crate) struct Compiled {
    pub manifest: Manifest,
    pub manifest_path: String,
    pub images_path: String,
}

pub(crate) fn find(source: &LitStr) -> syn::Result<Compiled> {
    read(&source.value()).map_err(|message| syn::Error::new(source.span(), message))
}

/// The error is a message for the user.
fn read(source: &str) -> Result<Compiled, String> {
    let Ok(manifest_path) = env::var(source_key::variable(source)) else {
        return Err(not_compiled_message(source));
    };
    let json = fs::read(&manifest_path).map_err(|cause| {
        format!("cannot read {manifest_path}: {cause}; run `cargo clean -p` on this package")
    })?;
    let manifest = Manifest::from_json(&json).map_err(|cause| cause.to_string())?;
    let images = Path::new(&manifest_path).with_extension(Manifest::IMAGES_EXTENSION);
    Ok(Compiled { manifest, images_path: images.display().to_string(), manifest_path })
}

fn not_compiled_message(source: &str) -> String {
    let mut compiled: Vec<_> =
        env::vars_os().filter_map(|(name, _)| source_key::source_of(name.to_str()?)).collect();
    compiled.sort();
    if compiled.is_empty() {
        return format!(
            "build.rs compiled no CUDA files; add `kernel-build` to [build-dependencies] and call \
             `kernel_build::Build::new().file({source:?}).compile()` there"
        );
    }
    format!(
        "build.rs did not compile {source:?}; add `.file({source:?})` there, or use one that it \
         did compile:\n  {}",
        compiled.join("\n  ")
    )
}
