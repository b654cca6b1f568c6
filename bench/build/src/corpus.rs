//! Checks on outside kernels, unedited. Each fails if what it checks does not hold.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use bench_corpus::Outcome;
use elf::{ElfBytes, endian::LittleEndian};
use kernel_build::{__private::Setup, BuildReport, Compiler};

use crate::project::{Project, seconds};

fn assert_all_typed(name: &str, report: &BuildReport) -> usize {
    for (file, kernel) in report.kernels() {
        assert_eq!(kernel.unsupported, None, "{name}: {} in {}", kernel.name, file.source);
    }
    report.kernels().count()
}

/// Compiles the wrappers of a finished build, whose manifests are in `folder`.
fn check_wrappers(folder: &Path) -> Outcome {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let runtime = repository.join("kernel-runtime");
    let package = "[workspace]\n[package]\nname = \"wrappers\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[dependencies]";
    fs::write(
        folder.join("Cargo.toml"),
        format!("{package}\nkernel-runtime = {{ path = {runtime:?} }}"),
    )?;
    let (manifests, mut library) = (manifests(folder)?, String::new());
    let mut cargo = Command::new("cargo");
    cargo
        .args(["check", "--quiet"])
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", repository.join("bench/target/wrappers"));
    for (index, (path, manifest)) in manifests.iter().enumerate() {
        library += &format!(
            "kernel_runtime::include_kernel!(pub mod file{index} = {:?});\n",
            manifest.source
        );
        cargo.env(kernel_manifest::source_key::variable(&manifest.source), path);
    }
    fs::write(folder.join("lib.rs"), library)?;
    if cargo.status()?.success() { Ok(()) } else { Err("the wrappers do not compile".into()) }
}

fn manifests(folder: &Path) -> Outcome<Vec<(PathBuf, kernel_manifest::Manifest)>> {
    let read =
        |path: PathBuf| Ok((path.clone(), kernel_manifest::Manifest::from_json(&fs::read(path)?)?));
    glob::glob(&format!("{}/kernels/*.json", folder.display()))?.flatten().map(read).collect()
}

pub fn wrappers() -> Outcome {
    let (candle, folder) = (Project::candle()?, tempfile::tempdir()?);
    let report = candle.build("75,80,90", folder.path()).try_compile()?;
    assert_all_typed(candle.name, &report);
    check_wrappers(folder.path())?;
    let mut counts = BTreeMap::<_, usize>::new();
    report
        .kernels()
        .for_each(|(_, kernel)| *counts.entry(kernel.arch.to_string()).or_default() += 1);
    println!("{}: {counts:?} wrappers", candle.name);
    assert!(counts.into_values().eq([591, 705, 755]));

    let signatures = |folder: &Path| -> Outcome<HashMap<_, _>> {
        let kernels = manifests(folder)?.into_iter().flat_map(|(_, manifest)| manifest.kernels);
        let types = |kernel: &kernel_manifest::Kernel| {
            kernel
                .parameters
                .iter()
                .flatten()
                .map(|p| (p.name.clone(), p.ty.clone()))
                .collect::<Vec<_>>()
        };
        Ok(kernels.map(|kernel| (kernel.name.clone(), types(&kernel))).collect())
    };
    // NVRTC has no host code to optimise, and so no -O.
    let candle = Project { flags: candle.flags[..2].to_vec(), ..candle };
    let nvrtc = tempfile::tempdir()?;
    candle.build("90", nvrtc.path()).compiler(Compiler::Nvrtc).try_compile()?;
    assert!(signatures(nvrtc.path())? == signatures(folder.path())?);
    println!("{}: the same signatures from NVRTC", candle.name);
    Ok(())
}

/// The machine code of each kernel in a cubin.
fn text_sections(cubin: &[u8]) -> Outcome<Vec<(String, Vec<u8>)>> {
    let elf = ElfBytes::<LittleEndian>::minimal_parse(cubin)?;
    let (Some(sections), Some(names)) = elf.section_headers_with_strtab()? else {
        return Ok(Vec::new());
    };
    let mut code = Vec::new();
    for section in sections {
        if let Some(symbol) = names.get(section.sh_name as usize)?.strip_prefix(".text.") {
            code.push((symbol.to_owned(), elf.section_data(&section)?.0.to_vec()));
        }
    }
    Ok(code)
}

/// An nvcc that runs `afterwards`, a shell command, after each call.
fn wrapped_nvcc(folder: &Path, afterwards: &str) -> Outcome<PathBuf> {
    let (path, nvcc) = (folder.join("nvcc-wrapper"), Setup::inspect().nvcc?.path);
    let script = format!(
        "#!/bin/bash\nstart=$(date +%s%N)\n{nvcc:?} \"$@\" || exit\n{afterwards}\nexit 0\n"
    );
    fs::write(&path, script)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    Ok(path)
}

/// Every entry of a whole-file nvcc build must have a wrapper. Differences in code are listed.
pub fn machine_code() -> Outcome {
    for project in [Project::all_of_candle()?, Project::dfdx()?, Project::mistralrs_quant()?] {
        let folder = &kept_folder(&project)?;
        let cubins = folder.join("cubins");
        fs::create_dir_all(&cubins)?;
        let keep = format!("[[ $* == *-cubin* ]] && cp unit.cubin {}/$$", cubins.display());
        let report =
            project.build("90", folder).env("NVCC", wrapped_nvcc(folder, &keep)?).try_compile()?;
        let typed = assert_all_typed(project.name, &report);
        let mut our_code = HashMap::<_, Vec<_>>::new();
        for cubin in fs::read_dir(&cubins)? {
            for (symbol, code) in text_sections(&fs::read(cubin?.path())?)? {
                our_code.entry(without_path_hash(&symbol)).or_default().push(code);
            }
        }

        let (mut entries, mut other_code, mut other_registers) = (0, 0, 0);
        for (path, cubin, log) in project.nvcc(&["-cubin", "-arch=sm_90", "-Xptxas=-v"])? {
            let file = report
                .files
                .iter()
                .find(|file| path.ends_with(&file.source))
                .ok_or("a file is missing")?;
            let code: HashMap<_, _> = text_sections(&cubin)?.into_iter().collect();
            for entry in log.split("Compiling entry function '").skip(1) {
                entries += 1;
                let symbol = entry.split('\'').next().unwrap_or_default();
                let ours = file
                    .kernels
                    .iter()
                    .find(|kernel| without_path_hash(&kernel.symbol) == without_path_hash(symbol))
                    .ok_or(symbol)?;
                let used = ours.resources;
                let same_figures = entry.contains(&format!("Used {} registers", used.registers))
                    && entry.contains(&format!("{} bytes spill stores", used.spill_store_bytes))
                    && (used.shared_bytes == 0
                        || entry.contains(&format!("{} bytes smem", used.shared_bytes)));
                other_registers += usize::from(!same_figures);
                if !our_code[&without_path_hash(symbol)].contains(&code[symbol]) {
                    other_code += 1;
                    let sizes = (our_code[&without_path_hash(symbol)][0].len(), code[symbol].len());
                    println!(
                        "  {} in {}: {sizes:?} bytes, same figures: {same_figures}",
                        ours.name, file.source
                    );
                }
            }
        }
        assert_eq!(typed, entries);
        let units: usize = report.files.iter().map(|file| file.targets[0].units).sum();
        println!(
            "{}: {entries} entries in {} files and {units} units, all with wrappers; {other_code} with other code, {other_registers} with other figures",
            project.name,
            report.files.len()
        );
    }
    Ok(())
}

/// An empty folder that outlives this run, for [`kept_wrappers`].
fn kept_folder(project: &Project) -> Outcome<PathBuf> {
    let folder = bench_corpus::folder().join("builds").join(project.name);
    let _ = fs::remove_dir_all(&folder);
    Ok(fs::create_dir_all(&folder).map(|()| folder)?)
}

/// Compiles the wrappers of earlier builds, which may have run on a machine with no Rust.
pub fn kept_wrappers() -> Outcome {
    for folder in fs::read_dir(bench_corpus::folder().join("builds"))? {
        let folder = folder?.path();
        check_wrappers(&folder)?;
        println!("{}: the wrappers compile", folder.file_name().unwrap_or_default().display());
    }
    Ok(())
}

/// nvcc puts a hash of the file's path into internal names, as `<length><prefix>...`.
fn without_path_hash(symbol: &str) -> String {
    let Some(start) =
        ["_INTERNAL_", "_GLOBAL__N__"].iter().filter_map(|prefix| symbol.find(prefix)).min()
    else {
        return symbol.to_owned();
    };
    let length: usize = symbol[start - 2..start].parse().unwrap_or(1);
    format!("{}{}", &symbol[..start - 2], without_path_hash(&symbol[start + length..]))
}

pub fn flash_attention() -> Outcome {
    let corpus = bench_corpus::folder();
    let include = format!("-I{}/cutlass/include", corpus.display());
    let flags = [
        &include,
        "-std=c++17",
        "--expt-relaxed-constexpr",
        "--expt-extended-lambda",
        "--use_fast_math",
    ];
    let project = Project::new(
        "candle-flash-attn",
        corpus.join("candle-flash-attn"),
        "kernels/flash_fwd_hdim64_fp16_sm80.cu",
        &flags,
    )?;
    let folder = &kept_folder(&project)?;
    let log = folder.join("steps");
    let note = format!("echo \"$(($(date +%s%N) - start)) $*\" >> {}", log.display());
    let mut build = project.build("80", folder);
    build.env("NVCC", wrapped_nvcc(folder, &note)?);
    let wall = seconds(|| Ok(build.try_compile()?))?;
    let steps = fs::read_to_string(log)?;
    let sum = |mark: &str| {
        steps
            .lines()
            .filter(|step| step.contains(mark))
            .filter_map(|step| step.split(' ').next()?.parse::<f64>().ok())
            .sum::<f64>()
            / 1e9
    };
    let report = build.try_compile()?;
    let whole = seconds(|| project.nvcc(&["-cubin", "-arch=sm_80"]))?;
    bench_corpus::compare(
        &format!("in {} units", report.files[0].targets[0].units),
        "s",
        wall,
        "nvcc -cubin",
        whole,
    );
    let (typed, types, all) = (assert_all_typed(project.name, &report), sum(" -G "), sum(""));
    println!(
        "{typed} wrappers in {wall:.1} s; the type pass took {types:.1} s of the compilers' {all:.1} s ({:.1}%)",
        100.0 * types / all
    );
    Ok(())
}
