//! The marks of an open period, and the loss that they show so far.

use super::Sampler;
use crate::{
    returns::{
        OpenLoss, Sampling,
        facts::{OpenPeriod, Tick},
        is_daily,
    },
    stats::forecast::Marks,
    time::{Span, Time},
};

/// A day's moves are measured between marks at least this far apart, because closer ones mostly show the spread.
const MARK_SPACING: Span = Span::MINUTE.times(5);
/// A mark that is this many usual moves off both of its neighbours is left out of the day's moves.
const SPIKE: f64 = 3.0;

fn median(period: &OpenPeriod) -> f64 {
    let [one, other] = period.earlier_values;
    period.latest.value.clamp(one.min(other), one.max(other))
}

impl Sampler {
    /// The value that the open period at `index` would have if nothing moved, in the terms of its record `first`.
    pub(super) fn start_value(&self, index: usize, first: Tick, sampling: &Sampling) -> f64 {
        let before = index.checked_sub(1).map(|index| self.records.open[index].latest);
        match before.or(self.records.last_close.map(|close| close.tick)) {
            _ if !self.kind.is_level() => 0.0,
            Some(before) => self.carried(before, first.time, sampling),
            None => first.value,
        }
    }

    /// Adds a further record to the open period at `index`. The latest value wins, unless values are summed.
    pub(super) fn mark(&mut self, index: usize, tick: Tick, sampling: &Sampling) {
        let mut period = self.records.open[index];
        let before = period.latest;
        if tick.time >= before.time || !self.kind.is_level() {
            let value = if self.kind.is_level() { tick.value } else { before.value + tick.value };
            period.latest = Tick { time: tick.time.max(before.time), value };
            // A feed that sends each trade twice must not confirm a bad one.
            if tick != before {
                period.step = period.latest.time - before.time;
                period.earlier_values = [before.value, period.earlier_values[0]];
                period.records = period.records.saturating_add(u32::from(tick.time != before.time));
            }
        }
        let is_due = period.sampled.is_none_or(|sampled| before.time - sampled.time >= MARK_SPACING);
        if is_due && tick.time > before.time && self.horizon().is_some_and(is_daily) {
            let steady = Tick { value: median(&period), ..before };
            let usual = self.records.usual_move.get();
            let is_spike = self.change_within(steady, before, sampling).abs() > SPIKE * usual;
            let sample = if is_spike { steady } else { before };
            period.marks = self.marks_up_to(&period, sample, self.close_before_open(), sampling);
            period.sampled = Some(sample);
        }
        self.records.open[index] = period;
    }

    /// The period's moves with the one to `tick` added. `start` is the close before the period.
    pub(super) fn marks_up_to(
        &self,
        period: &OpenPeriod,
        tick: Tick,
        start: Option<Tick>,
        sampling: &Sampling,
    ) -> Marks {
        let mut marks = period.marks;
        match period.sampled {
            Some(sampled) => marks.add(self.change_within(sampled, tick, sampling)),
            None => marks.add(self.change(start.unwrap_or(tick), tick, sampling)),
        }
        marks
    }

    /// Between two values of one period, which for returns and P&L are sums so far.
    fn change_within(&self, earlier: Tick, later: Tick, sampling: &Sampling) -> f64 {
        if self.kind.is_level() { self.change(earlier, later, sampling) } else { later.value - earlier.value }
    }

    /// For each open period, newest first: the time of its latest record, its loss so far, and whether that is a gap.
    pub fn open_losses(&self, sampling: &Sampling) -> impl Iterator<Item = (Time, f64, bool)> {
        let open = &self.records.open;
        open.iter().enumerate().rev().filter_map(move |(index, period)| {
            let before = index.checked_sub(1).map(|before| (open[before].latest, open[before].end));
            let before = before.or(self.records.last_close.map(|close| (close.tick, close.end)));
            let (start, start_end) = before.or((!self.kind.is_level()).then_some((period.latest, period.end)))?;
            let is_gap = self.is_gap(start, period.latest, period.end - start_end, sampling);
            let loss = self.loss_between(start, period.latest, sampling);
            (period.latest.time >= sampling.from).then_some((period.latest.time, loss, is_gap))
        })
    }

    /// The loss so far in the newest open period.
    pub fn open_loss(&self, sampling: &Sampling) -> Option<OpenLoss> {
        let period = self.records.open.last().filter(|period| period.latest.time >= sampling.from)?;
        let start = self.close_before_open().or((!self.kind.is_level()).then_some(period.latest))?;
        let latest = self.loss_between(start, period.latest, sampling);
        // Returns and P&L are not quotes: each one has been made, and the next does not take it back.
        let steady =
            Tick { value: if self.kind.is_level() { median(period) } else { period.latest.value }, ..period.latest };
        let confirmed = match self.is_confirmed(sampling) {
            true if period.records > 1 && steady != period.latest => Some(self.loss_between(start, steady, sampling)),
            true => Some(latest),
            false => None,
        };
        let is_gap = self.is_gap(start, period.latest, period.latest.time - start.time, sampling);
        let marks = period.sampled.map(|_| self.marks_up_to(period, steady, None, sampling));
        let (time, announced) = (period.latest.time, period.announced);
        let gap_since = is_gap.then_some(start.time);
        Some(OpenLoss {
            time,
            period: period.end,
            latest,
            confirmed,
            is_young: period.records <= 3,
            gap_since,
            announced,
            marks,
        })
    }

    /// Whether the newest open period can be judged before it closes.
    pub fn is_confirmed(&self, sampling: &Sampling) -> bool {
        let Some(period) = self.records.open.last() else { return false };
        period.records > 1 || period.has_stood || !self.kind.is_level() && self.is_long(period, sampling)
    }

    /// Whether the open period has one record so far, in a series that has been getting only one a period.
    pub(super) fn may_have_its_close(&self, sampling: &Sampling) -> bool {
        let is_alone = |period: &OpenPeriod| period.records == 1 && !period.has_stood && self.is_long(period, sampling);
        self.records.open.last().is_some_and(is_alone)
            && self.records.last_close.is_some_and(|close| close.records == 1)
    }

    fn is_long(&self, period: &OpenPeriod, sampling: &Sampling) -> bool {
        !period.is_presumed_whole && self.inferred_period(sampling).or(sampling.stated_bar()) > Some(Span::MINUTE)
    }
}
