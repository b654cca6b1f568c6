//! Compares a kernel's parameters with those in its optimised PTX, or makes them from those.

use kernel_manifest::{Definitions, Parameter, Scalar, Type};

use crate::formats::ptx;

/// Fails with the reason why `parameters` cannot be what the kernel really takes.
pub(crate) fn check_against_ptx(
    parameters: &[Parameter],
    actual: &[ptx::Parameter],
    types: &Definitions,
) -> Result<(), String> {
    if parameters.len() != actual.len() {
        return Err(format!(
            "its types list {} parameters, and its PTX has {}",
            parameters.len(),
            actual.len()
        ));
    }
    for (index, (parameter, actual)) in parameters.iter().zip(actual).enumerate() {
        let bytes = parameter.ty.layout(types).map_or(0, |layout| layout.size);
        if bytes != actual.bytes || !is_same_kind(&parameter.ty, actual) {
            let position = index + 1;
            return Err(format!(
                "its parameter {position} is `{}` of {bytes} bytes, and in its PTX `.{}` of {} \
                 bytes",
                parameter.spelling, actual.element, actual.bytes
            ));
        }
    }
    Ok(())
}

/// Whether both are pointers, floats or integers, as far as the PTX tells.
fn is_same_kind(ty: &Type, actual: &ptx::Parameter) -> bool {
    if actual.is_pointer {
        return matches!(ty, Type::Pointer { .. });
    }
    let is_float = matches!(ty, Type::Scalar(Scalar::F32 | Scalar::F64));
    match actual.element.as_str() {
        "f32" | "f64" => is_float,
        integer if integer.starts_with(['u', 's']) => !is_float,
        // Newer PTX gives only sizes, as `b32`.
        _ => true,
    }
}

/// The best signature that PTX alone gives: numbers by their size, and structs as bytes.
pub(crate) fn parameters_from_ptx(
    symbol: &str,
    actual: &[ptx::Parameter],
) -> Result<Vec<Parameter>, String> {
    let mut parameters = Vec::new();
    for parameter in actual {
        let Some((ty, spelling)) = type_and_spelling(parameter) else {
            return Err(format!("its parameter `{}` has no Rust type", parameter.name));
        };
        // Compilers name them `<kernel>_param_<n>`.
        let short_name =
            parameter.name.strip_prefix(symbol).and_then(|rest| rest.strip_prefix('_'));
        let name = short_name.unwrap_or(&parameter.name).to_owned();
        parameters.push(Parameter { name, spelling, ty });
    }
    Ok(parameters)
}

/// The type of a parameter of the PTX, and how C++ would write that.
fn type_and_spelling(parameter: &ptx::Parameter) -> Option<(Type, String)> {
    if parameter.is_pointer {
        let ty = Type::Pointer { pointee: Type::Void.into(), constant: false };
        return Some((ty, "void*".to_owned()));
    }
    if parameter.is_array {
        let ty = Type::Array(Type::Scalar(Scalar::U8).into(), parameter.bytes);
        return Some((ty, format!("uint8_t[{}]", parameter.bytes)));
    }
    let (scalar, spelling) = match parameter.element.as_str() {
        "f16" => (Scalar::F16, "__half".to_owned()),
        "f32" => (Scalar::F32, "float".to_owned()),
        "f64" => (Scalar::F64, "double".to_owned()),
        integer => {
            let is_signed = integer.starts_with('s');
            let scalar = Scalar::integer(parameter.bytes, is_signed)?;
            let prefix = if is_signed { "int" } else { "uint" };
            (scalar, format!("{prefix}{}_t", parameter.bytes * 8))
        }
    };
    Some((Type::Scalar(scalar), spelling))
}
