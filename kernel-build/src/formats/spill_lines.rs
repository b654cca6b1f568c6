//! Which source lines a cubin's spill instructions belong to.
//!
//! ptxas lists the offset of each one among a function's attributes, and `-lineinfo` adds a line
//! table. NVIDIA does not document the list, so anything unexpected gives no lines.

use std::collections::{BTreeMap, HashMap};

use elf::{ElfBytes, endian::LittleEndian};
use kernel_manifest::{Location, SpillLine};

/// The format of an attribute that has a length and a value.
const SIZED_FORMAT: u8 = 4;
const ANNOTATIONS_ATTRIBUTE: u8 = 0x55;
const SPILL_ANNOTATION: u32 = 1;

type Elf<'a> = ElfBytes<'a, LittleEndian>;

/// For each function with a section of its own, its spilling lines, worst first.
pub(crate) fn spill_lines(cubin: &[u8]) -> HashMap<String, Vec<SpillLine>> {
    let Ok(elf) = Elf::minimal_parse(cubin) else { return HashMap::new() };
    let of_function = |(symbol, table): (String, BTreeMap<u64, Location>)| {
        let mut counts = BTreeMap::<&Location, u32>::new();
        for offset in spill_offsets(section(&elf, &format!(".nv.info.{symbol}"))?) {
            if let Some((_, location)) = table.range(..=u64::from(offset)).next_back() {
                *counts.entry(location).or_default() += 1;
            }
        }
        let line = |(location, instructions): (&Location, u32)| SpillLine {
            location: location.clone(),
            instructions,
        };
        let mut lines: Vec<_> = counts.into_iter().map(line).collect();
        lines.sort_by_key(|line| std::cmp::Reverse(line.instructions));
        Some((symbol, lines))
    };
    line_tables(&elf).unwrap_or_default().into_iter().filter_map(of_function).collect()
}

fn section<'a>(elf: &Elf<'a>, name: &str) -> Option<&'a [u8]> {
    Some(elf.section_data(&elf.section_header_by_name(name).ok()??).ok()?.0)
}

fn spill_offsets(mut attributes: &[u8]) -> Vec<u32> {
    let mut offsets = Vec::new();
    while let Some(([format, name, low, high], rest)) = attributes.split_first_chunk() {
        let length = if *format == SIZED_FORMAT { u16::from_le_bytes([*low, *high]) } else { 0 };
        let Some((value, rest)) = rest.split_at_checked(length.into()) else { break };
        if *name == ANNOTATIONS_ATTRIBUTE {
            let words: Vec<_> =
                value.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
            let spills =
                words.as_chunks().0.iter().take_while(|[kind, _]| *kind == SPILL_ANNOTATION);
            offsets.extend(spills.map(|[_, offset]| *offset));
        }
        attributes = rest;
    }
    offsets
}

/// For each text section, the source line from each offset on.
fn line_tables(elf: &Elf<'_>) -> Option<HashMap<String, BTreeMap<u64, Location>>> {
    let bytes = section(elf, ".debug_line")?;
    let mut starts = sequence_starts(elf)?.into_iter();
    let (mut tables, mut offset) = (HashMap::<_, BTreeMap<_, _>>::new(), 0);
    while offset < bytes.len() {
        let lines = gimli::DebugLine::new(bytes, gimli::LittleEndian);
        let program = lines.program(gimli::DebugLineOffset(offset), 8, None, None).ok()?;
        offset += 4 + program.header().unit_length();
        let (mut rows, mut current) = (program.rows(), None);
        while let Some((header, row)) = rows.next_row().ok()? {
            let (symbol, base) = current.take().or_else(|| starts.next())?;
            if row.end_sequence() {
                continue;
            }
            let text = |value| match value {
                gimli::AttributeValue::String(text) => {
                    Some(gimli::EndianSlice::to_string_lossy(&text).into_owned())
                }
                _ => None,
            };
            let file = row.file(header)?;
            let folder = file.directory(header).and_then(text).unwrap_or_default();
            let file =
                std::path::Path::new(&folder).join(text(file.path_name())?).display().to_string();
            if let Some(line) = row.line().and_then(|line| u32::try_from(line.get()).ok()) {
                let address = row.address().wrapping_add(base);
                tables
                    .entry(String::clone(&symbol))
                    .or_default()
                    .insert(address, Location { file, line });
            }
            current = Some((symbol, base));
        }
    }
    Some(tables)
}

/// Each sequence of the line table starts at a relocated address: a function's text section, and
/// an offset in it.
fn sequence_starts(elf: &Elf<'_>) -> Option<Vec<(String, u64)>> {
    let mut relocations = Vec::new();
    if let Some(header) = elf.section_header_by_name(".rela.debug_line").ok()? {
        relocations.extend(
            elf.section_data_as_relas(&header).ok()?.map(|r| (r.r_offset, r.r_sym, r.r_addend)),
        );
    }
    if let Some(header) = elf.section_header_by_name(".rel.debug_line").ok()? {
        relocations
            .extend(elf.section_data_as_rels(&header).ok()?.map(|r| (r.r_offset, r.r_sym, 0)));
    }
    relocations.sort_unstable();
    let (symbols, _) = elf.symbol_table().ok()??;
    let (sections, names) = elf.section_headers_with_strtab().ok()?;
    let start = |(_, symbol, addend): (u64, u32, i64)| {
        let symbol = symbols.get(symbol as usize).ok()?;
        let name = names?.get(sections?.get(symbol.st_shndx.into()).ok()?.sh_name as usize).ok()?;
        Some((
            name.trim_start_matches(".text.").to_owned(),
            symbol.st_value.wrapping_add_signed(addend),
        ))
    };
    relocations.into_iter().map(start).collect()
}
