//! From a finished bar, or a record that is in none, to its loss.

use super::{Gap, Loss, Sampler, Step};
use crate::{
    record::{Kind, MAX_MAGNITUDE},
    returns::{
        Sampling,
        bars::{Point, bar_end},
        split::restated,
    },
    time::{Span, Time},
};

impl Sampler {
    #[inline(always)]
    pub(super) fn finish(&mut self, point: Point, sampling: &Sampling, emit: &mut impl FnMut(Step)) {
        let (is_level, previous) = (self.kind.is_level(), self.previous.replace(point));
        let spacing = previous.map(|previous| point.slot - previous.slot);
        let long = is_level && spacing.is_some_and(|spacing| self.pace.is_exceeded(spacing, sampling.gap_multiple));
        if let Some(spacing) = spacing {
            self.pace.observe(spacing);
        }
        match previous {
            _ if point.time < sampling.from => {}
            _ if !is_level => emit(Step::Loss(self.loss(point, point.value, None, sampling))),
            Some(previous) => self.difference(previous, point, long, sampling, emit),
            None => {}
        }
    }

    #[inline(always)]
    fn loss(&self, point: Point, change: f64, price_ratio: Option<f64>, sampling: &Sampling) -> Loss {
        let loss = sampling.side.loss(change).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE);
        Loss { time: point.time, loss, horizon: self.horizon(), announced: point.announced, price_ratio }
    }

    /// Of two prices or running totals, which may lie a `long` way apart.
    #[inline(always)]
    fn difference(&self, previous: Point, point: Point, long: bool, sampling: &Sampling, emit: &mut impl FnMut(Step)) {
        let (change, price_ratio, looks_like_reset) = match &sampling.daily_reset {
            _ if self.kind == Kind::Price => {
                let before = restated(previous.value, previous.time, point.time, &sampling.splits);
                let price_ratio = self.needs_positive(sampling).then(|| point.value / before);
                (sampling.returns.between(before, point.value), price_ratio, false)
            }
            Some(reset) if reset.falls_between(previous.time, point.time) => (point.value, None, false),
            Some(_) => (point.value - previous.value, None, false),
            None => (point.value - previous.value, None, self.looks_like_reset(previous, point)),
        };
        let loss = self.loss(point, change, price_ratio, sampling);
        if long || looks_like_reset || self.spans_a_close(previous.time, point.time, sampling) {
            emit(Step::Gap(Gap { loss, since: previous.time, looks_like_reset }));
        } else {
            emit(Step::Loss(loss));
        }
    }

    fn looks_like_reset(&self, previous: Point, point: Point) -> bool {
        let day = |point: Point| bar_end(point.time, Span::DAY);
        self.horizon().is_some_and(|horizon| horizon <= Span::HOUR)
            && day(previous) != day(point)
            && point.value.abs() < 0.2 * previous.value.abs()
    }

    #[inline(always)]
    fn spans_a_close(&self, earlier: Time, later: Time, sampling: &Sampling) -> bool {
        let Some(hours) = &sampling.hours else { return false };
        let daily = sampling.bar_length(self.kind).max(self.horizon()) >= Some(Span::DAY);
        !daily
            && !self.session.is_some_and(|session| session.holds(earlier) && session.holds(later))
            && hours.open_since(later).is_some_and(|open| earlier < open)
    }
}
