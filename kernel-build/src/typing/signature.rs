//! Signatures against the parameter list of the optimised PTX.

use kernel_manifest::{Definitions, Parameter, Scalar, Type};

use crate::formats::ptx;

/// The reason why `parameters` cannot be what the kernel really takes, if there is one.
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
    for (position, (parameter, actual)) in (1..).zip(parameters.iter().zip(actual)) {
        let bytes = parameter.ty.layout(types).map_or(0, |layout| layout.size);
        let is_float = matches!(parameter.ty, Type::Scalar(Scalar::F32 | Scalar::F64));
        // Newer PTX gives only sizes, as `b32`.
        let kind_differs = match actual.element.as_str() {
            _ if actual.is_pointer => !matches!(parameter.ty, Type::Pointer { .. }),
            "f32" | "f64" => !is_float,
            integer => is_float && integer.starts_with(['u', 's']),
        };
        if bytes != actual.bytes || kind_differs {
            return Err(format!(
                "its parameter {position} is `{}` of {bytes} bytes, and in its PTX `.{}` of {} bytes",
                parameter.spelling, actual.element, actual.bytes
            ));
        }
    }
    Ok(())
}

/// The best signature that PTX alone gives: numbers by their size, and structs as bytes.
pub(crate) fn from_ptx(symbol: &str, actual: &[ptx::Parameter]) -> Result<Vec<Parameter>, String> {
    let convert = |parameter: &ptx::Parameter| {
        let element = parameter.element.as_str();
        let (ty, spelling) = match element {
            _ if parameter.is_pointer => {
                (Type::Pointer { pointee: Type::Void.into(), constant: false }, "void*".to_owned())
            }
            _ if parameter.is_array => (
                Type::Array(Type::Scalar(Scalar::U8).into(), parameter.bytes),
                format!("uint8_t[{}]", parameter.bytes),
            ),
            "f16" => (Type::Scalar(Scalar::F16), "__half".to_owned()),
            "f32" => (Type::Scalar(Scalar::F32), "float".to_owned()),
            "f64" => (Type::Scalar(Scalar::F64), "double".to_owned()),
            _ => {
                let is_signed = element.starts_with('s');
                let integer = Scalar::integer(parameter.bytes, is_signed);
                let integer = integer.ok_or_else(|| {
                    format!("its parameter `{}` has no Rust type", parameter.name)
                })?;
                (
                    Type::Scalar(integer),
                    format!("{}int{}_t", if is_signed { "" } else { "u" }, parameter.bytes * 8),
                )
            }
        };
        // Compilers name them `<kernel>_param_<n>`.
        let name = parameter
            .name
            .strip_prefix(symbol)
            .and_then(|name| name.strip_prefix('_'))
            .unwrap_or(&parameter.name);
        Ok(Parameter { name: name.to_owned(), spelling, ty })
    };
    actual.iter().map(convert).collect()
}
