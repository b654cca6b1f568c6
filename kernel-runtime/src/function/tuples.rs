//! Parameter lists and argument lists as tuples.

use std::any::TypeId;

use cudarc::driver::CudaStream;

use crate::{
    Error,
    argument::Takes,
    launch::{Launch, launch},
    load::Module,
};

/// The parameter types of a kernel as a tuple, such as `(usize, In<f32>, Out<f32>)`.
///
/// [`In`](crate::In) and [`Out`](crate::Out) stand for pointers, with [`Void`](crate::Void) for
/// `void`. There can be up to 40 parameters.
pub trait Signature {
    #[doc(hidden)]
    const TYPES: &[fn() -> TypeId];
}

/// A tuple with one argument for each parameter of the signature `S`.
#[diagnostic::on_unimplemented(message = "`{Self}` are not arguments for the parameters `{S}`")]
pub trait Arguments<S> {
    /// # Safety
    ///
    /// The kernel has the signature `S`, and the caller meets the kernel's own conditions.
    #[doc(hidden)]
    unsafe fn launch(
        self,
        module: &Module,
        kernel: usize,
        stream: &CudaStream,
        shape: Launch,
    ) -> Result<(), Error>;
}

/// Calls `tuple!` for this list, and for each shorter one.
macro_rules! tuples {
    () => { tuple!(); };
    ($first:tt $($rest:tt)*) => {
        tuple!($first $($rest)*);
        tuples!($($rest)*);
    };
}

/// Implements [`Signature`] and [`Arguments`] for tuples of one length.
macro_rules! tuple {
    ($(($parameter:ident $argument:ident))*) => {
        impl<$($parameter: 'static),*> Signature for ($($parameter,)*) {
            const TYPES: &[fn() -> TypeId] = &[$(TypeId::of::<$parameter>),*];
        }

        #[allow(non_snake_case)]
        impl<$($parameter: Takes<$argument>, $argument),*> Arguments<($($parameter,)*)>
            for ($($argument,)*)
        {
            unsafe fn launch(
                self,
                module: &Module,
                kernel: usize,
                stream: &CudaStream,
                shape: Launch,
            ) -> Result<(), Error> {
                let ($(mut $argument,)*) = self;
                let arguments = [$($parameter::erase(&mut $argument)),*];
                // SAFETY: `Takes` gives each parameter its type; the caller vouches for the rest.
                unsafe { launch(module, kernel, stream, shape, arguments) }
            }
        }
    };
}

tuples! {
    (P1 A1) (P2 A2) (P3 A3) (P4 A4) (P5 A5) (P6 A6) (P7 A7) (P8 A8) (P9 A9) (P10 A10)
    (P11 A11) (P12 A12) (P13 A13) (P14 A14) (P15 A15) (P16 A16) (P17 A17) (P18 A18) (P19 A19)
    (P20 A20) (P21 A21) (P22 A22) (P23 A23) (P24 A24) (P25 A25) (P26 A26) (P27 A27) (P28 A28)
    (P29 A29) (P30 A30) (P31 A31) (P32 A32) (P33 A33) (P34 A34) (P35 A35) (P36 A36) (P37 A37)
    (P38 A38) (P39 A39) (P40 A40)
}
