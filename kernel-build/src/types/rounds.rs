//! Compiles with more and more probes, until every type is measured or has been refused.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Interface, Probes,
    probe::{Extent, Probe, Question, Root, Route},
    wishes::Wish,
};
use crate::{
    error::{Error, Result},
    read::{
        demangle::demangle_with_casts,
        diagnostics::{headline, split_location},
    },
};

/// A round reaches all types that are held by value, and those behind one more pointer.
const MOST_ROUNDS: usize = 32;

/// Calls `compile` until nothing more can be learned. Most files need one call.
///
/// `variables` are the symbols of any that only the kernels' real bodies bring about.
pub(crate) fn in_rounds(
    variables: &[&str],
    compile: impl Fn(&Probes) -> Result<Interface>,
) -> Result<Interface> {
    let mut probes = Probes { parameters: Extent::DefaultValue, asked: BTreeSet::new() };
    let interface = match compile(&probes) {
        // Completing a pointee can be an error that the real code never meets.
        Err(error) if error.rejection_log().is_some() => {
            probes.parameters = Extent::Name;
            compile(&probes)?
        }
        outcome => outcome?,
    };
    let mut rounds = Rounds { compile, probes, interface, refusals: HashMap::new() };
    let mut of_variables = Vec::new();
    for symbol in variables {
        of_variables.push(Wish::for_root(Root::Variable(demangle_with_casts(symbol))));
    }
    for _ in 1..MOST_ROUNDS {
        let wishes = [&of_variables[..], &rounds.interface.wishes].concat();
        if rounds.new_probes(&wishes).is_empty() {
            break;
        }
        rounds.ask(&wishes)?;
    }
    Ok(rounds.finish())
}

struct Rounds<C> {
    compile: C,
    /// What the compiler has accepted so far, and its answer to that.
    probes: Probes,
    interface: Interface,
    /// The error for each probe that it did not.
    refusals: HashMap<Probe, String>,
}

impl<C: Fn(&Probes) -> Result<Interface>> Rounds<C> {
    /// An error need not say which probe led to it, so the wishes are halved until one is left.
    fn ask(&mut self, wishes: &[Wish]) -> Result<()> {
        let new = self.new_probes(wishes);
        if new.is_empty() {
            return Ok(());
        }
        let mut probes = self.probes.clone();
        probes.asked.extend(new.iter().cloned());
        match (self.compile)(&probes) {
            Ok(interface) => {
                self.probes = probes;
                self.interface = interface;
                Ok(())
            }
            Err(error) if error.rejection_log().is_none() => Err(error),
            Err(error) if new.len() == 1 => {
                self.refusals.extend(new.into_iter().map(|probe| (probe, first_error(&error))));
                self.ask(wishes)
            }
            Err(_) => {
                let (first, second) = wishes.split_at(wishes.len() / 2);
                self.ask(first)?;
                self.ask(second)
            }
        }
    }

    fn new_probes(&self, wishes: &[Wish]) -> HashSet<Probe> {
        wishes.iter().filter_map(|wish| self.next_probe(wish)).cloned().collect()
    }

    fn next_probe<'a>(&self, wish: &'a Wish) -> Option<&'a Probe> {
        let mut answered: Option<&Route> = None;
        for probe in &wish.ways {
            if self.probes.asked.contains(probe) {
                answered = Some(&probe.route);
                continue;
            }
            // Asking less by a route that has been answered would tell nothing new.
            let is_less = answered == Some(&probe.route) && probe.question != Question::Bases;
            if !is_less && !self.refusals.contains_key(probe) && !self.is_blocked(&probe.route) {
                return Some(probe);
            }
        }
        None
    }

    /// Whether a type on the way could not even be named.
    fn is_blocked(&self, route: &Route) -> bool {
        if self.refusals.is_empty() {
            return false;
        }
        let mut on_the_way =
            Probe { route: route.clone(), question: Question::About(Extent::Name) };
        while on_the_way.route.members.pop().is_some() {
            if self.refusals.contains_key(&on_the_way) {
                return true;
            }
        }
        false
    }

    /// Adds the compiler's own words to each note on what could not be measured.
    fn finish(mut self) -> Interface {
        let mut reasons = HashMap::new();
        for wish in std::mem::take(&mut self.interface.wishes) {
            let refusal = wish.ways.iter().find_map(|probe| self.refusals.get(probe));
            reasons.extend(wish.subject.zip(refusal));
        }
        for note in &mut self.interface.notes {
            if let Some(reason) = reasons.get(&note.cause) {
                note.text += &format!("; the compiler says: {reason}");
            }
        }
        self.interface
    }
}

/// The first error of a log, without its place, which may be in a probe.
fn first_error(rejection: &Error) -> String {
    let log = rejection.message();
    let line = log.lines().find(|line| line.contains("error")).unwrap_or(headline(log));
    let message = split_location(line).map_or(line, |(_, message)| message);
    message.trim_start_matches("error: ").to_owned()
}
