//! Why a file is not split.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Its `Display` says what each means. A text in it is a C++ name, or a place in the source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum WholeReason {
    NotCpp,
    Nvrtc,
    Library,
    Linked,
    TurnedOff,
    KeepsPtx,
    Debug,
    TooSmall,
    PartFails,
    TypesNeedBodies,
    DeclaresVariable,
    LateFriend,
    RealignedType(String),
    UnnamedCallee,
    SharedVariable(String),
    VariableAddress(String),
    LiteralAddress,
    FunctionAddress,
    SharedMemory(String),
    DroppedSharedMemory(String),
    SharedCallee(String),
    UnknownReach,
    KernelsDiffer,
}

impl fmt::Display for WholeReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotCpp => write!(f, "it is not C++"),
            Self::Nvrtc => write!(f, "NVRTC compiles a file whole"),
            Self::Library => write!(f, "its host code launches its kernels"),
            Self::Linked => write!(f, "it is linked"),
            Self::TurnedOff => write!(f, "splitting is turned off"),
            Self::KeepsPtx => write!(f, "its PTX is kept as one text"),
            Self::Debug => write!(f, "it is built for debugging"),
            Self::TooSmall => write!(f, "it is too small to gain from splitting"),
            Self::PartFails => write!(f, "a part of it does not compile on its own"),
            Self::TypesNeedBodies => {
                write!(f, "its kernels' types depend on the bodies of functions")
            }
            Self::DeclaresVariable => write!(f, "it has a device variable that its kernels share"),
            Self::LateFriend => {
                write!(f, "it declares a friend function that one kernel could define for another")
            }
            Self::UnnamedCallee => {
                write!(f, "a kernel calls a device function that it does not name")
            }
            Self::SharedVariable(name) => {
                write!(f, "its kernels share the device variable `{name}`")
            }
            Self::VariableAddress(name) => write!(f, "its kernels use the address of `{name}`"),
            Self::LiteralAddress => write!(f, "several kernels use the address of one literal"),
            Self::FunctionAddress => write!(f, "it takes the address of a device function"),
            Self::SharedMemory(name) => {
                write!(f, "the place of `{name}` in shared memory depends on several kernels")
            }
            Self::SharedCallee(name) => {
                write!(f, "the code of `{name}` depends on all the kernels that call it")
            }
            Self::RealignedType(place) => {
                write!(f, "a typedef or the like at `{place}` gives a type another alignment")
            }
            Self::DroppedSharedMemory(name) => {
                write!(f, "whether `{name}` in shared memory is kept depends on several kernels")
            }
            Self::UnknownReach => write!(f, "the compiler does not show what its kernels call"),
            Self::KernelsDiffer => {
                write!(f, "its units do not add up to the same kernels as the whole file")
            }
        }
    }
}
