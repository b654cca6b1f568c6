//! The parameters of a [`Signature`](crate::Signature), and the arguments that each takes.

use std::marker::PhantomData;

use cudarc::driver::DeviceRepr;

use super::{Argument, Input, Output, Void, VoidInput, VoidOutput};

/// A `const T*` parameter in a [`Signature`](crate::Signature).
pub struct In<T>(PhantomData<fn() -> T>);

/// A `T*` parameter in a [`Signature`](crate::Signature).
pub struct Out<T>(PhantomData<fn() -> T>);

/// A parameter of a [`Signature`](crate::Signature) that takes an `A`.
///
/// [`In<T>`] takes an [`Input<T>`], [`Out<T>`] takes an [`Output<T>`], and others take themselves.
#[diagnostic::on_unimplemented(message = "a `{Self}` parameter does not take `{A}`")]
pub trait Takes<A> {
    #[doc(hidden)]
    fn erase(argument: &mut A) -> Argument<'_>;
}

impl<T: DeviceRepr> Takes<T> for T {
    fn erase(argument: &mut T) -> Argument<'_> {
        Argument::Value(argument)
    }
}

impl<T: DeviceRepr, A: Input<T>> Takes<A> for In<T> {
    fn erase(argument: &mut A) -> Argument<'_> {
        Argument::Read(argument)
    }
}

impl<T: DeviceRepr, A: Output<T>> Takes<A> for Out<T> {
    fn erase(argument: &mut A) -> Argument<'_> {
        Argument::Write(argument)
    }
}

impl<A: VoidInput> Takes<A> for In<Void> {
    fn erase(argument: &mut A) -> Argument<'_> {
        Argument::Read(argument)
    }
}

impl<A: VoidOutput> Takes<A> for Out<Void> {
    fn erase(argument: &mut A) -> Argument<'_> {
        Argument::Write(argument)
    }
}
