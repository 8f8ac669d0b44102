//! History for a series that has had records already.
//!
//! The files are read into a series of their own, as if they were all there is. At the end of the warm start the two
//! pasts are merged. Where both have a close the files' wins, unless an operator has corrected it.

use std::collections::BTreeMap;

use super::{Output, Series, corrections::KeptClose};
use crate::{
    engine::{Context, Correction, Detail, Move, breadth::Fleets, risk::Cause},
    record::Record,
    returns::{Tick, is_intraday},
    time::{Span, Time},
};

impl Series {
    /// Says whether the record is from the time that it has had already, and so needs nothing more.
    #[cold]
    pub(super) fn take_as_backfill(&mut self, record: Record<'_>, output: &mut Output<'_>) -> bool {
        let Some(newest) = self.sampler.newest().filter(|_| output.context.arrival.warm_start) else { return false };
        // A date's close stands for that day's ticks, though they came later in the day.
        let is_past = record.time.is_some_and(|time| time <= newest.time);
        if is_past && record.kind == self.risk.kind() {
            let (name, role, settings) = (self.risk.name(), &self.role, self.risk.settings());
            let empty = || Box::new(Self::new(name, record.kind, role.clone(), settings.clone()));
            let backfill = self.backfill.get_or_insert_with(empty);
            quietly(output, |output| _ = backfill.take(record, output));
        }
        is_past && record.kind == self.risk.kind()
    }

    /// Returns the earliest time at which its past changed.
    pub(super) fn merge_backfill(&mut self, output: &mut Output<'_>) -> Time {
        let Some(mut files) = self.backfill.take() else { return Time::MAX };
        quietly(output, |output| _ = files.flush(output));
        let (own, theirs) = (self.sampler.records().horizon, files.sampler.records().horizon);
        let begins_earlier = files.first_time() < self.first_time();
        let is_coarser = theirs > own && self.sampling().bar.is_none();
        if begins_earlier && (own.is_none() || is_coarser) {
            self.continue_from(*files, output);
            return Time::MIN;
        }
        let spacing = |series: &Self| series.sampler.horizon().map(|it| it.max(Span::MILLISECOND));
        if let Some((own, theirs)) = spacing(self).zip(spacing(&files)).filter(|(own, theirs)| *theirs >= own.times(2))
        {
            if files.sampler.records().horizon.is_some() {
                let advice = format!("the history is {theirs} apart and the horizon is {own}, so it is not used");
                let time = files.last_time().unwrap_or_default();
                output.context.observer.event(self.risk.warning(time, "coarse_history", advice));
            }
            return Time::MAX;
        }
        let revision = self.risk.revision;
        let changed_from = self.merge_closes(&files, &mut output.context);
        self.risk.add_stressed(files.risk.stressed().to_vec());
        if self.risk.revision == revision { Time::MAX } else { changed_from.min(self.last_time().unwrap_or_default()) }
    }

    /// Whether it has minutes of prices, and history is waiting that might give it a longer horizon.
    pub(in crate::engine) fn may_become_coarser(&self) -> bool {
        let is_default = self.sampling().bar.is_none()
            && self.risk.settings().also_watch.as_ref().is_none_or(|it| it.contains(&Span::MINUTE));
        self.backfill.is_some()
            && is_default
            && self.sampler.period_length(self.sampling()) == Some(Span::MINUTE)
            && is_intraday(self.sampler.horizon())
    }

    fn first_time(&self) -> Time {
        let records = self.sampler.records();
        let open = records.open.first().map(|open| open.latest.time);
        records.first_close.or(self.risk.history().oldest_time()).or(open).unwrap_or(Time::MAX)
    }

    /// Becomes what it would have been had the files come before its own records.
    fn continue_from(&mut self, mut files: Self, output: &mut Output<'_>) {
        let open = self.sampler.records().open.iter().map(|open| open.latest);
        let own = self.closes().into_iter().map(|close| close.tick).chain(open).filter(|tick| !tick.value.is_nan());
        let (kind, end) = (self.risk.kind(), files.last_time());
        quietly(output, |output| {
            for Tick { time, value } in own.filter(|tick| Some(tick.time) > end) {
                _ = files.take(Record { series: "", time: Some(time), kind, value, line: 0 }, output);
            }
            if !files.sampler.has_marks() {
                files.flush(output);
            }
        });
        self.risk.assume_horizon(files.risk.horizon());
        self.risk.restate(Vec::new(), Cause::Revision, &mut output.context);
        self.risk.restate(files.risk.history().moves(), Cause::Revision, &mut output.context);
        self.risk.add_stressed(files.risk.stressed().to_vec());
        self.sampler = files.sampler;
    }

    fn merge_closes(&mut self, files: &Self, context: &mut Context<'_>) -> Time {
        let (own, sampling) = (self.closes(), self.sampling());
        // Jitter can put two regular closes in one period, so the second goes by its own time.
        let period_of = |time| self.sampler.period_of(time, sampling);
        let mut merged = BTreeMap::<Time, KeptClose>::new();
        for &close in &own {
            let period = period_of(close.tick.time);
            merged.insert(if merged.contains_key(&period) { close.tick.time } else { period }, close);
        }
        let is_open = |period| self.sampler.records().open.iter().any(|open| period_of(open.latest.time) <= period);
        let is_corrected = |period| self.corrected.iter().any(|&time| period_of(time) == period);
        // What it has forgotten, it has no room for.
        let kept_from =
            own.first().filter(|_| self.risk.history().is_full()).map_or(Time::MIN, |first| first.tick.time);
        let mut changed = Vec::new();
        for KeptClose { tick, .. } in files.closes() {
            let exact = own.binary_search_by_key(&tick.time, |close| close.tick.time).is_ok();
            let period = period_of(tick.time);
            let key = if exact && merged.contains_key(&tick.time) { tick.time } else { period };
            if tick.value.is_nan() || tick.time <= kept_from || is_open(period) || is_corrected(period) {
                continue;
            }
            match merged.get_mut(&key) {
                // Files that end within a period have only a part of it.
                Some(close)
                    if close.tick.time > tick.time && !sampling.calendar(self.risk.kind()).is_date(tick.time) => {}
                Some(close) if close.tick.value.is_nan() => {}
                Some(close) if (close.tick.value - tick.value).abs() <= 1e-9 * (tick.value.abs() + self.noise()) => {}
                Some(close) => {
                    close.tick.value = tick.value;
                    changed.push(close.tick.time);
                }
                None => {
                    merged.insert(key, KeptClose { tick, origin: None });
                    changed.push(tick.time);
                }
            }
        }
        let Some(&changed_from) = changed.first() else { return Time::MAX };
        let (closes, mut corrected): (Vec<KeptClose>, _) = (merged.into_values().collect(), self.clone());
        corrected.sampler.learn_splits(&files.sampler);
        let moves = corrected.moves_of(&closes, self.risk.settings(), |_, later| changed.binary_search(&later).is_ok());
        let Some(moves): Option<Vec<Move>> = moves else { return Time::MAX };
        *self = corrected;
        let overlap = changed.iter().find(|&&time| own.first().is_some_and(|first| time >= first.tick.time));
        if let Some((&corrected_time, now)) = overlap.zip(context.arrival.clock) {
            let (correction, old_value, new_value) = (Correction::History, None, None);
            let detail = Detail::RecordCorrected { correction, corrected_time, old_value, new_value };
            context.observer.event(self.risk.event(now, detail));
        }
        self.replace_closes(&closes, moves, context);
        changed_from
    }

    /// A size beside which rounding in the closes that were worked out is nothing.
    fn noise(&self) -> f64 {
        if self.sampling().is_relative(self.risk.kind()) { 0.0 } else { self.sampler.records().usual_move.size }
    }
}

/// Runs `work` with an output that nobody hears.
fn quietly(output: &mut Output<'_>, work: impl FnOnce(&mut Output<'_>)) {
    let context = Context { arrival: output.context.arrival, observer: &mut Vec::new() };
    work(&mut Output { context, tally: None, fleets: &mut Fleets::ignored(), steps: output.steps });
}
