//! nvJitLink: several files' device code into one cubin.

use std::{
    ffi::{c_char, c_int},
    path::PathBuf,
    ptr,
};

use super::{Handle, Library, Strings, call};
use crate::{
    environment::Environment,
    error::{Error, Result},
    toolkit::stamp,
};

/// The values of `nvJitLinkInputType`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LinkInput {
    Cubin = 1,
    LtoIr = 3,
    Archive = 6,
}

pub(crate) struct JitLink {
    pub identity: String,
    pub path: PathBuf,
    library: Library,
}

impl JitLink {
    pub(crate) fn find(environment: &Environment) -> Result<Self> {
        let library = Library::find("nvJitLink", environment)?;
        Ok(Self { identity: stamp(&library.path), path: library.path.clone(), library })
    }

    /// Links named inputs. Returns the log, and the cubin or, with the option `-ptx`, the PTX.
    pub(crate) fn link(
        &self,
        inputs: &[(LinkInput, &str, &[u8])],
        options: &[String],
    ) -> Result<(Vec<u8>, String)> {
        let library = &self.library;
        let wants_ptx = options.iter().any(|option| option == "-ptx");
        let (names, options) =
            (Strings::new(inputs.iter().map(|input| input.1))?, Strings::new(options)?);
        let mut link: Handle = ptr::null_mut();
        // SAFETY: the types are those of `nvJitLink.h`, the inputs outlive the link, and the link
        // is destroyed once, after its last use.
        unsafe {
            let mut status = call!(
                library, "nvJitLinkCreate", &mut link => *mut Handle, options.count() => c_int,
                options.as_ptr() => *const *const c_char,
            )?;
            if link.is_null() {
                library.check(status.max(1), "nvJitLinkCreate")?;
            }
            let mut complete = || {
                for ((kind, _, bytes), name) in inputs.iter().zip(&names.pointers) {
                    if status == 0 {
                        status = call!(
                            library, "nvJitLinkAddData", link => Handle, *kind as c_int => c_int,
                            bytes.as_ptr() => *const u8, bytes.len() => usize, *name => *const c_char,
                        )?;
                    }
                }
                if status == 0 {
                    status = call!(library, "nvJitLinkComplete", link => Handle)?;
                }
                if let Err(cause) = library.check(status, "linking") {
                    return Err(Error::new(format!(
                        "{}\n{cause}",
                        library.text(link, "nvJitLinkGetErrorLog")?
                    )));
                }
                let getter =
                    if wants_ptx { "nvJitLinkGetLinkedPtx" } else { "nvJitLinkGetLinkedCubin" };
                Ok((library.output(link, getter)?, library.text(link, "nvJitLinkGetInfoLog")?))
            };
            let output = complete();
            call!(library, "nvJitLinkDestroy", &mut link => *mut Handle)?;
            output
        }
    }
}
