//! The debug information (DWARF) that `-G` leaves in PTX, from which we learn C++ types.
//!
//! PTX holds each debug section as lists of numbers. We turn those into bytes, have gimli parse
//! them, and keep the attributes that describe types.

use std::{collections::BTreeMap, ops::Range};

use gimli::{AttributeValue, DwTag, EndianSlice, LittleEndian, constants::*};

use super::ptx::{Ptx, words};
use crate::limits;

/// The kinds of type whose value is an address.
pub(crate) const POINTER_TAGS: [DwTag; 3] =
    [DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type];

/// The size of a pointer or a reference in device code.
const POINTER_BYTES: u64 = 8;

/// No array has this many elements. A length this large is a negative number.
const IMPOSSIBLE_LENGTH: u64 = 1 << 48;

/// A chain of types is cut off here, so that a cycle in damaged input ends. Each level of nesting
/// may come with qualifiers and a typedef.
const LONGEST_CHAIN: usize = 4 * limits::TYPE_NESTING;

/// Where an entry lies in `.debug_info`. Names are not unique, so this is a type's identity.
pub(crate) type Offset = usize;

/// A debugging information entry, with the attributes that types need.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub id: Offset,
    pub tag: DwTag,
    pub name: String,
    /// The mangled name of a function or a variable.
    pub symbol: String,
    /// The type that it has, points to, qualifies or holds. `None` is `void`.
    pub ty: Option<Offset>,
    /// In bytes.
    pub size: Option<u64>,
    /// What kind of number a base type is.
    pub encoding: DwAte,
    /// The offset of a member or base class in its class. A virtual base may have none.
    pub offset: Option<u64>,
    /// The length of an array dimension, or the value of an enumerator.
    pub number: Option<u64>,
    /// For a bit-field, its bits, counted from the start of its class.
    pub bits: Option<Range<u64>>,
    /// The number of the `.file` that declares it; 0 if that is not known.
    pub declared_file: u64,
    pub declared_line: u64,
    pub children: Vec<Offset>,
}

/// All the entries of one PTX text.
#[derive(Debug, Default)]
pub(crate) struct Dwarf {
    pub entries: BTreeMap<Offset, Entry>,
}

type Reader<'a> = EndianSlice<'a, LittleEndian>;

impl Dwarf {
    /// Empty if the PTX has no debug information.
    pub(crate) fn from_ptx(ptx: &Ptx<'_>) -> gimli::Result<Self> {
        let info = section_bytes(ptx, ".debug_info");
        let abbreviations = section_bytes(ptx, ".debug_abbrev");
        let abbreviations = gimli::DebugAbbrev::new(&abbreviations, LittleEndian);

        let mut dwarf = Self::default();
        let mut units = gimli::DebugInfo::new(&info, LittleEndian).units();
        let mut unit_start = 0;
        while let Some(unit) = units.next()? {
            dwarf.add_unit(&unit, unit_start, &unit.abbreviations(&abbreviations)?)?;
            unit_start += unit.length_including_self();
        }
        Ok(dwarf)
    }

    /// Adds the entries of one compilation unit, and lists each among its parent's children.
    fn add_unit(
        &mut self,
        unit: &gimli::UnitHeader<Reader<'_>>,
        unit_start: Offset,
        abbreviations: &gimli::Abbreviations,
    ) -> gimli::Result<()> {
        let mut cursor = unit.entries(abbreviations);
        // The entries that enclose the current one, outermost first.
        let mut ancestors = Vec::new();
        while let Some(raw) = cursor.next_dfs()? {
            let entry = Entry::new(raw, unit_start, unit.encoding());
            ancestors.truncate(usize::try_from(raw.depth()).unwrap_or(0));
            if let Some(parent_id) = ancestors.last()
                && let Some(parent) = self.entries.get_mut(parent_id)
            {
                parent.children.push(entry.id);
            }
            ancestors.push(entry.id);
            self.entries.insert(entry.id, entry);
        }
        Ok(())
    }

    pub(crate) fn children<'a>(&'a self, parent: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        parent.children.iter().filter_map(|child| self.entries.get(child))
    }

    /// The parameters of a function or of a function type.
    pub(crate) fn parameters<'a>(&'a self, function: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        self.children(function).filter(|child| child.tag == DW_TAG_formal_parameter)
    }

    /// The entries from `ty` inwards, through qualifiers, typedefs, pointers and arrays. For
    /// `const Tile*`, they are the pointer, the `const` and `Tile`.
    pub(crate) fn chain(&self, ty: Option<Offset>) -> impl Iterator<Item = &Entry> {
        let first = ty.and_then(|offset| self.entries.get(&offset));
        let chain = std::iter::successors(first, |outer| {
            if outer.is_user_defined() || outer.tag == DW_TAG_subroutine_type {
                return None;
            }
            self.entries.get(&outer.ty?)
        });
        chain.take(LONGEST_CHAIN)
    }

    /// The class, union or enum at the end of [`Self::chain`].
    pub(crate) fn innermost(&self, ty: Option<Offset>) -> Option<&Entry> {
        self.chain(ty).last().filter(|entry| entry.is_user_defined())
    }

    /// The class, union or enum that a value of the type holds in place, not behind a pointer.
    pub(crate) fn held_by_value(&self, ty: Option<Offset>) -> Option<&Entry> {
        if self.holds_addresses(ty) {
            return None;
        }
        self.innermost(ty)
    }

    /// Whether it is a pointer, a reference or an array of pointers.
    pub(crate) fn holds_addresses(&self, ty: Option<Offset>) -> bool {
        self.chain(ty).any(|entry| POINTER_TAGS.contains(&entry.tag))
    }

    /// Whether it is an lvalue or rvalue reference.
    pub(crate) fn is_reference(&self, ty: Option<Offset>) -> bool {
        let outermost = self.chain(ty).find(|entry| POINTER_TAGS.contains(&entry.tag));
        outermost.is_some_and(|entry| entry.tag != DW_TAG_pointer_type)
    }

    /// The `sizeof` of the type, if the debug information gives it.
    pub(crate) fn size_of(&self, ty: Option<Offset>) -> Option<u64> {
        let mut elements = 1_u64;
        for entry in self.chain(ty) {
            if entry.tag == DW_TAG_array_type {
                elements = self.lengths(entry).try_fold(elements, u64::checked_mul)?;
            } else if let Some(size) = entry.size {
                return elements.checked_mul(size);
            } else if POINTER_TAGS.contains(&entry.tag) {
                return elements.checked_mul(POINTER_BYTES);
            }
        }
        None
    }

    /// The dimensions of an array, outermost first. A flexible one counts as 0; the compiler gives
    /// it no length, or a length of -1.
    pub(crate) fn lengths<'a>(&'a self, array: &'a Entry) -> impl Iterator<Item = u64> {
        self.children(array).map(|dimension| match dimension.number {
            Some(length) if length < IMPOSSIBLE_LENGTH => length,
            _ => 0,
        })
    }

    /// Whether an object of the type, or each of its elements, is `const`.
    pub(crate) fn is_const(&self, ty: Option<Offset>) -> bool {
        let looked_through =
            [DW_TAG_typedef, DW_TAG_volatile_type, DW_TAG_restrict_type, DW_TAG_array_type];
        let first_other = self.chain(ty).find(|entry| !looked_through.contains(&entry.tag));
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
            declared_file: 0,
            declared_line: 0,
            children: Vec::new(),
        };
        let mut bit_field = BitField::default();
        for attribute in raw.attrs() {
            let value = attribute.raw_value();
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
                (DW_AT_byte_size, _) => entry.size = number(&value),
                (DW_AT_encoding, _) => entry.encoding = DwAte(value.u8_value().unwrap_or(0)),
                (DW_AT_data_member_location, _) => entry.offset = member_offset(&value, encoding),
                (DW_AT_count | DW_AT_const_value, _) => entry.number = number(&value),
                (DW_AT_upper_bound, _) => {
                    entry.number = number(&value).map(|last_index| last_index.wrapping_add(1));
                }
                (DW_AT_bit_size, _) => bit_field.width = number(&value),
                (DW_AT_bit_offset, _) => bit_field.bits_above = number(&value),
                (DW_AT_data_bit_offset, _) => bit_field.first_bit = number(&value),
                (DW_AT_decl_file, _) => entry.declared_file = number(&value).unwrap_or(0),
                (DW_AT_decl_line, _) => entry.declared_line = number(&value).unwrap_or(0),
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

    /// Whether its layout is known. A class that the code never looks into has no size here, even
    /// if the source defines it.
    pub(crate) fn is_complete(&self) -> bool {
        self.size.is_some_and(|size| size > 0)
    }
}

/// The attributes that place a bit-field.
#[derive(Default)]
struct BitField {
    width: Option<u64>,
    /// Its first bit, counted from the start of the class. CUDA 13.5 and later give this.
    first_bit: Option<u64>,
    /// How far it is from the top of the integer that holds it, which earlier releases give. It
    /// can be negative, so the arithmetic on it wraps.
    bits_above: Option<u64>,
}

impl BitField {
    /// The bits that `member` takes up in its class, or `None` if it is not a bit-field.
    fn bits(&self, member: &Entry) -> Option<Range<u64>> {
        let width = self.width?;
        let start = match self.first_bit {
            Some(first_bit) => first_bit,
            None => {
                let integer_end = member.offset.unwrap_or(0).wrapping_add(member.size.unwrap_or(0));
                let end = integer_end.wrapping_mul(8).wrapping_sub(self.bits_above.unwrap_or(0));
                end.wrapping_sub(width)
            }
        };
        Some(start..start.saturating_add(width))
    }
}

/// An attribute's value as a number. A negative one is in two's complement.
fn number(value: &AttributeValue<Reader<'_>>) -> Option<u64> {
    value.udata_value().or_else(|| value.sdata_value().map(i64::cast_unsigned))
}

/// A member's offset is a number or, in DWARF 2, the expression "add this constant".
fn member_offset(value: &AttributeValue<Reader<'_>>, encoding: gimli::Encoding) -> Option<u64> {
    if let Some(offset) = number(value) {
        return Some(offset);
    }
    let mut operations = value.exprloc_value()?.operations(encoding);
    match operations.next() {
        Ok(Some(gimli::Operation::PlusConstant { value })) => Some(value),
        _ => None,
    }
}

/// The bytes of the section `name`, which may come in several parts.
fn section_bytes(ptx: &Ptx<'_>, name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for section in ptx.sections.iter().filter(|section| section.name == name) {
        for line in section.contents.lines() {
            append_data(&mut bytes, line);
        }
    }
    bytes
}

/// Appends the bytes of a line like `.b8 1,2` or `.b32 label`. Any other line has none.
fn append_data(bytes: &mut Vec<u8>, line: &str) {
    let Some(directive) = line.trim_start().strip_prefix(".b") else { return };
    let Some((bits, operands)) = directive.split_once([' ', '\t']) else { return };
    let Ok(bits @ (8 | 16 | 32 | 64)) = bits.parse::<usize>() else { return };
    let before_comment = operands.split("//").next().unwrap_or_default();
    for operand in before_comment.split(',') {
        bytes.extend_from_slice(&operand_value(operand).to_le_bytes()[..bits / 8]);
    }
}

/// The value of a number, a label or a sum like `.debug_info+42`. A label is an address, and
/// counts as zero.
fn operand_value(operand: &str) -> i128 {
    if let Ok(number) = operand.trim().parse() {
        return number;
    }
    words(operand).last().and_then(|addend| addend.parse().ok()).unwrap_or(0)
}
