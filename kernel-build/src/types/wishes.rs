//! Finds what is still to be measured after a round, and the ways to ask for it.

use std::collections::{HashMap, VecDeque};

use gimli::constants::{
    DW_TAG_base_type, DW_TAG_enumeration_type, DW_TAG_pointer_type, DW_TAG_reference_type,
    DW_TAG_union_type,
};
use kernel_manifest::DefaultValue;
use serde::{Deserialize, Serialize};

use super::{
    convert::is_cudas_own,
    facts::{Definedness, Facts, LARGEST_SAMPLE},
    members::{Member, Members},
    probe::{Extent, Probe, Question, Root, TypeRoute},
};
use crate::{
    limits,
    read::{
        demangle::{demangle, demangle_with_casts, unqualified},
        dwarf::{Dwarf, Entry, Offset},
    },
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
    /// For the types that `root` has.
    pub(super) fn for_root(root: Root) -> Self {
        Self { ways: ways_to_ask(&TypeRoute::new(root)), subject: None }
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
    holders_of_unions: HashMap<Offset, bool>,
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
            holders_of_unions: HashMap::new(),
            pending: VecDeque::new(),
        }
    }

    /// Adds the type of a parameter or a variable, which `root` can ask about.
    pub(super) fn start_at(&mut self, ty: Option<Offset>, root: impl FnOnce() -> Root) {
        let Some(ty) = self.dwarf.innermost(ty) else { return };
        if self.meet(ty, None) && self.route_by_key(ty).is_none() {
            self.add_ways(ty, ways_to_ask(&TypeRoute::new(root())));
        }
    }

    pub(super) fn finish(mut self) -> Vec<Wish> {
        while let Some((ty, route)) = self.pending.pop_front() {
            if ty.tag == DW_TAG_enumeration_type {
                self.visit_enumerators(ty, route.as_ref());
            } else {
                self.visit_members(ty, route.as_ref(), 0);
                self.visit_default_value(ty);
                self.visit_offsets(ty);
            }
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
            self.pending.push_back((ty, by_key.clone().or(route.clone())));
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
        let Ok(members) = Members::of(self.dwarf, class) else { return };
        let route = route.filter(|route| route.members.len() < limits::TYPE_NESTING);
        for member in members.list.iter().filter(|member| member.entry.bits.is_none()) {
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

    /// Device code can have other offsets than DWARF, where the class is more than a plain C struct.
    fn visit_offsets(&mut self, class: &'a Entry) {
        let Some(route) = self.route_by_key(class) else { return };
        let members = Members::of(self.dwarf, class).unwrap_or_default().list;
        if class.tag == DW_TAG_union_type || self.has_plain_layout(&members) {
            return;
        }
        let mut uses = HashMap::<&str, usize>::new();
        for member in &members {
            *uses.entry(&member.entry.name).or_default() += 1;
        }
        for member in &members {
            let Entry { name, ty, bits, .. } = member.entry;
            let has_own_name = !name.is_empty() && uses[name.as_str()] == 1 && name != "__vptr";
            let is_reference =
                self.dwarf.chain(*ty).any(|inner| inner.tag == DW_TAG_reference_type);
            // A member with no bytes of its own can lie anywhere.
            let is_empty = self.dwarf.held(*ty).is_some_and(|inner| self.is_empty(inner));
            if has_own_name && bits.is_none() && !is_reference && !is_empty {
                let question = Question::Offset { member: name.clone(), offset: member.offset() };
                let ways = vec![Probe { route: route.clone(), question }];
                self.wishes.push(Wish { ways, subject: None });
            }
        }
    }

    fn is_empty(&self, class: &Entry) -> bool {
        class.tag != DW_TAG_enumeration_type
            && Members::of(self.dwarf, class).is_ok_and(|members| members.list.is_empty())
    }

    /// Whether each member is the class's own, and at the first place that its alignment allows.
    fn has_plain_layout(&self, members: &[Member<'_>]) -> bool {
        let mut end = 0_u64;
        for member in members {
            let ty = member.entry.ty;
            let place = self.natural_alignment(ty).and_then(|to| end.checked_next_multiple_of(to));
            if member.distance > 0 || member.entry.bits.is_some() || place != Some(member.offset())
            {
                return false;
            }
            end = member.offset().saturating_add(self.dwarf.size_of(ty).unwrap_or(0));
        }
        true
    }

    /// The alignment of a type, whatever its typedefs say.
    fn natural_alignment(&self, ty: Option<Offset>) -> Option<u64> {
        if self.dwarf.chain(ty).any(|entry| entry.tag == DW_TAG_pointer_type) {
            return Some(8);
        }
        let inner = self.dwarf.chain(ty).last()?;
        if inner.tag == DW_TAG_base_type || is_cudas_own(self.dwarf, inner, &demangle(&inner.name))
        {
            return inner.size;
        }
        match self.facts.definedness(inner) {
            Definedness::Defined { align, .. } => Some(align),
            _ => None,
        }
    }

    fn visit_default_value(&mut self, class: &'a Entry) {
        let Some(facts) = self.facts.of(class) else { return };
        if facts.default == Some(DefaultValue::NotConstant)
            && class.size <= Some(LARGEST_SAMPLE)
            && self.holds_union(class, 0)
        {
            let route = TypeRoute::new(Root::Key(facts.key));
            let ways = vec![Probe { route, question: Question::FoldedValue }];
            self.wishes.push(Wish { ways, subject: None });
        }
    }

    fn holds_union(&mut self, class: &'a Entry, depth: usize) -> bool {
        if let Some(known) = self.holders_of_unions.get(&class.id) {
            return *known;
        }
        // This also ends a cycle in damaged DWARF.
        self.holders_of_unions.insert(class.id, false);
        let mut holds = class.tag == DW_TAG_union_type;
        for member in Members::of(self.dwarf, class).unwrap_or_default().list {
            if let Some(inner) = self.dwarf.held(member.entry.ty) {
                holds |= depth < limits::TYPE_NESTING && self.holds_union(inner, depth + 1);
            }
        }
        self.holders_of_unions.insert(class.id, holds);
        holds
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
            let probe =
                Probe { route: route.clone(), question: Question::Enumerator { index, name } };
            self.wishes.push(Wish { ways: vec![probe], subject: Some(ty.id) });
        }
    }
}
