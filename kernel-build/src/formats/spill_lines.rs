//! Which source lines a cubin's spill instructions belong to.
//!
//! ptxas lists the offset of each one among a function's attributes, and `-lineinfo` adds a line
//! table. NVIDIA does not document the list, so anything unexpected gives no lines.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    path::Path,
};

use elf::{ElfBytes, endian::LittleEndian};
use gimli::{AttributeValue, LineProgramHeader, LineRow};
use kernel_manifest::{Location, SpillLine};

/// The format of an attribute that has a length and a value.
const SIZED_FORMAT: u8 = 4;
/// The attribute whose value is a list of annotations on instructions.
const ANNOTATIONS_ATTRIBUTE: u8 = 0x55;
/// The kind of annotation that marks a spill instruction.
const SPILL_ANNOTATION: u32 = 1;

/// The size of an address in a line table.
const ADDRESS_BYTES: u8 = 8;
/// The size of the length that starts each line program, which that length does not count.
const LENGTH_FIELD_BYTES: usize = 4;

type Elf<'a> = ElfBytes<'a, LittleEndian>;
type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// One function's source lines. Each holds from its offset in the code up to the next offset.
type LineTable = BTreeMap<u64, Location>;

/// For each function with a section of its own, its spilling lines, worst first.
pub(crate) fn spill_lines(cubin: &[u8]) -> HashMap<String, Vec<SpillLine>> {
    let mut by_function = HashMap::new();
    let Ok(elf) = Elf::minimal_parse(cubin) else { return by_function };
    for (symbol, table) in line_tables(&elf).unwrap_or_default() {
        if let Some(attributes) = section(&elf, &format!(".nv.info.{symbol}")) {
            by_function.insert(symbol, count_by_line(&spill_offsets(attributes), &table));
        }
    }
    by_function
}

/// The lines that the instructions at `offsets` belong to, those with the most first.
fn count_by_line(offsets: &[u32], table: &LineTable) -> Vec<SpillLine> {
    let mut counts = BTreeMap::<&Location, u32>::new();
    for &offset in offsets {
        if let Some((_, location)) = table.range(..=u64::from(offset)).next_back() {
            *counts.entry(location).or_default() += 1;
        }
    }
    let mut lines = Vec::new();
    for (location, instructions) in counts {
        lines.push(SpillLine { location: location.clone(), instructions });
    }
    lines.sort_by_key(|line| Reverse(line.instructions));
    lines
}

fn section<'a>(elf: &Elf<'a>, name: &str) -> Option<&'a [u8]> {
    let header = elf.section_header_by_name(name).ok()??;
    let (contents, _compression) = elf.section_data(&header).ok()?;
    Some(contents)
}

/// The offsets of a function's spill instructions, from its attributes.
///
/// An attribute has four bytes: its format, its name and a 16-bit number. In the sized format, the
/// number is the length of a value that follows.
fn spill_offsets(mut attributes: &[u8]) -> Vec<u32> {
    let mut offsets = Vec::new();
    while let Some((&[format, name, low, high], rest)) = attributes.split_first_chunk() {
        let length = if format == SIZED_FORMAT { u16::from_le_bytes([low, high]) } else { 0 };
        let Some((value, rest)) = rest.split_at_checked(length.into()) else { break };
        if name == ANNOTATIONS_ATTRIBUTE {
            offsets.extend(leading_spill_annotations(value));
        }
        attributes = rest;
    }
    offsets
}

/// The offsets in a list of annotations, up to the first annotation of another kind. A spill's is
/// two 32-bit numbers: the kind and the offset.
fn leading_spill_annotations(annotations: &[u8]) -> Vec<u32> {
    let (numbers, _) = annotations.as_chunks::<4>();
    let (pairs, _) = numbers.as_chunks::<2>();
    let mut offsets = Vec::new();
    for &[kind, offset] in pairs {
        if u32::from_le_bytes(kind) != SPILL_ANNOTATION {
            break;
        }
        offsets.push(u32::from_le_bytes(offset));
    }
    offsets
}

/// The line table of each function that has a text section, by its symbol.
///
/// `.debug_line` is a series of programs. Each gives sequences of rows, and each sequence covers
/// one stretch of one function's code.
fn line_tables(elf: &Elf<'_>) -> Option<HashMap<String, LineTable>> {
    let bytes = section(elf, ".debug_line")?;
    let debug_line = gimli::DebugLine::new(bytes, gimli::LittleEndian);
    let mut starts = sequence_starts(elf)?.into_iter();
    let mut tables = HashMap::<String, LineTable>::new();
    let mut offset = 0;
    while offset < bytes.len() {
        let program =
            debug_line.program(gimli::DebugLineOffset(offset), ADDRESS_BYTES, None, None).ok()?;
        offset += LENGTH_FIELD_BYTES + program.header().unit_length();
        let mut rows = program.rows();
        let mut open_sequence = None;
        while let Some((header, row)) = rows.next_row().ok()? {
            let start = open_sequence.take().or_else(|| starts.next())?;
            if row.end_sequence() {
                continue;
            }
            let file = file_of(header, row)?;
            if let Some(line) = row.line()
                && let Ok(line) = u32::try_from(line.get())
            {
                let table = tables.entry(start.function.clone()).or_default();
                table.insert(row.address().wrapping_add(start.offset), Location { file, line });
            }
            open_sequence = Some(start);
        }
    }
    Some(tables)
}

/// The path of a row's source file.
fn file_of(header: &LineProgramHeader<Reader<'_>>, row: &LineRow) -> Option<String> {
    let file = row.file(header)?;
    let folder = file.directory(header).and_then(inline_string).unwrap_or_default();
    let name = inline_string(file.path_name())?;
    Some(Path::new(&folder).join(name).display().to_string())
}

fn inline_string(value: AttributeValue<Reader<'_>>) -> Option<String> {
    match value {
        AttributeValue::String(text) => Some(text.to_string_lossy().into_owned()),
        _ => None,
    }
}

/// The place in the code at which a sequence of the line table starts.
struct SequenceStart {
    /// The symbol of the function whose text section it is in.
    function: String,
    /// The offset in that section.
    offset: u64,
}

/// The start of each sequence, in order. A sequence's address is left for the loader to fill in,
/// so the relocations of `.debug_line` say where it starts.
fn sequence_starts(elf: &Elf<'_>) -> Option<Vec<SequenceStart>> {
    let relocations = line_table_relocations(elf)?;
    let (symbols, _) = elf.symbol_table().ok()??;
    let (sections, section_names) = elf.section_headers_with_strtab().ok()?;
    let mut starts = Vec::new();
    for relocation in relocations {
        let symbol = symbols.get(relocation.symbol_index as usize).ok()?;
        let section = sections?.get(symbol.st_shndx.into()).ok()?;
        let section_name = section_names?.get(section.sh_name as usize).ok()?;
        starts.push(SequenceStart {
            function: section_name.trim_start_matches(".text.").to_owned(),
            offset: symbol.st_value.wrapping_add_signed(relocation.addend),
        });
    }
    Some(starts)
}

/// Tells the loader to write a symbol's address plus `addend` at `offset`. They sort by offset.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Relocation {
    offset: u64,
    symbol_index: u32,
    addend: i64,
}

/// The relocations of `.debug_line`, in order. ELF keeps those with and without an addend apart.
fn line_table_relocations(elf: &Elf<'_>) -> Option<Vec<Relocation>> {
    let mut relocations = Vec::new();
    if let Some(header) = elf.section_header_by_name(".rela.debug_line").ok()? {
        for entry in elf.section_data_as_relas(&header).ok()? {
            relocations.push(Relocation {
                offset: entry.r_offset,
                symbol_index: entry.r_sym,
                addend: entry.r_addend,
            });
        }
    }
    if let Some(header) = elf.section_header_by_name(".rel.debug_line").ok()? {
        for entry in elf.section_data_as_rels(&header).ok()? {
            relocations.push(Relocation {
                offset: entry.r_offset,
                symbol_index: entry.r_sym,
                addend: 0,
            });
        }
    }
    relocations.sort_unstable();
    Some(relocations)
}
