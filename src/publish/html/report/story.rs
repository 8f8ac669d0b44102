//! What one series went through in a history.

use std::cmp::Reverse;

use crate::{
    engine::{Detail, Event, Series, TimedLoss},
    publish::{chart::Recorder, findings::Findings},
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

    pub fn is_troubled(&self) -> bool {
        self.has_changed() || self.count(Class::Break) + self.count(Class::Breach) > 0
    }

    /// Books come first, and then series by the worst that ever happened to them, whatever their state at the end.
    pub fn rank(&self) -> impl Ord + use<> {
        let growth = |event: &&Event| match &event.detail {
            Detail::EsBreak(found) if found.direction == Direction::Up => (1000.0 * found.growth()) as u64,
            _ => 0,
        };
        let trouble = (self.has_changed(), self.count(Class::Breach) > 0, self.events.iter().map(growth).max());
        let lesser = (self.count(Class::Warning), self.count(Class::Shock), self.findings().count());
        (Reverse((self.series.is_book(), self.is_troubled(), trouble, lesser)), self.series.track().name().clone())
    }
}
