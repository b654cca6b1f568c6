//! The DWARF that `-G` leaves in PTX as lists of numbers.

use std::{collections::BTreeMap, ops::Range};

use gimli::{AttributeValue, DwTag, EndianSlice, LittleEndian, constants::*};

use super::ptx::{Ptx, words};
use crate::limits;

/// The kinds of type whose value is an address.
pub(crate) const POINTER_TAGS: [DwTag; 3] =
    [DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type];

/// Where an entry lies in `.debug_info`. Names are not unique, so this is a type's identity.
pub(crate) type Offset = usize;

/// A debugging information entry, with the attributes that types need.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub id: Offset,
    pub tag: DwTag,
    pub name: String,
    pub symbol: String,
    pub ty: Option<Offset>,
    pub size: Option<u64>,
    pub encoding: DwAte,
    /// Of a member or base class. A virtual base may have none.
    pub offset: Option<u64>,
    /// The length of an array dimension, or the value of an enumerator.
    pub number: Option<u64>,
    /// For a bit-field, its bits, counted from the start of its class.
    pub bits: Option<Range<u64>>,
    /// The file's number and the line.
    pub declared_at: (u64, u64),
    pub children: Vec<Offset>,
}

#[derive(Debug, Default)]
pub(crate) struct Dwarf {
    pub entries: BTreeMap<Offset, Entry>,
}

type Reader<'a> = EndianSlice<'a, LittleEndian>;

impl Dwarf {
    /// Empty if the PTX has no debug information.
    pub(crate) fn from_ptx(ptx: &Ptx<'_>) -> gimli::Result<Self> {
        let section = |name| {
            let parts = ptx.sections.iter().filter(|(section, _)| *section == name);
            parts.flat_map(|(_, body)| assemble(body)).collect::<Vec<_>>()
        };
        Self::parse(&section(".debug_info"), &section(".debug_abbrev"))
    }

    fn parse(info: &[u8], abbreviations: &[u8]) -> gimli::Result<Self> {
        let mut dwarf = Self::default();
        let mut units = gimli::DebugInfo::new(info, LittleEndian).units();
        let mut base = 0;
        while let Some(unit) = units.next()? {
            let abbreviations =
                unit.abbreviations(&gimli::DebugAbbrev::new(abbreviations, LittleEndian))?;
            let mut cursor = unit.entries(&abbreviations);
            let mut parents = Vec::new();
            while let Some(raw) = cursor.next_dfs()? {
                let offset = base + raw.offset().0;
                parents.truncate(usize::try_from(raw.depth()).unwrap_or(0));
                if let Some(parent) =
                    parents.last().and_then(|parent| dwarf.entries.get_mut(parent))
                {
                    parent.children.push(offset);
                }
                parents.push(offset);
                dwarf.entries.insert(offset, Entry::new(raw, base, unit.encoding()));
            }
            base += unit.length_including_self();
        }
        Ok(dwarf)
    }

    pub(crate) fn children<'a>(&'a self, parent: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        parent.children.iter().filter_map(|child| self.entries.get(child))
    }

    /// The parameters of a function or of a function type.
    pub(crate) fn parameters<'a>(&'a self, function: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        self.children(function).filter(|child| child.tag == DW_TAG_formal_parameter)
    }

    /// The entries from `ty` inwards, through qualifiers, typedefs, pointers and arrays.
    pub(crate) fn chain(&self, ty: Option<Offset>) -> impl Iterator<Item = &Entry> {
        let first = ty.and_then(|offset| self.entries.get(&offset));
        let chain = std::iter::successors(first, |outer| {
            if outer.is_user_defined() || outer.tag == DW_TAG_subroutine_type {
                return None;
            }
            self.entries.get(&outer.ty?)
        });
        chain.take(4 * limits::TYPE_NESTING)
    }

    /// The class, union or enum at the end of that chain.
    pub(crate) fn innermost(&self, ty: Option<Offset>) -> Option<&Entry> {
        self.chain(ty).last().filter(|entry| entry.is_user_defined())
    }

    /// The same, unless it is behind a pointer.
    pub(crate) fn held(&self, ty: Option<Offset>) -> Option<&Entry> {
        if self.holds_addresses(ty) {
            return None;
        }
        self.innermost(ty)
    }

    /// Whether it is a pointer, a reference or an array of pointers.
    pub(crate) fn holds_addresses(&self, ty: Option<Offset>) -> bool {
        self.chain(ty).any(|entry| POINTER_TAGS.contains(&entry.tag))
    }

    pub(crate) fn is_reference(&self, ty: Option<Offset>) -> bool {
        let outermost = self.chain(ty).find(|entry| POINTER_TAGS.contains(&entry.tag));
        outermost.is_some_and(|entry| entry.tag != DW_TAG_pointer_type)
    }

    /// `sizeof`.
    pub(crate) fn size_of(&self, ty: Option<Offset>) -> Option<u64> {
        let mut count = 1_u64;
        for entry in self.chain(ty) {
            if entry.tag == DW_TAG_array_type {
                count = self.lengths(entry).try_fold(count, u64::checked_mul)?;
            } else if let Some(size) = entry.size {
                return count.checked_mul(size);
            } else if POINTER_TAGS.contains(&entry.tag) {
                return count.checked_mul(8);
            }
        }
        None
    }

    /// The dimensions of an array, outermost first. A flexible one has no length, or one of -1.
    pub(crate) fn lengths<'a>(&'a self, array: &'a Entry) -> impl Iterator<Item = u64> {
        self.children(array).map(|range| range.number.filter(|n| *n < 1 << 48).unwrap_or(0))
    }

    /// Whether an object of the type, or each of its elements, is `const`.
    pub(crate) fn is_const(&self, ty: Option<Offset>) -> bool {
        let passed =
            [DW_TAG_typedef, DW_TAG_volatile_type, DW_TAG_restrict_type, DW_TAG_array_type];
        let first_other = self.chain(ty).find(|entry| !passed.contains(&entry.tag));
        first_other.is_some_and(|entry| entry.tag == DW_TAG_const_type)
    }
}

impl Entry {
    fn new(
        raw: &gimli::DebuggingInformationEntry<Reader<'_>>,
        unit_start: Offset,
        encoding: gimli::Encoding,
    ) -> Self {
        let mut entry = Self {
            id: unit_start + raw.offset().0,
            tag: raw.tag(),
            name: String::new(),
            symbol: String::new(),
            ty: None,
            size: None,
            encoding: DwAte(0),
            offset: None,
            number: None,
            bits: None,
            declared_at: (0, 0),
            children: Vec::new(),
        };
        let mut bit_field = BitField::default();
        for attribute in raw.attrs() {
            let value = attribute.raw_value();
            let number =
                || value.udata_value().or_else(|| value.sdata_value().map(i64::cast_unsigned));
            #[allow(non_upper_case_globals)]
            match (attribute.name(), &value) {
                (DW_AT_name, AttributeValue::String(name)) => {
                    entry.name = name.to_string_lossy().into_owned()
                }
                (DW_AT_MIPS_linkage_name | DW_AT_linkage_name, AttributeValue::String(name)) => {
                    entry.symbol = name.to_string_lossy().into_owned();
                }
                (DW_AT_type, AttributeValue::UnitRef(offset)) => {
                    entry.ty = unit_start.checked_add(offset.0)
                }
                (DW_AT_type, AttributeValue::DebugInfoRef(offset)) => entry.ty = Some(offset.0),
                (DW_AT_byte_size, _) => entry.size = number(),
                (DW_AT_encoding, _) => entry.encoding = DwAte(value.u8_value().unwrap_or(0)),
                (DW_AT_data_member_location, _) => {
                    entry.offset = number().or_else(|| member_offset(&value, encoding))
                }
                (DW_AT_count | DW_AT_const_value, _) => entry.number = number(),
                (DW_AT_upper_bound, _) => entry.number = number().map(|last| last.wrapping_add(1)),
                (DW_AT_bit_size, _) => bit_field.width = number(),
                (DW_AT_bit_offset, _) => bit_field.bits_above = number(),
                (DW_AT_data_bit_offset, _) => bit_field.first_bit = number(),
                (DW_AT_decl_file, _) => entry.declared_at.0 = number().unwrap_or(0),
                (DW_AT_decl_line, _) => entry.declared_at.1 = number().unwrap_or(0),
                _ => {}
            }
        }
        entry.bits = bit_field.bits(&entry);
        entry
    }

    /// Whether it is a class, a union or an enum.
    pub(crate) fn is_user_defined(&self) -> bool {
        [DW_TAG_structure_type, DW_TAG_class_type, DW_TAG_union_type, DW_TAG_enumeration_type]
            .contains(&self.tag)
    }

    /// A class that the code never looks into has no size here, even if it is defined.
    pub(crate) fn is_complete(&self) -> bool {
        self.size > Some(0)
    }
}

/// The attributes that place a bit-field.
#[derive(Default)]
struct BitField {
    width: Option<u64>,
    /// From CUDA 13.5 on.
    first_bit: Option<u64>,
    /// Before that: how far it is from the top of the integer that holds it. It can be negative.
    bits_above: Option<u64>,
}

impl BitField {
    fn bits(&self, member: &Entry) -> Option<Range<u64>> {
        let width = self.width?;
        let integer_end = member.offset.unwrap_or(0).wrapping_add(member.size.unwrap_or(0));
        let end = integer_end.wrapping_mul(8).wrapping_sub(self.bits_above.unwrap_or(0));
        let start = self.first_bit.unwrap_or(end.wrapping_sub(width));
        Some(start..start.saturating_add(width))
    }
}

/// DWARF 2 gives an offset as the expression "add this constant".
fn member_offset(value: &AttributeValue<Reader<'_>>, encoding: gimli::Encoding) -> Option<u64> {
    match value.exprloc_value()?.operations(encoding).next().ok()?? {
        gimli::Operation::PlusConstant { value } => Some(value),
        _ => None,
    }
}

/// The bytes of lists like `.b8 1,2` and `.b32 label`. Labels are addresses, and count as zero.
fn assemble(section: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for line in section.lines() {
        let Some((width, values)) =
            line.trim_start().strip_prefix(".b").and_then(|rest| rest.split_once([' ', '\t']))
        else {
            continue;
        };
        let Ok(bits @ (8 | 16 | 32 | 64)) = width.parse::<usize>() else { continue };
        for value in values.split("//").next().unwrap_or_default().split(',') {
            // As in `.debug_info+42`.
            let number =
                value.trim().parse::<i128>().ok().or_else(|| words(value).last()?.parse().ok());
            bytes.extend_from_slice(&number.unwrap_or(0).to_le_bytes()[..bits / 8]);
        }
    }
    bytes
}
