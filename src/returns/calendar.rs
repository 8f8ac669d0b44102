//! Trading hours and times of day, in a named time zone.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{civil, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::time::{Span, Time};

/// A session that opens no earlier in the day than it closes begins the day before, and belongs to its closing day.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    #[serde(with = "jiff::fmt::serde::tz::required")]
    zone: TimeZone,
    open: civil::Time,
    close: civil::Time,
    #[serde(default = "weekdays")]
    days: Vec<Day>,
    #[serde(default)]
    holidays: BTreeSet<civil::Date>,
    #[serde(default)]
    early_closes: BTreeMap<civil::Date, civil::Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

fn weekdays() -> Vec<Day> {
    vec![Day::Mon, Day::Tue, Day::Wed, Day::Thu, Day::Fri]
}

/// Both ends belong to it, so that a closing print counts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Session {
    pub open: Time,
    pub close: Time,
}

impl Session {
    pub fn holds(self, time: Time) -> bool {
        (self.open..=self.close).contains(&time)
    }
}

impl Hours {
    pub fn session_at(&self, time: Time) -> Option<Session> {
        let today = self.zone.to_datetime(time.timestamp()).date();
        let sessions = [today.tomorrow().ok()?, today].map(|date| self.session_on(date));
        sessions.into_iter().flatten().find(|session| session.holds(time))
    }

    /// Whether each session runs straight into the next, as in currency trading.
    pub fn round_the_clock(&self) -> bool {
        self.open == self.close
    }

    pub fn session_length(&self) -> Span {
        let length = Span(self.close.duration_since(self.open).as_nanos() as i64);
        if length > Span::ZERO { length } else { Span(length.0 + Span::DAY.0) }
    }

    /// When trading last began after a pause, if the market is open at `time`.
    pub fn open_since(&self, time: Time) -> Option<Time> {
        let mut open = self.session_at(time)?.open;
        for _ in 0..if self.round_the_clock() { 7 } else { 0 } {
            open = self.session_at(Time(open.0 - 1)).map_or(open, |earlier| earlier.open);
        }
        Some(open)
    }

    pub(super) fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// When trading ends on that date, or would if there were any.
    pub(super) fn close_on(&self, date: civil::Date) -> civil::Time {
        self.early_closes.get(&date).copied().unwrap_or(self.close)
    }

    fn session_on(&self, date: civil::Date) -> Option<Session> {
        let weekday = date.weekday().to_monday_zero_offset();
        if self.holidays.contains(&date) || !self.days.iter().any(|&day| day as i8 == weekday) {
            return None;
        }
        let opening_date = if self.open < self.close { date } else { date.yesterday().ok()? };
        let close = instant(&self.zone, date, self.close_on(date))?;
        Some(Session { open: instant(&self.zone, opening_date, self.open)?, close })
    }
}

/// A local time that comes every day, such as the end of the day or the reset of a running total.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DailyTime {
    #[serde(with = "jiff::fmt::serde::tz::required")]
    pub(super) zone: TimeZone,
    pub(super) at: civil::Time,
}

impl DailyTime {
    /// Whether it falls after `earlier` and no later than `later`.
    pub fn falls_between(&self, earlier: Time, later: Time) -> bool {
        let today = self.zone.to_datetime(later.timestamp()).date();
        let dates = [Some(today), today.yesterday().ok()].into_iter().flatten();
        dates.filter_map(|date| instant(&self.zone, date, self.at)).any(|reset| earlier < reset && reset <= later)
    }
}

pub(super) fn instant(zone: &TimeZone, date: civil::Date, time: civil::Time) -> Option<Time> {
    Time::from_timestamp(zone.to_timestamp(date.to_datetime(time)).ok()?)
}
