//! Device addresses that cudarc does not track.

use std::{fmt, marker::PhantomData};

use cudarc::driver::{CudaStream, DevicePtr, DeviceRepr, ValidAsZeroBits};

use super::{Input, Memory, Output, Pointer, VoidInput, VoidOutput};
use crate::{
    capture::is_capturing,
    undocumented::{AddressReader, address_after_writes},
};

/// A null pointer, for any pointer parameter.
#[derive(Clone, Copy, Debug)]
pub struct Null;

/// The device address of a `T`: a pointer field of a struct, or memory from another library.
///
/// It neither keeps the memory alive nor orders work across streams.
#[repr(transparent)]
pub struct DevicePointer<T> {
    address: u64,
    pointee: PhantomData<fn() -> T>,
}

impl<T> DevicePointer<T> {
    /// The null pointer.
    pub const NULL: Self = Self::new(0);

    /// Wraps a `CUdeviceptr`.
    pub const fn new(address: u64) -> Self {
        Self { address, pointee: PhantomData }
    }

    /// The start of a slice or view. `stream` waits for the writes to it that are under way.
    pub fn of(buffer: &impl DevicePtr<T>, stream: &CudaStream) -> Self {
        // Waiting for the writes would end a capture, so a captured stream only gets the address.
        if is_capturing(stream) == Ok(true)
            && let Ok(reader) = AddressReader::new(stream.context())
        {
            return Self::new(reader.address(buffer));
        }
        Self::new(address_after_writes(buffer, stream))
    }

    /// The `CUdeviceptr`.
    pub const fn address(self) -> u64 {
        self.address
    }

    /// The same address with another pointee.
    pub const fn cast<U>(self) -> DevicePointer<U> {
        DevicePointer::new(self.address)
    }
}

// Derives would demand each trait of `T`, which may be opaque.
impl<T> Clone for DevicePointer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DevicePointer<T> {}

impl<T> Default for DevicePointer<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> PartialEq for DevicePointer<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<T> Eq for DevicePointer<T> {}

impl<T> fmt::Debug for DevicePointer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DevicePointer({:#x})", self.address)
    }
}

// SAFETY: it is a `u64`.
unsafe impl<T> DeviceRepr for DevicePointer<T> {}
// SAFETY: zero is the null pointer.
unsafe impl<T> ValidAsZeroBits for DevicePointer<T> {}

impl Pointer for Null {
    fn memory(&self) -> Memory<'_> {
        Memory::Address(0)
    }
}

impl<T> Pointer for DevicePointer<T> {
    fn memory(&self) -> Memory<'_> {
        Memory::Address(self.address)
    }
}

impl<T> Input<T> for Null {}
impl<T> Output<T> for Null {}
impl VoidInput for Null {}
impl VoidOutput for Null {}
impl<T> Input<T> for DevicePointer<T> {}
impl<T> Output<T> for DevicePointer<T> {}
impl<T> VoidInput for DevicePointer<T> {}
impl<T> VoidOutput for DevicePointer<T> {}
