//! Files with host code: each becomes an object, and the objects a static library.

use std::{
    fs,
    hash::{Hash, Hasher},
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{
    Assembled, Compiled, Job, Purpose, Session, Wanted,
    assemble::Assembler,
    front_end::{FrontEnd, Input},
    hints,
    self_include::SelfInclude,
};
use crate::{
    cache::{Composite, Context, Runner, Step, Stored, append},
    cpp::{Text, real_files},
    error::{Error, Result, fail, unless_rejected},
    exec::{Priority, run},
    formats::{diagnostics, ptx::Ptx, ptxas::Log},
    model::WholeReason,
    plan::{ModulePlan, Preprocessor, TargetPlan},
    toolkit::{Nvcc, cc_build},
};

/// One result for each target. The first also holds the object, which has the code of them all.
pub(crate) fn compile_library_file(
    session: &Session,
    module: &ModulePlan,
    targets: &[TargetPlan],
) -> Result<Vec<Stored<Compiled>>> {
    let jobs: Vec<_> = targets
        .iter()
        .map(|target| Job { session, module, target: *target, purpose: Purpose::Images })
        .collect();
    let Some(first) = jobs.first() else { return Ok(Vec::new()) };
    compile(&jobs).map_err(|failure| hints::explain(*first, failure))
}

fn compile(jobs: &[Job<'_>]) -> Result<Vec<Stored<Compiled>>> {
    let Job { session, module, .. } = jobs[0];
    let (nvcc, arguments) = (session.nvcc(module)?, session.arguments(module)?.nvcc);
    // They define macros, so the text that makes the key must see them too.
    let arguments =
        [host_arguments(session, &nvcc).map(str::to_owned).to_vec(), arguments].concat();
    let main = jobs[0].main_file(&module.files[0])?;
    let runner = jobs[0].runner();
    let started = SystemTime::now();
    let mut texts = Vec::new();
    let mut self_includes = Vec::new();
    let mut results = Vec::new();
    for job in jobs {
        let preprocessed = job.preprocess(&nvcc, &arguments, &main, None)?;
        let input = Input::new(*job, &nvcc, &arguments, &module.files[0], &preprocessed.bytes);
        let mut described = runner.run(&Describe(input))?;
        described.data.inputs = real_files(described.data.inputs);
        results.push(described);
        texts.push(preprocessed.bytes);
        self_includes.extend(preprocessed.self_includes);
    }
    // The host's pass takes other branches, and can include other headers.
    let host = jobs[0].preprocess(
        &nvcc,
        &arguments,
        &main,
        Some(Preprocessor::Undefine("__CUDA_ARCH__".into())),
    )?;
    results[0].data.inputs.extend(Text::new(&host.bytes, &nvcc.include_folders).inputs());

    let priority = Priority::Cost(host.bytes.len() as u64);
    texts.push(host.bytes);
    self_includes.extend(host.self_includes);
    let flags = &jobs[0].preprocessor_flags(&self_includes);
    let response_file = nvcc.host.response_file(flags, &[&session.root, &session.out_dir])?;
    let step = CompileObject {
        nvcc: &nvcc,
        arguments: &arguments,
        targets: jobs.iter().map(|job| job.target).collect(),
        keep_ptx: module.keep_ptx,
        source: SourceOnDisk { main: &main, response_file, flags, self_includes, texts },
    };
    let object = runner.with_token(priority, |context| {
        context.run_and_keep_if(&step, || {
            !results.iter().any(|result| any_saved_since(&result.data.inputs, started))
        })
    })?;
    let (units, warnings, object_range) = object.data;
    for (result, mut unit) in results.iter_mut().zip(units) {
        unit.ptx_text = unit.ptx_text.map(|range| append(&mut result.bytes, &object.bytes[range]));
        result.data.units = vec![unit];
        result.data.whole_reason = Some(WholeReason::Library.to_string());
    }
    results[0].data.warnings = warnings;
    results[0].data.object = Some(append(&mut results[0].bytes, &object.bytes[object_range]));
    Ok(results)
}

/// A date in the future is a clock's fault, and no sign of an edit.
fn any_saved_since(files: &[PathBuf], started: SystemTime) -> bool {
    files.iter().any(|path| match fs::metadata(path).and_then(|file| file.modified()) {
        Ok(saved) => (started..=SystemTime::now()).contains(&saved),
        Err(_) => true,
    })
}

/// The type pass, which gives the report its source lines.
#[derive(Hash)]
struct Describe<'a>(Input<'a>);

impl Composite for Describe<'_> {
    type Output = Compiled;

    fn run(&self, runner: &Runner<'_>) -> Result<Stored<Compiled>> {
        let front = FrontEnd::new(runner, self.0)?;
        let interface = unless_rejected(front.hollow_pass(Priority::Blocking(0)))?;
        Ok(Stored::data(Compiled {
            interface: interface.unwrap_or_default(),
            inputs: front.text.named_files(),
            ..Compiled::default()
        }))
    }
}

/// A source that nvcc reads by itself, since it takes no preprocessed text for host and device at
/// once. It hashes as what the preprocessor makes of it.
struct SourceOnDisk<'a> {
    main: &'a str,
    /// `flags`, and folders that differ between builds of the same code.
    response_file: String,
    flags: &'a [Preprocessor],
    self_includes: Vec<SelfInclude>,
    /// For each target, and for the host.
    texts: Vec<Vec<u8>>,
}

impl Hash for SourceOnDisk<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.main.hash(hasher);
        self.texts.hash(hasher);
        // The code that nvcc generates for the host sees the macros too.
        for flag in self.flags {
            match flag {
                Preprocessor::Define(text) => ("-D", text).hash(hasher),
                Preprocessor::Undefine(name) => ("-U", name).hash(hasher),
                _ => {}
            }
        }
    }
}

#[derive(Hash)]
struct CompileObject<'a> {
    nvcc: &'a Nvcc,
    arguments: &'a [String],
    targets: Vec<TargetPlan>,
    keep_ptx: bool,
    source: SourceOnDisk<'a>,
}

impl Step for CompileObject<'_> {
    /// A unit for each target, the warnings, and where the object lies.
    type Output = (Vec<Assembled>, Vec<String>, std::ops::Range<usize>);

    fn run(&self, context: &Context<'_>) -> Result<Stored<Self::Output>> {
        let Self { nvcc, arguments, keep_ptx, .. } = *self;
        let scratch = context.scratch()?;
        scratch.write("main.cu", self.source.main)?;
        scratch.write("host.rsp", &self.source.response_file)?;
        self.source.self_includes.iter().try_for_each(|file| file.write(&scratch))?;
        let mut command = context.command(nvcc, &scratch);
        command.args(["-Xcompiler=@host.rsp", "main.cu"]).args(arguments);
        for TargetPlan { arch, cubin, ptx } in &self.targets {
            let virtual_arch = format!("compute_{}", arch.number());
            if *cubin {
                command.arg(format!("-gencode=arch={virtual_arch},code={arch}"));
            }
            if *ptx {
                command.arg(format!("-gencode=arch={virtual_arch},code={virtual_arch}"));
            }
        }
        command.args(["-c", "-Xptxas=-v", "-Xfatbin=-compress-all", "--keep", "-o", "object.o"]);
        let log = run(&mut command)?.into_log()?;

        let mut units = Vec::new();
        let mut bytes = Vec::new();
        for &target in &self.targets {
            let arch = target.arch;
            let name = if self.targets.len() == 1 {
                "main.ptx".to_owned()
            } else {
                format!("main.compute_{}.ptx", arch.number())
            };
            let text = scratch.read_text(&name)?;
            let ptx = Ptx::parse(&text);
            // nvcc does not assemble a virtual arch, and so has no report on it.
            let wanted = Wanted { target, purpose: Purpose::Images, keep_ptx };
            let own_log = (!target.cubin)
                .then(|| Assembler { nvcc, arguments, wanted }.run_ptxas(context, &ptx, &scratch))
                .transpose()?;
            let report = Log::parse(own_log.as_deref().unwrap_or(&log), Some(&arch.to_string()));
            let ptx_text = keep_ptx.then(|| append(&mut bytes, text.as_bytes()));
            units.push(Assembled { ptx_text, ..Assembled::describe(&ptx, &report, arch)? });
        }
        let object = append(&mut bytes, &scratch.read("object.o")?);
        Ok(Stored { data: (units, diagnostics::warnings(&log), object), bytes })
    }
}

/// Host code here only launches kernels, so one optimised build serves every profile.
fn host_arguments(session: &Session, nvcc: &Nvcc) -> [&'static str; 2] {
    let features =
        session.environment.unwatched_text("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    match (nvcc.host.is_msvc, features.contains("crt-static")) {
        (true, true) => ["-O2", "-Xcompiler=/MT"],
        (true, false) => ["-O2", "-Xcompiler=/MD"],
        (false, _) => ["-O2", "-Xcompiler=-fPIC"],
    }
}

/// Makes the static library `name` in `folder`, and returns the `cargo:` lines that link it.
pub(crate) fn archive(
    session: &Session,
    module: &ModulePlan,
    name: &str,
    objects: &[&[u8]],
    folder: &Path,
) -> Result<Vec<String>> {
    let nvcc = session.nvcc(module)?;
    let mut library = cc_build(&session.environment, folder);
    fs::create_dir_all(folder).map_err(Error::io("make", folder))?;
    for (index, object) in objects.iter().enumerate() {
        let path = folder.join(format!("{name}-{index}.o"));
        fs::write(&path, object).map_err(Error::io("write", &path))?;
        library.object(path);
    }
    library
        .try_compile(name)
        .map_err(|cause| Error::new(format!("cannot archive `{name}`: {cause}")))?;

    // Static, so that the program still starts on a machine with no CUDA.
    let Some(runtime_folder) =
        nvcc.library("cudart_static").and_then(|path| Some(path.parent()?.to_owned()))
    else {
        fail!(
            "`{name}` needs CUDA's runtime, and the toolkit has no cudart_static; install its cudart package"
        );
    };
    let system: &[_] = if nvcc.host.is_msvc { &[] } else { &["stdc++", "dl", "rt", "pthread"] };
    let search = [folder, &runtime_folder]
        .map(|folder| format!("rustc-link-search=native={}", folder.display()));
    let ours = [name, "cudart_static"].map(|library| format!("rustc-link-lib=static={library}"));
    Ok(search
        .into_iter()
        .chain(ours)
        .chain(system.iter().map(|library| format!("rustc-link-lib={library}")))
        .collect())
}
