//! The life of an alarm: raised by an upward break, and ended by time, by a fall or by a further break.

use std::num::NonZeroU64;

use super::{Arrival, Track};
use crate::{
    engine::{
        Alarm, Detail, Observer, Outcome,
        alarm::{self, SHOWN_FOR},
    },
    stats::detector::{Break, Direction},
    time::Time,
};

impl Track {
    #[cold]
    pub(super) fn update_alarm(
        &mut self,
        index: usize,
        found: Option<Break>,
        arrival: Arrival,
        observer: &mut impl Observer,
    ) {
        let time = self.history.newest_time().unwrap_or_default();
        let Some(found) = found else {
            let alarm = self.monitors[index].alarm.as_deref();
            let fell_back = alarm.is_some_and(|alarm| alarm.has_fallen_back(&self.history, self.count));
            return self.clear(index, if fell_back { Outcome::FellBack } else { Outcome::NewBaseline }, time, observer);
        };
        if arrival.warm_start {
            return;
        }
        let level = self.monitors[index].level();
        let previous = self.monitors[index]
            .last_change
            .as_deref()
            .map(|&(regime, direction, at)| (regime, direction, (self.count - at) as usize));
        let (evidence, before) = alarm::evidence(found, level, self.settings.window, &self.history, previous);
        self.monitors[index].last_change =
            Some(Box::new((before, found.direction, self.count - evidence.es_after_count as u64)));
        let event = self.event(time, Detail::EsBreak(evidence.clone()));
        let id = event.id.clone();
        self.monitors[index].breaks[found.direction as usize] += 1;
        if found.direction == Direction::Down {
            observer.event(event);
            return self.clear(index, Outcome::FellBack, time, observer);
        }
        self.clear(index, Outcome::Superseded, time, observer);
        observer.event(event);
        let shown_until = arrival.clock.map_or(Time::MIN, |now| now + SHOWN_FOR);
        let monitor = &mut self.monitors[index];
        monitor.clears_at = NonZeroU64::new(self.count + self.settings.clear_after);
        monitor.alarm =
            Some(Box::new(Alarm { id, time, evidence, observation: self.count, before, shown_until, final_es: None }));
    }

    pub(super) fn clear(&mut self, index: usize, outcome: Outcome, time: Time, observer: &mut impl Observer) {
        let monitor = &mut self.monitors[index];
        let (Some(_), Some(alarm)) = (monitor.clears_at.take(), &mut monitor.alarm) else { return };
        let es_after = alarm.es_since(&self.history, self.count);
        alarm.final_es = Some(es_after);
        let (level, es_before, break_id) = (alarm.evidence.level, alarm.evidence.es_before, alarm.id.clone());
        observer.event(self.event(time, Detail::EsBreakCleared { level, break_id, outcome, es_before, es_after }));
    }

    /// ES since the change that raised `alarm`, which shows a crash long before the rolling figure does.
    pub fn es_since_break(&self, alarm: &Alarm) -> f64 {
        alarm.es_since(&self.history, self.count)
    }
}
