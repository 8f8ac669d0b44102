//! Turns faults that last into events, so that a webhook can post them. A brief one is routine.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use crate::engine::{DaemonFault, Detail};

/// A fault has ended once it has stayed away this long, so that a source that flaps is reported, and only once.
const ENDED_AFTER: Duration = Duration::from_secs(10);

/// The faults of one cause.
pub struct LastingFaults {
    cause: DaemonFault,
    reported_after: Duration,
    subjects: BTreeMap<String, Fault>,
}

/// A fault that has not yet ended.
struct Fault {
    began: Instant,
    last_seen: Instant,
    is_reported: bool,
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

    /// Takes the subjects' faults, and returns the events that are due. A subject that has been removed has no fault.
    pub fn observe(&mut self, faults: BTreeMap<String, Option<String>>, now: Instant) -> Vec<Detail> {
        let (cause, mut events) = (self.cause, Vec::new());
        for (subject, detail) in faults.into_iter().filter_map(|(subject, fault)| Some((subject, fault?))) {
            let new = Fault { began: now, last_seen: now, is_reported: false };
            let fault = self.subjects.entry(subject.clone()).or_insert(new);
            fault.last_seen = now;
            if !fault.is_reported && now - fault.began >= self.reported_after {
                fault.is_reported = true;
                events.push(Detail::DaemonFault { cause, subject, detail });
            }
        }
        for (subject, fault) in self.subjects.extract_if(.., |_, fault| now - fault.last_seen > ENDED_AFTER) {
            events.extend(fault.is_reported.then_some(Detail::DaemonFaultCleared { cause, subject }));
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The events of 500 seconds, for a source that is down, up or not in the config at each.
    fn events(is_down: impl Fn(u64) -> Option<bool>) -> Vec<(u64, &'static str)> {
        let (mut faults, start) = (LastingFaults::of_sources(), Instant::now());
        let at = |second| {
            let source = is_down(second).map(|is_down| ("feed".to_owned(), is_down.then(String::new)));
            let events = faults.observe(source.into_iter().collect(), start + Duration::from_secs(second));
            events.into_iter().map(move |event| (second, event.name()))
        };
        (0..500).flat_map(at).collect()
    }

    #[test]
    fn a_fault_is_reported_once_it_has_lasted_and_its_end_once_that_has() {
        let down = [0..59, 70..200, 205..300, 400..500];
        let expected = [(130, "daemon_fault"), (310, "daemon_fault_cleared"), (460, "daemon_fault")];
        assert_eq!(events(|second| Some(down.iter().any(|spell| spell.contains(&second)))), expected);
    }

    #[test]
    fn moments_of_health_do_not_hide_a_fault() {
        assert_eq!(events(|second| Some(second % 20 != 19)), [(60, "daemon_fault")]);
    }

    #[test]
    fn removing_a_source_ends_its_fault() {
        let expected = [(60, "daemon_fault"), (110, "daemon_fault_cleared")];
        assert_eq!(events(|second| (second < 100).then_some(true)), expected);
    }
}
