//! The fields of structs and unions.

use gimli::constants::*;
use kernel_manifest::{Definition, Field, Layout, Scalar, Shape, Type};

use super::{Converter, Place, Unsupported, too_deep};
use crate::{limits, read::dwarf::Entry};

/// A member with its offset in the outermost class.
type Placed<'a> = (u64, &'a Entry);

impl<'a> Converter<'a> {
    /// `align` is known if a probe reached the type, which private and unnamed members prevent.
    pub(super) fn record(
        &mut self,
        entry: &'a Entry,
        name: &str,
        size: u64,
        align: Option<u64>,
        depth: usize,
    ) -> Result<Definition, Unsupported> {
        let mut members = Vec::new();
        self.flatten(entry, 0, depth, &mut members)?;
        let is_union = entry.tag == DW_TAG_union_type;
        let (mut fields, mut opaque_after) = (Vec::<(Field, Layout)>::new(), Vec::new());
        let mut unnamed = 0..;
        for (offset, member) in members {
            self.want_probes(size, member, 0);
            let field_name = match member.name.as_str() {
                "" => format!("anonymous{}", unnamed.next().unwrap_or(0)),
                named => named.to_owned(),
            };
            let fallback_name = &format!("{name}_{field_name}");
            let ty = match self
                .convert_at(member.ty, Place { depth, behind_pointer: false, fallback_name })
            {
                Err(reason) if reason == too_deep() => return Err(reason),
                ty => ty.ok().filter(|_| !member.is_bit_field),
            };
            match ty.and_then(|ty| Some((ty.layout(&self.definitions)?, ty))) {
                Some((layout, ty)) => fields.push((Field { name: field_name, offset, ty }, layout)),
                None => opaque_after
                    .push(fields.last().map_or(0, |(field, layout)| field.offset + layout.size)),
            }
        }
        if is_union {
            fields.extend((!opaque_after.is_empty()).then(|| bytes(0, size)));
        } else {
            fields = without_overlaps(fields, size);
            cover_with_bytes(&mut fields, &opaque_after, size);
        }
        let align = align.unwrap_or_else(|| largest_possible_alignment(&fields, size));
        let fields = fields.into_iter().map(|(field, _)| field).collect();
        Ok(Definition {
            layout: Layout { size, align },
            shape: if is_union { Shape::Union(fields) } else { Shape::Struct(fields) },
        })
    }

    /// Lists the members with those of base classes in their place, since a derived class can put
    /// its own into a base's padding.
    fn flatten(
        &self,
        class: &'a Entry,
        base: u64,
        depth: usize,
        members: &mut Vec<Placed<'a>>,
    ) -> Result<(), Unsupported> {
        if depth > limits::TYPE_NESTING || members.len() > limits::KERNELS {
            return Err(too_deep());
        }
        for member in self
            .dwarf
            .children(class)
            .filter(|child| matches!(child.tag, DW_TAG_member | DW_TAG_inheritance))
        {
            let offset = base.saturating_add(member.offset.unwrap_or(0)).min(1 << 48);
            // Before CUDA 13.5 a base class is a member with a made-up name.
            let is_base = member.tag == DW_TAG_inheritance || member.name.starts_with("__b_");
            match self.innermost(member.ty).filter(|_| is_base) {
                Some((_, base_class)) => self.flatten(base_class, offset, depth + 1, members)?,
                // The compiler's own filler, as in an empty class.
                None if member.name.starts_with("__nv_no_debug_dummy")
                    || member.name == "__dummy" => {}
                None => members.push((offset, member)),
            }
        }
        Ok(())
    }

    /// The members of an unnamed struct or union are reached through the class around it.
    fn want_probes(&mut self, class_size: u64, member: &'a Entry, depth: usize) {
        if member.name.is_empty() && depth < 4 {
            let inner = self.innermost(member.ty).map(|(_, inner)| self.dwarf.children(inner));
            inner
                .into_iter()
                .flatten()
                .for_each(|member| self.want_probes(class_size, member, depth + 1));
        } else if self.needs_probe(member.ty)
            && !member.name.is_empty()
            && !member.name.starts_with("__v")
        {
            self.wanted_members.insert((class_size, member.name.clone()));
        }
    }
}

fn bytes(offset: u64, length: u64) -> (Field, Layout) {
    let ty = Type::Array(Type::Scalar(Scalar::U8).into(), length);
    (Field { name: format!("bytes{offset}"), offset, ty }, Layout { size: length, align: 1 })
}

/// An empty member can share its address with another; the larger stays.
fn without_overlaps(mut fields: Vec<(Field, Layout)>, size: u64) -> Vec<(Field, Layout)> {
    fields.sort_by_key(|(field, layout)| (field.offset, std::cmp::Reverse(layout.size)));
    let mut end = 0;
    fields.retain(|(field, layout)| {
        let fits = field.offset >= end && field.offset.saturating_add(layout.size) <= size;
        end = if fits { field.offset + layout.size } else { end };
        fits
    });
    fields
}

/// Bit-fields, whose offsets vary by release, and members with no Rust type become the bytes
/// between their neighbours.
fn cover_with_bytes(fields: &mut Vec<(Field, Layout)>, starts: &[u64], size: u64) {
    for start in starts {
        let next = fields.partition_point(|(field, layout)| field.offset + layout.size <= *start);
        let end = fields.get(next).map_or(size, |(field, _)| field.offset);
        if *start < end {
            fields.insert(next, bytes(*start, end - start));
        }
    }
}

/// Right unless `alignas` raised it. That is harmless here: a type that no probe reaches is only
/// ever inside another, whose own offsets place it.
fn largest_possible_alignment(fields: &[(Field, Layout)], size: u64) -> u64 {
    let mut align = fields.iter().map(|(_, layout)| layout.align).max().unwrap_or(1);
    while !size.is_multiple_of(align)
        || fields.iter().any(|(f, layout)| !f.offset.is_multiple_of(layout.align.min(align)))
    {
        align /= 2;
    }
    align
}
