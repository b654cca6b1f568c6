//! A module's options, as a bundle stores and compares them.

use super::names::PortableNames;
use crate::{plan::ModulePlan, session::Session, toolkit::flags_from_variables};

/// Everything that can change a module's code, apart from its headers, its archs and the toolkit.
pub(super) fn options_of(plan: &ModulePlan, session: &Session) -> Vec<String> {
    let names = PortableNames::new(session);
    let mut options = plan.recipe(|path| names.option_name_of(path));
    if plan.backend.uses_nvcc() {
        options.extend(flags_from_variables(&session.environment));
    }
    options
}
