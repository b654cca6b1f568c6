//! Finds a Rust representation with the offsets that the C++ compiler chose.

use kernel_manifest::{Definition, Definitions, Field, Layout, Shape};

use crate::names::{self, Scope};

pub(crate) struct RecordPlan<'a> {
    pub repr: Repr,
    pub members: Vec<Member<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Repr {
    Natural,
    Aligned(u64),
    Packed(u64),
}

pub(crate) enum Member<'a> {
    Field { name: String, field: &'a Field, unaligned: bool },
    Padding { name: String, bytes: u64 },
}

impl<'a> RecordPlan<'a> {
    pub(crate) fn new(definition: &'a Definition, types: &Definitions) -> Self {
        let Layout { size, align } = definition.layout;
        let layout_of =
            |field: &Field| field.ty.layout(types).unwrap_or(Layout { size: 0, align: 1 });
        let fits =
            |field: &Field, wanted: u64| wanted <= align && field.offset.is_multiple_of(wanted);
        let fields = definition.fields();
        // Rust refuses `packed` around a type with `align`, which any named type may have.
        let packed = fields.iter().any(|field| layout_of(field).align > align)
            && fields.iter().all(|field| {
                field.ty.held_name().is_none() && fits(field, layout_of(field).align.min(align))
            });

        let mut scope = Scope::default();
        let cpp_names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let names = names::members(&cpp_names, &mut scope);
        let mut padding =
            |at: u64, bytes| Member::Padding { name: scope.claim(&format!("_padding{at}")), bytes };
        let is_union = matches!(definition.shape, Shape::Union(_));
        let (mut members, mut end, mut natural_align) = (Vec::new(), 0_u64, 1);
        for (field, name) in fields.iter().zip(names) {
            let layout = layout_of(field);
            let unaligned = !packed && !fits(field, layout.align);
            let field_align = if unaligned { 1 } else { layout.align.min(align) };
            if end.next_multiple_of(field_align) < field.offset {
                members.push(padding(end, field.offset - end));
            }
            members.push(Member::Field { name, field, unaligned });
            end = end.max(field.offset + layout.size);
            natural_align = natural_align.max(field_align);
        }
        if end.next_multiple_of(align) < size {
            members.push(padding(end, if is_union { size } else { size - end }));
        }
        let repr = match (packed, natural_align < align) {
            (true, _) => Repr::Packed(align),
            (false, true) => Repr::Aligned(align),
            (false, false) => Repr::Natural,
        };
        Self { repr, members }
    }
}
