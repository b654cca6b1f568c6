//! Finds the kernel that a name stands for, or says why there is none.

use kernel_manifest::nearest_names;

use super::{Function, Signature, Untyped};
use crate::{Error, ErrorKind, Kernel, embedded::Embedded, load::Module};

impl Module {
    /// Finds a kernel by its C++ name, symbol or wrapper name, and checks once that it has the
    /// signature `S`. Among overloads, `S` decides.
    ///
    /// ```no_run
    /// # use kernel_runtime::{cudarc::driver::*, *};
    /// # fn negate(module: &Module, stream: &CudaStream, dtype: &str, x: &CudaSlice<f32>,
    /// #     y: &mut CudaSlice<f32>) -> Result<(), Error> {
    /// let negate = module.function::<(usize, In<f32>, Out<f32>)>(&format!("negate_{dtype}"))?;
    /// unsafe { negate.launch(stream, Elements(x.len()), (x.len(), x, y)) }
    /// # }
    /// ```
    pub fn function<S: Signature>(&self, name: &str) -> Result<Function<S>, Error> {
        let embedded = self.loaded.embedded;
        let matches = embedded
            .kernels_named(name)
            .filter(|index| has_signature::<S>(&embedded.kernels[*index]));
        match at_most_one(embedded, name, matches)? {
            Some(index) => Function::new(self.clone(), index),
            None => Err(signature_mismatch(embedded, name, std::any::type_name::<S>())),
        }
    }

    /// Finds a kernel by name alone, for occupancy queries or for cudarc's handle.
    pub fn untyped_function(&self, name: &str) -> Result<Function<Untyped>, Error> {
        let embedded = self.loaded.embedded;
        match at_most_one(embedded, name, embedded.kernels_named(name))? {
            Some(index) => Function::new(self.clone(), index),
            None => Err(unknown_kernel(embedded, name)),
        }
    }
}

fn has_signature<S: Signature>(kernel: &Kernel) -> bool {
    let actual = kernel.parameters.iter().map(|parameter| (parameter.type_id)());
    let asked = S::TYPES.iter().map(|type_id| type_id());
    kernel.unsupported.is_none() && actual.eq(asked)
}

/// The index of the one kernel in `matches`, if there is any. More than one is an error.
fn at_most_one(
    embedded: &Embedded,
    name: &str,
    mut matches: impl Iterator<Item = usize>,
) -> Result<Option<usize>, Error> {
    let Some(first) = matches.next() else {
        return Ok(None);
    };
    let Some(second) = matches.next() else {
        return Ok(Some(first));
    };
    let message = format!(
        "more than one kernel goes by `{name}`; ask for `{}` or `{}`",
        embedded.kernels[first].wrapper, embedded.kernels[second].wrapper,
    );
    Err(Error::new(ErrorKind::UnknownKernel, message))
}

fn unknown_kernel(embedded: &Embedded, name: &str) -> Error {
    let known = embedded.kernels.iter().flat_map(|kernel| [kernel.name, kernel.wrapper]);
    let nearest = nearest_names(name, known);
    let source = embedded.source;
    let message = format!("{source} has no kernel `{name}`; the nearest names are {nearest}");
    Error::new(ErrorKind::UnknownKernel, message)
}

/// The error for when no kernel called `name` has the signature `asked`.
fn signature_mismatch(embedded: &Embedded, name: &str, asked: &str) -> Error {
    let mut found = Vec::new();
    for index in embedded.kernels_named(name) {
        found.push(describe_signature(&embedded.kernels[index]));
    }
    if found.is_empty() {
        return unknown_kernel(embedded, name);
    }
    let message = format!("`{name}` was asked for as `{asked}`, but {}", found.join(", and "));
    Error::new(ErrorKind::SignatureMismatch, message)
}

fn describe_signature(kernel: &Kernel) -> String {
    if let Some(reason) = kernel.unsupported {
        return format!("`{kernel}` has no typed signature: {reason}");
    }
    let types: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.rust_type).collect();
    // A tuple of one is written `(T,)`.
    let comma = if types.len() == 1 { "," } else { "" };
    format!("`{kernel}` takes `({}{comma})`", types.join(", "))
}
