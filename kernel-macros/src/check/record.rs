//! Finds a Rust representation with the offsets that the C++ compiler chose.

use kernel_manifest::{Definition, Definitions, Field, Layout, Shape};

use crate::names::{self, Scope};

/// How Rust declares a record, which is a struct or a union.
pub(crate) struct RecordPlan<'a> {
    pub repr: Repr,
    pub members: Vec<Member<'a>>,
}

/// What the record needs besides `repr(C)`.
#[derive(Clone, Copy)]
pub(crate) enum Repr {
    /// Nothing: its fields give it the right alignment.
    Natural,
    /// `align(N)`
    Aligned(u64),
    /// `packed(N)`
    Packed(u64),
}

/// One field of the Rust type.
pub(crate) enum Member<'a> {
    Field(RecordField<'a>),
    /// A gap that `repr(C)` would not leave by itself.
    Padding {
        name: String,
        bytes: u64,
    },
}

/// A field that C++ has too.
pub(crate) struct RecordField<'a> {
    /// Its name in Rust.
    pub name: String,
    pub cpp: &'a Field,
    /// Whether its type must be wrapped in `Unaligned` to lie at its offset.
    pub unaligned: bool,
}

impl<'a> RecordPlan<'a> {
    pub(crate) fn new(definition: &'a Definition, types: &Definitions) -> Self {
        let Layout { size, align } = definition.layout;
        let fields = definition.fields();
        let packed = is_packed(definition, types);

        let mut scope = Scope::default();
        let cpp_names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let names = names::members(&cpp_names, &mut scope);

        let mut members = Vec::new();
        // Where the fields so far end, and the alignment that they give the record.
        let mut end = 0_u64;
        let mut natural_align = 1;
        for (field, name) in fields.iter().zip(names) {
            let layout = layout_of(field, types);
            let is_aligned = layout.align <= align && field.offset.is_multiple_of(layout.align);
            let unaligned = !packed && !is_aligned;
            let field_align = if unaligned { 1 } else { layout.align.min(align) };
            if end.next_multiple_of(field_align) < field.offset {
                members.push(padding(&mut scope, end, field.offset - end));
            }
            members.push(Member::Field(RecordField { name, cpp: field, unaligned }));
            end = end.max(field.offset + layout.size);
            natural_align = natural_align.max(field_align);
        }
        if end.next_multiple_of(align) < size {
            // In a union, the padding starts at 0 like every other member.
            let is_union = matches!(definition.shape, Shape::Union(_));
            members.push(padding(&mut scope, end, if is_union { size } else { size - end }));
        }

        let repr = if packed {
            Repr::Packed(align)
        } else if natural_align < align {
            Repr::Aligned(align)
        } else {
            Repr::Natural
        };
        Self { repr, members }
    }

    /// The members that are not padding.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &RecordField<'a>> {
        self.members.iter().filter_map(|member| match member {
            Member::Field(field) => Some(field),
            Member::Padding { .. } => None,
        })
    }
}

/// Whether the record needs `repr(packed)`, and that puts every field at its offset.
fn is_packed(definition: &Definition, types: &Definitions) -> bool {
    let align = definition.layout.align;
    let fields = definition.fields();
    if fields.iter().all(|field| layout_of(field, types).align <= align) {
        return false;
    }
    // Rust refuses `packed` around a type with `align`, which any named type may have.
    if fields.iter().any(|field| field.ty.held_name().is_some()) {
        return false;
    }
    fields.iter().all(|field| field.offset.is_multiple_of(layout_of(field, types).align.min(align)))
}

fn layout_of(field: &Field, types: &Definitions) -> Layout {
    field.ty.layout(types).unwrap_or(Layout { size: 0, align: 1 })
}

fn padding<'a>(scope: &mut Scope, offset: u64, bytes: u64) -> Member<'a> {
    Member::Padding { name: scope.claim(&format!("_padding{offset}")), bytes }
}
