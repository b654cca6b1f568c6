//! NVIDIA's compiler libraries, loaded when a build needs them.
//!
//! This file loads a library and calls its C functions. `nvrtc` compiles CUDA C++, `nvvm` compiles
//! NVVM IR, `jit_link` links device code, and `nvfatbin` compresses NVRTC's images.

mod jit_link;
mod nvfatbin;
mod nvrtc;
mod nvvm;

use std::{
    collections::BTreeMap,
    ffi::{CString, c_char, c_int, c_void},
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

pub(crate) use jit_link::{JitLink, LinkInput, LinkInputKind, Linked};
pub(crate) use nvrtc::{Nvrtc, NvrtcOutput};
pub(crate) use nvvm::Nvvm;

use super::{
    locate::{self, Found, Part},
    stamp,
};
use crate::{
    environment::Environment,
    error::{Error, Result, fail},
    exec::ScratchSpace,
};

/// The folders below a toolkit's root that may hold its libraries, best first.
const UNIX_FOLDERS: [&str; 5] = ["lib64", "lib", "nvvm/lib64", "lib/*-linux-gnu", "targets/*/lib"];
const WINDOWS_FOLDERS: [&str; 4] = ["bin", "bin/*", "nvvm/bin", "nvvm/bin/*"];

/// The status with which the functions of every library report success.
const SUCCESS: c_int = 0;

/// A program, link or fatbin in progress. Each library hands out one kind of opaque pointer.
type Handle = *mut c_void;

/// A shared library of the toolkit.
#[derive(Clone)]
struct Library {
    /// It is never unloaded, since these libraries leave threads and exit handlers behind.
    loaded: &'static libloading::Library,
    path: PathBuf,
    /// The root of its toolkit.
    root: PathBuf,
}

/// Calls a C function that returns a status: `call!(library, "name", value => Type, ...)`.
///
/// The result is an error only if the library lacks the function. Otherwise it is the status, for
/// [`Library::check`]. The call is unsafe, and the types must be those of the C declaration.
macro_rules! call {
    ($library:expr, $name:expr $(, $argument:expr => $ty:ty)* $(,)?) => {
        $library
            .symbol::<unsafe extern "C" fn($($ty),*) -> std::ffi::c_int>($name)
            .map(|function| function($($argument),*))
    };
}
use call;

impl Library {
    /// Loads the library `name`, such as `nvrtc`, from the first toolkit that has it.
    fn find(name: &str, environment: &Environment) -> Result<Self> {
        Self::open(locate::find(&library_part(name), environment)?)
    }

    /// Loads another library of the same toolkit.
    fn sibling(&self, name: &str) -> Option<Self> {
        Self::open(library_part(name).below(&self.root)?).ok()
    }

    fn open(Found { root, path }: Found) -> Result<Self> {
        Ok(Self { loaded: load(&path)?, path, root })
    }

    /// The same library, with global variables of its own. The system loads a file only once, so
    /// this loads a copy of it. One copy serves the whole process.
    fn second_instance(&self, scratch_space: &ScratchSpace) -> Result<Self> {
        static INSTANCES: Mutex<BTreeMap<String, &libloading::Library>> =
            Mutex::new(BTreeMap::new());
        let mut instances = INSTANCES.lock().unwrap_or_else(PoisonError::into_inner);
        let identity = format!("{} {}", self.path.display(), stamp(&self.path));
        let loaded = match instances.get(&identity) {
            Some(loaded) => loaded,
            None => load_copy(&self.path, scratch_space)?,
        };
        instances.insert(identity, loaded);
        Ok(Self { loaded, ..self.clone() })
    }

    /// Looks up the function `name`.
    ///
    /// # Safety
    ///
    /// `F` is the function's type.
    unsafe fn symbol<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        match unsafe { self.loaded.get::<F>(name.as_bytes()) } {
            Ok(symbol) => Ok(*symbol),
            Err(_) => fail!("{} has no {name}; use a newer CUDA toolkit", self.path.display()),
        }
    }

    /// Reads an output through a pair of functions, such as `nvrtcGetPTXSize` and `nvrtcGetPTX`.
    /// `getter` names the second.
    ///
    /// # Safety
    ///
    /// `handle` is alive, and the two functions take it with a size and with a buffer.
    unsafe fn read_bytes(&self, handle: Handle, getter: &str) -> Result<Vec<u8>> {
        let size_getter = format!("{getter}Size");
        let mut size = 0;
        // SAFETY: the caller vouches for the handle and the function.
        let status =
            unsafe { call!(self, &size_getter, handle => Handle, &mut size => *mut usize) }?;
        self.check(status, getter)?;

        // nvJitLink leaves the final zero of a log out of its size.
        let mut buffer = vec![0_u8; size + 1];
        if size > 0 {
            // SAFETY: the caller vouches for both here too, and the buffer has the size asked for.
            let status =
                unsafe { call!(self, getter, handle => Handle, buffer.as_mut_ptr() => *mut u8) }?;
            self.check(status, getter)?;
        }
        buffer.truncate(size);
        Ok(buffer)
    }

    /// Like [`Self::read_bytes`], for an output that is a C string.
    ///
    /// # Safety
    ///
    /// As for [`Self::read_bytes`].
    unsafe fn read_text(&self, handle: Handle, getter: &str) -> Result<String> {
        // SAFETY: the caller's duties are the same.
        let bytes = unsafe { self.read_bytes(handle, getter) }?;
        Ok(String::from_utf8_lossy(&bytes).replace('\0', ""))
    }

    /// Turns a status into a result. `doing` says what failed, such as "linking".
    fn check(&self, status: c_int, doing: &str) -> Result<()> {
        if status != SUCCESS {
            fail!("{doing} in {} failed with status {status}", self.path.display());
        }
        Ok(())
    }
}

fn load(path: &Path) -> Result<&'static libloading::Library> {
    // SAFETY: this is a library of NVIDIA's toolkit, whose initialisers are safe to run.
    match unsafe { libloading::Library::new(path) } {
        Ok(loaded) => Ok(Box::leak(Box::new(loaded))),
        Err(cause) => fail!("cannot load {}: {cause:?}", path.display()),
    }
}

/// Tries each place for scratch folders, since `/tmp` may be small, or may not allow running code.
/// The copy is removed again, which leaves it loaded.
fn load_copy(path: &Path, scratch_space: &ScratchSpace) -> Result<&'static libloading::Library> {
    let mut failure = Error::new("there is no scratch folder");
    for scratch in scratch_space.folders() {
        let copy = scratch.path().join(path.file_name().unwrap_or_default());
        let copied = fs::copy(path, &copy).map_err(Error::io("write", &copy));
        match copied.and_then(|_| load(&copy)) {
            Ok(loaded) => return Ok(loaded),
            Err(latest) => failure = latest,
        }
    }
    Err(failure.reworded(|cause| {
        format!("{cause}; set TMPDIR to a folder that has free space and allows running programs")
    }))
}

/// What to look for to find the library `name`: `libnvrtc.so.13` or `nvrtc64_130_0.dll`, say.
fn library_part(name: &str) -> Part<'_> {
    let patterns = if cfg!(windows) {
        WINDOWS_FOLDERS.iter().map(|folder| format!("{folder}/{name}[0-9_]*[0-9].dll")).collect()
    } else {
        UNIX_FOLDERS.iter().map(|folder| format!("{folder}/lib{name}.so.[0-9]*")).collect()
    };
    Part { name, patterns }
}

fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    CString::new(text.as_ref())
        .map_err(|_| Error::new("a source or an option has a NUL byte; remove it"))
}

/// A list of strings in the form of C's `const char**`.
struct CStrings {
    pointers: Vec<*const c_char>,
    /// What the pointers point into.
    _strings: Vec<CString>,
}

impl CStrings {
    fn new(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self> {
        let strings = texts.into_iter().map(c_string).collect::<Result<Vec<_>>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr()).collect();
        Ok(Self { pointers, _strings: strings })
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}
