//! NVIDIA's compiler libraries, loaded when a build needs them.

mod jit_link;
mod nvrtc;
mod nvvm;

use std::{
    ffi::{CString, c_char, c_int},
    mem::ManuallyDrop,
    path::{Path, PathBuf},
};

pub(crate) use jit_link::{JitLink, LinkInput};
pub(crate) use nvrtc::{Nvrtc, NvrtcOutput};
pub(crate) use nvvm::Nvvm;

use super::locate::{self, Part};
use crate::{
    environment::Environment,
    error::{Error, Result},
};

/// A program or link in progress. All three libraries hand out one kind of opaque pointer.
type Handle = *mut std::ffi::c_void;

struct Library {
    /// Never unloaded: these libraries leave threads and exit handlers behind.
    handle: ManuallyDrop<libloading::Library>,
    path: PathBuf,
    /// The root of its toolkit.
    root: PathBuf,
}

/// Calls a C function that returns a status: `call!(library, "name", value => Type, ...)`.
macro_rules! call {
    ($library:expr, $name:expr $(, $argument:expr => $ty:ty)* $(,)?) => {
        $library
            .symbol::<unsafe extern "C" fn($($ty),*) -> std::ffi::c_int>($name)
            .map(|function| function($($argument),*))
    };
}
use call;

impl Library {
    fn part(name: &str) -> Part<'_> {
        let patterns = match cfg!(windows) {
            true => ["bin", "bin/*", "nvvm/bin", "nvvm/bin/*"]
                .map(|folder| format!("{folder}/{name}[0-9_]*[0-9].dll"))
                .to_vec(),
            false => ["lib64", "lib", "nvvm/lib64", "lib/*-linux-gnu", "targets/*/lib"]
                .map(|folder| format!("{folder}/lib{name}.so.[0-9]*"))
                .to_vec(),
        };
        Part { name, patterns }
    }

    fn find(name: &str, environment: &Environment) -> Result<Self> {
        let (root, path) = locate::find(&Self::part(name), environment)?;
        Self::open(&root, path)
    }

    /// Another library of the same toolkit.
    fn sibling(&self, name: &str) -> Option<Self> {
        Self::open(&self.root, Self::part(name).below(&self.root)?).ok()
    }

    fn open(root: &Path, path: PathBuf) -> Result<Self> {
        // SAFETY: this is a library of NVIDIA's toolkit, whose initialisers are safe to run.
        let handle = unsafe { libloading::Library::new(&path) };
        let handle = handle
            .map_err(|cause| Error::new(format!("cannot load {}: {cause:?}", path.display())))?;
        Ok(Self { handle: ManuallyDrop::new(handle), path, root: root.to_owned() })
    }

    /// # Safety
    ///
    /// `F` is the function's type.
    unsafe fn symbol<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        let symbol = unsafe { self.handle.get::<F>(name.as_bytes()) };
        symbol.map(|symbol| *symbol).map_err(|_| {
            Error::new(format!("{} has no {name}; use a newer CUDA toolkit", self.path.display()))
        })
    }

    /// Reads an output through the pair `<getter>Size` and `<getter>`.
    ///
    /// # Safety
    ///
    /// `handle` is alive, and the two functions take it with a size and with a buffer.
    unsafe fn output(&self, handle: Handle, getter: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the caller vouches for the functions, and the buffer has the size asked for.
        unsafe {
            self.check(
                call!(self, &format!("{getter}Size"), handle => Handle, &mut size => *mut usize)?,
                getter,
            )?;
            // nvJitLink leaves the final zero of a log out of its size.
            let mut buffer = vec![0_u8; size + 1];
            if size > 0 {
                self.check(
                    call!(self, getter, handle => Handle, buffer.as_mut_ptr() => *mut u8)?,
                    getter,
                )?;
            }
            buffer.truncate(size);
            Ok(buffer)
        }
    }

    /// # Safety
    ///
    /// As for [`Self::output`].
    unsafe fn text(&self, handle: Handle, getter: &str) -> Result<String> {
        // SAFETY: the caller's duties are the same.
        let bytes = unsafe { self.output(handle, getter) }?;
        Ok(String::from_utf8_lossy(&bytes).replace('\0', ""))
    }

    fn check(&self, status: c_int, doing: &str) -> Result<()> {
        match status {
            0 => Ok(()),
            _ => Err(Error::new(format!(
                "{doing} in {} failed with status {status}",
                self.path.display()
            ))),
        }
    }
}

/// A list of C strings.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    fn new(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self> {
        let owned = texts
            .into_iter()
            .map(|text| CString::new(text.as_ref()))
            .collect::<Result<Vec<_>, _>>();
        let owned =
            owned.map_err(|_| Error::new("a source or an option has a NUL byte; remove it"))?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}
