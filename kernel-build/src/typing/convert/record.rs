//! Makes the fields of structs and unions.
//!
//! Every data member ends up in a field, or in an array of bytes that stands in its place.
//! Bit-fields and virtual bases get no fields of their own, so each gap that holds one becomes such
//! an array. A gap that holds neither is padding.

use std::{collections::HashMap, ops::Range};

use gimli::constants::DW_TAG_union_type;
use kernel_manifest::{DefaultValue, Definition, Field, Layout, Scalar, Shape, Type};

use super::{Converter, Unsupported, Usage};
use crate::{
    formats::{demangle::plain_name, dwarf::Entry},
    typing::{
        members::{Member, Members},
        name_lookup::NameLookup,
    },
};

/// A field, with what it takes to fit it among the others.
struct SizedField {
    field: Field,
    layout: Layout,
    /// Whether its type has no data members, so that it can share its address with any other.
    is_empty: bool,
}

impl SizedField {
    /// A field that is an array of bytes.
    fn bytes(name: String, offset: u64, length: u64) -> Self {
        let ty = Type::Array(Type::Scalar(Scalar::U8).into(), length);
        let layout = Layout { size: length, align: 1 };
        Self { field: Field { name, offset, ty }, layout, is_empty: false }
    }

    fn start(&self) -> u64 {
        self.field.offset
    }

    fn end(&self) -> u64 {
        self.field.offset.saturating_add(self.layout.size)
    }
}

/// The class whose fields are being made.
#[derive(Clone, Copy)]
struct Owner<'a> {
    name: &'a str,
    size: u64,
    default: &'a DefaultValue,
    depth: usize,
}

/// The offsets of bytes that hold data but belong to no field. Any gap with one must be kept.
struct LooseBytes(Vec<u64>);

impl LooseBytes {
    /// The first and the last byte of each bit-field, in ascending order.
    fn of_bit_fields(bit_fields: &[Range<u64>]) -> Self {
        let mut offsets = Vec::new();
        for bytes in bit_fields {
            offsets.extend([bytes.start, bytes.end - 1]);
        }
        offsets.sort_unstable();
        Self(offsets)
    }

    /// Virtual bases lie at the end of a class.
    fn add_virtual_base(&mut self, class_size: u64) {
        self.0.push(class_size.saturating_sub(1));
    }

    /// The first that is at `start` or after it.
    fn first_from(&self, start: u64) -> Option<u64> {
        self.0.get(self.0.partition_point(|offset| *offset < start)).copied()
    }
}

impl<'a> Converter<'a> {
    /// The fields of the struct or union `class`, which the manifest calls `name`.
    pub(super) fn shape_of_record(
        &mut self,
        class: &'a Entry,
        name: &str,
        default: &DefaultValue,
        depth: usize,
    ) -> Result<Shape, Unsupported> {
        let owner = Owner { name, size: class.size.unwrap_or(0), default, depth };
        let members = Members::of(self.dwarf, class).map_err(Unsupported::TooLarge)?;
        let names = field_names(&members.list, &NameLookup::new(self.dwarf, &members.list));
        let mut fields = Vec::new();
        let mut bit_fields = Vec::new();
        for (member, field_name) in members.list.iter().zip(names) {
            // A bit-field of width 0 holds nothing.
            if member.entry.bits.as_ref().is_some_and(Range::is_empty) {
                continue;
            }
            match member.bit_field_bytes() {
                Some(bytes) => bit_fields.push(bytes),
                None => fields.push(self.convert_member(member, field_name, owner)?),
            }
        }

        if class.tag == DW_TAG_union_type {
            if !bit_fields.is_empty() {
                fields.push(SizedField::bytes("bytes0".to_owned(), 0, owner.size));
            }
            return Ok(Shape::Union(fields.into_iter().map(|sized| sized.field).collect()));
        }

        let mut fields = without_overlapping_empty_fields(fields, &bit_fields);
        fields.sort_by_key(|sized| (sized.start(), sized.layout.size));
        let mut loose_bytes = LooseBytes::of_bit_fields(&bit_fields);
        self.shorten_overlapping_fields(&mut fields, &loose_bytes, owner);
        if members.has_virtual_base {
            loose_bytes.add_virtual_base(owner.size);
        }
        Ok(Shape::Struct(with_gap_fields(fields, &loose_bytes, owner.size)))
    }

    /// A member whose type Rust cannot have keeps its name, and becomes an array of bytes.
    fn convert_member(
        &mut self,
        member: &Member<'a>,
        name: String,
        owner: Owner<'_>,
    ) -> Result<SizedField, Unsupported> {
        let offset = member.offset();
        let size = self.dwarf.size_of(member.entry.ty).unwrap_or(0);
        let fallback_name = &format!("{}_{name}", owner.name);
        let usage = Usage { depth: owner.depth, is_behind_pointer: false, fallback_name };
        let converted = match member.anonymous_class(self.dwarf) {
            Some(class) => self.convert_anonymous(class, owner.default.part(offset, size), usage),
            None => self.convert_at(member.entry.ty, usage),
        };
        match converted {
            Ok(ty) => {
                if let Some(layout) = ty.layout(&self.definitions) {
                    let is_empty = self.has_no_data(&ty);
                    return Ok(SizedField { field: Field { name, offset, ty }, layout, is_empty });
                }
            }
            Err(Unsupported::NoRustType | Unsupported::Unpadded) => {}
            Err(Unsupported::Unmeasured(cause)) => {
                let text = format!(
                    "`{}::{name}` is given as bytes, since its type could not be measured",
                    owner.name
                );
                self.warn(owner.name, cause, text);
            }
            Err(fatal @ (Unsupported::TooLarge(_) | Unsupported::Misplaced(_))) => {
                return Err(fatal);
            }
        }
        Ok(SizedField::bytes(name, offset, size))
    }

    /// Unlike `is_empty_class`, this also holds for a class whose members are all empty.
    fn has_no_data(&self, ty: &Type) -> bool {
        let Type::Named(name) = ty else { return false };
        let Some(definition) = self.definitions.get(name) else { return false };
        matches!(definition.shape, Shape::Struct(_) | Shape::Union(_))
            && definition.fields().iter().all(|field| self.has_no_data(&field.ty))
    }

    /// Defines an anonymous struct or union. C++ cannot name such a type, so it has no alignment
    /// to measure. It is only ever inside its class, whose offsets place it.
    fn convert_anonymous(
        &mut self,
        class: &'a Entry,
        default: DefaultValue,
        usage: Usage<'_>,
    ) -> Result<Type, Unsupported> {
        // It may be defined already, since derived classes share it with their base.
        if let Some(name) = self.manifest_names.get(&class.id)
            && let Some(height) = self.heights.get(&class.id)
        {
            let ty = Type::Named(name.clone());
            self.reach_depth(usage.depth + height)?;
            return Ok(ty);
        }
        self.reach_depth(usage.depth + 1)?;
        let name = self.declare_unique(usage.fallback_name);
        let shape = self.shape_of_record(class, &name, &default, usage.depth + 1)?;
        let size = class.size.unwrap_or(0);
        let mut definition = Definition { layout: Layout { size, align: 1 }, shape, default };
        definition.layout.align = self.largest_possible_alignment(&definition);
        self.definitions.insert(name.clone(), definition);
        self.manifest_names.insert(class.id, name.clone());
        self.heights.insert(class.id, self.deepest - usage.depth);
        Ok(Type::Named(name))
    }

    /// The largest alignment of any field, unless the size or an offset shows that it is packed.
    fn largest_possible_alignment(&self, definition: &Definition) -> u64 {
        let mut align = 1;
        let mut limit = largest_alignment_dividing(definition.layout.size);
        for field in definition.fields() {
            let wanted = field.ty.layout(&self.definitions).map_or(1, |layout| layout.align);
            align = align.max(wanted);
            if !field.offset.is_multiple_of(wanted) {
                limit = limit.min(largest_alignment_dividing(field.offset));
            }
        }
        align.min(limit)
    }

    /// Later members can lie in the padding at the end of a `[[no_unique_address]]` one. Rust's
    /// fields cannot overlap, so that one is made to stop short of them. `fields` are sorted.
    fn shorten_overlapping_fields(
        &mut self,
        fields: &mut [SizedField],
        loose_bytes: &LooseBytes,
        owner: Owner<'_>,
    ) {
        let mut next_field_start = owner.size;
        for sized in fields.iter_mut().rev() {
            let limit = match loose_bytes.first_from(sized.start()) {
                Some(loose) => next_field_start.min(loose),
                None => next_field_start,
            };
            if sized.end() > limit {
                *sized = self.shortened(&sized.field, limit.saturating_sub(sized.start()), owner);
            }
            next_field_start = sized.start();
        }
    }

    /// `field` with only `size` bytes. If all the fields of its class fit in those, it gets a
    /// shorter copy of that class. Otherwise it becomes an array of bytes.
    fn shortened(&mut self, field: &Field, size: u64, owner: Owner<'_>) -> SizedField {
        let mut shortened = SizedField::bytes(field.name.clone(), field.offset, size);
        let Type::Named(name) = &field.ty else { return shortened };
        let Some(whole) = self.definitions.get(name) else { return shortened };
        let fits = whole.fields().iter().all(|inner| {
            let layout = inner.ty.layout(&self.definitions);
            layout.is_some_and(|layout| inner.offset + layout.size <= size)
        });
        if fits && !whole.fields().is_empty() {
            let copy = Definition {
                layout: shortened.layout,
                shape: whole.shape.clone(),
                default: whole.default.part(0, size),
            };
            let name = self.declare_unique(&format!("{}_{}", owner.name, field.name));
            self.definitions.insert(name.clone(), copy);
            shortened.field.ty = Type::Named(name);
        }
        shortened
    }
}

/// The largest power of two, up to 2^32, that `bytes` is a multiple of.
fn largest_alignment_dividing(bytes: u64) -> u64 {
    1 << bytes.trailing_zeros().min(32)
}

/// A field name for each of `members`. A name goes to the member that C++ finds by it. One that is
/// hidden is called after its class, as in `Base_x`.
fn field_names(members: &[Member<'_>], lookup: &NameLookup<'_>) -> Vec<String> {
    let mut anonymous_count = 0;
    let mut names = Vec::new();
    for member in members {
        let name = &member.entry.name;
        if member.is_anonymous() {
            names.push(format!("anonymous{anonymous_count}"));
            anonymous_count += 1;
        } else if lookup.finds(name, member.distance) {
            names.push(name.clone());
        } else {
            names.push(format!("{}_{name}", plain_name(&member.class.name)));
        }
    }
    // Two bases can be instances of one template, so a name that we made may need its offset too.
    let mut uses = HashMap::<String, usize>::new();
    for name in &names {
        *uses.entry(name.clone()).or_default() += 1;
    }
    for (name, member) in names.iter_mut().zip(members) {
        if uses[name.as_str()] > 1 && *name != member.entry.name {
            *name += &format!("_at{}", member.offset());
        }
    }
    names
}

/// Drops each empty field that shares its byte with another member. It has no data to lose.
fn without_overlapping_empty_fields(
    fields: Vec<SizedField>,
    bit_fields: &[Range<u64>],
) -> Vec<SizedField> {
    let (empty_fields, mut kept): (Vec<_>, Vec<_>) =
        fields.into_iter().partition(|sized| sized.is_empty);
    let mut taken = bit_fields.to_vec();
    taken.extend(kept.iter().map(|sized| sized.start()..sized.end()));
    for empty in empty_fields {
        let overlaps =
            taken.iter().any(|other| other.start < empty.end() && empty.start() < other.end);
        if !overlaps {
            taken.push(empty.start()..empty.end());
            kept.push(empty);
        }
    }
    kept
}

/// The sorted `fields` of a struct of `size` bytes, with one more for each gap that holds data.
fn with_gap_fields(fields: Vec<SizedField>, loose_bytes: &LooseBytes, size: u64) -> Vec<Field> {
    let mut all = Vec::new();
    let mut end = 0;
    for sized in fields {
        all.extend(gap_field(end..sized.start(), loose_bytes));
        end = sized.end();
        all.push(sized.field);
    }
    all.extend(gap_field(end..size, loose_bytes));
    all
}

/// `None` if the gap is only padding.
fn gap_field(gap: Range<u64>, loose_bytes: &LooseBytes) -> Option<Field> {
    if loose_bytes.first_from(gap.start)? >= gap.end {
        return None;
    }
    let name = format!("bytes{}", gap.start);
    Some(SizedField::bytes(name, gap.start, gap.end - gap.start).field)
}
