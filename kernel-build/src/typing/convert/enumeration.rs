//! The integer and the enumerators of an enum.

use kernel_manifest::{Enumerator, Scalar};

use crate::{
    formats::{
        demangle::{demangle, unqualified},
        dwarf::{Dwarf, Entry},
    },
    typing::answers::{Answers, Definedness},
};

/// An enum of which everything is known.
pub(in crate::typing) struct Enumeration {
    /// Its underlying type.
    pub integer: Scalar,
    pub enumerators: Vec<Enumerator>,
}

impl Enumeration {
    /// `None` while the sign of `ty`, or the value of one of its enumerators, is not known.
    pub(in crate::typing) fn read(dwarf: &Dwarf, answers: &Answers, ty: &Entry) -> Option<Self> {
        let integer = Scalar::integer(ty.size?, is_signed(dwarf, answers, ty)?)?;
        let mut enumerators = Vec::new();
        for (index, enumerator) in dwarf.children(ty).enumerate() {
            // DWARF has only the low 64 bits.
            let bits = if integer.size() <= 8 {
                integer.extend(enumerator.number?.into())
            } else {
                *answers.about(ty)?.wide_enumerators.get(&index)?
            };
            enumerators.push(Enumerator { name: enumerator_name(enumerator), bits });
        }
        Some(Self { integer, enumerators })
    }
}

fn is_signed(dwarf: &Dwarf, answers: &Answers, ty: &Entry) -> Option<bool> {
    if let Definedness::Defined { is_signed, .. } = answers.definedness(ty) {
        return Some(is_signed);
    }
    if answers.has_probes() {
        return None;
    }
    // PTX input shows a sign only through a negative enumerator.
    let mut values = dwarf.children(ty).filter_map(|enumerator| enumerator.number);
    Some(values.any(|value| value.cast_signed() < 0))
}

/// The `Gelu` of `Act::Gelu`, whose name in DWARF may be mangled.
pub(in crate::typing) fn enumerator_name(enumerator: &Entry) -> String {
    unqualified(&demangle(&enumerator.name)).to_owned()
}
