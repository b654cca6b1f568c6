//! Turns the manifest's types into `static_assert`s about the source's own.
//!
//! Each C++ type is reached from a kernel's address by `decltype`, so no name in the manifest is
//! trusted. The generator's notes say only which members and enumerators there must be.

use std::collections::BTreeSet;

use super::{Kind, Verdict, cubin::stable_name};
use crate::{
    case::{Case, Kernel, MemberForm, Record, TypeId, UserType},
    product::{Built, Contents, Definition, Field, Scalar, Type, contents},
};

/// Makes code of the checks that are more than assertions. Each that fails stays in the PTX.
pub(super) const CHECKING_KERNEL: &str = "__global__ void check(char* p) { Oracle::check(p); }";
pub(super) const FAILED_CHECK_MARK: &str = "// not so in device code: ";

pub(super) struct Assertions<'a> {
    pub case: &'a Case,
    pub built: &'a Built,
    pub verdict: &'a mut Verdict,
    text: String,
    /// Statements about the object at `p`, for what only device code can show.
    device_checks: String,
    aliases: usize,
    checked: BTreeSet<(&'a str, TypeId)>,
}

/// A C++ type that is being checked.
struct Subject {
    /// A name for the type, without qualifiers.
    alias: String,
    /// Where it was found, for messages.
    place: String,
    mentions: Option<TypeId>,
}

/// The C++ text to put after the source. What needs no compiler is reported at once.
pub(super) fn assertions(case: &Case, built: &Built, verdict: &mut Verdict) -> String {
    let mut all = Assertions {
        case,
        built,
        verdict,
        text: String::new(),
        device_checks: String::new(),
        aliases: 0,
        checked: BTreeSet::new(),
    };
    all.check_kernels();
    all.verdict.types = all.checked.len();
    let Assertions { text, device_checks, .. } = all;
    format!(
        "{}struct Oracle {{\n{text}static __device__ void check(char* p) {{\n{device_checks}}}\n}};\n",
        include_str!("traits.cuh")
    )
}

impl<'a> Assertions<'a> {
    fn check_kernels(&mut self) {
        for ours in &self.built.kernels {
            let name = stable_name(&ours.symbol);
            let mut kernels = self.case.kernels.iter();
            let Some(kernel) = kernels.find(|kernel| name.contains(&kernel.symbol_part)) else {
                continue;
            };
            match &ours.parameters {
                Err(reason) => {
                    self.verdict.without_wrapper += 1;
                    if let Some((index, bytes)) = size_in_ptx(reason) {
                        // nvcc passes some packed classes with another size than `sizeof` gives.
                        let ty = parameter_type(kernel, index);
                        self.assert(&format!("sizeof({ty}) != {bytes}"), reason);
                    } else if kernel.is_supported && !self.is_fair_refusal(kernel, reason) {
                        self.verdict.report(Kind::NoWrapper, format!("{name}: {reason}"));
                    }
                }
                Ok(types) if types.len() != kernel.parameters.len() => {
                    self.verdict
                        .report(Kind::Type, format!("{name} has {} parameters", types.len()));
                }
                Ok(types) => {
                    for (index, ty) in types.iter().enumerate() {
                        let cpp = parameter_type(kernel, index);
                        let place = format!("parameter {index} of {name}");
                        let subject = self.subject(&cpp, place, kernel.parameters[index]);
                        self.check_type(ty, &subject);
                    }
                }
            }
        }
    }

    /// Whether `reason` is a misplaced class, and the kernel has one that may be.
    fn is_fair_refusal(&self, kernel: &Kernel, reason: &str) -> bool {
        let mut types = kernel.parameters.iter().flatten().map(|id| &self.case.types[*id]);
        reason.contains("that nvcc's device code")
            && types.any(|ty| matches!(ty, UserType::Record(record) if record.may_be_misplaced))
    }

    fn check_type(&mut self, ty: &'a Type, subject: &Subject) {
        let Subject { alias, place, mentions } = subject;
        let claim = format!("{place} is {ty}");
        match ty {
            Type::Void => {
                self.assert(
                    &format!("oracle::same<{alias}, void> || oracle::is_function<{alias}>"),
                    &claim,
                );
            }
            Type::Scalar(scalar) => {
                let underlying = is_scalar(&format!("oracle::Underlying<{alias}>::type"), *scalar);
                let condition = match mentions.map(|id| (id, &self.case.types[id])) {
                    // With no fixed type, or with `bool`, it has no value whose sign could matter.
                    Some((_, UserType::Enum(names))) if names.is_empty() => format!(
                        "oracle::has_sign<{alias}> ? {underlying} : sizeof({alias}) == {}",
                        scalar.size()
                    ),
                    // DWARF may list no names for these.
                    Some((id, _)) if self.case.enums_in_templates.contains(&id) => {
                        format!(
                            "{underlying} || (oracle::is_of_bool<{alias}> && {})",
                            scalar.size() == 1
                        )
                    }
                    _ => is_scalar(alias, *scalar),
                };
                self.assert(&condition, &claim);
            }
            Type::Pointer { pointee, constant } => {
                let cpp = format!("oracle::Pointee<{alias}>::type");
                self.assert(&format!("!oracle::same<{cpp}, oracle::None>"), &claim);
                self.assert(&format!("oracle::is_read_only<{cpp}> == {constant}"), &claim);
                let inner = self.subject(&cpp, format!("the pointee of {place}"), *mentions);
                self.check_type(pointee, &inner);
            }
            Type::Array(element, length) => {
                let cpp = format!("oracle::Element<{alias}>::type");
                self.assert(&format!("oracle::same<{alias}, {cpp}[{length}]>"), &claim);
                let inner = self.subject(&cpp, format!("an element of {place}"), *mentions);
                self.check_type(element, &inner);
            }
            Type::Named(name) => self.check_definition(name, subject),
        }
    }

    fn check_definition(&mut self, name: &'a str, subject: &Subject) {
        let Subject { alias, place, mentions } = subject;
        let definition = &self.built.types[name];
        let claim = format!("{place} is {name}, {definition}");
        let Definition { layout, .. } = definition;
        let has_layout = format!(
            "sizeof({alias}) == {} && oracle::own_alignment<{alias}>() == {}",
            layout.size, layout.align
        );
        let written = mentions.map(|id| &self.case.types[id]);
        let is_new = mentions.is_some_and(|id| self.checked.insert((name, id)));
        match (contents(definition), written) {
            (Contents::Opaque, Some(UserType::Record(record))) if record.may_be_misplaced => {}
            (Contents::Opaque, Some(UserType::Incomplete)) => {
                self.assert(&format!("__is_class({alias})"), &claim);
            }
            (Contents::Provided(provided), None) => {
                self.assert(
                    &format!("oracle::same<{alias}, ::{provided}> && {has_layout}"),
                    &claim,
                );
            }
            (Contents::Enum(integer, values), Some(UserType::Enum(names))) => {
                let underlying = format!("oracle::Underlying<{alias}>::type");
                self.assert(
                    &format!("{has_layout} && {}", is_scalar(&underlying, integer)),
                    &claim,
                );
                if !values.iter().map(|(name, _)| name).eq(names) {
                    return self
                        .verdict
                        .report(Kind::Type, format!("{claim}, but it has {names:?}"));
                }
                for (enumerator, value) in values {
                    let condition =
                        format!("(unsigned __int128){alias}::{enumerator} == {}", wide(value));
                    self.assert(&condition, &format!("{name}::{enumerator} is {value:#x}"));
                }
            }
            (Contents::Struct | Contents::Union, Some(UserType::Record(record))) => {
                self.assert(&has_layout, &claim);
                if is_new {
                    self.check_on_device(&format!("({alias}*)p + 1"), layout.size, &claim);
                    self.check_members(name, alias, record);
                    self.check_default(name, record);
                }
            }
            _ => self.verdict.report(Kind::Type, format!("{claim}, which is another kind of type")),
        }
    }

    fn check_members(&mut self, name: &'a str, alias: &str, record: &Record) {
        let definition = &self.built.types[name];
        let mut found = BTreeSet::new();
        let mut byte_ranges = Vec::new();
        for (field, offset) in self.flat_fields(definition, 0) {
            let place = format!("{name}::{}", field.name);
            if let Some(member) = record.members.iter().find(|member| member.name == field.name) {
                found.insert(&field.name);
                let condition = format!("__builtin_offsetof({alias}, {}) == {offset}", field.name);
                let claim = format!("{place} is at {offset}");
                self.assert(&condition, &claim);
                if !self.is_empty_record(member.mentions) {
                    self.check_on_device(
                        &format!("&(({alias}*)p)->{}", field.name),
                        offset,
                        &claim,
                    );
                }
                let subject = self.subject(
                    &format!("decltype({alias}::{})", field.name),
                    place,
                    member.mentions,
                );
                if member.form == MemberForm::FieldOrBytes {
                    self.check_stand_in(&field.ty, &subject);
                } else {
                    self.check_type(&field.ty, &subject);
                }
            } else if let (true, Type::Array(_, length)) =
                (field.name.starts_with("bytes"), &field.ty)
            {
                byte_ranges.push(offset..offset + length);
            } else {
                self.verdict.report(Kind::Type, format!("{place} is not in the source"));
            }
        }

        let mut spare_bits: u64 =
            byte_ranges.iter().map(|range| 8 * (range.end - range.start)).sum();
        for member in record.members.iter().filter(|member| !found.contains(&member.name)) {
            match member.form {
                MemberForm::FieldOrNothing => {}
                MemberForm::Bits(width) if width <= spare_bits => spare_bits -= width,
                MemberForm::FieldOrBytes if !byte_ranges.is_empty() => {
                    let offset = format!("__builtin_offsetof({alias}, {})", member.name);
                    let inside = byte_ranges.iter().map(|range| {
                        format!("({offset} >= {} && {offset} < {})", range.start, range.end)
                    });
                    let claim =
                        format!("{name}::{} is among the bytes of {definition}", member.name);
                    self.assert(&inside.collect::<Vec<_>>().join(" || "), &claim);
                }
                MemberForm::Field if self.is_empty_record(member.mentions) => {
                    let condition = self.shares_a_byte(alias, &member.name, record, definition);
                    self.assert(&condition, &format!("{name}::{} shares a byte", member.name));
                }
                _ => {
                    let text = format!("{name} lacks {}: {definition}", member.name);
                    self.verdict.report(Kind::MissingMember, text);
                }
            }
        }
    }

    /// The condition on which the empty `member` needs no field: it lies on another empty one, or in
    /// the tail padding of a `[[no_unique_address]]` one.
    fn shares_a_byte(
        &self,
        alias: &str,
        member: &str,
        record: &Record,
        definition: &Definition,
    ) -> String {
        let offset = format!("__builtin_offsetof({alias}, {member})");
        let mut condition = "false".to_owned();
        for field in definition.fields() {
            let Some(other) = record.members.iter().find(|other| other.name == field.name) else {
                continue;
            };
            if self.is_empty_record(other.mentions) || other.form == MemberForm::FieldOrBytes {
                let start = field.offset;
                let end = format!("{start} + sizeof({alias}::{})", field.name);
                condition += &format!(" || ({offset} >= {start} && {offset} < {end})");
            }
        }
        condition
    }

    fn is_empty_record(&self, id: Option<TypeId>) -> bool {
        let written = id.map(|id| &self.case.types[id]);
        matches!(written, Some(UserType::Record(record)) if record.members.is_empty())
    }

    /// A member that Rust cannot have whole may be bytes, or a shorter struct with all its fields.
    fn check_stand_in(&mut self, ty: &'a Type, subject: &Subject) {
        let size = ty.layout(&self.built.types).unwrap().size;
        let claim = format!("{} has room for {ty}", subject.place);
        self.assert(&format!("sizeof({}) >= {size}", subject.alias), &claim);
        if let (Type::Named(name), Some(UserType::Record(record))) =
            (ty, subject.mentions.map(|id| &self.case.types[id]))
        {
            self.check_members(name, &subject.alias, record);
        }
    }

    /// The fields and their offsets, with those of anonymous members in their place.
    fn flat_fields(&self, definition: &'a Definition, start: u64) -> Vec<(&'a Field, u64)> {
        let mut fields = Vec::new();
        for field in definition.fields() {
            match &field.ty {
                Type::Named(inner) if field.name.starts_with("anonymous") => {
                    fields.extend(self.flat_fields(&self.built.types[inner], start + field.offset));
                }
                _ => fields.push((field, start + field.offset)),
            }
        }
        fields
    }

    fn subject(&mut self, cpp: &str, place: String, mentions: Option<TypeId>) -> Subject {
        self.aliases += 1;
        let alias = format!("T{}", self.aliases);
        self.text += &format!("using {alias} = oracle::bare<{cpp}>;\n");
        Subject { alias, place, mentions }
    }

    /// nvcc's device code does not always follow `sizeof` and `offsetof`.
    fn check_on_device(&mut self, address: &str, offset: u64, claim: &str) {
        let comment = format!("{FAILED_CHECK_MARK}{claim}");
        self.device_checks +=
            &format!("if ((char*)({address}) - p != {offset}) asm volatile({comment:?});\n");
    }

    /// `claim` is what the manifest says, and is shown if `condition` is false.
    pub(super) fn assert(&mut self, condition: &str, claim: &str) {
        self.text += &format!("static_assert({condition}, {claim:?});\n");
    }
}

fn parameter_type(kernel: &Kernel, index: usize) -> String {
    format!("oracle::Parameter<{index}, decltype({})>::type", kernel.address)
}

/// The parameter's index and its size in the PTX, if a wrapper was refused over that size.
fn size_in_ptx(reason: &str) -> Option<(usize, u64)> {
    let (number, rest) = reason.strip_prefix("its parameter ")?.split_once(' ')?;
    let (_, bytes) = rest.split_once("in its PTX `.b8` of ")?;
    Some((number.parse::<usize>().ok()? - 1, bytes.strip_suffix(" bytes")?.parse().ok()?))
}

fn is_scalar(cpp: &str, scalar: Scalar) -> String {
    use Scalar::*;
    let exact = match scalar {
        Bool => "bool",
        F32 => "float",
        F64 => "double",
        F16 => "::__half",
        Bf16 => "::__nv_bfloat16",
        F8E4M3 => "::__nv_fp8_e4m3",
        F8E5M2 => "::__nv_fp8_e5m2",
        I8 | I16 | I32 | I64 | I128 | Isize => {
            return format!("oracle::is_integer<{cpp}, {}, true>()", scalar.size());
        }
        U8 | U16 | U32 | U64 | U128 | Usize | TextureObject | SurfaceObject => {
            return format!("oracle::is_integer<{cpp}, {}, false>()", scalar.size());
        }
    };
    format!("oracle::same<{cpp}, {exact}>")
}

/// C++ has no literals of 128 bits.
pub(super) fn wide(value: u128) -> String {
    format!("oracle::wide({:#x}, {:#x})", value >> 64, value as u64)
}
