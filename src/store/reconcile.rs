//! Matches the events that replaying the log gives with those that the journal has already.
//!
//! The two differ after a crash that came before the journal was written, and after an upgrade that changed what the
//! engine finds. So they are matched by id, and never by count. What was published stands: an alarm that a new detector
//! does not raise is reinstated, and one that it raises at another time is not told of again.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_128;

use crate::{
    engine::{BreakEvidence, Detail, Event, EventId},
    stats::detector::Direction,
    time::Time,
};

#[derive(Default)]
pub struct Reconciler {
    /// How often each id is in the journal and has yet to be replayed. Hashes keep the map small.
    awaited: HashMap<u128, u32>,
    /// The journal's breaks and their ends, by series and in order.
    published: HashMap<SmolStr, Vec<Event>>,
    /// How many of the first replayed events were published and have since aged out of the journal.
    pub aged_out: u64,
    unpublished: Vec<Event>,
}

pub struct Reconciled {
    /// The events that nobody has been told of.
    pub unpublished: Vec<Event>,
    /// The published breaks and ends of alarms that the engine lacks.
    pub to_reinstate: Vec<Event>,
}

impl Reconciler {
    /// Takes a line that the journal has had since the snapshot.
    pub fn journalled(&mut self, line: &[u8]) {
        #[derive(Deserialize)]
        struct Heading<'a> {
            id: &'a str,
            event: &'a str,
        }
        let Ok(Heading { id, event }) = serde_json::from_slice(line) else { return };
        *self.awaited.entry(xxh3_128(id.as_bytes())).or_default() += 1;
        if matches!(event, "es_break" | "es_break_cleared")
            && let Ok(event) = serde_json::from_slice::<Event>(line)
        {
            self.published.entry(event.series.clone()).or_default().push(event);
        }
    }

    pub fn replayed(&mut self, event: Event) {
        if self.aged_out > 0 {
            self.aged_out -= 1;
            return;
        }
        match self.awaited.get_mut(&hash(&event.id)) {
            Some(count @ 1..) => *count -= 1,
            _ => self.unpublished.push(event),
        }
    }

    pub fn finish(self) -> Reconciled {
        let Self { awaited, published, mut unpublished, .. } = self;
        let was_replayed = |event: &Event| awaited.get(&hash(&event.id)) == Some(&0);
        let (mut repeats, mut paired) = (HashSet::default(), HashSet::default());
        unpublished.retain(|event| {
            let mut own = published.get(&event.series).into_iter().flatten();
            match ended_alarm(event) {
                Some(alarm) => !repeats.contains(&hash(alarm)) && !own.any(|it| ended_alarm(it) == Some(alarm)),
                None => {
                    // A published break stands in for one of the new detector's, and no more.
                    let is_repeat =
                        own.any(|it| !was_replayed(it) && is_same_change(it, event) && paired.insert(hash(&it.id)));
                    repeats.extend(is_repeat.then(|| hash(&event.id)));
                    !is_repeat
                }
            }
        });

        // An alarm that the engine has, and that is published, must not give way to an earlier one.
        let mut latest_rise = HashMap::<_, Time>::default();
        for event in published.values().flatten().filter(|event| was_replayed(event)).chain(&unpublished) {
            if let Detail::EsBreak(evidence) = &event.detail
                && evidence.direction == Direction::Up
            {
                let latest = latest_rise.entry((&event.series, evidence.level.get().to_bits())).or_insert(event.time);
                *latest = event.time.max(*latest);
            }
        }
        let is_lacking = |event: &&Event| match &event.detail {
            Detail::EsBreak(evidence) if evidence.direction == Direction::Down => false,
            Detail::EsBreak(BreakEvidence { level, .. }) | Detail::EsBreakCleared { level, .. } => {
                let latest = latest_rise.get(&(&event.series, level.get().to_bits()));
                !was_replayed(event) && latest.is_none_or(|&latest| latest < event.time)
            }
            _ => false,
        };
        let to_reinstate = published.values().flatten().filter(is_lacking).cloned().collect();
        Reconciled { unpublished, to_reinstate }
    }
}

fn hash(id: &EventId) -> u128 {
    xxh3_128(id.0.as_bytes())
}

fn ended_alarm(event: &Event) -> Option<&EventId> {
    if let Detail::EsBreakCleared { break_id, .. } = &event.detail { Some(break_id) } else { None }
}

/// Two detectors' breaks tell of one change if their losses overlap, or if one comes during the other's alarm.
fn is_same_change(published: &Event, replayed: &Event) -> bool {
    let (Detail::EsBreak(old), Detail::EsBreak(new)) = (&published.detail, &replayed.detail) else { return false };
    let overlap = old.change_time <= replayed.time && new.change_time <= published.time;
    let is_near = published.observation.abs_diff(replayed.observation) <= published.settings.clear_after;
    (old.level, old.direction) == (new.level, new.direction) && (overlap || is_near && !new.outgrows(old))
}
