//! What a correction changes in the sampler: the open periods, the latest close and the known splits.

use super::Sampler;
use crate::{
    record::Kind,
    returns::{
        Sampling, Split,
        facts::{Close, KnownSplit, Records, Tick},
    },
    time::{Span, Time},
};

impl Sampler {
    /// The name of the period that holds `time`, or the time itself if each record is a period of no fixed length.
    pub fn period_of(&self, time: Time, sampling: &Sampling) -> Time {
        let length = self.period_length(sampling);
        length.map_or(time, |length| sampling.calendar(self.kind).period_of(time, length))
    }

    /// The length of its periods, if they have one.
    pub fn period_length(&self, sampling: &Sampling) -> Option<Span> {
        self.records.horizon.max(sampling.bar_length(self.kind))
    }

    /// The value at the close before `later`, given the loss between them. NaN if a reset has hidden it.
    pub fn value_before(&self, time: Time, later: Tick, loss: f64, sampling: &Sampling) -> f64 {
        let change = sampling.side.loss(loss);
        let carried = match self.kind {
            Kind::Price => sampling.returns.before(later.value, change),
            _ => later.value - change,
        };
        let value = carried / self.carried(Tick { time, value: 1.0 }, later.time, sampling);
        if value.is_finite() { value } else { f64::NAN }
    }

    /// Amends, or without a value withdraws, the latest record of an open period or a held record.
    ///
    /// Returns the record as it was, if `is_meant` holds for the time of one.
    pub fn correct_unclosed(&mut self, is_meant: impl Fn(Time) -> bool, value: Option<f64>) -> Option<Tick> {
        let Records { held, open, newest, last_close, leap, .. } = &mut self.records;
        if value.is_none()
            && let Some(held) = held.take_if(|held| is_meant(held.tick.time))
        {
            return Some(held.tick);
        }
        let index = open.iter().rposition(|period| is_meant(period.latest.time))?;
        let period = &mut open[index];
        let old = period.latest;
        match value.or((period.records > 1).then_some(period.earlier_values[0])) {
            Some(value) => (period.latest.value, period.earlier_values) = (value, [value; 2]),
            None => _ = open.remove(index),
        }
        *newest = open.last().map(|period| period.latest).or(last_close.map(|close| close.tick));
        *leap = None;
        Some(old)
    }

    /// Follows a change to the closes: `first` is the time of the earliest if that is known, and `last` the latest.
    pub fn correct_closes(&mut self, first: Option<Time>, last: Option<Tick>) {
        let Records { open, newest, last_close, earlier_close, first_close, leap, held, .. } = &mut self.records;
        (*first_close, *leap) = (first, None);
        held.take_if(|held| last.is_some_and(|last| held.tick.time <= last.time));
        if last_close.map(|close| close.tick) == last {
            // Reopening it would go back to a close that may have changed.
            last_close.iter_mut().for_each(|close| close.is_provisional = false);
        } else {
            let end = |tick: Tick| last_close.filter(|old| old.tick.time == tick.time).map_or(tick.time, |old| old.end);
            *last_close = last.map(|tick| Close { end: end(tick), tick, records: 1, is_provisional: false });
        }
        *earlier_close = None;
        *newest = open.last().map(|period| period.latest).or(last);
    }

    /// Adds a split, in place of any other account of it. Returns `false` if the settings state it already.
    pub fn declare_split(&mut self, split: Split, sampling: &Sampling) -> bool {
        let is_new = !sampling.splits.iter().any(|stated| stated.coincides_with(&split));
        if is_new {
            self.records.splits.retain(|known| !known.split.coincides_with(&split));
            self.records.splits.push(KnownSplit { split, is_suspected: false });
        }
        is_new
    }

    /// Takes on the splits that another reading of the same series found, where this one knows of none.
    pub fn learn_splits(&mut self, other: &Self) {
        for found in &other.records.splits {
            if !self.records.splits.iter().any(|known| known.split.coincides_with(&found.split)) {
                self.records.splits.push(*found);
            }
        }
    }
}
