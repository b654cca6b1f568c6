//! Compiles with more and more probes, until every type is measured or has been refused.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Interface, Probes,
    probe::{Detail, PathQuestion, Probe},
    probe_code::ProbeError,
    unknowns::Unknown,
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
/// `variables` are the symbols of further variables to ask about: those that exist only because a
/// kernel's real body uses them, such as instances of a template.
pub(crate) fn in_rounds(
    variables: &[&str],
    compile: impl Fn(&Probes) -> Result<Interface>,
) -> Result<Interface> {
    let mut rounds = Rounds::start(compile)?;
    let mut variable_types = Vec::new();
    for symbol in variables {
        variable_types.push(Unknown::new(Probe::describing_variable(&demangle_with_casts(symbol))));
    }
    for _ in 1..MOST_ROUNDS {
        let mut unknowns = variable_types.clone();
        unknowns.extend_from_slice(&rounds.interface.unknowns);
        if rounds.next_probes(&unknowns).is_empty() {
            break;
        }
        rounds.ask(&unknowns)?;
    }
    Ok(rounds.finish())
}

/// What the rounds have learned so far.
struct Rounds<Compile> {
    compile: Compile,
    /// The probes that the compiler has accepted.
    accepted: Probes,
    /// What was read from the compile with those.
    interface: Interface,
    /// The compiler's message for each probe that it has refused.
    refused: HashMap<Probe, String>,
}

impl<Compile: Fn(&Probes) -> Result<Interface>> Rounds<Compile> {
    /// Runs the first round, in which only the empty bodies ask questions.
    fn start(compile: Compile) -> Result<Self> {
        let mut probes = Probes { parameter_detail: Detail::DefaultValue, asked: BTreeSet::new() };
        let interface = match compile(&probes) {
            // Measuring the type that a parameter points to instantiates it. That can be an error
            // which the real code never meets.
            Err(error) if error.rejection_log().is_some() => {
                probes.parameter_detail = Detail::Name;
                compile(&probes)?
            }
            outcome => outcome?,
        };
        Ok(Self { compile, accepted: probes, interface, refused: HashMap::new() })
    }

    /// Compiles with one new probe for each of `unknowns`. A probe that is refused makes way for
    /// the next best, until the compiler accepts them all or none is left.
    ///
    /// An error mostly shows which probe led to it. If none does, each half is asked on its own.
    fn ask(&mut self, unknowns: &[Unknown]) -> Result<()> {
        loop {
            let new = self.next_probes(unknowns);
            if new.is_empty() {
                return Ok(());
            }
            let mut probes = self.accepted.clone();
            probes.asked.extend(new.iter().cloned());
            let error = match (self.compile)(&probes) {
                Ok(interface) => {
                    self.accepted = probes;
                    self.interface = interface;
                    return Ok(());
                }
                Err(error) => error,
            };
            let Some(log) = error.rejection_log() else { return Err(error) };
            let probe_errors = errors_of_new_probes(&probes, &new, log);
            if probe_errors.is_empty() {
                let (first_half, second_half) = unknowns.split_at(unknowns.len() / 2);
                self.ask(first_half)?;
                return self.ask(second_half);
            }
            for probe_error in &probe_errors {
                self.record_refusal(probe_error);
            }
        }
    }

    fn record_refusal(&mut self, error: &ProbeError<'_>) {
        // If the path or name itself is at fault, asking for less detail would fail too.
        let probes = if error.is_on_own_line {
            error.probe.at_each_detail()
        } else {
            vec![error.probe.clone()]
        };
        for probe in probes {
            self.refused.entry(probe).or_insert_with(|| without_location(error.message));
        }
    }

    fn next_probes(&self, unknowns: &[Unknown]) -> HashSet<Probe> {
        unknowns.iter().filter_map(|unknown| self.next_probe(unknown)).cloned().collect()
    }

    /// The best probe for `unknown` that is still worth a try.
    fn next_probe<'a>(&self, unknown: &'a Unknown) -> Option<&'a Probe> {
        let mut last_answered = None;
        for probe in &unknown.candidates {
            if self.accepted.asked.contains(probe) {
                last_answered = Some(probe);
                continue;
            }
            // Asking for less detail than has been answered would tell nothing new.
            let asks_for_less = !probe.asks_for_bases()
                && last_answered.is_some_and(|answered| answered.has_same_target(probe));
            if !asks_for_less && !self.refused.contains_key(probe) && !self.is_blocked(probe) {
                return Some(probe);
            }
        }
        None
    }

    /// Whether the probe's path goes through a type that could not even be named.
    fn is_blocked(&self, probe: &Probe) -> bool {
        if self.refused.is_empty() {
            return false;
        }
        let Probe::Path { path, .. } = probe else { return false };
        (0..path.members.len()).any(|length| {
            let question = PathQuestion::Describe(Detail::Name);
            self.refused.contains_key(&Probe::Path { path: path.prefix(length), question })
        })
    }

    /// Adds the compiler's own words to each warning about a type that could not be measured.
    fn finish(mut self) -> Interface {
        let mut reasons = HashMap::new();
        for unknown in std::mem::take(&mut self.interface.unknowns) {
            let reason = unknown.candidates.iter().find_map(|probe| self.refused.get(probe));
            if let (Some(subject), Some(reason)) = (unknown.subject, reason) {
                reasons.insert(subject, reason);
            }
        }
        for warning in &mut self.interface.warnings {
            if let Some(reason) = reasons.get(&warning.cause) {
                warning.text += &format!("; the compiler says: {reason}");
            }
        }
        self.interface
    }
}

/// The errors in `log` that can be blamed on one of the `new` probes among `all`.
fn errors_of_new_probes<'a>(
    all: &'a Probes,
    new: &'a HashSet<Probe>,
    log: &'a str,
) -> Vec<ProbeError<'a>> {
    let mut errors = all.errors_in(log);
    errors.retain(|error| new.contains(error.probe));
    // The others have compiled before, so a single new probe is at fault whatever the log shows.
    if new.len() == 1
        && let Some(probe) = new.iter().next()
    {
        errors.push(ProbeError { probe, message: first_error(log), is_on_own_line: false });
    }
    errors
}

fn first_error(log: &str) -> &str {
    log.lines().find(|line| line.contains("error")).unwrap_or(headline(log))
}

/// An error's location may be in a probe, which would mean nothing to the user.
fn without_location(error: &str) -> String {
    let message = split_location(error).map_or(error, |(_, message)| message);
    message.trim_start_matches("error: ").to_owned()
}
