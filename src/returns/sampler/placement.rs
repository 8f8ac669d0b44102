//! Which period a record belongs to, and whether it comes in time for it.

use super::{Fault, Sampler};
use crate::{
    record::Reason,
    returns::{
        Notice, Sampling, Step,
        facts::{Close, OpenPeriod, Tick},
        is_daily,
    },
    time::{Span, Time},
};

/// Daily closes come within this of the same time of day, which allows for summer time.
const CLOSE_TOLERANCE: Span = Span::HOUR.times(2);

#[derive(Debug, Clone, Copy)]
pub enum Place {
    /// It is a period by itself, as a return without bars is.
    Whole,
    /// In the period that ends then.
    Period(Time),
    /// In the bar that ends then, as the presumed close of a longer period.
    PresumedClose(Time),
    /// In the latest period, which was presumed to be complete and in fact ends then.
    Continued(Time),
    /// It is the official close of the open period, and replaces its marks.
    DatedClose,
}

impl Sampler {
    /// The horizon, if it is longer than a bar and so may get marks.
    pub(super) fn inferred_period(&self, sampling: &Sampling) -> Option<Span> {
        let bar = sampling.bar_length(self.kind);
        self.records.horizon.filter(|&horizon| sampling.bar.is_none() && Some(horizon) > bar)
    }

    /// `None` if the record is out of order.
    #[inline]
    pub(super) fn place(&self, tick: Tick, sampling: &Sampling) -> Option<Place> {
        let place = self.find_place(tick.time, sampling);
        let Some(newest) = self.records.newest else { return Some(place) };
        let closed = self.records.last_close.map_or(Time::MIN, |close| close.end);
        let is_in_time = match place {
            Place::DatedClose | Place::Continued(_) => true,
            _ if sampling.bar_length(self.kind).is_none() && tick.time <= newest.time => false,
            Place::Whole => tick.time >= closed,
            Place::Period(end) | Place::PresumedClose(end) => {
                end > closed && (tick.time >= newest.time || end + sampling.lateness > newest.time)
            }
        };
        is_in_time.then_some(place)
    }

    #[inline]
    fn find_place(&self, time: Time, sampling: &Sampling) -> Place {
        let open = self.records.open.last();
        if let Some(open) = open.filter(|open| !open.is_presumed_whole && (open.latest.time..open.end).contains(&time))
        {
            return Place::Period(open.end);
        }
        let (bar, inferred) = (sampling.bar_length(self.kind), self.inferred_period(sampling));
        let Some(length) = inferred.or(bar) else { return Place::Whole };
        let end_of = |time| self.period_end(time, length, sampling);
        let latest = open.map(|open| (open.latest.time, open.records, open.is_presumed_whole));
        let latest = latest.or(self.records.last_close.map(|it| (it.tick.time, it.records, it.is_provisional)));
        let Some((latest_time, latest_records, may_continue)) = latest else { return Place::Period(end_of(time)) };

        let spacing = time - latest_time;
        // Regular records may straddle the edge of a period, so only one that is clearly finer shares it.
        let is_finer = spacing < if length == Span::DAY { Span::HOUR.times(23) } else { Span(length.0 / 5 * 3) };
        if (is_finer || inferred.is_none()) && (may_continue || spacing < Span::ZERO) {
            let shares_period = end_of(time) == end_of(latest_time);
            if shares_period && may_continue && spacing > Span::ZERO {
                return Place::Continued(end_of(time));
            }
            if shares_period && spacing < Span::ZERO && open.is_some() && length == Span::DAY {
                return if self.is_dated_close(time, sampling) {
                    Place::DatedClose
                } else {
                    Place::Period(end_of(time))
                };
            }
        }
        let is_usual_hour = || {
            let offset = Span(spacing.0.rem_euclid(Span::DAY.0));
            spacing == length || !is_daily(length) || offset.min(Span(Span::DAY.0 - offset.0)) <= CLOSE_TOLERANCE
        };
        let is_close = || {
            let repeats_close = spacing == Span::ZERO && may_continue;
            repeats_close
                || !is_finer && (latest_records == 1 && is_usual_hour() || self.is_dated_close(time, sampling))
        };
        match bar {
            _ if inferred.is_none() || self.records.expects_marks || !is_close() => Place::Period(end_of(time)),
            Some(bar) => Place::PresumedClose(time.floor(bar) + bar),
            None => Place::Whole,
        }
    }

    #[inline(never)]
    pub(super) fn period_end(&self, time: Time, length: Span, sampling: &Sampling) -> Time {
        sampling.calendar(self.kind).period_end(time, length)
    }

    /// Why [`Self::place`] has no place for the record.
    #[cold]
    pub(super) fn misplaced(&self, tick: Tick) -> Fault {
        out_of_order(tick, self.records.newest.unwrap_or(tick))
    }

    /// Puts a record that has passed every check in its place.
    #[inline]
    pub(super) fn take(
        &mut self,
        tick: Tick,
        place: Place,
        announced: bool,
        sampling: &Sampling,
        steps: &mut Vec<Step>,
    ) {
        steps.push(Step::Accepted(tick.time));
        self.note_step(tick, sampling);
        let end = match place {
            Place::Whole => {
                self.close_ended_by(Time::MAX, sampling, steps);
                let is_provisional = self.inferred_period(sampling).is_some();
                let close = Close { end: tick.time, tick, records: 1, is_provisional };
                return self.take_close(close, announced, None, sampling, steps);
            }
            Place::DatedClose => {
                let latest = self.records.open.last_mut().map(|open| &mut open.latest);
                latest.into_iter().chain(&mut self.records.newest).for_each(|last| last.value = tick.value);
                return self.flush(sampling, steps);
            }
            Place::Continued(end) => self.continue_period(end, tick.time, sampling, steps),
            Place::Period(end) | Place::PresumedClose(end) => end,
        };
        self.close_ended_by(tick.time - sampling.lateness, sampling, steps);
        let after = self.records.open.iter().rposition(|open| open.end <= end).map_or(0, |index| index + 1);
        let index = match after.checked_sub(1).filter(|&index| self.records.open[index].end == end) {
            Some(index) => {
                self.mark(index, tick, sampling);
                index
            }
            None => {
                let period = OpenPeriod::new(end, tick, self.start_value(after, tick, sampling));
                let is_presumed_whole = matches!(place, Place::PresumedClose(_));
                self.records.open.insert(after, OpenPeriod { is_presumed_whole, ..period });
                after
            }
        };
        self.records.open[index].announced |= announced;
        steps.push(Step::Mark);
    }

    #[inline]
    fn note_step(&mut self, tick: Tick, sampling: &Sampling) {
        let records = &mut self.records;
        let step = records.newest.map(|last| tick.time - last.time);
        if step.is_none_or(|step| step >= Span::ZERO) {
            records.newest = Some(tick);
        }
        if let (Some(step), Some(bar), false) = (step, sampling.bar_length(self.kind), records.is_off_grid) {
            records.is_off_grid = step != bar && (step < bar || step.0 % bar.0 != 0);
            records.steps_on_grid = records.steps_on_grid.saturating_add(1);
        }
    }

    /// Lets the latest period run to `end`, reopening it if it has closed.
    #[cold]
    fn continue_period(&mut self, end: Time, time: Time, sampling: &Sampling, steps: &mut Vec<Step>) -> Time {
        if self.records.open.is_empty()
            && let Some(close) = std::mem::replace(&mut self.records.last_close, self.records.earlier_close.take())
        {
            steps.push(Step::Reopened { time: close.tick.time, end });
            self.records.is_delayed |= close.end == end;
            self.records.expects_marks |= self.inferred_period(sampling).is_some_and(|length| !is_daily(length));
            let mut period = OpenPeriod::new(end, close.tick, self.start_value(0, close.tick, sampling));
            // A whole day's return or P&L would count twice beside its parts.
            if !self.kind.is_level() && close.records == 1 && sampling.calendar(self.kind).is_date(close.tick.time) {
                period.latest.value = 0.0;
            }
            self.records.open.push(OpenPeriod { records: close.records, ..period });
        }
        if self.inferred_period(sampling) > Some(Span::DAY) && self.records.last_close.is_some_and(|it| it.records == 1)
        {
            steps.push(Step::Notice(Notice::Finer { time }));
        }
        if let Some(open) = self.records.open.last_mut() {
            (open.end, open.is_presumed_whole) = (end, false);
        }
        end
    }
}

#[cold]
pub fn out_of_order(tick: Tick, newest: Tick) -> Fault {
    let time = tick.time.brief();
    if tick.time == newest.time && tick.value == newest.value {
        (Reason::Duplicate, format!("the record for {time} is repeated"))
    } else if tick.time == newest.time {
        let (value, first) = (tick.value, newest.value);
        (Reason::Conflict, format!("{value} for {time} differs from the {first} that came first"))
    } else if tick.time < newest.time {
        (Reason::Late, format!("{time} comes after {}", newest.time.brief()))
    } else {
        (Reason::Late, format!("the bar for {time} has closed; a longer `lateness` would wait for it"))
    }
}
