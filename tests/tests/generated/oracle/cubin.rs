//! Reads a cubin's kernels into a form that does not depend on what else the cubin holds.
//!
//! Two things do depend on that, and nothing else is left out:
//! - Constant bank 4 is a table of addresses, with a slot for each global variable, string and
//!   system call (`vprintf`, `malloc`, `free`, `__assertfail`) of the whole cubin. A slot's number
//!   is replaced by a description of what the slot points to.
//! - Internal names hold a hash of the file's path, and literals are numbered through the file.

use std::collections::{BTreeMap, BTreeSet};

use elf::{ElfBytes, abi, endian::LittleEndian, section::SectionHeader, symbol::Symbol};

const ADDRESS_BANK: &str = ".nv.constant4";
const USER_BANK: &str = ".nv.constant3";

/// How the compiler's own strings and tables are named.
const LITERAL_PREFIXES: [&str; 3] = ["$str", "__unnamed_", "__cudart_"];

// The low 12 bits of an instruction, from sm_90 to sm_120.
const MOV_IMMEDIATE: u128 = 0x802;
const LDC: u128 = 0xb82;
const ULDC: u128 = 0xab9;
const ULDC_INDEXED: u128 = 0xabb;
const LDCU: u128 = 0x7ac;
const ZERO_REGISTER: u128 = 0xff;

pub(super) struct KernelImage {
    /// Its callees are among them, since each kernel gets its own copy.
    pub instructions: Vec<Instruction>,
    /// Its jump tables and other constants, and the user's bank if it reads that.
    pub constants: Vec<Vec<u8>>,
    /// Its parameters' places, its launch bounds and the like.
    pub attributes: Vec<Vec<u8>>,
    pub shared: Option<SharedMemory>,
    /// The variables that it can reach, other than the compiler's literals.
    pub variables: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Instruction {
    pub bits: u128,
    /// What it takes the address of. The slot's number is then cleared in `bits`.
    pub target: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SharedMemory {
    pub size: u64,
    pub align: u64,
}

/// Some adjacent bits of an instruction.
#[derive(Clone, Copy)]
struct Bits {
    start: u32,
    count: u32,
}

const OPCODE: Bits = Bits { start: 0, count: 12 };
const DESTINATION: Bits = Bits { start: 16, count: 8 };
const INDEX_REGISTER: Bits = Bits { start: 24, count: 8 };
const IMMEDIATE: Bits = Bits { start: 32, count: 32 };
const BANK: Bits = Bits { start: 54, count: 5 };
const OFFSET: Bits = Bits { start: 38, count: 16 };
const LDCU_OFFSET: Bits = Bits { start: 37, count: 17 };

struct Cubin<'a> {
    elf: ElfBytes<'a, LittleEndian>,
    sections: Vec<(&'a str, SectionHeader)>,
    symbols: Vec<(&'a str, Symbol)>,
}

/// The kernels, by their [`stable_name`].
pub(super) fn kernels(bytes: &[u8]) -> BTreeMap<String, KernelImage> {
    const IS_KERNEL: u8 = 0x10;
    let cubin = Cubin::parse(bytes);
    let mut kernels = BTreeMap::new();
    for (name, symbol) in &cubin.symbols {
        if symbol.st_symtype() == abi::STT_FUNC && symbol.st_other & IS_KERNEL != 0 {
            kernels.insert(stable_name(name), cubin.kernel(name));
        }
    }
    kernels
}

/// Takes the hashes out of a mangled name, as in `33_GLOBAL__N__a9a420ff_4_k_cu_first`.
pub(super) fn stable_name(symbol: &str) -> String {
    let mut stable = String::new();
    let mut rest = symbol;
    while let Some(start) =
        ["_GLOBAL__N_", "_INTERNAL_"].iter().filter_map(|mark| rest.find(mark)).min()
    {
        let before = rest[..start].trim_end_matches(|c: char| c.is_ascii_digit());
        // A name before this one may end in digits too, and this one's length has two.
        let length_start = before.len().max(start.saturating_sub(2));
        let length: usize = rest[length_start..start].parse().unwrap();
        stable += &rest[..length_start];
        stable += "{internal}";
        rest = &rest[start + length..];
    }
    stable + rest
}

impl<'a> Cubin<'a> {
    fn parse(bytes: &'a [u8]) -> Self {
        let elf = ElfBytes::<LittleEndian>::minimal_parse(bytes).unwrap();
        let (headers, names) = elf.section_headers_with_strtab().unwrap();
        let mut sections = Vec::new();
        for header in headers.unwrap() {
            sections.push((names.unwrap().get(header.sh_name as usize).unwrap(), header));
        }
        let (table, names) = elf.symbol_table().unwrap().unwrap();
        let mut symbols = Vec::new();
        for symbol in table {
            symbols.push((names.get(symbol.st_name as usize).unwrap(), symbol));
        }
        Self { elf, sections, symbols }
    }

    fn kernel(&self, name: &str) -> KernelImage {
        let text = format!(".text.{name}");
        let mut instructions = Vec::new();
        for bytes in self.data(&text).chunks_exact(16) {
            let bits = u128::from_le_bytes(bytes.try_into().unwrap());
            instructions.push(Instruction { bits, target: None });
        }
        let mut variables = BTreeSet::new();
        let mut reads_user_bank = false;
        for index in 0..instructions.len() {
            match constant_bank(instructions[index].bits) {
                Some(3) => reads_user_bank = true,
                Some(4) => self.name_slot(&mut instructions[..=index], &mut variables),
                _ => {}
            }
        }
        assert!(
            self.pointers(&text, 0, u64::MAX, &mut variables).is_empty(),
            "{text} has relocations"
        );

        let mut constants = vec![self.data(&format!(".nv.constant2.{name}")).to_vec()];
        if reads_user_bank {
            constants.push(self.data(USER_BANK).to_vec());
            for (name, symbol) in &self.symbols {
                if symbol.st_symtype() == abi::STT_OBJECT && self.section_of(symbol) == USER_BANK {
                    variables.insert(stable_name(name));
                }
            }
        }
        let shared = self.section(&format!(".nv.shared.{name}"));
        KernelImage {
            instructions,
            constants,
            attributes: attributes(self.data(&format!(".nv.info.{name}"))),
            shared: shared
                .map(|header| SharedMemory { size: header.sh_size, align: header.sh_addralign }),
            variables,
        }
    }

    /// The last of `code` loads an address. Replaces the slot's number with what is there.
    fn name_slot(&self, code: &mut [Instruction], variables: &mut BTreeSet<String>) {
        let (load, earlier) = code.split_last_mut().unwrap();
        let register = INDEX_REGISTER.of(load.bits);
        let (holder, field) = match OPCODE.of(load.bits) {
            // A system call's slot is first put into a register.
            LDC if register != ZERO_REGISTER => {
                let mov = earlier.iter_mut().rfind(|earlier| {
                    OPCODE.of(earlier.bits) == MOV_IMMEDIATE
                        && DESTINATION.of(earlier.bits) == register
                });
                (mov.expect("no instruction sets the slot of a system call"), IMMEDIATE)
            }
            LDCU => (load, LDCU_OFFSET),
            _ => (load, OFFSET),
        };
        if holder.target.is_some() {
            return;
        }
        // An address can be loaded in two halves.
        let offset = field.of(holder.bits) as u64;
        let slot = self.pointers(ADDRESS_BANK, offset - offset % 8, 8, variables);
        assert!(!slot.is_empty(), "there is no address at {offset} in {ADDRESS_BANK}");
        holder.target = Some(format!("byte {} of {slot}", offset % 8));
        holder.bits &= !field.mask();
    }

    /// Describes the addresses that the loader writes into a part of a section.
    fn pointers(
        &self,
        section: &str,
        start: u64,
        size: u64,
        variables: &mut BTreeSet<String>,
    ) -> String {
        let Some(header) = self.section(&format!(".rela{section}")) else { return String::new() };
        let mut pointers = BTreeMap::new();
        for relocation in self.elf.section_data_as_relas(header).unwrap() {
            if (start..start + size).contains(&relocation.r_offset) {
                let target = self.describe(relocation.r_sym as usize, variables);
                pointers.insert(
                    relocation.r_offset - start,
                    format!("&{target} + {}", relocation.r_addend),
                );
            }
        }
        pointers.iter().map(|(offset, target)| format!("[{offset}: {target}]")).collect()
    }

    /// A symbol's name and first value.
    fn describe(&self, index: usize, variables: &mut BTreeSet<String>) -> String {
        let (name, symbol) = &self.symbols[index];
        let mut name = stable_name(name);
        if symbol.st_symtype() == abi::STT_FUNC {
            return name;
        }
        if LITERAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            name = "literal".to_owned();
        } else {
            variables.insert(name.clone());
        }
        let section = self.section_of(symbol);
        let range = symbol.st_value as usize..(symbol.st_value + symbol.st_size) as usize;
        let value = self.data(section).get(range).unwrap_or_default().escape_ascii();
        let pointers = self.pointers(section, symbol.st_value, symbol.st_size, variables);
        format!("{name} ({} bytes: \"{value}\"{pointers})", symbol.st_size)
    }

    fn section(&self, name: &str) -> Option<&SectionHeader> {
        self.sections.iter().find(|(other, _)| *other == name).map(|(_, header)| header)
    }

    fn section_of(&self, symbol: &Symbol) -> &'a str {
        self.sections[usize::from(symbol.st_shndx)].0
    }

    /// Empty if there is no such section, or if it is all zeros and takes no room in the file.
    fn data(&self, name: &str) -> &'a [u8] {
        self.section(name).map_or(&[], |header| self.elf.section_data(header).unwrap().0)
    }
}

/// The bank that an instruction loads from, if it loads a constant.
fn constant_bank(bits: u128) -> Option<u128> {
    [LDC, ULDC, ULDC_INDEXED, LDCU].contains(&OPCODE.of(bits)).then(|| BANK.of(bits))
}

/// The records of a `.nv.info` section, less their indices into the symbol table.
fn attributes(mut section: &[u8]) -> Vec<Vec<u8>> {
    const HAS_LENGTH: u8 = 4;
    const PARAMETER_BANK: u8 = 0x0a;
    const EXTERNAL_FUNCTIONS: u8 = 0x0f;
    let mut records = Vec::new();
    while let [format, kind, low, high, ..] = *section {
        let length = if format == HAS_LENGTH { u16::from_le_bytes([low, high]) } else { 0 };
        let mut record = section.split_off(..4 + usize::from(length)).unwrap().to_vec();
        match kind {
            PARAMETER_BANK => record[4..8].fill(0),
            EXTERNAL_FUNCTIONS => record[4..].fill(0),
            _ => {}
        }
        records.push(record);
    }
    records
}

impl Bits {
    fn mask(self) -> u128 {
        ((1 << self.count) - 1) << self.start
    }

    fn of(self, instruction: u128) -> u128 {
        (instruction & self.mask()) >> self.start
    }
}
