//! Turns a series' risk into facts and a cache, and back.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};

use super::RiskState;
use crate::{
    engine::{
        Arrival, CHARTED, Context, History, Measure, Move, Settings, TimedLoss,
        facts::{Cache, LevelRecord, Past, Progress, Role, SeriesFacts},
    },
    returns::{Loss, OpenLoss, is_intraday},
    stats::{
        detector::{self, Detector},
        forecast::{self, Forecaster},
        ring::Ring,
        shape::{self, DailyShape},
    },
    time::Time,
};

/// The algorithms' state after `count` losses.
#[derive(Serialize, Deserialize)]
struct Derived<'a> {
    count: u64,
    intraday: bool,
    shape: Cow<'a, Option<Box<DailyShape>>>,
    forecaster: Cow<'a, Forecaster>,
    earlier_forecasters: Cow<'a, [(Time, Forecaster)]>,
    detectors: Vec<(Cow<'a, Detector>, serde_bytes::ByteBuf)>,
}

/// Each algorithm raises its version when its state or the meaning of that changes.
fn fingerprint() -> String {
    format!("detector {}, forecast {}, shape {}", detector::VERSION, forecast::VERSION, shape::VERSION)
}

impl RiskState {
    pub(in crate::engine) fn progress(&self) -> Progress {
        let newest_move = self.history.moves_newest_first().next().map_or(Time::MIN, |newest| newest.time);
        Progress { revision: self.revision, count: self.count, newest_move }
    }

    /// Whether all that it has done since then is to add losses that it still keeps.
    pub(in crate::engine) fn continues(&self, earlier: Progress) -> bool {
        earlier.revision == self.revision && self.count - earlier.count < self.history.losses.len().max(1) as u64
    }

    /// Fills in its part of `facts`: everything, or without a cache what has come since `earlier`.
    pub(in crate::engine) fn store(&self, earlier: Option<Progress>, facts: &mut SeriesFacts) {
        let after = earlier.map_or(Time::MIN, |earlier| earlier.newest_move);
        let (gaps, losses): (Vec<Move>, _) = self.history.moves_after(after).into_iter().partition(|it| it.is_gap);
        let timed = |Move { time, loss, .. }| TimedLoss { time, loss };
        facts.past = Past {
            gaps: gaps.into_iter().map(timed).collect(),
            marks: self.history.marks.iter().copied().filter(|entry| entry.0 > after).collect(),
            unbroken_from: Some(self.history.unbroken_from).filter(|&time| time > Time::MIN),
            stressed: self.stressed[self.stressed.partition_point(|entry| entry.time <= after)..].to_vec(),
            ..Past::of(losses.into_iter().map(timed))
        };
        (facts.count, facts.horizon, facts.period_loss) = (self.count, self.horizon, self.period_loss);
        (facts.loss_offset, facts.as_held, facts.es_before_trades) =
            (self.loss_offset, self.as_held.clone(), self.es_before_trades);
        facts.watched = self.watched;
        facts.levels = self.monitors.iter().map(|monitor| monitor.record.clone()).collect();
        (facts.limits, facts.shocks, facts.needs_review) =
            (self.limits.clone(), self.shocks.clone(), self.needs_review);
        if earlier.is_none() {
            let trail = |trail: &Ring<u8>| trail.newest_slices(CHARTED).concat().into();
            let detectors = self.monitors.iter().map(|it| (Cow::Borrowed(&it.detector), trail(&it.trail))).collect();
            let (shape, forecaster) = (Cow::Borrowed(&self.shape), Cow::Borrowed(&self.forecaster));
            let earlier_forecasters = Cow::Borrowed(&self.earlier_forecasters[..]);
            let derived = Derived {
                count: self.count,
                intraday: self.intraday,
                shape,
                forecaster,
                earlier_forecasters,
                detectors,
            };
            facts.cache = Cache::of(fingerprint(), &derived);
        }
    }

    pub(in crate::engine) fn restore(facts: SeriesFacts, settings: Arc<Settings>, open: Option<OpenLoss>) -> Self {
        let mut state = Self::new(facts.name, facts.kind, facts.role == Role::Book, settings);
        let losses: Vec<TimedLoss> = facts.past.timed_losses().collect();
        let count = facts.count.max(losses.len() as u64);
        let derived = facts.cache.and_then(|cache| cache.open::<Derived<'_>>(&fingerprint()));
        let derived = derived.filter(|derived| state.can_use(derived, count, losses.len()));
        (state.horizon, state.count) = (facts.horizon, derived.as_ref().map_or(count, |derived| derived.count));
        state.intraday = derived.as_ref().map_or(is_intraday(facts.horizon), |derived| derived.intraday);

        let (seen, unseen) = losses.split_at(losses.len() - (count - state.count) as usize);
        let marks_at = |time: Time| {
            facts.past.marks.binary_search_by_key(&time, |entry| entry.0).ok().map(|index| facts.past.marks[index].1)
        };
        state.history = History::new(state.retention(false));
        seen.iter().for_each(|&entry| state.keep(entry, marks_at(entry.time)));
        state.start_from(state.history.clone());
        let is_cached = derived.is_some();
        if let Some(Derived { shape, forecaster, earlier_forecasters, detectors, .. }) = derived {
            (state.shape, state.forecaster) = (shape.into_owned(), forecaster.into_owned());
            state.earlier_forecasters = earlier_forecasters.into_owned();
            for (monitor, (detector, trail)) in state.monitors.iter_mut().zip(detectors) {
                (monitor.detector, monitor.trail) = (detector.into_owned(), Ring::of(CHARTED, trail.into_vec()));
            }
        }
        // The facts already hold what these losses led to.
        let mut unheard = Context { arrival: Arrival::default(), observer: &mut Vec::new() };
        for &TimedLoss { time, loss } in unseen {
            let step = Loss { marks: marks_at(time), ..Loss::plain(time, loss) };
            let factor = state.learn_shape(&step);
            state.analyse(&step, factor, &mut unheard);
        }

        facts.past.gaps.iter().for_each(|&gap| state.history.push_gap(gap));
        state.history.unbroken_from = facts.past.unbroken_from.unwrap_or(Time::MIN);
        for monitor in &mut state.monitors {
            let record = facts.levels.iter().find(|record| record.level == monitor.level());
            monitor.record = record.cloned().unwrap_or_else(|| LevelRecord::new(monitor.level()));
        }
        (state.stressed, state.shocks, state.needs_review) = (facts.past.stressed, facts.shocks, facts.needs_review);
        (state.limits, state.watched) = (facts.limits, facts.watched);
        state.limits.truncate(Measure::ALL.len());
        if !is_cached {
            state.rebuild();
        }
        (state.period_loss, state.loss_offset) = (facts.period_loss, facts.loss_offset);
        (state.as_held, state.es_before_trades) = (facts.as_held, facts.es_before_trades);
        state.open_day = open.and_then(|open| open.confirmed.zip(open.marks));
        state
    }

    /// Whether the cache is for these settings, and the losses since it was taken are all at hand.
    fn can_use(&self, derived: &Derived<'_>, count: u64, kept: usize) -> bool {
        let wanted = self.settings.levels.iter().map(|&level| self.settings.detector(level, derived.intraday));
        count.checked_sub(derived.count).is_some_and(|unseen| unseen <= kept as u64)
            && wanted.eq(derived.detectors.iter().map(|(detector, _)| detector.settings()))
    }
}
