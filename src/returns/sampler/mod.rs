//! The path of one series' records: checked, held if suspect, placed in a period, and turned into losses.
//!
//! Model: a series has one horizon, which is `bar` or else the regular spacing that it warmed up on. Time is cut into
//! periods of that length. A finer record is a mark of the open period, and a period's last value is its close.
//!
//! Nobody can tell a day's only record from its first. A record that comes when closes usually do is presumed to be
//! one, so that it counts at once. If another of the same period follows, the period is reopened.

mod closing;
mod corrections;
mod marks;
mod placement;
mod suspects;

use super::{
    Sampling, Session, Step,
    facts::{Close, OpenPeriod, Records, Tick},
    is_daily,
};
use crate::{
    record::{Kind, Reason, Record, Rejection},
    time::{Span, Time},
};

/// Records that come more often than this are ticks.
const TICK_SPACING: Span = Span::MINUTE.times(15);

/// Why a record is refused, and the cause in words.
type Fault = (Reason, String);

#[derive(Debug, Clone)]
pub struct Sampler {
    kind: Kind,
    records: Records,
    /// The trading session of the latest record, which spares most records a look at the calendar.
    session: Option<Session>,
}

impl Sampler {
    pub fn new(kind: Kind, records: Records) -> Self {
        Self { kind, records, session: None }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    /// The time that one loss spans.
    pub fn horizon(&self) -> Option<Span> {
        self.records.horizon.or(self.records.pace.usual()).filter(|_| !self.records.untimed)
    }

    pub fn newest(&self) -> Option<Tick> {
        self.records.newest
    }

    /// Whether its periods are getting several records each.
    pub fn has_marks(&self) -> bool {
        let is_marked = |period: &OpenPeriod| period.records > 1 || !period.is_presumed_whole;
        self.records.open.last().is_some_and(is_marked)
    }

    /// Whether its open period has had several records, close enough together for minute bars.
    pub fn has_ticks(&self) -> bool {
        self.records.open.last().is_some_and(|period| period.records > 1 && period.step < TICK_SPACING)
    }

    /// Whether its records are now too coarse to enter the window.
    pub fn is_coarse(&self) -> bool {
        self.records.odd_run.is_some_and(|run| run.is_coarse)
    }

    /// Call after the settings change.
    pub fn apply_settings(&mut self, sampling: &Sampling) {
        self.session = None;
        self.records.splits.retain(|own| !sampling.splits.iter().any(|stated| stated.coincides_with(&own.split)));
    }

    /// `arrival` is the clock when the record came, which history does not have.
    #[inline]
    pub fn push(
        &mut self,
        record: Record<'_>,
        arrival: Option<Time>,
        sampling: &Sampling,
        steps: &mut Vec<Step>,
    ) -> Result<(), Rejection> {
        let tick = Tick { time: record.time.unwrap_or_else(|| self.stamp(arrival)), value: record.value };
        if tick.time > sampling.to {
            return Ok(());
        }
        let was_fixed = self.records.horizon.is_some();
        let outcome = self
            .check_value(record.kind, tick, sampling)
            .and_then(|()| self.admit(tick, record.line, arrival, record.time.is_some(), sampling, steps));
        // Each return or P&L without a time is an observation, however quickly the next one follows.
        if record.time.is_none() && !was_fixed && sampling.bar_length(self.kind).is_none() {
            self.records.horizon = None;
        }
        outcome.map_err(|(reason, detail)| Rejection::new(record.line, reason, detail))
    }

    /// Times only rise, so that records without one are never duplicates.
    fn stamp(&mut self, arrival: Option<Time>) -> Time {
        let Records { held, newest, untimed, .. } = &mut self.records;
        // A time that is in doubt must not be borne out by the stamp that follows it.
        let held = held.iter().filter(|held| !held.odd_time || arrival.is_none());
        let latest = held.map(|held| held.tick.time).chain(newest.map(|tick| tick.time)).max();
        *untimed = arrival.is_none();
        match arrival {
            Some(now) => latest.map_or(now, |latest| now.max(latest + Span(1))),
            None => latest.unwrap_or_default() + Span::MINUTE,
        }
    }

    #[inline]
    fn check_value(&mut self, kind: Kind, tick: Tick, sampling: &Sampling) -> Result<(), Fault> {
        if kind != self.kind {
            return Err((Reason::WrongKind, format!("a {} for a series of {}", kind.name(), self.kind.name())));
        }
        if tick.value <= 0.0 && sampling.is_relative(self.kind) {
            let detail = format!(
                "the price {} at {} is not above zero; if it is real, set returns = \"difference\" \
                 (--returns difference)",
                tick.value,
                tick.time.brief()
            );
            return Err((Reason::NonPositivePrice, detail));
        }
        if let Some(hours) = &sampling.hours
            && !self.session.is_some_and(|session| session.holds(tick.time))
        {
            self.session = hours.session_at(tick.time);
            if self.session.is_none() && !self.is_dated_close(tick.time, sampling) {
                return Err((Reason::OutsideHours, format!("{} is outside the trading hours", tick.time)));
            }
        }
        Ok(())
    }

    /// Whether a record with this time is a whole day's close, and not a tick that happens to fall on midnight.
    pub fn is_dated_close(&self, time: Time, sampling: &Sampling) -> bool {
        let stands_apart = |newest: Tick| time - newest.time > Span::HOUR.times(6) || newest.time - time > Span::MINUTE;
        self.records.horizon.is_none_or(is_daily)
            && sampling.calendar(self.kind).is_date(time)
            && self.records.newest.is_none_or(|newest| newest.time == time || stands_apart(newest))
    }

    /// The close that the newest open period is measured from.
    fn close_before_open(&self) -> Option<Tick> {
        match self.records.open[..] {
            [.., before, _] => Some(before.latest),
            _ => self.records.last_close.map(|close: Close| close.tick),
        }
    }

    /// The input has ended: closes every period, and settles a held record without a next one.
    pub fn flush(&mut self, sampling: &Sampling, steps: &mut Vec<Step>) {
        self.settle_held(sampling, steps);
        self.records.leap = None;
        for period in std::mem::take(&mut self.records.open) {
            self.close(&period, true, sampling, steps);
        }
    }
}
