//! Makes a static library of objects.

use std::path::{Path, PathBuf};

use crate::{
    error::{Error, Result, fail},
    files::write_with_folders,
    plan::ModulePlan,
    session::Session,
    toolkit::cc_build,
};

/// The static form of CUDA's runtime, so that the program still starts on a machine with no CUDA.
const RUNTIME: &str = "cudart_static";

/// What a program must be linked with in order to use the library.
pub(crate) struct Linkage {
    pub folders: [PathBuf; 2],
    pub static_libraries: [String; 2],
    pub system_libraries: &'static [&'static str],
}

/// Makes the static library `name` in `folder`. `module` is any of its files.
pub(crate) fn archive(
    session: &Session,
    module: &ModulePlan,
    name: &str,
    objects: &[&[u8]],
    folder: &Path,
) -> Result<Linkage> {
    let nvcc = session.nvcc(module)?;
    let mut library = cc_build(&session.environment, folder);
    for (index, object) in objects.iter().enumerate() {
        let path = folder.join(format!("{name}-{index}.o"));
        write_with_folders(&path, object)?;
        library.object(path);
    }
    library.try_compile(name).map_err(|cause| {
        Error::new(format!("cannot archive `{name}`: {cause}")).caused_by(cause)
    })?;

    let runtime = nvcc.library(RUNTIME);
    let Some(runtime_folder) = runtime.as_deref().and_then(Path::parent) else {
        fail!(
            "`{name}` needs CUDA's runtime, and the toolkit has no {RUNTIME}; install its cudart \
             package"
        );
    };
    Ok(Linkage {
        folders: [folder.to_owned(), runtime_folder.to_owned()],
        static_libraries: [name.to_owned(), RUNTIME.to_owned()],
        system_libraries: if nvcc.host.is_msvc { &[] } else { &["stdc++", "dl", "rt", "pthread"] },
    })
}
