//! No reader may panic or hang, whatever it is given.
//!
//! Each test damages real input in seeded ways. `scripts/fuzz` runs them for minutes, on fresh
//! seeds.

use std::time::{Duration, Instant};

use kernel_manifest::{Arch, Bounds, Capability, Location, Manifest, Suffix};
use proptest::{
    collection::vec,
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::{
    bundle::{Bundle, Frame},
    cpp::{Lines, Outline, Rendered, Text, includes::Directives, kernel_definition},
    environment::Environment,
    formats::{
        demangle::demangle, diagnostics, footprint::Footprint, ptx::Ptx, ptxas::Log,
        spill_lines::spill_lines,
    },
    model::with_launch_limits,
    plan::ArchRequest,
    report::Baseline,
    split::{Splitter, effect_between_bodies, realigned_type},
    typing::{Interface, empty_body_edits, parameters_from_ptx},
};

const CASES: u32 = 300;
const LONGEST_CASE: Duration = Duration::from_secs(10);
const HOPPER: Capability = Capability { major: 9, minor: 0 };

const DEBUG_PTX: &[u8] = include_bytes!("../fixtures/debug.ptx");
const BUNDLE: &[u8] = include_bytes!("../../tests/stored/rich/format-1.bundle");
const BUNDLE_OF_FORMAT_2: &[u8] = include_bytes!("../../tests/stored/named/format-2.bundle");

/// The random choices for one change to a text.
#[derive(Debug)]
struct Damage {
    place: Index,
    /// Picks what is done there.
    kind: u8,
    /// Where a piece of the original is copied from.
    source: Index,
    /// A byte to write, or a length.
    value: u8,
}

impl Damage {
    fn strategy() -> impl Strategy<Value = Self> {
        any::<(Index, u8, Index, u8)>().prop_map(|(place, kind, source, value)| Self {
            place,
            kind,
            source,
            value,
        })
    }

    fn apply(&self, bytes: &mut Vec<u8>, original: &[u8]) {
        /// The bytes that mean most to the readers.
        const SYNTAX: &[u8] = b"{}()[]<>\"'\\#;:,.=-\n 019";
        /// This starts with `u32::MAX`, and can overflow a `u64` when it joins other digits.
        const LARGE_NUMBER: &[u8] = b"4294967295999999999";

        let at = self.place.index(bytes.len() + 1);
        let length = usize::from(self.value);
        let next_digit = bytes[at..].iter().position(u8::is_ascii_digit).map(|found| at + found);
        match (self.kind % 8, next_digit) {
            (0, _) => {
                bytes.drain(at..bytes.len().min(at + length));
            }
            (1, _) => {
                let from = self.source.index(bytes.len() + 1);
                bytes.splice(at..at, original.iter().skip(from).take(length).copied());
            }
            (2, _) => bytes.insert(at, SYNTAX[length % SYNTAX.len()]),
            // This one is rare, because it leaves little to read.
            (3, _) if self.kind % 64 == 3 => bytes.truncate(at),
            (4, Some(digit)) => {
                bytes.splice(digit..digit, LARGE_NUMBER.iter().take(length % 20).copied());
            }
            (5 | 6, Some(digit)) => bytes[digit] = b'0' + self.value % 10,
            _ => {
                if let Some(byte) = bytes.get_mut(at) {
                    *byte = self.value;
                }
            }
        }
    }
}

fn damaged(original: &[u8], changes: &[Damage]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for change in changes {
        change.apply(&mut bytes, original);
    }
    bytes
}

/// Gives `read` damaged copies of `original`: a fixed set, or fresh ones for `FUZZ_SECONDS`.
fn survives(original: &[u8], read: impl Fn(&[u8])) {
    let budget = Environment::default()
        .unwatched_text("FUZZ_SECONDS")
        .map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
    let rng_seed = if budget.is_some() { RngSeed::Random } else { RngSeed::Fixed(2027) };
    let started = Instant::now();
    loop {
        let config =
            Config { cases: CASES, rng_seed, failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&vec(Damage::strategy(), 0..6), |changes| {
            let started = Instant::now();
            read(&damaged(original, &changes));
            prop_assert!(started.elapsed() < LONGEST_CASE);
            Ok(())
        });
        outcome.unwrap();
        if budget.is_none_or(|budget| started.elapsed() > budget) {
            return;
        }
    }
}

/// Lets a reader of text take any bytes.
fn as_text(read: impl Fn(&str)) -> impl Fn(&[u8]) {
    move |bytes| read(&String::from_utf8_lossy(bytes))
}

#[test]
fn archs() {
    survives(
        b"sm_80-real;9.0+PTX, 100f native all-major compute_120",
        as_text(|list| {
            let gpu = Arch::new(9, 0, Suffix::Plain).capability;
            let _ = ArchRequest::parse(list, "").map(|request| request.resolve(&[gpu], &[gpu], ""));
            for arch in list.split(' ').filter_map(|word| word.parse::<Arch>().ok()) {
                assert_eq!(arch.to_string().parse(), Ok(arch));
            }
        }),
    );
}

#[test]
fn compiler_logs() {
    survives(
        include_bytes!("../fixtures/compiler.log"),
        as_text(|log| {
            let bounds = Bounds::default();
            for (symbol, resources) in Log::parse(log, None).kernels {
                demangle(symbol);
                with_launch_limits(resources, &bounds, HOPPER);
            }
            diagnostics::warnings(&diagnostics::relocate(log, |_, _| Some(Location::default())));
        }),
    );
}

#[test]
fn ptx() {
    let code = memchr::memmem::find(DEBUG_PTX, b".section").unwrap();
    survives(
        &DEBUG_PTX[..code],
        as_text(|text| {
            let ptx = Ptx::parse(text);
            for entry in &ptx.entries {
                let _ = parameters_from_ptx(entry.symbol, &entry.parameters());
                let _ = entry.words_of_calls();
                demangle(entry.symbol);
                with_launch_limits(Default::default(), &entry.bounds(), HOPPER);
            }
            Footprint::of(&ptx);
            ptx.source_of(60);
            ptx.without(ptx.entries.iter().map(|entry| entry.directives_range()));
        }),
    );
}

#[test]
fn dwarf() {
    let (code, sections) =
        DEBUG_PTX.split_at(memchr::memmem::find(DEBUG_PTX, b".section").unwrap());
    let undamaged = Ptx::parse(str::from_utf8(DEBUG_PTX).unwrap());
    assert!(Interface::read(&undamaged).unwrap().types.len() > 3);
    survives(sections, |sections| {
        let bytes = [code, sections].concat();
        let _ = Interface::read(&Ptx::parse(&String::from_utf8_lossy(&bytes)));
    });
}

#[test]
fn cubins() {
    let cubin = include_bytes!("../fixtures/spill.cubin");
    assert!(!spill_lines(cubin)["k"].is_empty());
    survives(cubin, |cubin| _ = spill_lines(cubin));
}

#[test]
fn preprocessed_source() {
    survives(include_bytes!("../fixtures/preprocessed.cup"), |bytes| {
        let text = Text::new(bytes, &[]);
        let outline = Outline::new(&text);
        effect_between_bodies(&text);
        realigned_type(&text);
        let splitter = Splitter::new(&text, &outline, None, 1);
        let units = splitter.units.iter().map(|unit| splitter.edits(unit));
        for edits in units.chain([empty_body_edits(&text, &outline, true, |_, _| None)]) {
            let hidden = Rendered::new(&text, Lines::Hidden, "", &edits, "");
            hidden.locate(&text, "kernel-build-source", 3);
            Rendered::new(&text, Lines::Shown { strip: "/" }, "", &edits, "");
        }
    });
}

#[test]
fn bundles() {
    survives(BUNDLE, |bytes| assert!(Bundle::parse(bytes).is_err() || bytes == BUNDLE));
}

/// With a right checksum, the damage gets as far as the contents.
#[test]
fn contents_of_bundles() {
    for bundle in [BUNDLE, BUNDLE_OF_FORMAT_2] {
        let frame = Frame::open(bundle).unwrap();
        survives(frame.json, |json| _ = Bundle::parse(&Frame { json, ..frame }.to_bytes()));
    }
}

#[test]
fn manifests() {
    let bundle = Bundle::parse(BUNDLE).unwrap();
    let json = serde_json::to_vec(bundle.manifests().next().unwrap()).unwrap();
    assert!(Manifest::from_json(&json).is_ok());
    survives(&json, |json| {
        let _ = Manifest::from_json(json).map(|manifest| crate::FileReport::new(&manifest));
    });
}

#[test]
fn requests_for_headers() {
    let source = b"#define HAS(x) __has_include(x) /* a\n */ \\\n && 1\n#define TEXT(x) #x\n\
        #if HAS(TEXT(../\xc3\xa9.h)) || defined(__has_include) // b\n\
        #include <a//b.h>\n#include NAME";
    survives(source, |bytes| {
        let mut directives = Directives::default();
        directives.add_source(&String::from_utf8_lossy(bytes));
        directives.requests();
    });
}

#[test]
fn declared_signatures() {
    let declaration = b"#include <p.h>\nstruct \xc3\xa9 { int a; }; // it's\n\
        extern \"C\" __global__ void k(int n /* count */, void (*f)(int));";
    survives(declaration, as_text(|declaration| _ = kernel_definition(declaration)));
}

#[test]
fn baselines() {
    survives(include_bytes!("../../tests/stored/format-1-baseline.json"), |json| {
        _ = Baseline::parse(json)
    });
}
