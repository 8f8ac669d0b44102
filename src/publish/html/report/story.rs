//! What one series went through in a history.

use std::cmp::Reverse;

use crate::{
    engine::{Detail, Event, Series, TimedLoss},
    publish::{
        chart::Recorder,
        findings::Findings,
        status::{Status, Statuses},
    },
    stats::{Level, detector::Direction},
    time::Time,
};

/// The tests' findings at a level, or why there are none.
pub type Tested = (Level, Result<Findings, String>);

pub struct Story<'a> {
    pub series: &'a Series,
    /// Oldest first.
    pub events: Vec<&'a Event>,
    pub recorder: Option<&'a Recorder>,
    /// Empty in a replay.
    pub tests: Vec<&'a Tested>,
}

/// The kinds of event that a report counts, from the one that matters most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Break,
    Breach,
    Warning,
    Fall,
    Shock,
    Other,
}

impl Class {
    pub const ALL: [Self; 6] = [Self::Break, Self::Breach, Self::Warning, Self::Fall, Self::Shock, Self::Other];

    pub fn of(event: &Event) -> Self {
        match &event.detail {
            Detail::EsBreak(found) if found.direction == Direction::Up => Self::Break,
            Detail::Breadth(_) => Self::Break,
            Detail::EsBreak(_) => Self::Fall,
            Detail::LimitBreach(_) => Self::Breach,
            Detail::Warning { .. } | Detail::ForecastBacktestRed { .. } => Self::Warning,
            Detail::TailShock(_) => Self::Shock,
            _ => Self::Other,
        }
    }

    pub fn noun(self) -> &'static str {
        ["upward break", "limit breach", "warning", "downward break", "shock", "other event"][self as usize]
    }

    /// The tone and the text of its badge.
    pub fn badge(self) -> (&'static str, &'static str) {
        match self {
            Self::Break => ("bad", "Break"),
            Self::Breach => ("bad", "Over limit"),
            Self::Warning => ("warn", "Warning"),
            Self::Fall => ("good", "ES fall"),
            Self::Shock => ("warn", "Shock"),
            Self::Other => ("quiet", "Note"),
        }
    }
}

impl Story<'_> {
    pub fn name(&self) -> &str {
        self.series.track().name()
    }

    pub fn count(&self, class: Class) -> usize {
        self.events.iter().filter(|event| Class::of(event) == class).count()
    }

    /// How many returns the report covers, which are not all of them under `--since`.
    pub fn returns(&self) -> u64 {
        self.recorder.map_or(0, Recorder::periods)
    }

    /// The times of its first loss and its last.
    pub fn range(&self) -> Option<(Time, Time)> {
        Some((self.recorder?.losses().next()?.time, self.recorder?.losses().next_back()?.time))
    }

    pub fn worst_loss(&self) -> Option<TimedLoss> {
        self.recorder?.losses().max_by(|left, right| left.loss.total_cmp(&right.loss))
    }

    pub fn findings(&self) -> impl Iterator<Item = &Findings> {
        self.tests.iter().filter_map(|tested| tested.1.as_ref().ok())
    }

    pub fn has_changed(&self) -> bool {
        self.findings().any(Findings::has_change)
    }

    /// A test's report is about the tests alone, so it leaves out the alarm and the limits.
    fn ends_with(&self, status: Status) -> bool {
        self.tests.is_empty() && Statuses::of(self.series, None).has(status)
    }

    pub fn ends_in_alarm(&self) -> bool {
        self.ends_with(Status::Alarm)
    }

    pub fn ends_over_limit(&self) -> bool {
        self.ends_with(Status::Breach)
    }

    /// Whether an alarm was open at any time. One raised before `--since` shows only by its end, or by still being open.
    pub fn had_alarm(&self) -> bool {
        let ends_one = |event: &&Event| matches!(event.detail, Detail::EsBreakCleared { .. });
        self.count(Class::Break) > 0 || self.events.iter().any(ends_one) || self.ends_in_alarm()
    }

    /// Whether it was over a limit at any time, wherever the breach began.
    pub fn had_breach(&self) -> bool {
        let ends_one = |event: &&Event| matches!(event.detail, Detail::LimitCleared(_));
        self.count(Class::Breach) > 0 || self.events.iter().any(ends_one) || self.ends_over_limit()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.series.doubts().next().is_some()
    }

    /// Whether one level never had enough returns, though another had.
    pub fn has_unwatched_level(&self) -> bool {
        let track = self.series.track();
        self.tests.is_empty() && track.is_warm() && track.monitors().iter().any(|monitor| monitor.risk().is_none())
    }

    pub fn is_troubled(&self) -> bool {
        self.has_changed() || self.had_alarm() || self.had_breach()
    }

    /// Books come first, then series whose trouble is still open, and then the others by the worst that happened to them.
    pub fn rank(&self) -> impl Ord + use<> {
        let growth = |event: &&Event| match &event.detail {
            Detail::EsBreak(found) if found.direction == Direction::Up => (1000.0 * found.growth()) as u64,
            _ => 0,
        };
        let open = (self.ends_over_limit(), self.ends_in_alarm());
        let trouble = (open, self.has_changed(), self.had_breach(), self.events.iter().map(growth).max().unwrap_or(0));
        let unknown = (self.is_in_doubt(), self.has_unwatched_level());
        let lesser = (self.count(Class::Warning), self.count(Class::Shock), self.findings().count());
        (
            Reverse((self.series.is_book(), self.is_troubled(), trouble, unknown, lesser)),
            self.series.track().name().clone(),
        )
    }
}
