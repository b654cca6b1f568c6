//! Finds which data member C++ means by a name, where a class and its bases have several.

use std::collections::HashMap;

use super::members::{Member, Members};
use crate::{
    formats::dwarf::{Dwarf, Entry},
    limits,
};

/// Which data member of one class each name refers to.
///
/// The member that is the fewest steps of inheritance away hides the rest. If two are equally
/// near, the name refers to neither. That is C++'s choice, unless a `using` declaration makes
/// another.
pub(super) struct NameLookup<'a> {
    nearest: HashMap<&'a str, Nearest>,
}

/// The nearest of the members that have one name.
struct Nearest {
    distance: usize,
    /// Whether no other is equally near.
    is_alone: bool,
}

/// An anonymous struct or union, whose members count as those of the class around it.
struct AnonymousClass<'a> {
    class: &'a Entry,
    /// Its steps of inheritance from the outermost class.
    distance: usize,
}

impl<'a> NameLookup<'a> {
    /// For the class that has these `members`.
    pub(super) fn new(dwarf: &'a Dwarf, members: &[Member<'a>]) -> Self {
        let mut lookup = Self { nearest: HashMap::new() };
        let mut pending = lookup.add_members(dwarf, members, 0);
        let mut visited = members.len();
        while let Some(anonymous) = pending.pop()
            && visited <= limits::FIELDS
        {
            let members = Members::list_of(dwarf, anonymous.class);
            visited += members.len();
            pending.extend(lookup.add_members(dwarf, &members, anonymous.distance));
        }
        lookup
    }

    /// Adds the named `members` of a class that is `class_distance` away, and returns the others.
    fn add_members(
        &mut self,
        dwarf: &'a Dwarf,
        members: &[Member<'a>],
        class_distance: usize,
    ) -> Vec<AnonymousClass<'a>> {
        let mut anonymous = Vec::new();
        for member in members {
            let distance = class_distance + member.distance;
            match member.anonymous_class(dwarf) {
                Some(class) => anonymous.push(AnonymousClass { class, distance }),
                None => self.add_name(&member.entry.name, distance),
            }
        }
        anonymous
    }

    fn add_name(&mut self, name: &'a str, distance: usize) {
        match self.nearest.get_mut(name) {
            Some(nearest) if nearest.distance < distance => {}
            Some(nearest) if nearest.distance == distance => nearest.is_alone = false,
            _ => {
                self.nearest.insert(name, Nearest { distance, is_alone: true });
            }
        }
    }

    /// Whether `name` refers to the member of that name that is `distance` steps away.
    pub(super) fn finds(&self, name: &str, distance: usize) -> bool {
        self.nearest
            .get(name)
            .is_some_and(|nearest| nearest.is_alone && nearest.distance == distance)
    }
}
