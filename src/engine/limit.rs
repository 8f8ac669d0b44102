//! Limits on VaR, ES, their forecasts and the loss of a period.

use serde::{Deserialize, Serialize};

use super::{Detail, EventId, LimitReading, Settings};
use crate::time::Time;

/// A warning or breach ends only below this share of the value that began it, so that it does not flap.
const RELEASE: f64 = 0.95;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Var,
    Es,
    ForecastVar,
    ForecastEs,
    /// The loss of the open period, or of the latest one while none is open.
    Loss,
}

impl Measure {
    pub const ALL: [Self; 5] = [Self::Var, Self::Es, Self::ForecastVar, Self::ForecastEs, Self::Loss];

    pub fn name(self) -> &'static str {
        ["var", "es", "forecast_var", "forecast_es", "loss"][self as usize]
    }

    /// The limit that the settings put on it.
    pub fn limit(self, settings: &Settings) -> Option<f64> {
        match self {
            Self::Var => settings.var_limit,
            Self::Es => settings.es_limit,
            Self::ForecastVar => settings.forecast_var_limit,
            Self::ForecastEs => settings.forecast_es_limit,
            Self::Loss => settings.loss_limit,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LimitState {
    #[default]
    Within,
    Warning,
    Breached,
}

/// Where a series stands against one limit. It is stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitStatus {
    pub state: LimitState,
    /// The share of the limit that was used when there last was a figure to hold against it.
    pub used: f64,
    /// The event that began the breach in force.
    pub breach_id: Option<EventId>,
    /// The share of the limit that was used when someone acknowledged the breach.
    pub acknowledged_share: Option<f64>,
    /// The clock at the latest breach.
    pub last_breach: Option<Time>,
    pub raised: Option<RaisedLimit>,
    /// The loss that was last held against it is of a period that had not closed.
    pub is_period_open: bool,
    /// Another period has begun since it was last checked, as it may have in a warm start.
    pub is_period_new: bool,
    /// Its latest events, so that one which a correction brings about again gets an id of its own.
    pub told: Vec<EventId>,
}

/// A limit that an operator has put in place of the configured one, for a while.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RaisedLimit {
    pub limit: f64,
    pub until: Time,
}

impl LimitState {
    /// The state that follows this one when a share `used` of the limit is taken.
    ///
    /// Where only a share `priced` of a book's risk is in the figure, the rest counts against ending a state.
    pub(super) fn next(self, used: f64, priced: f64, warning_share: f64) -> Self {
        let stays = |share: f64| priced <= 0.0 || used > priced * RELEASE * share;
        let passes = |state: Self, share: f64| if self >= state { stays(share) } else { used > share };
        if passes(Self::Breached, 1.0) {
            Self::Breached
        } else if passes(Self::Warning, warning_share) {
            Self::Warning
        } else {
            Self::Within
        }
    }

    /// What there is to report of a change to `next`.
    pub(super) fn report(self, next: Self, reading: LimitReading) -> Option<Detail> {
        match (self, next) {
            (Self::Within, Self::Warning) => Some(Detail::LimitWarning(reading)),
            (Self::Within | Self::Warning, Self::Breached) => Some(Detail::LimitBreach(reading)),
            (Self::Breached, Self::Within | Self::Warning) => Some(Detail::LimitCleared(reading)),
            _ => None,
        }
    }
}
