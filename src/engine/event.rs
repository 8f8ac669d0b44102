//! What the engine has to say.

use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Measure, Positions, RaisedLimit};
use crate::{
    record::Kind,
    returns::{Bar, ReturnKind, Side},
    stats::{Level, detector::Direction},
    time::Time,
};

/// The series of an event that is about none in particular.
pub const EVERY_SERIES: &str = "*";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub id: EventId,
    pub series: SmolStr,
    /// The data's time, or the clock's for what an operator did.
    pub time: Time,
    /// How many returns the series has had.
    pub observation: u64,
    #[serde(flatten)]
    pub detail: Detail,
    pub settings: EventSettings,
    /// The user whose act led to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A hash of the series, level, kind, direction and time, so that the same history gives the same ids everywhere.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventId(pub String);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Detail {
    EsBreak(BreakEvidence),
    EsBreakCleared {
        level: Level,
        break_id: EventId,
        outcome: Outcome,
        es_before: f64,
        es_after: f64,
    },
    TailShock(Shock),
    /// A loss that spans a pause, and so stays out of the window.
    Gap {
        loss: f64,
        since: Time,
    },
    LimitWarning(LimitReading),
    LimitBreach(LimitReading),
    LimitCleared(LimitReading),
    SeriesStale {
        last_time: Time,
        cause: StaleCause,
    },
    SeriesResumed {
        last_time: Time,
    },
    SeriesRemoved {
        expired: bool,
    },
    /// The data does not look like what it was said to be.
    Warning {
        cause: SmolStr,
        advice: String,
    },
    ObservationVoided {
        voided_time: Time,
        loss: f64,
    },
    /// A record was amended, added or declared to follow a split, or the history files changed the past.
    RecordCorrected {
        correction: Correction,
        corrected_time: Time,
        old_value: Option<f64>,
        new_value: Option<f64>,
    },
    /// A shock rested on a record that no longer stands.
    EventWithdrawn {
        withdrawn_id: EventId,
    },
    PositionsChanged {
        positions: Positions,
        #[serde(default)]
        old_positions: Positions,
        es_before: Option<f64>,
        es_after: Option<f64>,
    },
    /// The forecast has had far more exceptions among the last 250 than it should.
    ForecastBacktestRed {
        level: Level,
        exceptions: u64,
        expected: f64,
    },
    /// Tail losses have turned market-wide.
    Breadth(BreadthEvidence),
    BreadthCleared {
        horizon_seconds: f64,
    },
    Acknowledged {
        acknowledged_id: EventId,
        note: String,
    },
    LimitRaised {
        measure: Measure,
        old_limit: f64,
        #[serde(flatten)]
        raised: RaisedLimit,
    },
    ConfigChanged {
        changes: Vec<String>,
    },
    EndOfDay(Box<DayEnd>),
    /// The figures may be wrong, because the daemon lacks some of its input.
    DaemonFault {
        cause: DaemonFault,
        /// The source, the positions file or the state directory.
        subject: String,
        detail: String,
    },
    DaemonFaultCleared {
        cause: DaemonFault,
        subject: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DaemonFault {
    SourceDown,
    RecordsLost,
    PositionsRefused,
    StateLost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Correction {
    Amended,
    Added,
    /// The new value is the ratio.
    Split,
    History,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BreadthEvidence {
    pub horizon_seconds: f64,
    /// How many series were beyond their VaR in the period, of how many that had a return.
    pub beyond: u32,
    pub watched: u32,
    pub worst: Vec<TailLoss>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TailLoss {
    pub series: SmolStr,
    pub loss: f64,
    pub times_es: f64,
}

/// A book's state at the end of a day, at its first level.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DayEnd {
    pub level: Level,
    pub var: Option<f64>,
    pub es: Option<f64>,
    pub forecast_var: Option<f64>,
    pub forecast_es: Option<f64>,
    /// Of the open period, or else of the latest.
    pub loss: f64,
    pub unpriced_share: f64,
    pub breached: Vec<Measure>,
    pub positions: Positions,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BreakEvidence {
    pub level: Level,
    pub direction: Direction,
    /// The time of the first loss of the new regime.
    pub change_time: Time,
    pub statistic: f64,
    pub threshold: f64,
    pub es_before: f64,
    pub es_after: f64,
    /// How many losses `es_after` rests on.
    pub es_after_count: usize,
    pub worst_losses: Vec<TimedLoss>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TimedLoss {
    pub time: Time,
    pub loss: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    FellBack,
    NewBaseline,
    /// A further break took its place.
    Superseded,
    /// Its level is no longer watched.
    Unwatched,
    /// It rested on a record that no longer stands.
    Withdrawn,
    /// An operator closed it as false.
    Closed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shock {
    pub level: Level,
    pub loss: f64,
    /// `None` for a suspect price in a series that is still warming.
    pub es: Option<f64>,
    /// The price is so far off that it waits for the next record before it enters the window.
    pub unconfirmed: bool,
    pub gap: bool,
    /// It is the loss so far in a period that has not closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split_like: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LimitReading {
    pub level: Level,
    pub measure: Measure,
    pub value: f64,
    /// `None` once the limit has been taken away.
    pub limit: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StaleCause {
    Silent,
    /// Records come, but their value never changes.
    Frozen,
    /// Records come, but they are refused.
    Refused,
}

/// The settings that produced an event.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct EventSettings {
    pub kind: Kind,
    pub window: usize,
    pub reference: usize,
    pub budget: f64,
    pub fall_budget: f64,
    pub clear_after: u64,
    pub shock_multiple: f64,
    pub bar: Option<Bar>,
    pub returns: ReturnKind,
    pub side: Side,
    /// It is a book, or marked critical.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub critical: bool,
}

impl Event {
    pub(super) fn new(series: SmolStr, time: Time, observation: u64, detail: Detail, settings: EventSettings) -> Self {
        Self { id: detail.id(&series, time), series, time, observation, detail, settings, actor: None, reason: None }
    }

    /// Another event of the same series and time.
    pub fn with_detail(&self, detail: Detail) -> Self {
        Self::new(self.series.clone(), self.time, self.observation, detail, self.settings)
    }

    /// Whether the shipped alert rules would wake someone for it.
    pub fn pages(&self) -> bool {
        match &self.detail {
            Detail::LimitBreach(_) | Detail::Breadth(_) | Detail::DaemonFault { .. } => true,
            Detail::EsBreak(_) | Detail::TailShock(_) | Detail::SeriesStale { .. } => {
                self.settings.critical && self.detail.is_alarming()
            }
            _ => false,
        }
    }
}

impl BreakEvidence {
    /// Whether it tells of far more risk than `earlier` did, and so is news even if both are of one change.
    pub fn outgrows(&self, earlier: &Self) -> bool {
        self.es_after > 2.0 * earlier.es_after
    }

    /// ES after the change over ES before it, at most 1,000, which a series that had no risk gets.
    pub fn growth(&self) -> f64 {
        if self.es_before > 0.0 { (self.es_after / self.es_before).min(1000.0) } else { 1000.0 }
    }
}

macro_rules! names {
    ($($variant:ident = $name:literal,)*) => {
        pub const NAMES: &[&str] = &[$($name),*];

        pub fn name(&self) -> &'static str {
            match self {
                $(Self::$variant { .. } => $name,)*
            }
        }
    };
}

impl Detail {
    names! {
        EsBreak = "es_break",
        EsBreakCleared = "es_break_cleared",
        TailShock = "tail_shock",
        Gap = "gap",
        LimitWarning = "limit_warning",
        LimitBreach = "limit_breach",
        LimitCleared = "limit_cleared",
        SeriesStale = "series_stale",
        SeriesResumed = "series_resumed",
        SeriesRemoved = "series_removed",
        Warning = "warning",
        ObservationVoided = "observation_voided",
        RecordCorrected = "record_corrected",
        EventWithdrawn = "event_withdrawn",
        PositionsChanged = "positions_changed",
        ForecastBacktestRed = "forecast_backtest_red",
        Breadth = "breadth",
        BreadthCleared = "breadth_cleared",
        Acknowledged = "acknowledged",
        LimitRaised = "limit_raised",
        ConfigChanged = "config_changed",
        EndOfDay = "end_of_day",
        DaemonFault = "daemon_fault",
        DaemonFaultCleared = "daemon_fault_cleared",
    }

    /// Whether someone should look.
    pub fn is_alarming(&self) -> bool {
        match self {
            Self::EsBreak(evidence) => evidence.direction == Direction::Up,
            Self::TailShock(_) | Self::LimitWarning(_) | Self::LimitBreach(_) => true,
            Self::SeriesStale { .. } | Self::Warning { .. } | Self::DaemonFault { .. } => true,
            Self::Breadth(_) | Self::ForecastBacktestRed { .. } => true,
            _ => false,
        }
    }

    fn id(&self, series: &str, time: Time) -> EventId {
        let (level, variant) = match self {
            Self::EsBreak(evidence) => (evidence.level.get(), evidence.direction.name()),
            Self::EsBreakCleared { level, break_id, .. } => (level.get(), break_id.0.as_str()),
            // Two suspect prices can share a time with each other and with a real shock.
            Self::TailShock(shock) if shock.unconfirmed => (shock.loss, "unconfirmed"),
            Self::TailShock(shock) => (shock.level.get(), ""),
            Self::LimitWarning(reading) | Self::LimitBreach(reading) | Self::LimitCleared(reading) => {
                (reading.level.get(), reading.measure.name())
            }
            Self::DaemonFault { subject, .. } | Self::DaemonFaultCleared { subject, .. } => (0.0, subject.as_str()),
            Self::Warning { cause, .. } => (0.0, cause.as_str()),
            Self::EventWithdrawn { withdrawn_id: id } | Self::Acknowledged { acknowledged_id: id, .. } => (0.0, &*id.0),
            Self::ForecastBacktestRed { level, .. } => (level.get(), ""),
            Self::Breadth(BreadthEvidence { horizon_seconds, .. }) | Self::BreadthCleared { horizon_seconds } => {
                (*horizon_seconds, "")
            }
            _ => (0.0, ""),
        };
        let key = format!("{}\0{variant}\0{level}\0{}\0{series}", self.name(), time.0);
        EventId::of(&key)
    }
}

impl EventId {
    fn of(key: &str) -> Self {
        Self(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(key.as_bytes())))
    }

    /// The id of the same event when it is raised again after it was withdrawn.
    pub(super) fn repeated(&self) -> Self {
        Self::of(&self.0)
    }

    /// Itself, or the first of its repeats that is not taken.
    pub(super) fn unlike(&self, is_taken: impl Fn(&Self) -> bool) -> Self {
        if is_taken(self) { self.repeated().unlike(is_taken) } else { self.clone() }
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
