//! The fields of structs and unions. Every data member ends up in a field, or in bytes that stand
//! in its place.

use std::{collections::HashMap, ops::Range};

use gimli::constants::DW_TAG_union_type;
use kernel_manifest::{DefaultValue, Definition, Field, Layout, Scalar, Shape, Type};

use super::{Converter, Place, Unsupported};
use crate::{
    formats::{demangle::plain_name, dwarf::Entry},
    typing::members::{Member, Members, NameLookup},
};

struct Placed {
    field: Field,
    layout: Layout,
    /// Whether its type has no data members, so that it can share its address with any other.
    is_empty: bool,
}

impl Placed {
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
    default: &'a DefaultValue,
    depth: usize,
}

impl<'a> Converter<'a> {
    pub(super) fn record(
        &mut self,
        class: &'a Entry,
        name: &str,
        default: &DefaultValue,
        depth: usize,
    ) -> Result<Shape, Unsupported> {
        let size = class.size.unwrap_or(0);
        let owner = Owner { name, default, depth };
        let members = Members::of(self.dwarf, class).map_err(Unsupported::TooLarge)?;
        let mut fields = Vec::new();
        let mut bit_fields = Vec::new();
        let names = field_names(&members.list, &NameLookup::of(self.dwarf, class));
        for (member, field_name) in members.list.iter().zip(names) {
            if member.entry.bits.as_ref().is_some_and(Range::is_empty) {
                continue;
            }
            match member.bytes_of_bits() {
                Some(bytes) => bit_fields.push(bytes),
                None => fields.push(self.field(member, field_name, owner)?),
            }
        }
        if class.tag == DW_TAG_union_type {
            if !bit_fields.is_empty() {
                fields.push(Placed::bytes("bytes0".to_owned(), 0, size));
            }
            return Ok(Shape::Union(fields.into_iter().map(|placed| placed.field).collect()));
        }
        let mut fields = without_shared_empties(fields, &bit_fields);
        // The first and last byte of each member that gets no field of its own.
        let mut loose_bytes = Vec::new();
        for bytes in bit_fields {
            loose_bytes.extend([bytes.start, bytes.end - 1]);
        }
        loose_bytes.sort_unstable();
        self.cut_shared_padding(&mut fields, &loose_bytes, size, owner);
        if members.has_virtual_base {
            loose_bytes.push(size.saturating_sub(1));
        }
        Ok(Shape::Struct(with_bytes_between(fields, &loose_bytes, size)))
    }

    /// A member whose type Rust cannot have keeps its name and its bytes.
    fn field(
        &mut self,
        member: &Member<'a>,
        name: String,
        owner: Owner<'_>,
    ) -> Result<Placed, Unsupported> {
        let offset = member.offset();
        let fallback_name = &format!("{}_{name}", owner.name);
        let place = Place { depth: owner.depth, behind_pointer: false, fallback_name };
        let size = self.dwarf.size_of(member.entry.ty).unwrap_or(0);
        let converted = match member.anonymous_class(self.dwarf) {
            Some(class) => self.anonymous(class, owner.default.part(offset, size), place),
            None => self.convert_at(member.entry.ty, place),
        };
        let ty = match converted {
            Ok(ty) => ty,
            Err(Unsupported::NoRustType | Unsupported::Unpadded) => {
                return Ok(Placed::bytes(name, offset, size));
            }
            Err(Unsupported::Unmeasured(cause)) => {
                let text = format!(
                    "`{}::{name}` is given as bytes, since its type could not be measured",
                    owner.name
                );
                self.note(owner.name, cause, text);
                return Ok(Placed::bytes(name, offset, size));
            }
            Err(other) => return Err(other),
        };
        let Some(layout) = ty.layout(&self.definitions) else {
            return Ok(Placed::bytes(name, offset, size));
        };
        let is_empty = self.has_no_data(&ty);
        Ok(Placed { field: Field { name, offset, ty }, layout, is_empty })
    }

    /// Unlike `is_empty_class`, this also holds for a class whose members are all empty.
    fn has_no_data(&self, ty: &Type) -> bool {
        let Type::Named(name) = ty else { return false };
        self.definitions.get(name).is_some_and(|definition| {
            matches!(definition.shape, Shape::Struct(_) | Shape::Union(_))
                && definition.fields().iter().all(|field| self.has_no_data(&field.ty))
        })
    }

    /// C++ cannot name such a type, so it has no alignment to measure. It is only ever inside its
    /// class, whose offsets place it.
    fn anonymous(
        &mut self,
        class: &'a Entry,
        default: DefaultValue,
        place: Place<'_>,
    ) -> Result<Type, Unsupported> {
        // Derived classes share it with their base.
        if let (Some(name), Some(height)) = (self.names.get(&class.id), self.heights.get(&class.id))
        {
            let ty = Type::Named(name.clone());
            self.reach(place.depth + height)?;
            return Ok(ty);
        }
        self.reach(place.depth + 1)?;
        let name = self.claim(place.fallback_name);
        let shape = self.record(class, &name, &default, place.depth + 1)?;
        let size = class.size.unwrap_or(0);
        let mut definition = Definition { layout: Layout { size, align: 1 }, shape, default };
        definition.layout.align = self.largest_possible_alignment(&definition);
        self.definitions.insert(name.clone(), definition);
        self.names.insert(class.id, name.clone());
        self.heights.insert(class.id, self.deepest - place.depth);
        Ok(Type::Named(name))
    }

    fn largest_possible_alignment(&self, definition: &Definition) -> u64 {
        let mut align = 1;
        let mut limit = 1 << definition.layout.size.trailing_zeros().min(32);
        for field in definition.fields() {
            let wanted = field.ty.layout(&self.definitions).map_or(1, |layout| layout.align);
            align = align.max(wanted);
            if !field.offset.is_multiple_of(wanted) {
                limit = limit.min(1 << field.offset.trailing_zeros().min(32));
            }
        }
        align.min(limit)
    }

    /// Later members can lie in the padding at the end of a `[[no_unique_address]]` one. Rust's
    /// fields cannot overlap, so that one gets a type of its own, which stops short of them.
    fn cut_shared_padding(
        &mut self,
        fields: &mut [Placed],
        loose_bytes: &[u64],
        size: u64,
        owner: Owner<'_>,
    ) {
        let mut next_start = size;
        for placed in fields.iter_mut().rev() {
            let next_loose =
                loose_bytes.get(loose_bytes.partition_point(|at| *at < placed.start()));
            let room = next_loose.map_or(next_start, |at| next_start.min(*at));
            if placed.end() > room {
                *placed = self.cut(&placed.field, room.saturating_sub(placed.start()), owner);
            }
            next_start = placed.start();
        }
    }

    fn cut(&mut self, field: &Field, size: u64, owner: Owner<'_>) -> Placed {
        let mut placed = Placed::bytes(field.name.clone(), field.offset, size);
        let Type::Named(name) = &field.ty else { return placed };
        let Some(whole) = self.definitions.get(name) else { return placed };
        let fits = whole.fields().iter().all(|inner| {
            let layout = inner.ty.layout(&self.definitions);
            layout.is_some_and(|layout| inner.offset + layout.size <= size)
        });
        if fits && !whole.fields().is_empty() {
            let shape = whole.shape.clone();
            let default = whole.default.part(0, size);
            let name = self.claim(&format!("{}_{}", owner.name, field.name));
            self.definitions
                .insert(name.clone(), Definition { layout: placed.layout, shape, default });
            placed.field.ty = Type::Named(name);
        }
        placed
    }
}

/// A name goes to the member that C++ finds by it. One that is hidden is called after its class.
fn field_names(members: &[Member<'_>], lookup: &NameLookup<'_>) -> Vec<String> {
    let mut anonymous = 0..;
    let mut names = Vec::new();
    for member in members {
        let name = &member.entry.name;
        names.push(if member.is_anonymous() {
            format!("anonymous{}", anonymous.next().unwrap_or(0))
        } else if lookup.finds(name, member.distance) {
            name.clone()
        } else {
            format!("{}_{name}", plain_name(&member.class.name))
        });
    }
    let mut uses = HashMap::<String, usize>::new();
    for name in &names {
        *uses.entry(name.clone()).or_default() += 1;
    }
    // Two bases can be instances of one template.
    for (name, member) in names.iter_mut().zip(members) {
        if uses[name.as_str()] > 1 && *name != member.entry.name {
            *name += &format!("_at{}", member.offset());
        }
    }
    names
}

/// Sorts the fields by offset. An empty one that shares its byte with another member has no data
/// to lose, and goes.
fn without_shared_empties(fields: Vec<Placed>, bit_fields: &[Range<u64>]) -> Vec<Placed> {
    let (empties, mut kept): (Vec<_>, Vec<_>) = fields.into_iter().partition(|f| f.is_empty);
    let mut taken = bit_fields.to_vec();
    taken.extend(kept.iter().map(|placed| placed.start()..placed.end()));
    for empty in empties {
        let is_shared =
            taken.iter().any(|other| other.start < empty.end() && empty.start() < other.end);
        if !is_shared {
            taken.push(empty.start()..empty.end());
            kept.push(empty);
        }
    }
    kept.sort_by_key(|placed| (placed.start(), placed.layout.size));
    kept
}

/// Each gap between fields that has one of `loose_bytes` in it becomes a field too.
fn with_bytes_between(fields: Vec<Placed>, loose_bytes: &[u64], size: u64) -> Vec<Field> {
    let mut all = Vec::new();
    let mut end = 0;
    for placed in fields {
        all.extend(gap(end, placed.start(), loose_bytes));
        end = placed.end();
        all.push(placed.field);
    }
    all.extend(gap(end, size, loose_bytes));
    all
}

fn gap(start: u64, end: u64, loose_bytes: &[u64]) -> Option<Field> {
    let first = loose_bytes.get(loose_bytes.partition_point(|at| *at < start))?;
    (*first < end).then(|| Placed::bytes(format!("bytes{start}"), start, end - start).field)
}
