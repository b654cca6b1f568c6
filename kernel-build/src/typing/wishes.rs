//! Finds what is still to be measured after a round, and the ways to ask for it.

use std::collections::{HashMap, VecDeque};

use gimli::constants::{DW_TAG_enumeration_type, DW_TAG_union_type};
use kernel_manifest::DefaultValue;
use serde::{Deserialize, Serialize};

use super::{
    convert::is_cudas_own,
    facts::{Definedness, Facts, LARGEST_SAMPLE},
    members::{ClassSearch, Members},
    probe::{Extent, Probe, Question, Root, TypeRoute},
};
use crate::{
    formats::{
        demangle::{demangle, demangle_with_casts, unqualified},
        dwarf::{Dwarf, Entry, Offset},
    },
    limits,
};

/// Something that is not known yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Wish {
    /// The probes that could tell, best first.
    pub ways: Vec<Probe>,
    /// The DWARF entry that it is about, if any.
    pub subject: Option<Offset>,
}

impl Wish {
    /// For the types that `roots` have. They are names for one thing, best first.
    pub(super) fn for_roots(roots: Vec<Root>) -> Self {
        let mut ways = Vec::new();
        for root in roots {
            ways.extend(ways_to_ask(&TypeRoute::new(root)));
        }
        Self { ways, subject: None }
    }
}

/// If the compiler refuses to say everything, it may still say less.
pub(super) fn ways_to_ask(route: &TypeRoute) -> Vec<Probe> {
    let mut ways = Vec::new();
    for extent in [Extent::DefaultValue, Extent::Layout, Extent::Name] {
        ways.push(Probe { route: route.clone(), question: Question::About(extent) });
    }
    ways
}

/// Visits each type once, nearest to a kernel first.
pub(super) struct Walk<'a> {
    dwarf: &'a Dwarf,
    facts: &'a Facts,
    wishes: Vec<Wish>,
    /// For each type that has been met, its place among the wishes if it has one.
    met: HashMap<Offset, Option<usize>>,
    unions: ClassSearch,
    /// Types whose members are still to be visited, each with the route that those start from.
    pending: VecDeque<(&'a Entry, Option<TypeRoute>)>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(dwarf: &'a Dwarf, facts: &'a Facts) -> Self {
        Self {
            dwarf,
            facts,
            wishes: Vec::new(),
            met: HashMap::new(),
            unions: ClassSearch::new(|_, class| class.tag == DW_TAG_union_type),
            pending: VecDeque::new(),
        }
    }

    /// Adds the type of a parameter or a variable, which `roots` can ask about.
    pub(super) fn start_at(&mut self, ty: Option<Offset>, roots: impl FnOnce() -> Vec<Root>) {
        let Some(ty) = self.dwarf.innermost(ty) else { return };
        if self.meet(ty, None) && self.route_by_key(ty).is_none() {
            self.add_ways(ty, Wish::for_roots(roots()).ways);
        }
    }

    pub(super) fn finish(mut self) -> Vec<Wish> {
        while let Some((ty, route)) = self.pending.pop_front() {
            if ty.tag == DW_TAG_enumeration_type {
                self.visit_enumerators(ty, route.as_ref());
            } else {
                self.visit_members(ty, route.as_ref(), 0);
                self.visit_class(ty, route.as_ref());
            }
            self.visit_alignment(ty);
        }
        // The last resort is the name in DWARF, which may lack its namespaces.
        for wish in &mut self.wishes {
            let Some(ty) = wish.subject.and_then(|id| self.dwarf.entries.get(&id)) else {
                continue;
            };
            if self.facts.of(ty).is_none() && !ty.name.is_empty() {
                let root = Root::Type(demangle_with_casts(&ty.name));
                wish.ways.extend(ways_to_ask(&TypeRoute::new(root)));
            }
        }
        self.wishes
    }

    /// Notes that `route` leads to `ty`. Returns whether anything about the type is unknown.
    fn meet(&mut self, ty: &'a Entry, route: Option<TypeRoute>) -> bool {
        let by_key = self.route_by_key(ty);
        if !self.met.contains_key(&ty.id) {
            if is_cudas_own(self.dwarf, ty, &demangle(&ty.name)) {
                return false;
            }
            let wish = self.is_wanting(ty).then_some(self.wishes.len());
            self.met.insert(ty.id, wish);
            if wish.is_some() {
                let ways = by_key.as_ref().map(ways_to_ask).unwrap_or_default();
                self.wishes.push(Wish { ways, subject: Some(ty.id) });
            }
            let is_key_shared = self.facts.of(ty).is_some_and(|facts| facts.is_key_shared);
            // A key that another type has too may lead to that one.
            let (best, next) = if is_key_shared { (&route, &by_key) } else { (&by_key, &route) };
            self.pending.push_back((ty, best.as_ref().or(next.as_ref()).cloned()));
        }
        if let (None, Some(route)) = (by_key, route) {
            self.add_ways(ty, ways_to_ask(&route));
        }
        self.met[&ty.id].is_some()
    }

    fn is_wanting(&self, ty: &Entry) -> bool {
        let Some(facts) = self.facts.of(ty) else { return true };
        facts.definition != Definedness::Undefined && facts.default.is_none()
    }

    fn route_by_key(&self, ty: &Entry) -> Option<TypeRoute> {
        self.facts.of(ty).map(|facts| TypeRoute::new(Root::Key(facts.key)))
    }

    fn add_ways(&mut self, ty: &Entry, ways: Vec<Probe>) {
        // A type that many others hold needs only a few.
        const ENOUGH: usize = 24;
        if let Some(Some(index)) = self.met.get(&ty.id)
            && self.wishes[*index].ways.len() < ENOUGH
        {
            self.wishes[*index].ways.extend(ways);
        }
    }

    /// `route` leads to `class`, or to the class around it if it is anonymous.
    fn visit_members(&mut self, class: &'a Entry, route: Option<&TypeRoute>, depth: usize) {
        let members = Members::list_of(self.dwarf, class);
        let route = route.filter(|route| route.members.len() < limits::TYPE_NESTING);
        for member in members.iter().filter(|member| member.entry.bits.is_none()) {
            let Some(ty) = self.dwarf.innermost(member.entry.ty) else { continue };
            // A derived class can hide the name, so the base that declares it is the surer start.
            let base = if member.distance > 0 { self.route_by_key(member.class) } else { None };
            let start = base.as_ref().or(route);
            if member.is_anonymous() {
                if depth < limits::TYPE_NESTING && self.met.insert(ty.id, None).is_none() {
                    self.visit_members(ty, start, depth + 1);
                }
                continue;
            }
            let is_wanting = self.meet(ty, start.map(|start| start.then(&member.entry.name)));
            if let Some(route) = route
                && is_wanting
                && member.distance > 0
            {
                self.add_ways(ty, vec![Probe { route: route.clone(), question: Question::Bases }]);
            }
        }
    }

    /// Asks for what only the class as a whole can tell.
    fn visit_class(&mut self, class: &'a Entry, route: Option<&TypeRoute>) {
        let (Some(route), Some(facts)) = (route, self.facts.of(class)) else { return };
        if self.may_have_folded_value(class) {
            self.ask(class, route.clone(), Question::FoldedValue);
        }
        for member in &facts.placement.members_to_ask {
            self.ask(class, route.clone(), Question::Offset(member.clone()));
        }
    }

    fn visit_alignment(&mut self, ty: &Entry) {
        if let Some(facts) = self.facts.of(ty)
            && facts.is_alignment_in_doubt()
            && let Some(name) = &facts.name
        {
            self.ask(ty, TypeRoute::new(Root::Type(name.clone())), Question::Alignment);
        }
    }

    /// For a question about `ty` that has only one way to an answer.
    fn ask(&mut self, ty: &Entry, route: TypeRoute, question: Question) {
        self.wishes.push(Wish { ways: vec![Probe { route, question }], subject: Some(ty.id) });
    }

    fn may_have_folded_value(&mut self, class: &'a Entry) -> bool {
        let default = self.facts.of(class).and_then(|facts| facts.default.as_ref());
        default == Some(&DefaultValue::NotConstant)
            && class.size <= Some(LARGEST_SAMPLE)
            && self.unions.finds_in(self.dwarf, class)
    }

    fn visit_enumerators(&mut self, ty: &Entry, route: Option<&TypeRoute>) {
        let Some(route) = route else { return };
        if ty.size <= Some(8) {
            return;
        }
        for (index, enumerator) in self.dwarf.children(ty).enumerate() {
            if self.facts.of(ty).is_some_and(|facts| facts.enumerators.contains_key(&index)) {
                continue;
            }
            let name = unqualified(&demangle(&enumerator.name)).to_owned();
            self.ask(ty, route.clone(), Question::Enumerator { index, name });
        }
    }
}
