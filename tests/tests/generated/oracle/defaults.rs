//! Compares a record's default value with the initialisers that the generator wrote.

use super::{
    Kind,
    types::{Assertions, wide},
};
use crate::{
    case::{DefaultKind, Member, Record, UserType},
    product::{Contents, Scalar, Type, contents, default_bytes},
};

/// Marks the assertions that are about default values.
pub(super) const CLAIM: &str = "by default";

impl Assertions<'_> {
    pub(super) fn check_default(&mut self, name: &str, record: &Record) {
        match (record.default, default_bytes(&self.built.types[name])) {
            (DefaultKind::Constant | DefaultKind::ConstantIfEvaluated, Some(bytes)) => {
                self.check_record_value(name, record, &bytes);
            }
            (DefaultKind::Constant, None) => {
                self.verdict.report(Kind::Default, format!("{name} has no default value"));
            }
            (DefaultKind::NotConstant, Some(_)) => {
                self.verdict.report(Kind::Default, format!("{name}{{}} is not a constant"));
            }
            (DefaultKind::NotConstant | DefaultKind::ConstantIfEvaluated, None)
            | (DefaultKind::Indeterminate, _) => {}
        }
    }

    fn check_record_value(&mut self, name: &str, record: &Record, bytes: &[u8]) {
        let types = &self.built.types;
        let is_union = matches!(contents(&types[name]), Contents::Union);
        for field in types[name].fields() {
            let size = field.ty.layout(types).unwrap().size;
            let value = &bytes[field.offset as usize..][..size as usize];
            let member = record.members.iter().find(|member| member.name == field.name);
            match (member, &field.ty) {
                (Some(Member { initialiser: Some(initialiser), .. }), ty) => {
                    let claim = format!("{name}::{} is {value:?} {CLAIM}", field.name);
                    self.assert(&has_value(initialiser, ty, value), &claim);
                }
                // The union's bytes belong to the member that has an initialiser.
                _ if is_union => {}
                (Some(member), ty) => self.check_uninitialised(name, member, ty, value),
                (None, Type::Named(anonymous)) => self.check_record_value(anonymous, record, value),
                (None, _) => {}
            }
        }
    }

    /// A member with no initialiser is zero, unless it is a record that has some.
    fn check_uninitialised(&mut self, owner: &str, member: &Member, ty: &Type, value: &[u8]) {
        let written = member.mentions.map(|id| &self.case.types[id]);
        if let (Some(name), Some(UserType::Record(record))) = (ty.held_name(), written) {
            let size = self.built.types[name].layout.size.max(1);
            for element in value.chunks(size as usize) {
                self.check_record_value(name, record, element);
            }
        } else if value.iter().any(|byte| *byte != 0) {
            self.verdict
                .report(Kind::Default, format!("{owner}::{} is {value:?} {CLAIM}", member.name));
        }
    }
}

/// A C++ condition: the number or enum `expression` consists of `bytes`.
fn has_value(expression: &str, ty: &Type, bytes: &[u8]) -> String {
    let mut padded = [0; 16];
    padded[..bytes.len()].copy_from_slice(bytes);
    let bits = u128::from_le_bytes(padded);
    match ty {
        Type::Scalar(Scalar::F32) => format!("{expression} == {:e}f", f32::from_bits(bits as u32)),
        Type::Scalar(Scalar::F64) => format!("{expression} == {:e}", f64::from_bits(bits as u64)),
        _ => {
            let mask = wide(u128::MAX >> (128 - 8 * bytes.len()));
            format!("((unsigned __int128){expression} & {mask}) == {}", wide(bits))
        }
    }
}
