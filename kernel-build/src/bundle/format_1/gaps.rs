//! Checks the inputs that format 1 does not record.
//!
//! It does not say which files `__has_include` found, and it has no hash of some headers that were
//! read. But the files that it does record are known to be unchanged by this point, so their text
//! still shows which headers they ask for.

use crate::{
    bundle::{
        mismatch::Mismatch,
        names::PortableNames,
        record::{InputRecord, hash_of, variable_folders_for},
    },
    cpp::includes::{Directives, Requests},
    inputs::{Inputs, text_of},
    plan::ModulePlan,
    session::Session,
};

/// Fails if a header that was tested for is gone. Otherwise it returns the name of a header that
/// may have been read and that the record has no hash of, if there is one.
///
/// `inputs` is the result of the check that all formats share.
pub(in crate::bundle) fn check_gaps(
    record: &InputRecord,
    inputs: &Inputs,
    plan: &ModulePlan,
    session: &Session,
) -> Result<Option<String>, Mismatch> {
    if !plan.backend.reads_cpp() {
        return Ok(None);
    }
    let names = PortableNames::new(session);
    let requests = read_requests(inputs, plan);

    for tested_name in &requests.tested.spelled {
        for folder in &inputs.folders {
            let path = folder.join(tested_name);
            let name = names.option_name_of(&path);
            if record.existing_headers.contains(&name) && !path.is_file() {
                return Err(Mismatch::ChangedFile(name));
            }
        }
    }

    let mut reachable = inputs.clone();
    reachable.folders.extend(variable_folders_for(plan, session));
    for header in reachable.files_named(&requests.included.spelled) {
        let is_recorded = hash_of(&header).is_ok_and(|hash| record.has_hash(&hash));
        if !is_recorded {
            return Ok(Some(names.name_of(&header)));
        }
    }
    Ok(None)
}

/// The headers that the recorded files ask for.
fn read_requests(inputs: &Inputs, plan: &ModulePlan) -> Requests {
    let mut directives = Directives::default();
    for file in &inputs.files {
        directives.add_source(&text_of(file));
    }
    directives.add_definitions(plan.flags.definitions());
    directives.requests()
}
