//! Turns faults that last into events, so that a webhook can post them. A brief one is routine.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use crate::engine::{DaemonFault, Detail};

/// A fault has ended once it has stayed away this long, so that a source that flaps is reported once.
const ENDED_AFTER: Duration = Duration::from_secs(10);

/// The faults of one cause.
pub struct LastingFaults {
    cause: DaemonFault,
    reported_after: Duration,
    subjects: BTreeMap<String, Subject>,
}

#[derive(Default)]
struct Subject {
    is_reported: bool,
    /// Since when it has been otherwise than was last reported.
    differs_since: Option<Instant>,
}

impl LastingFaults {
    /// The wait is that of the Prometheus rule.
    pub fn of_sources() -> Self {
        Self { cause: DaemonFault::SourceDown, reported_after: Duration::from_secs(60), subjects: BTreeMap::new() }
    }

    /// The wait is that of the Prometheus rule. A shorter fault may be an export under way.
    pub fn of_positions_files() -> Self {
        Self {
            cause: DaemonFault::PositionsRefused,
            reported_after: Duration::from_secs(120),
            subjects: BTreeMap::new(),
        }
    }

    /// Takes every subject with its fault, if it has one, and returns the events that are due.
    pub fn observe(&mut self, faults: BTreeMap<String, Option<String>>, now: Instant) -> Vec<Detail> {
        self.subjects.retain(|subject, _| faults.contains_key(subject));
        let (cause, mut events) = (self.cause, Vec::new());
        for (subject, fault) in faults {
            let Subject { is_reported, differs_since } = self.subjects.entry(subject.clone()).or_default();
            *differs_since = (fault.is_some() != *is_reported).then(|| differs_since.unwrap_or(now));
            let wait = if *is_reported { ENDED_AFTER } else { self.reported_after };
            if differs_since.take_if(|since| now - *since >= wait).is_some() {
                *is_reported = fault.is_some();
                events.push(match fault {
                    Some(detail) => Detail::DaemonFault { cause, subject, detail },
                    None => Detail::DaemonFaultCleared { cause, subject },
                });
            }
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_reported_once_it_has_lasted_and_its_end_once_that_has() {
        let (mut faults, start) = (LastingFaults::of_sources(), Instant::now());
        let down = [0..59, 70..200, 205..300, 400..470];
        let events = (0..470).flat_map(|second| {
            let fault = down.iter().any(|spell| spell.contains(&second)).then(String::new);
            let events = faults.observe([("feed".to_owned(), fault)].into(), start + Duration::from_secs(second));
            events.into_iter().map(move |event| (second, event.name()))
        });
        let expected = [(130, "daemon_fault"), (310, "daemon_fault_cleared"), (460, "daemon_fault")];
        assert_eq!(events.collect::<Vec<_>>(), expected);
    }
}
