//! Splitting a file into units changes nothing but the time.

use std::{collections::BTreeMap, fs, process::Command};

use elf::{ElfBytes, endian::LittleEndian};
use kernel_build::{Build, TargetReport};

use crate::sandbox::*;

/// The compiler writes PTX in another style from sm_100 on.
const ARCHS: [&str; 2] = ["90", "120"];
const CPP20: &[&str] = &["-std=c++20", "--expt-relaxed-constexpr"];

pub(crate) fn split(sandbox: &Sandbox) -> Build {
    sandbox.build().kernels_per_unit(1).clone()
}

/// The case with a few kernels in place of its many, since each is a unit of its own here.
fn sandbox_for(source: &str) -> Sandbox {
    let sandbox = Sandbox::new(source);
    sandbox.write("filler.cuh", "extern \"C\" __global__ void fill(float* o) { *o = 1; }");
    sandbox.write("system/counter.h", case!("units/system/counter.h"));
    sandbox
}

#[derive(Debug, PartialEq, Eq)]
struct Kernel {
    code: Vec<u8>,
    shared_bytes: u64,
}

/// By symbol. Names in unnamed namespaces depend on the file's path, so they lose that part.
fn kernels_in(cubin: &[u8]) -> BTreeMap<String, Kernel> {
    let elf = ElfBytes::<LittleEndian>::minimal_parse(cubin).unwrap();
    let (sections, names) = elf.section_headers_with_strtab().unwrap();
    let mut kernels = BTreeMap::new();
    for section in sections.unwrap() {
        let name = names.unwrap().get(section.sh_name as usize).unwrap();
        let Some(symbol) = name.strip_prefix(".text.") else { continue };
        let shared = elf.section_header_by_name(&format!(".nv.shared.{symbol}")).unwrap();
        let kernel = Kernel {
            code: elf.section_data(&section).unwrap().0.to_vec(),
            shared_bytes: shared.map_or(0, |section| section.sh_size),
        };
        let rest = symbol
            .find("_GLOBAL__N_")
            .map_or(0, |at| at + symbol[at - 2..at].parse::<usize>().unwrap());
        kernels.insert(symbol[rest..].to_owned(), kernel);
    }
    kernels
}

/// A build with a unit for each kernel, beside plain nvcc's.
struct Comparison {
    target: TargetReport,
    ours: BTreeMap<String, Kernel>,
    plain: BTreeMap<String, Kernel>,
}

fn compare(source: &str, arch: &str, flags: &[&str]) -> Comparison {
    let sandbox = sandbox_for(source);
    let cubins = sandbox.beside("cubins");
    fs::create_dir(&cubins).unwrap();
    let keep = sandbox.wrap_nvcc(&format!(
        "$REAL \"$@\" || exit\n[[ $* != *-cubin* ]] || cp unit.cubin {cubins:?}/$(date +%s%N)"
    ));
    let mut build = split(&sandbox);
    for flag in flags {
        build.flag(*flag);
    }
    let mut report = build.archs(arch).env("NVCC", keep).no_cache(true).ok();
    // The last cubin that has a kernel is the one that is used.
    let mut files: Vec<_> =
        fs::read_dir(cubins).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let ours = files.iter().flat_map(|file| kernels_in(&fs::read(file).unwrap())).collect();

    let mut nvcc = Command::new(real_nvcc());
    nvcc.current_dir(&sandbox.root).args(flags).arg(format!("-arch=sm_{arch}"));
    assert!(nvcc.args(["-w", "-cubin", "k.cu"]).status().unwrap().success());
    let plain = kernels_in(&fs::read(sandbox.root.join("k.cubin")).unwrap());
    assert!(!plain.is_empty(), "no kernel was found in nvcc's cubin");
    Comparison { target: report.files.remove(0).targets.remove(0), ours, plain }
}

#[track_caller]
pub(crate) fn assert_splits_like_nvcc(source: &str, flags: &[&str], units: usize) {
    for arch in ARCHS {
        let Comparison { target, ours, plain } = compare(source, arch, flags);
        assert_eq!((target.units, target.whole_reason), (units, None), "{arch}: {source}");
        assert!(ours == plain, "{arch}: {source}");
    }
}

#[track_caller]
pub(crate) fn assert_stays_whole_like_nvcc(source: &str, flags: &[&str], reason: &str) {
    for arch in ARCHS {
        let Comparison { target, ours, plain } = compare(source, arch, flags);
        assert!(ours == plain, "{arch}: {source}");
        assert_has(&target.whole_reason.expect(source), &[reason]);
    }
}

#[test]
fn units_have_the_whole_files_machine_code() {
    for (source, kernels) in [
        (case!("units/braces_and_pragmas.cu"), 2),
        (case!("units/constant_tables.cu"), 2),
        (case!("units/host_launchers.cu"), 6),
        (case!("units/kernel_attributes.cu"), 4),
        (case!("units/shared_memory.cu"), 2),
    ] {
        assert_splits_like_nvcc(source, &[], kernels);
    }
    let sandbox = Sandbox::new(case!("units/constant_tables.cu"));
    let whole = split(&sandbox).split(false).ok().files.remove(0).targets.remove(0);
    assert_eq!(whole.whole_reason.as_deref(), Some("splitting is turned off"));
    assert!(!sandbox.manifest().stateful);
}

#[test]
fn a_constraint_with_braces_costs_no_overload() {
    assert_splits_like_nvcc(case!("units/requires_clause.cu"), CPP20, 3);
}

#[test]
fn misleading_declarations_change_no_code() {
    assert_splits_like_nvcc(case!("units/misleading_declarations.cu"), CPP20, 4);
}

#[test]
fn a_kernel_in_an_unknown_form_keeps_the_file_whole() {
    let source = "extern \"C\" __global__ void (a)(int* o) { *o = 1; }\n\
        __global__ void b(int* o) { *o = 2; }\n__global__ void c(int* o) { *o = 3; }";
    assert_stays_whole_like_nvcc(source, &[], "do not add up");
}

#[test]
fn a_friend_that_one_kernel_defines_for_another_keeps_the_file_whole() {
    let source = "struct Flag { friend constexpr int set(Flag); };\n\
        template <class T> struct Setter { friend constexpr int set(Flag) { return 1; } };\n\
        template <class T, int = set(T{})> __device__ int was_set(int) { return 1; }\n\
        template <class T> __device__ int was_set(long) { return 0; }\n\
        __global__ void a(int* o) { *o = sizeof(Setter<int>); }\n\
        __global__ void b(int* o) { *o = was_set<Flag>(0); }";
    assert_stays_whole_like_nvcc(source, &[], "friend");
}

#[test]
fn a_kernel_in_an_unnamed_namespace_splits_from_c_kernels() {
    let source = "extern \"C\" __global__ void a(int* o) { *o = 1; }\n\
        namespace { __global__ void hidden(int* o) { *o = 2; } }\n\
        extern \"C\" __global__ void b(int* o) { *o = 3; }";
    assert_splits_like_nvcc(source, &[], 3);
}

#[test]
fn columns_are_those_of_the_whole_file() {
    let after_edits = "#define COLUMN { constexpr int c = std::source_location::current().column(); *o = c; }\n\
        static __global__ void b(int* o) {} __global__ void c(int* o) COLUMN __global__ void d(int* o) COLUMN";
    assert_splits_like_nvcc(&format!("{}{after_edits}", case!("units/column.cu")), CPP20, 4);
}

#[test]
fn all_callers_of_a_function_that_is_not_inlined_stay_together() {
    assert_stays_whole_like_nvcc(case!("units/shared_callee.cu"), &[], "code of `f`");
    let recursive = "static __device__ int f(int n) { return n < 2 ? n : f(n - 1) * f(n - 2) + 1; }\n\
        __global__ void a(float* o) { *o = f(blockIdx.x); }\n\
        __global__ void b(float* o) { *o = f(threadIdx.x); }";
    assert_stays_whole_like_nvcc(recursive, &[], "code of `f`");
    assert_splits_like_nvcc(&recursive.replace("f(blockIdx.x)", "1"), &[], 2);
}

/// The call fuses its multiply and add, and the compiler's own arithmetic does not.
#[test]
fn no_unit_works_out_a_call_that_the_whole_file_makes() {
    let function = "__noinline__ float f(float x, float m, float c) { return x * m + c; }";
    let kernels = "__global__ void a(float* o) { *o = f(1.5f, 2.5f, 3.5f); }\n\
        __global__ void b(float* o) { *o = f(0x1.001p0f, 0x1.001p0f, -0x1.002p0f); }";
    let helper = format!("__device__ {function}\n{kernels}");
    assert_stays_whole_like_nvcc(&helper, &[], "code of `f`");
    assert_stays_whole_like_nvcc(&format!("__host__ {helper}"), &[], "code of `f`");
}

#[test]
fn a_function_asks_not_to_be_inlined_in_any_way() {
    let body = "{ return v * v - 2.89f; }";
    let never = "__attribute__((noinline))";
    for members in [
        format!(
            "static __device__ float f(float v) {{ return [](float v) {never} {body}(v); }} }};"
        ),
        format!("static __device__ float f(float); }}; __noinline__ float S::f(float v) {body}"),
        format!("static __device__ float f(float v, Tag = {{}}) {never} {body} }};"),
    ] {
        let source = format!(
            "struct Tag {{}}; struct S {{ {members}\n\
             __global__ void a(float* o) {{ *o = S::f(1.7f); }}\n\
             __global__ void b(float* o) {{ *o = S::f(*o); }}"
        );
        assert_stays_whole_like_nvcc(&source, &[], "all the kernels that call it");
        assert_splits_like_nvcc(&source.replace("S::f(*o)", "1"), &[], 2);
    }
}

#[test]
fn a_function_that_is_not_inlined_is_known_by_any_name_and_declaration() {
    let body = "(float v) { return v * v - 2.89f; }\n";
    let reserved = format!(
        "extern \"C\" __device__ __noinline__ float __f__{body}\
         __global__ void a(float* o) {{ *o = __f__(1.7f); }}\n\
         __global__ void b(float* o) {{ *o = __f__(*o); }}"
    );
    assert_stays_whole_like_nvcc(&reserved, &[], "code of `__f__`");
    let declared_in_a_body = format!(
        "__device__ float f{body}\
         __global__ void a(float* o) {{ __device__ __noinline__ float f(float); *o = 1; }}\n\
         __global__ void b(float* o) {{ *o = f(*o); }}"
    );
    assert_stays_whole_like_nvcc(&declared_in_a_body, &[], "code of `f`");
}

#[test]
fn the_maths_librarys_own_functions_are_the_same_in_every_unit() {
    let source = "__global__ void a(double* o) { *o = pow(3.0, *o); }\n\
        __global__ void b(double* o) { *o = pow(o[1], *o); }";
    assert_stays_whole_like_nvcc(source, &[], "__internal_accurate_pow");
    assert_splits_like_nvcc(&source.replace("3.0", "o[2]"), &[], 2);
}

/// A cubin has one table of the addresses of its literals and of the driver's functions. A unit's
/// table is shorter, so the instructions that read it name other slots.
#[test]
fn calls_to_the_driver_differ_only_in_the_slots_of_the_address_table() {
    let source = "#include <cstdio>\n\
        __device__ void fail(int n) { printf(\"%s: %d\\n\", \"shared text\", n); }\n\
        __global__ void a(int* o) { printf(\"a\\n\"); fail(*o); }\n\
        __global__ void b(int* o) { fail(o[1]); }\n\
        __global__ void c(void** o) { *o = malloc(4); }";
    for arch in ARCHS {
        let Comparison { target, ours, plain } = compare(source, arch, &[]);
        assert_eq!((target.units, ours.len()), (3, plain.len()));
        for (ours, plain) in ours.values().zip(plain.values()) {
            assert_eq!(ours.code.len(), plain.code.len());
            // An instruction has 16 bytes, of which these four hold a constant or its offset.
            let mut differences =
                (0..ours.code.len()).filter(|at| ours.code[*at] != plain.code[*at]);
            assert!(differences.all(|at| (4..8).contains(&(at % 16))), "{arch}");
        }
    }
}

#[test]
fn lines_and_strings_in_the_code_are_the_whole_files() {
    // A small line number could be in the PTX by chance: 10 is also the byte of "\n".
    let source = "\n".repeat(4000) + case!("units/printf_and_assert.cu");
    let sandbox = Sandbox::new(&source);
    let all_ptx = sandbox.beside("all.ptx");
    let keep = format!("[[ $* != *-cubin* ]] || cat unit.ptx >> {all_ptx:?}\nexec $REAL \"$@\"");
    assert_eq!(
        split(&sandbox).env("NVCC", sandbox.wrap_nvcc(&keep)).ok().files[0].targets[0].units,
        2
    );
    let line = source.lines().position(|line| line.contains("__builtin_LINE")).unwrap() + 1;
    let bytes_of_k_cu = "{107, 46, 99, 117";
    let ptx = fs::read_to_string(all_ptx).unwrap();
    assert_has(&ptx, &[bytes_of_k_cu, &format!(", {line};")]);
}

#[test]
fn shared_state_keeps_a_file_whole_and_the_report_says_why() {
    let unnamed_callee = "struct S { int* o; };\n__device__ int* begin(S s) { return s.o; }\n\
        __device__ int* end(S s) { return s.o + 2; }\n__global__ void b() {}\n__global__ void a(S s) { for (int& x : s) x = 1; }";
    let mutable_member = "struct S { mutable int n; };\n__device__ const S s{};\n\
        __global__ void a() { s.n++; }\n__global__ void b(int* o) { *o = s.n; }";
    let address = "__device__ int f() { return 1; }\n__global__ void a(int (**p)()) { *p = f; }\n__global__ void b() {}";
    let compared = "__device__ const int tag = 1;\n__global__ void a(const int** p) { *p = &tag; }\n\
        __global__ void b(const int** p, bool* same) { *same = *p == &tag; }";
    let literal = "__device__ const char* name() { return \"x\"; }\n\
        __global__ void a(const char** p) { *p = name(); }\n\
        __global__ void b(const char** p, bool* same) { *same = *p == name(); }";
    for (source, reason) in [
        (case!("units/whole_mutable_global.cu"), "device variable"),
        (case!("units/whole_static_global.cu"), "device variable"),
        (case!("units/whole_static_local.cu"), "`slot()::s`"),
        (case!("units/whole_function_pointers.cu"), "vtable"),
        (mutable_member, "variable `s`"),
        (address, "address of a device function"),
        (unnamed_callee, "does not name"),
        (compared, "address of `tag`"),
        (literal, "address of one literal"),
    ] {
        assert_whole_and_stateful(source, reason, source != unnamed_callee);
    }
    let report = split(&Sandbox::new(case!("units/whole_device_launch.cu"))).flag("-rdc=true").ok();
    assert_eq!((report.files[0].targets[0].units, report.kernels().count()), (1, 2));
}

#[track_caller]
fn assert_whole_and_stateful(source: &str, reason: &str, stateful: bool) {
    let sandbox = sandbox_for(source);
    for arch in ARCHS {
        let mut report = split(&sandbox).archs(arch).flag("-isystem=system").ok();
        let target = report.files.remove(0).targets.remove(0);
        assert_eq!((target.units, sandbox.manifest().stateful), (1, stateful), "{arch}: {source}");
        assert_has(&target.whole_reason.unwrap(), &[reason]);
    }
}

#[test]
fn a_variable_that_assembly_defines_is_shared_state() {
    assert_whole_and_stateful(case!("units/asm_global.cu"), "variable `counter`", true);
}

#[test]
fn a_mutable_member_from_a_system_header_is_shared_state() {
    assert_whole_and_stateful(
        case!("units/mutable_in_system_header.cu"),
        "variable `counter`",
        true,
    );
}

#[test]
fn a_module_stays_loaded_if_it_hands_out_a_pointer_into_itself() {
    let other = "__global__ void b() {}";
    for (body, stateful) in [("*p = \"x\";", true), ("printf(\"%s\", \"x\"); assert(p);", false)] {
        let sandbox = Sandbox::new(format!(
            "#include <cassert>\n#include <cstdio>\n__global__ void a(const char** p) {{ {body} }}\n{other}"
        ));
        for arch in ARCHS {
            let units = split(&sandbox).archs(arch).ok().files[0].targets[0].units;
            assert_eq!((units, sandbox.manifest().stateful), (2, stateful), "{arch}: {body}");
        }
    }
}
