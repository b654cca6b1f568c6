//! libNVVM: NVVM IR to PTX.

use std::{
    ffi::{CStr, c_char, c_int},
    fs,
    path::PathBuf,
    ptr,
};

use super::{CStrings, Handle, Library, c_string, call};
use crate::{
    environment::Environment,
    error::{Error, Result, fail},
    toolkit::stamp,
};

/// The libNVVM library, loaded.
pub(crate) struct Nvvm {
    /// Changes whenever its output might.
    pub identity: String,
    pub path: PathBuf,
    library: Library,
    /// The bitcode of the maths functions, such as `__nv_sinf`.
    libdevice: Vec<u8>,
}

/// The result of a compile.
pub(crate) struct NvvmOutput {
    pub ptx: String,
    pub log: String,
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

    /// Compiles `ir`, which is text or bitcode, under the name `name`. On failure the error holds
    /// the log.
    pub(crate) fn compile(&self, name: &str, ir: &[u8], options: &[String]) -> Result<NvvmOutput> {
        let library = &self.library;
        let name = c_string(name)?;
        let options = CStrings::new(options)?;

        let mut program: Handle = ptr::null_mut();
        // SAFETY: the types are those of `nvvm.h`, the inputs outlive the program, and the
        // program is destroyed once, after its last use.
        unsafe {
            let status = call!(library, "nvvmCreateProgram", &mut program => *mut Handle)?;
            library.check(status, "nvvmCreateProgram")?;
            let output = self.compile_program(program, &name, ir, &options);
            call!(library, "nvvmDestroyProgram", &mut program => *mut Handle)?;
            output
        }
    }

    /// Adds `ir` and libdevice to an empty program, and compiles it.
    ///
    /// # Safety
    ///
    /// `program` is a live program, and the other arguments outlive it.
    unsafe fn compile_program(
        &self,
        program: Handle,
        name: &CStr,
        ir: &[u8],
        options: &CStrings,
    ) -> Result<NvvmOutput> {
        let library = &self.library;
        // SAFETY: the types are those of `nvvm.h`, and the caller vouches for the rest.
        unsafe {
            self.add_module(program, "nvvmAddModuleToProgram", name, ir)?;
            self.add_module(program, "nvvmLazyAddModuleToProgram", c"libdevice", &self.libdevice)?;
            // Compiling IR that is not valid can crash, so it is verified first.
            for function in ["nvvmVerifyProgram", "nvvmCompileProgram"] {
                let status = call!(
                    library, function,
                    program => Handle,
                    options.count() => c_int,
                    options.as_ptr() => *const *const c_char,
                )?;
                if let Err(cause) = library.check(status, function) {
                    let log = library.read_text(program, "nvvmGetProgramLog")?;
                    fail!("{log}\n{cause}");
                }
            }
            let ptx = library.read_text(program, "nvvmGetCompiledResult")?;
            let log = library.read_text(program, "nvvmGetProgramLog")?;
            Ok(NvvmOutput { ptx, log })
        }
    }

    /// # Safety
    ///
    /// `program` is a live program, `name` and `module` outlive it, and `function` has the type of
    /// `nvvmAddModuleToProgram`.
    unsafe fn add_module(
        &self,
        program: Handle,
        function: &str,
        name: &CStr,
        module: &[u8],
    ) -> Result<()> {
        // SAFETY: the types are those of `nvvm.h`, and the caller vouches for the rest.
        let status = unsafe {
            call!(
                self.library, function,
                program => Handle,
                module.as_ptr() => *const u8,
                module.len() => usize,
                name.as_ptr() => *const c_char,
            )
        }?;
        self.library.check(status, function)
    }
}
