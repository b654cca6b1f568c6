//! Finds what is still unknown after a round, and the probes that could tell.

use std::collections::{HashMap, VecDeque};

use gimli::constants::{DW_TAG_enumeration_type, DW_TAG_union_type};
use kernel_manifest::DefaultValue;
use serde::{Deserialize, Serialize};

use super::{
    answers::{Answers, Definedness},
    convert::{enumerator_name, is_cudas_own},
    members::{ClassSearch, Members},
    probe::{NameQuestion, PathQuestion, Probe, TypePath},
    sample::LARGEST_SAMPLE,
};
use crate::{
    formats::{
        demangle::{demangle, demangle_with_casts},
        dwarf::{Dwarf, Entry, Offset},
    },
    limits,
};

/// A type that many others hold can be reached by many paths, and needs only a few.
const ENOUGH_CANDIDATES: usize = 24;

/// Something that another round could find out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Unknown {
    /// The probes that could tell, best first. They are tried one at a time.
    pub candidates: Vec<Probe>,
    /// The DWARF entry of the type that it is about, if there is one.
    pub subject: Option<Offset>,
}

impl Unknown {
    /// For something that has no DWARF entry yet.
    pub(super) fn new(candidates: impl Into<Vec<Probe>>) -> Self {
        Self { candidates: candidates.into(), subject: None }
    }
}

/// Visits each type that a kernel or a variable uses, and collects what is unknown about it. Each
/// type is visited once, those nearest to a kernel first.
pub(super) struct UnknownFinder<'a> {
    dwarf: &'a Dwarf,
    answers: &'a Answers,
    unknowns: Vec<Unknown>,
    met: HashMap<Offset, Met>,
    /// Finds the classes that are unions or hold one.
    unions: ClassSearch,
    to_visit: VecDeque<ToVisit<'a>>,
}

/// The state of a type that has been met.
enum Met {
    /// No probe needs to describe it.
    Settled,
    /// It waits for the entry of `unknowns` at this index.
    Waiting(usize),
}

/// A type that has been met, and not yet looked into.
struct ToVisit<'a> {
    ty: &'a Entry,
    /// The best path to it, which the paths to its members start with.
    path: Option<TypePath>,
}

impl<'a> UnknownFinder<'a> {
    pub(super) fn new(dwarf: &'a Dwarf, answers: &'a Answers) -> Self {
        Self {
            dwarf,
            answers,
            unknowns: Vec::new(),
            met: HashMap::new(),
            unions: ClassSearch::new(|_, class| class.tag == DW_TAG_union_type),
            to_visit: VecDeque::new(),
        }
    }

    /// Adds the type of a parameter or a variable. `by_name` gives the probes that reach it by the
    /// name of that kernel or variable, which are needed only while the type has no key.
    pub(super) fn start_at(&mut self, ty: Option<Offset>, by_name: impl FnOnce() -> Vec<Probe>) {
        let Some(ty) = self.dwarf.innermost(ty) else { return };
        self.meet(ty, None);
        if self.has_unknown(ty) && self.path_by_key(ty).is_none() {
            self.add_candidates(ty, by_name());
        }
    }

    /// Visits all that the types added so far lead to.
    pub(super) fn finish(mut self) -> Vec<Unknown> {
        while let Some(ToVisit { ty, path }) = self.to_visit.pop_front() {
            let is_enum = ty.tag == DW_TAG_enumeration_type;
            if !is_enum {
                self.visit_members(ty, path.as_ref(), 0);
            }
            match &path {
                Some(path) if is_enum => self.ask_for_wide_enumerators(ty, path),
                Some(path) => self.ask_about_class(ty, path),
                None => {}
            }
            self.ask_for_alignment(ty);
        }
        self.add_names_as_last_resort();
        self.unknowns
    }

    /// The name in DWARF may lack its namespaces, so it is tried after all other candidates.
    fn add_names_as_last_resort(&mut self) {
        for unknown in &mut self.unknowns {
            if let Some(ty) = unknown.subject.and_then(|id| self.dwarf.entries.get(&id))
                && self.answers.about(ty).is_none()
                && !ty.name.is_empty()
            {
                unknown.candidates.extend(Probe::describing_type(&demangle_with_casts(&ty.name)));
            }
        }
    }

    /// Records that `ty` is used, and that `by_member` leads to it.
    fn meet(&mut self, ty: &'a Entry, by_member: Option<TypePath>) {
        let by_key = self.path_by_key(ty);
        if !self.met.contains_key(&ty.id) {
            if is_cudas_own(self.dwarf, ty, &demangle(&ty.name)) {
                return;
            }
            self.meet_first_time(ty, by_key.as_ref(), by_member.as_ref());
        }
        if by_key.is_none()
            && let Some(path) = &by_member
        {
            self.add_candidates(ty, Probe::describing_path(path));
        }
    }

    fn meet_first_time(
        &mut self,
        ty: &'a Entry,
        by_key: Option<&TypePath>,
        by_member: Option<&TypePath>,
    ) {
        if self.is_fully_described(ty) {
            self.met.insert(ty.id, Met::Settled);
        } else {
            self.met.insert(ty.id, Met::Waiting(self.unknowns.len()));
            let candidates = by_key.map_or(Vec::new(), |path| Probe::describing_path(path).into());
            self.unknowns.push(Unknown { candidates, subject: Some(ty.id) });
        }
        // A key that another type has too may lead to that one.
        let is_key_shared = self.answers.about(ty).is_some_and(|known| known.is_key_shared);
        let path = if is_key_shared { by_member.or(by_key) } else { by_key.or(by_member) };
        self.to_visit.push_back(ToVisit { ty, path: path.cloned() });
    }

    /// Whether the compiler has described `ty` in full detail, or said that it has no definition.
    fn is_fully_described(&self, ty: &Entry) -> bool {
        let Some(known) = self.answers.about(ty) else { return false };
        known.definedness == Definedness::Undefined || known.default.is_some()
    }

    /// Whether `ty` has been met, and waits for a probe that describes it.
    fn has_unknown(&self, ty: &Entry) -> bool {
        matches!(self.met.get(&ty.id), Some(Met::Waiting(_)))
    }

    /// `None` until a probe has reached the type, and so told us its key.
    fn path_by_key(&self, ty: &Entry) -> Option<TypePath> {
        self.answers.about(ty).map(|known| TypePath::new(known.key))
    }

    /// Does nothing if `ty` is fully described.
    fn add_candidates(&mut self, ty: &Entry, probes: impl IntoIterator<Item = Probe>) {
        let Some(Met::Waiting(index)) = self.met.get(&ty.id) else { return };
        let candidates = &mut self.unknowns[*index].candidates;
        if candidates.len() < ENOUGH_CANDIDATES {
            candidates.extend(probes);
        }
    }

    /// Meets the type of each member. `path` leads to `class`, or to the class around it if it is
    /// anonymous. `depth` counts the anonymous classes that have been entered.
    fn visit_members(&mut self, class: &'a Entry, path: Option<&TypePath>, depth: usize) {
        let path = path.filter(|path| path.members.len() < limits::TYPE_NESTING);
        for member in Members::list_of(self.dwarf, class) {
            if member.is_bit_field() {
                continue;
            }
            let Some(ty) = self.dwarf.innermost(member.entry.ty) else { continue };
            // A derived class can hide the name, so the base that declares it is the surer start.
            let to_base = if member.is_inherited() { self.path_by_key(member.class) } else { None };
            let to_class = to_base.as_ref().or(path);
            if member.is_anonymous() {
                if depth < limits::TYPE_NESTING {
                    let is_new = self.met.insert(ty.id, Met::Settled).is_none();
                    if is_new {
                        self.visit_members(ty, to_class, depth + 1);
                    }
                }
                continue;
            }
            self.meet(ty, to_class.map(|to_class| to_class.join(&member.entry.name)));
            // If the name is hidden, the keys of the bases give a later round that surer start.
            if member.is_inherited()
                && self.has_unknown(ty)
                && let Some(path) = path
            {
                let bases = Probe::Path { path: path.clone(), question: PathQuestion::Bases };
                self.add_candidates(ty, [bases]);
            }
        }
    }

    /// Asks the questions that arise once the class has been described.
    fn ask_about_class(&mut self, class: &'a Entry, path: &TypePath) {
        let Some(known) = self.answers.about(class) else { return };
        if self.may_have_folded_value(class) {
            self.ask_by_path(class, path, PathQuestion::FoldedValue);
        }
        for member in &known.placement.members_to_ask {
            self.ask_by_path(class, path, PathQuestion::Offset(member.clone()));
        }
    }

    /// A class with a union can have a constant default value although the usual probe found
    /// none. `__kb_folded` in `probe.cuh` says why.
    fn may_have_folded_value(&mut self, class: &'a Entry) -> bool {
        let default = self.answers.about(class).and_then(|known| known.default.as_ref());
        default == Some(&DefaultValue::NotConstant)
            && class.size.is_none_or(|size| size <= LARGEST_SAMPLE)
            && self.unions.finds_in(self.dwarf, class)
    }

    /// DWARF has only the low 64 bits of an enumerator.
    fn ask_for_wide_enumerators(&mut self, ty: &Entry, path: &TypePath) {
        if ty.size.is_none_or(|size| size <= 8) {
            return;
        }
        let known = self.answers.about(ty);
        for (index, enumerator) in self.dwarf.children(ty).enumerate() {
            if known.is_some_and(|known| known.wide_enumerators.contains_key(&index)) {
                continue;
            }
            let name = enumerator_name(enumerator);
            self.ask_by_path(ty, path, PathQuestion::Enumerator { index, name });
        }
    }

    fn ask_for_alignment(&mut self, ty: &Entry) {
        if let Some(known) = self.answers.about(ty)
            && known.is_alignment_in_doubt()
            && let Some(name) = &known.name
        {
            self.ask(ty, Probe::Type { name: name.clone(), question: NameQuestion::Alignment });
        }
    }

    fn ask_by_path(&mut self, ty: &Entry, path: &TypePath, question: PathQuestion) {
        self.ask(ty, Probe::Path { path: path.clone(), question });
    }

    /// Adds an unknown about `ty` that only this one probe can answer.
    fn ask(&mut self, ty: &Entry, probe: Probe) {
        self.unknowns.push(Unknown { candidates: vec![probe], subject: Some(ty.id) });
    }
}
