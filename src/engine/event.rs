//! What the engine has to say.

use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Measure, Positions};
use crate::{
    record::Kind,
    returns::{Bar, ReturnKind, Side},
    stats::{Level, detector::Direction},
    time::Time,
};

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
}

/// A hash of the series, level, kind, direction and time, so that the same history gives the same ids everywhere.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventId(String);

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
    PositionsChanged {
        positions: Positions,
    },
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
}

impl Event {
    /// Another event of the same series at the same time.
    pub fn with_detail(&self, detail: Detail) -> Self {
        Self { id: detail.id(&self.series, self.time), detail, ..self.clone() }
    }
}

impl BreakEvidence {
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
        PositionsChanged = "positions_changed",
    }

    /// Whether someone should look.
    pub fn is_alarming(&self) -> bool {
        match self {
            Self::EsBreak(evidence) => evidence.direction == Direction::Up,
            Self::TailShock(_) | Self::LimitWarning(_) | Self::LimitBreach(_) => true,
            Self::SeriesStale { .. } | Self::Warning { .. } => true,
            _ => false,
        }
    }

    pub(super) fn id(&self, series: &str, time: Time) -> EventId {
        let (level, variant) = match self {
            Self::EsBreak(evidence) => (evidence.level.get(), evidence.direction.name()),
            Self::EsBreakCleared { level, break_id, .. } => (level.get(), break_id.0.as_str()),
            // Two suspect prices can share a time with each other and with a real shock.
            Self::TailShock(shock) if shock.unconfirmed => (shock.loss, "unconfirmed"),
            Self::TailShock(shock) => (shock.level.get(), ""),
            Self::LimitWarning(reading) | Self::LimitBreach(reading) | Self::LimitCleared(reading) => {
                (reading.level.get(), reading.measure.name())
            }
            Self::Warning { cause, .. } => (0.0, cause.as_str()),
            _ => (0.0, ""),
        };
        let key = format!("{}\0{variant}\0{level}\0{}\0{series}", self.name(), time.0);
        EventId(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(key.as_bytes())))
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
