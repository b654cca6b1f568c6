//! Checks that this machine has the inputs that a bundle has recorded. This needs no toolkit.

use std::{collections::BTreeSet, path::PathBuf};

use kernel_manifest::source_key::normalize;

use super::{
    mismatch::Mismatch,
    names::PortableNames,
    record::{InputRecord, find_header, hash_of, variable_folders_for},
};
use crate::{inputs::Inputs, plan::ModulePlan, session::Session};

/// Compares `record` with the disk. If they match, it returns everything that it looked at, so that
/// Cargo can run the build script again when any of that changes.
pub(super) fn check(
    record: &InputRecord,
    plan: &ModulePlan,
    session: &Session,
) -> Result<Inputs, Mismatch> {
    let names = PortableNames::new(session);
    let from_variables = variable_folders_for(plan, session);

    let mut inputs = Inputs {
        files: check_files(record, &names, &from_variables)?,
        folders: record.folders.iter().map(|name| names.path_of(name)).collect(),
        ..Inputs::default()
    };
    check_for_new_headers(record, &inputs, &names)?;
    check_variables(record, &from_variables)?;

    inputs.requests.included.spelled = record.header_names.clone();
    inputs.requests.tested.could_be_any = record.tests_any_header;
    // Tested names are watched in the system's folders even where no such file exists. So this has
    // Cargo watch each place that `check_variables` looks at.
    inputs.requests.tested.spelled.extend(record.variable_headers.keys().cloned());
    inputs.system_folders.extend(from_variables);
    Ok(inputs)
}

/// Checks that the files that were read are unchanged, and that those that were only tested for
/// still exist. Returns the paths of both.
fn check_files(
    record: &InputRecord,
    names: &PortableNames<'_>,
    from_variables: &[PathBuf],
) -> Result<BTreeSet<PathBuf>, Mismatch> {
    let exempt_folders = folders_of_other_machine(record, from_variables);
    let mut files = BTreeSet::new();
    for name in record.file_hashes.keys().chain(&record.tested_headers) {
        let path = names.path_of(name);
        if exempt_folders.iter().any(|folder| path.starts_with(folder)) {
            continue;
        }
        let is_unchanged = match record.file_hashes.get(name) {
            Some(recorded) => hash_of(&path).is_ok_and(|current| current == *recorded),
            None => path.is_file(),
        };
        if !is_unchanged {
            return Err(Mismatch::ChangedFile(name.clone()));
        }
        files.insert(path);
    }
    Ok(files)
}

/// The folders that a variable named at the time of packing, and that neither exist nor are named
/// on this machine.
///
/// For example, the bundle was packed with `CPATH=/opt/lib/include`. A machine that does not have
/// that library at all can still use the bundle.
fn folders_of_other_machine(record: &InputRecord, from_variables: &[PathBuf]) -> Vec<PathBuf> {
    let recorded = record.variable_folders.iter().map(PathBuf::from);
    recorded.filter(|folder| !folder.exists() && !from_variables.contains(folder)).collect()
}

/// Checks that no header has appeared in the user's folders. For example, a new `first/util.h`
/// would be read in place of `second/util.h`, though that file has not changed.
fn check_for_new_headers(
    record: &InputRecord,
    inputs: &Inputs,
    names: &PortableNames<'_>,
) -> Result<(), Mismatch> {
    // Format 1 stores `src/../a.h` as `a.h`, so both sides are compared in that form.
    let existing: BTreeSet<_> =
        record.existing_headers.iter().map(|name| normalize(name)).collect();
    let mut headers = inputs.files_named(&record.header_names);
    if record.tests_any_header {
        headers.extend(inputs.all_headers());
    }
    for header in headers {
        let name = normalize(&names.name_of(&header));
        if !existing.contains(&name) {
            return Err(Mismatch::NewHeader(name));
        }
    }
    Ok(())
}

/// Checks that this machine's variables lead to no header that the module was not compiled with.
/// Only the contents count, so a library may lie in another folder than it did for packing.
fn check_variables(record: &InputRecord, from_variables: &[PathBuf]) -> Result<(), Mismatch> {
    for (name, recorded) in &record.variable_headers {
        let Some(file) = find_header(from_variables, name) else { continue };
        let current = hash_of(&file).ok();
        let is_known = current == *recorded || current.is_some_and(|hash| record.has_hash(&hash));
        if !is_known {
            return Err(Mismatch::HeaderFromVariable(file));
        }
    }
    Ok(())
}
