//! NVRTC: CUDA C++ to PTX and cubin, in this process.

use std::{
    ffi::{c_char, c_int},
    path::{Path, PathBuf},
    ptr,
};

use kernel_manifest::{Arch, Capability};

use super::{CStrings, Handle, Library, c_string, call, nvfatbin};
use crate::{
    environment::Environment,
    error::{Error, Result},
    exec::ScratchSpace,
    formats::{diagnostics, image::ImageKind},
    toolkit::{About, Version, stamp},
};

// Values of `nvrtcResult`.
const OUT_OF_MEMORY: c_int = 1;
const COMPILATION_FAILED: c_int = 6;

/// Where a toolkit may keep its headers, below its root.
const HEADER_FOLDERS: [&str; 3] =
    ["include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"];
/// These stand for all of the toolkit's headers in NVRTC's identity.
const KEY_HEADERS: [&str; 3] = ["cuda_fp16.h", "cuda/std/version", "crt/host_defines.h"];

/// The NVRTC library, loaded.
#[derive(Clone)]
pub(crate) struct Nvrtc {
    pub about: About,
    /// The toolkit's header folders.
    pub include_folders: Vec<PathBuf>,
    library: Library,
    /// nvFatbin, which compresses images. It comes in a wheel of its own, so it may be missing.
    fatbin: Option<Library>,
}

/// The result of a compile.
pub(crate) struct NvrtcOutput {
    pub ptx: String,
    /// Empty for a virtual arch.
    pub cubin: Vec<u8>,
    pub log: String,
}

impl Nvrtc {
    pub(crate) fn find(environment: &Environment) -> Result<Self> {
        let library = Library::find("nvrtc", environment)?;
        // NVRTC opens this one by name alone, which finds it only if it is loaded already.
        let builtins = library.sibling("nvrtc-builtins");
        let fatbin = library.sibling("nvfatbin");
        let version = version(&library)?;
        let archs = supported_archs(&library)?;
        let include_folders = include_folders(&library.root);

        let mut files = vec![library.path.clone()];
        for sibling in [&builtins, &fatbin].into_iter().flatten() {
            files.push(sibling.path.clone());
        }
        files.extend(key_headers(&include_folders));
        let stamps: Vec<_> = files.iter().map(|file| stamp(file)).collect();

        let name = format!("NVRTC {version}");
        let identity = format!("{name} {stamps:?}");
        let about = About { name, version, archs, files, identity };
        Ok(Self { about, include_folders, library, fatbin })
    }

    /// The NVRTC to use for `-G`. Once NVRTC has compiled without optimising, it leaves out an
    /// optimisation in all that it compiles later. The code would then depend on which came first.
    pub(crate) fn for_debug_code(&self, scratch_space: &ScratchSpace) -> Result<Self> {
        Ok(Self { library: self.library.second_instance(scratch_space)?, ..self.clone() })
    }

    /// Compiles `source` under the name `name`, with the template instances that `instances` name.
    /// On failure the error is the log.
    pub(crate) fn compile(
        &self,
        name: &str,
        source: &[u8],
        instances: &[String],
        options: &[String],
    ) -> Result<NvrtcOutput> {
        let library = &self.library;
        let source = c_string(source)?;
        let name = c_string(name)?;
        let options = CStrings::new(options)?;
        let instances = CStrings::new(instances)?;

        let mut program: Handle = ptr::null_mut();
        // SAFETY: the types are those of `nvrtc.h`, the strings outlive the program, and the
        // program is destroyed once, after its last use.
        unsafe {
            let status = call!(
                library, "nvrtcCreateProgram",
                &mut program => *mut Handle,
                source.as_ptr() => *const c_char,
                name.as_ptr() => *const c_char,
                // No headers are given in memory, so their count is 0 and their two lists null.
                0 => c_int,
                ptr::null() => *const *const c_char,
                ptr::null() => *const *const c_char,
            )?;
            library.check(status, "nvrtcCreateProgram")?;
            let output = self.compile_program(program, &instances, &options);
            call!(library, "nvrtcDestroyProgram", &mut program => *mut Handle)?;
            output
        }
    }

    /// # Safety
    ///
    /// `program` is a live program, and the strings outlive it.
    unsafe fn compile_program(
        &self,
        program: Handle,
        instances: &CStrings,
        options: &CStrings,
    ) -> Result<NvrtcOutput> {
        let library = &self.library;
        // SAFETY: the types are those of `nvrtc.h`, and the caller vouches for the rest.
        unsafe {
            for &instance in &instances.pointers {
                let status = call!(
                    library, "nvrtcAddNameExpression",
                    program => Handle,
                    instance => *const c_char,
                )?;
                library.check(status, "nvrtcAddNameExpression")?;
            }
            let status = call!(
                library, "nvrtcCompileProgram",
                program => Handle,
                options.count() => c_int,
                options.as_ptr() => *const *const c_char,
            )?;
            let log = library.read_text(program, "nvrtcGetProgramLog")?;
            if let Err(cause) = library.check(status, "compiling") {
                return Err(failure(status, log, cause));
            }
            let ptx = library.read_text(program, "nvrtcGetPTX")?;
            let cubin = library.read_bytes(program, "nvrtcGetCUBIN")?;
            Ok(NvrtcOutput { ptx, cubin, log })
        }
    }

    /// An image as the driver takes it: compressed if nvFatbin is installed, bare otherwise.
    pub(crate) fn pack(&self, image: &[u8], kind: ImageKind, arch: Arch) -> Result<Vec<u8>> {
        let bare = match kind {
            ImageKind::Cubin => image.to_vec(),
            // The driver reads PTX as a C string.
            ImageKind::Ptx => [image, b"\0"].concat(),
        };
        match &self.fatbin {
            Some(library) => nvfatbin::compress(library, &bare, kind, arch),
            None => Ok(bare),
        }
    }
}

fn version(nvrtc: &Library) -> Result<Version> {
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: the types are those of `nvrtc.h`.
    unsafe { call!(nvrtc, "nvrtcVersion", &mut major => *mut u32, &mut minor => *mut u32) }?;
    Ok(Version::new(major, minor))
}

fn supported_archs(nvrtc: &Library) -> Result<Vec<Capability>> {
    let mut count = 0;
    // SAFETY: the types are those of `nvrtc.h`.
    unsafe { call!(nvrtc, "nvrtcGetNumSupportedArchs", &mut count => *mut u32) }?;
    let mut numbers = vec![0_u32; count as usize];
    // SAFETY: the types are those of `nvrtc.h`, and `numbers` has room for every arch.
    unsafe { call!(nvrtc, "nvrtcGetSupportedArchs", numbers.as_mut_ptr() => *mut u32) }?;
    Ok(numbers.into_iter().map(capability).collect())
}

/// NVRTC writes 8.6 as 86.
fn capability(number: u32) -> Capability {
    Capability { major: (number / 10) as u8, minor: (number % 10) as u8 }
}

/// The header folders of the toolkit at `root`. There are none if its headers are not installed.
fn include_folders(root: &Path) -> Vec<PathBuf> {
    for candidate in HEADER_FOLDERS {
        let folder = root.join(candidate);
        if folder.join("cuda_fp16.h").exists() {
            return vec![folder.join("cccl"), folder];
        }
    }
    Vec::new()
}

/// The paths of those [`KEY_HEADERS`] that exist in `folders`.
fn key_headers(folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut headers = Vec::new();
    for folder in folders {
        headers.extend(KEY_HEADERS.map(|name| folder.join(name)));
    }
    headers.retain(|header| header.exists());
    headers
}

/// The error for a failed compile. It is a rejection only if both the status and the log blame the
/// code. `cause` gives just the status, for when there is no log.
fn failure(status: c_int, log: String, cause: Error) -> Error {
    match status {
        COMPILATION_FAILED if diagnostics::blames_the_code(&log) => Error::rejection(log),
        OUT_OF_MEMORY => Error::new(format!(
            "{log}NVRTC ran out of memory; run fewer compilers at once, with `cargo build -j1`"
        )),
        _ if log.is_empty() => cause,
        _ => Error::new(log),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lack_of_memory_is_no_verdict_whatever_the_log_says() {
        let log = "k.cu(1): error: x\n1 error detected in the compilation of \"k.cu\".\n";
        for (status, log, is_rejection) in [
            (COMPILATION_FAILED, log, true),
            (OUT_OF_MEMORY, log, false),
            (COMPILATION_FAILED, "ptxas fatal   : Memory allocation failure", false),
        ] {
            let failure = failure(status, log.to_owned(), Error::new(""));
            assert_eq!(failure.rejection_log().is_some(), is_rejection, "{status} {log}");
        }
    }
}
