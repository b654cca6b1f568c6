//! Files with host code: each becomes an object, and the objects a static library.

use std::{fs, path::Path};

use super::{Assembled, Compiled, Job, Purpose, Session, front_end::FrontEnd, hints};
use crate::{
    error::{Error, Result, fail, unless_rejected},
    plan::{ModulePlan, Preprocessor, TargetPlan},
    preprocessed::Text,
    read::{diagnostics, ptx::Ptx, ptxas::Log},
    run::{Key, Priority, Stored, append, run},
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
    let targets: Vec<_> = jobs.iter().map(|job| job.target).collect();
    let mut key = Key::new("object").with(&nvcc.about.identity).with_value((
        &arguments,
        targets,
        &module.name,
        module.keep_ptx,
    ));
    let mut results = Vec::new();
    for job in jobs {
        let preprocessed = job.preprocess(&nvcc, &arguments, &main, None)?;
        key = key.with(&preprocessed.bytes);
        // The type pass gives the report its source lines.
        let described = session.cache.remember(
            &job.key("describe", &nvcc, &arguments).with(&preprocessed.bytes),
            || {
                let front =
                    FrontEnd::new(*job, &nvcc, &arguments, &module.files[0], &preprocessed.bytes)?;
                let interface = unless_rejected(front.interface(true, Priority::Blocking(0)))?
                    .unwrap_or_default();
                Ok(Stored::data(Compiled {
                    interface,
                    inputs: front.text.inputs(),
                    ..Compiled::default()
                }))
            },
        )?;
        results.push(described);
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
    let key = key.with(&host.bytes);
    let object = session.jobs.with_token(priority, || {
        session.cache.step(&key, || compile_object(jobs, &nvcc, &arguments, &main))
    })?;
    let (units, warnings, object_range) = object.data;
    for (result, mut unit) in results.iter_mut().zip(units) {
        unit.ptx_text = unit.ptx_text.map(|range| append(&mut result.bytes, &object.bytes[range]));
        result.data.units = vec![unit];
        result.data.whole_reason = Some("its host code launches its kernels".into());
    }
    results[0].data.warnings = warnings;
    results[0].data.object = Some(append(&mut results[0].bytes, &object.bytes[object_range]));
    Ok(results)
}

/// A unit for each target, the warnings, and where the object lies.
type Object = (Vec<Assembled>, Vec<String>, std::ops::Range<usize>);

fn compile_object(
    jobs: &[Job<'_>],
    nvcc: &Nvcc,
    arguments: &[String],
    main: &str,
) -> Result<Stored<Object>> {
    let Job { session, module, .. } = jobs[0];
    let scratch = session.scratch.folder()?;
    let mut command = jobs[0].nvcc_on_main(nvcc, &scratch, main, None)?;
    command.args(arguments);
    for TargetPlan { arch, cubin, ptx } in jobs.iter().map(|job| job.target) {
        let virtual_arch = format!("compute_{}", arch.number());
        let codes = [cubin.then(|| arch.to_string()), ptx.then(|| virtual_arch.clone())];
        command.args(
            codes.iter().flatten().map(|code| format!("-gencode=arch={virtual_arch},code={code}")),
        );
    }
    let log = run(command.args([
        "-c",
        "-Xptxas=-v",
        "-Xfatbin=-compress-all",
        "--keep",
        "-o",
        "object.o",
    ]))?
    .into_log()?;

    let (mut units, mut bytes) = (Vec::new(), Vec::new());
    for job in jobs {
        let arch = job.target.arch;
        let name = if jobs.len() == 1 {
            "main.ptx".to_owned()
        } else {
            format!("main.compute_{}.ptx", arch.number())
        };
        let text = scratch.read_text(&name)?;
        let ptx = Ptx::parse(&text);
        // nvcc does not assemble a virtual arch, and so has no report on it.
        let own_log = (!job.target.cubin)
            .then(|| job.run_ptxas(nvcc, arguments, &ptx, &scratch))
            .transpose()?;
        let report = Log::parse(own_log.as_deref().unwrap_or(&log), Some(&arch.to_string()));
        let ptx_text = module.keep_ptx.then(|| append(&mut bytes, text.as_bytes()));
        units.push(Assembled { ptx_text, ..Assembled::describe(&ptx, &report, arch)? });
    }
    let object = append(&mut bytes, &scratch.read("object.o")?);
    Ok(Stored { data: (units, diagnostics::warnings(&log), object), bytes })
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
