//! How a kernel takes a parameter.

use kernel_manifest::Type;

/// Whether a parameter is a value or a pointer, and whether the kernel may write through it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passing {
    Value,
    ConstPointer,
    MutPointer,
}

impl Passing {
    /// Splits a parameter's type into how it is passed, and the type of the value or pointee.
    pub(crate) fn split(ty: &Type) -> (Self, &Type) {
        match ty {
            Type::Pointer { pointee, constant: true } => (Self::ConstPointer, pointee),
            Type::Pointer { pointee, constant: false } => (Self::MutPointer, pointee),
            value => (Self::Value, value),
        }
    }
}
