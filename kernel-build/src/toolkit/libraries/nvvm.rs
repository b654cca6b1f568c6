//! libNVVM: NVVM IR to PTX.

use std::{
    ffi::{c_char, c_int},
    fs,
    path::PathBuf,
    ptr,
};

use super::{Handle, Library, Strings, call};
use crate::{
    environment::Environment,
    error::{Error, Result},
    toolkit::stamp,
};

pub(crate) struct Nvvm {
    pub identity: String,
    pub path: PathBuf,
    library: Library,
    /// The maths functions, such as `__nv_sinf`.
    libdevice: Vec<u8>,
}

impl Nvvm {
    pub(crate) fn find(environment: &Environment) -> Result<Self> {
        let library = Library::find("nvvm", environment)?;
        let libdevice = library.root.join("nvvm/libdevice/libdevice.10.bc");
        Ok(Self {
            identity: format!("{} {}", stamp(&library.path), stamp(&libdevice)),
            path: library.path.clone(),
            libdevice: fs::read(&libdevice).map_err(Error::io("read", &libdevice))?,
            library,
        })
    }

    /// The PTX and the log for text or bitcode. On failure the error is the log.
    pub(crate) fn compile(
        &self,
        name: &str,
        ir: &[u8],
        options: &[String],
    ) -> Result<(String, String)> {
        let library = &self.library;
        let (names, options) = (Strings::new([name, "libdevice"])?, Strings::new(options)?);
        let mut program: Handle = ptr::null_mut();
        // SAFETY: the types are those of `nvvm.h`, the inputs outlive the program, and the
        // program is destroyed once, after its last use.
        unsafe {
            library.check(
                call!(library, "nvvmCreateProgram", &mut program => *mut Handle)?,
                "nvvmCreateProgram",
            )?;
            let compile = || {
                let modules = [
                    ("nvvmAddModuleToProgram", ir),
                    ("nvvmLazyAddModuleToProgram", &self.libdevice),
                ];
                for ((add, module), name) in modules.into_iter().zip(&names.pointers) {
                    let status = call!(
                        library, add, program => Handle, module.as_ptr() => *const u8,
                        module.len() => usize, *name => *const c_char,
                    )?;
                    library.check(status, add)?;
                }
                // Compiling IR that is not valid can crash, so it is verified first.
                for step in ["nvvmVerifyProgram", "nvvmCompileProgram"] {
                    let status = call!(
                        library, step, program => Handle, options.count() => c_int,
                        options.as_ptr() => *const *const c_char,
                    )?;
                    if let Err(cause) = library.check(status, step) {
                        return Err(Error::new(format!(
                            "{}\n{cause}",
                            library.text(program, "nvvmGetProgramLog")?
                        )));
                    }
                }
                Ok((
                    library.text(program, "nvvmGetCompiledResult")?,
                    library.text(program, "nvvmGetProgramLog")?,
                ))
            };
            let output = compile();
            call!(library, "nvvmDestroyProgram", &mut program => *mut Handle)?;
            output
        }
    }
}
