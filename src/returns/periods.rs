//! How time is cut into periods: by the clock within a day, and by a local calendar from a day on.

use jiff::{
    ToSpan,
    civil::{self, Date},
    tz::TimeZone,
};

use super::{DailyTime, Hours, calendar::instant};
use crate::time::{Span, Time};

/// What ends a day.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Calendar<'a> {
    Utc,
    /// The close, which belongs to the day that it ends.
    Hours(&'a Hours),
    /// A stated time, which belongs to the day that it ends unless it is midnight.
    DayEnds(&'a DailyTime),
    /// The reset of a running total, which belongs to the day that it begins.
    Reset(&'a DailyTime),
}

/// Lengths that stand for a number of calendar months.
const MONTHS: [(i64, i32); 4] = [(31, 1), (92, 3), (183, 6), (365, 12)];

impl Calendar<'_> {
    /// The name of the period that holds `time`: its start, or for a day its date, as midnight UTC.
    #[inline]
    pub fn period_of(self, time: Time, length: Span) -> Time {
        if length < Span::DAY { time.floor(length) } else { self.long_period_of(time, length) }
    }

    fn long_period_of(self, time: Time, length: Span) -> Time {
        let day = self.day_of(time);
        if length == Span::DAY {
            return day;
        }
        match months_in(length) {
            Some(months) => month_start(day, months, 0).unwrap_or(day),
            None => day.floor(length),
        }
    }

    /// The first instant after the period that holds `time`.
    #[inline]
    pub fn period_end(self, time: Time, length: Span) -> Time {
        let start = self.period_of(time, length);
        let next = months_in(length).and_then(|months| month_start(start, months, months)).unwrap_or(start + length);
        let is_local = self.zone().is_some() && length.0 % Span::DAY.0 == 0;
        if is_local { self.day_end(date_of(next - Span::DAY)).unwrap_or(next) } else { next }
    }

    /// Whether `time` is a bare date, which is midnight in UTC or in the calendar's zone.
    pub fn is_date(self, time: Time) -> bool {
        let is_local_midnight = |zone: &TimeZone| zone.to_datetime(time.timestamp()).time() == civil::Time::midnight();
        time.0 % Span::MINUTE.times(15).0 == 0
            && (time.0 % Span::DAY.0 == 0 || self.zone().is_some_and(is_local_midnight))
    }

    #[inline]
    fn day_of(self, time: Time) -> Time {
        let Some(zone) = self.zone().filter(|_| time.0 % Span::DAY.0 != 0) else { return time.floor(Span::DAY) };
        let date = zone.to_datetime(time.timestamp()).date();
        let has_ended = self.day_end(date).is_some_and(|end| time >= end);
        midnight_utc(date).unwrap_or(time) + Span::DAY.times(has_ended.into())
    }

    fn day_end(self, date: Date) -> Option<Time> {
        let (at, holds_its_end) = match self {
            Self::Utc => return None,
            Self::Hours(hours) => (hours.close_on(date), true),
            Self::DayEnds(end) => (end.at, true),
            Self::Reset(reset) => (reset.at, false),
        };
        if at == civil::Time::midnight() {
            return instant(self.zone()?, date.tomorrow().ok()?, at);
        }
        Some(instant(self.zone()?, date, at)? + Span(holds_its_end.into()))
    }

    fn zone(&self) -> Option<&TimeZone> {
        match self {
            Self::Utc => None,
            Self::Hours(hours) => Some(hours.zone()),
            Self::DayEnds(time) | Self::Reset(time) => Some(&time.zone),
        }
    }
}

fn months_in(length: Span) -> Option<i32> {
    MONTHS.iter().find(|(days, _)| Span::DAY.times(*days) == length).map(|&(_, months)| months)
}

/// The first day of the run of `months` that holds `day`, moved on by `later` months.
fn month_start(day: Time, months: i32, later: i32) -> Option<Time> {
    let date = date_of(day);
    let shift = later - (i32::from(date.month()) - 1) % months;
    midnight_utc(date.first_of_month().checked_add(shift.months()).ok()?)
}

fn date_of(time: Time) -> Date {
    TimeZone::UTC.to_datetime(time.timestamp()).date()
}

fn midnight_utc(date: Date) -> Option<Time> {
    instant(&TimeZone::UTC, date, civil::Time::midnight())
}
