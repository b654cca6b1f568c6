//! NVRTC: CUDA C++ to PTX and cubin, in this process.

use std::{
    ffi::{c_char, c_int},
    path::PathBuf,
    ptr,
};

use kernel_manifest::{Arch, Capability};

use super::{Handle, Library, Strings, call};
use crate::{
    environment::Environment,
    error::{Error, Result},
    formats::diagnostics,
    toolkit::{About, Version, stamp},
};

/// Values of `nvrtcResult`.
const OUT_OF_MEMORY: c_int = 1;
const COMPILATION_FAILED: c_int = 6;

pub(crate) struct Nvrtc {
    pub about: About,
    /// The toolkit's header folders.
    pub include_folders: Vec<PathBuf>,
    library: Library,
    /// Compresses images; it comes in a wheel of its own.
    fatbin: Option<Library>,
}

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
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the types are those of `nvrtc.h`, and `numbers` has room for `count` archs.
        let numbers = unsafe {
            call!(library, "nvrtcVersion", &mut major => *mut u32, &mut minor => *mut u32)?;
            call!(library, "nvrtcGetNumSupportedArchs", &mut count => *mut u32)?;
            let mut numbers = vec![0_u32; count as usize];
            call!(library, "nvrtcGetSupportedArchs", numbers.as_mut_ptr() => *mut u32)?;
            numbers
        };
        let capability =
            |number: u32| Capability { major: (number / 10) as u8, minor: (number % 10) as u8 };
        let version = Version(major, minor);
        let headers = ["include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"];
        let headers = headers
            .iter()
            .map(|folder| library.root.join(folder))
            .find(|f| f.join("cuda_fp16.h").exists());
        let include_folders: Vec<_> =
            headers.into_iter().flat_map(|folder| [folder.join("cccl"), folder]).collect();
        let mut files = vec![library.path.clone()];
        files
            .extend([&builtins, &fatbin].into_iter().flatten().map(|library| library.path.clone()));
        let key_headers = ["cuda_fp16.h", "cuda/std/version", "crt/host_defines.h"];
        let key_headers =
            include_folders.iter().flat_map(|folder| key_headers.map(|name| folder.join(name)));
        files.extend(key_headers.filter(|header| header.exists()));
        let about = About {
            name: format!("NVRTC {version}"),
            version,
            archs: numbers.into_iter().map(capability).collect(),
            identity: format!(
                "NVRTC {version} {:?}",
                files.iter().map(|f| stamp(f)).collect::<Vec<_>>()
            ),
            files,
        };
        Ok(Self { about, include_folders, library, fatbin })
    }

    /// Compiles `source` under the name `name`. On failure the error is the log.
    pub(crate) fn compile(
        &self,
        name: &str,
        source: &[u8],
        instances: &[String],
        options: &[String],
    ) -> Result<NvrtcOutput> {
        let library = &self.library;
        let (texts, options) = (Strings::new([source, name.as_bytes()])?, Strings::new(options)?);
        let instances = Strings::new(instances)?;
        let mut program: Handle = ptr::null_mut();
        // SAFETY: the types are those of `nvrtc.h`, the strings outlive the program, and the
        // program is destroyed once, after its last use.
        unsafe {
            let status = call!(
                library, "nvrtcCreateProgram", &mut program => *mut Handle,
                texts.pointers[0] => *const c_char, texts.pointers[1] => *const c_char,
                0 => c_int, ptr::null() => *const *const c_char, ptr::null() => *const *const c_char,
            )?;
            library.check(status, "nvrtcCreateProgram")?;
            let compile = || {
                for instance in &instances.pointers {
                    let status = call!(library, "nvrtcAddNameExpression", program => Handle, *instance => *const c_char)?;
                    library.check(status, "nvrtcAddNameExpression")?;
                }
                let status = call!(
                    library, "nvrtcCompileProgram", program => Handle,
                    options.count() => c_int, options.as_ptr() => *const *const c_char,
                )?;
                let log = library.text(program, "nvrtcGetProgramLog")?;
                if let Err(cause) = library.check(status, "compiling") {
                    return Err(failure(status, log, cause));
                }
                let ptx = library.text(program, "nvrtcGetPTX")?;
                Ok(NvrtcOutput { ptx, cubin: library.output(program, "nvrtcGetCUBIN")?, log })
            };
            let output = compile();
            call!(library, "nvrtcDestroyProgram", &mut program => *mut Handle)?;
            output
        }
    }

    /// An image as the driver takes it: compressed if nvFatbin is installed, bare otherwise.
    pub(crate) fn pack(&self, image: &[u8], is_ptx: bool, arch: Arch) -> Result<Vec<u8>> {
        let image = if is_ptx { [image, b"\0"].concat() } else { image.to_vec() };
        let Some(library) = &self.fatbin else { return Ok(image) };
        let (options, texts) =
            (Strings::new(["-compress-all"])?, Strings::new([arch.number(), String::new()])?);
        let (arch, empty) = (texts.pointers[0], texts.pointers[1]);
        let mut fatbin: Handle = ptr::null_mut();
        // SAFETY: the types are those of `nvFatbin.h`, the inputs outlive the calls, and the
        // buffer has the size asked for.
        unsafe {
            let status = call!(
                library, "nvFatbinCreate", &mut fatbin => *mut Handle,
                options.as_ptr() => *const *const c_char, options.pointers.len() => usize,
            )?;
            library.check(status, "nvFatbinCreate")?;
            let (bytes, length) = (image.as_ptr(), image.len());
            let mut status = match is_ptx {
                true => call!(
                    library, "nvFatbinAddPTX", fatbin => Handle, bytes => *const u8, length => usize,
                    arch => *const c_char, empty => *const c_char, empty => *const c_char,
                )?,
                false => call!(
                    library, "nvFatbinAddCubin", fatbin => Handle, bytes => *const u8, length => usize,
                    arch => *const c_char, empty => *const c_char,
                )?,
            };
            let mut size = 0;
            status |= call!(library, "nvFatbinSize", fatbin => Handle, &mut size => *mut usize)?;
            let mut packed = vec![0_u8; size];
            if status == 0 {
                status = call!(library, "nvFatbinGet", fatbin => Handle, packed.as_mut_ptr() => *mut u8)?;
            }
            call!(library, "nvFatbinDestroy", &mut fatbin => *mut Handle)?;
            library.check(status, "compressing an image").map(|()| packed)
        }
    }
}

/// A failure is a rejection only if both the status and the log blame the code.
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
