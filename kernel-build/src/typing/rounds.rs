//! Compiles with more and more probes, until every type is measured or has been refused.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Interface, Probes,
    probe::{Extent, Fault, Probe, Question, Root, TypeRoute},
    wishes::{Wish, ways_to_ask},
};
use crate::{
    error::Result,
    formats::{
        demangle::demangle_with_casts,
        diagnostics::{headline, split_location},
    },
    limits,
};

/// A round reaches all types that are held by value, and those behind one more pointer.
const MOST_ROUNDS: usize = limits::TYPE_NESTING;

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
        of_variables.push(Wish::for_roots(vec![Root::Variable(demangle_with_casts(symbol))]));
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
    /// Asks until the compiler accepts what is left. An error mostly shows which probe led to it.
    /// If none does, the wishes are halved until one is left.
    fn ask(&mut self, wishes: &[Wish]) -> Result<()> {
        loop {
            let new = self.new_probes(wishes);
            if new.is_empty() {
                return Ok(());
            }
            let mut probes = self.probes.clone();
            probes.asked.extend(new.iter().cloned());
            let rejection = match (self.compile)(&probes) {
                Ok(interface) => {
                    self.probes = probes;
                    self.interface = interface;
                    return Ok(());
                }
                Err(error) if error.rejection_log().is_none() => return Err(error),
                Err(rejection) => rejection,
            };
            let log = rejection.message();
            let mut faults = probes.faults(log);
            faults.retain(|fault| new.contains(fault.probe));
            if new.len() == 1 {
                let error = first_error(log);
                faults.extend(new.iter().map(|probe| Fault { probe, error, is_in_route: false }));
            }
            if faults.is_empty() {
                let (first, second) = wishes.split_at(wishes.len() / 2);
                self.ask(first)?;
                return self.ask(second);
            }
            for fault in faults {
                self.refuse(&fault);
            }
        }
    }

    fn refuse(&mut self, fault: &Fault<'_>) {
        let mut refused = vec![fault.probe.clone()];
        // Asking less is of no use on a route that leads nowhere.
        if fault.is_in_route && matches!(fault.probe.question, Question::About(_)) {
            refused = ways_to_ask(&fault.probe.route);
        }
        for probe in refused {
            self.refusals.entry(probe).or_insert_with(|| without_place(fault.error));
        }
    }

    fn new_probes(&self, wishes: &[Wish]) -> HashSet<Probe> {
        wishes.iter().filter_map(|wish| self.next_probe(wish)).cloned().collect()
    }

    fn next_probe<'a>(&self, wish: &'a Wish) -> Option<&'a Probe> {
        let mut answered: Option<&TypeRoute> = None;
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
    fn is_blocked(&self, route: &TypeRoute) -> bool {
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

fn first_error(log: &str) -> &str {
    log.lines().find(|line| line.contains("error")).unwrap_or(headline(log))
}

/// An error's place may be in a probe, which would mean nothing to the user.
fn without_place(error: &str) -> String {
    let message = split_location(error).map_or(error, |(_, message)| message);
    message.trim_start_matches("error: ").to_owned()
}
