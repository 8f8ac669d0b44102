//! Limits on VaR and ES.

use serde::{Deserialize, Serialize};

use super::{Detail, LimitReading, Settings};
use crate::stats::Risk;

/// A warning or breach ends only below this share of the value that began it, so that it does not flap.
const RELEASE: f64 = 0.95;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Var,
    Es,
}

impl Measure {
    pub const ALL: [Self; 2] = [Self::Var, Self::Es];

    pub fn name(self) -> &'static str {
        if self == Self::Var { "var" } else { "es" }
    }

    pub fn of(self, risk: Risk) -> f64 {
        if self == Self::Var { risk.var } else { risk.es }
    }

    pub fn limit(self, settings: &Settings) -> Option<f64> {
        if self == Self::Var { settings.var_limit } else { settings.es_limit }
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

impl LimitState {
    /// Moves to the state for `reading`, and says what there is to report.
    pub(super) fn update(&mut self, reading: LimitReading, warning_share: f64) -> Option<Detail> {
        let used = reading.limit.map_or(0.0, |limit| reading.value / limit);
        let passes = |state: Self, share: f64| used > if *self >= state { RELEASE * share } else { share };
        let next = if passes(Self::Breached, 1.0) {
            Self::Breached
        } else if passes(Self::Warning, warning_share) {
            Self::Warning
        } else {
            Self::Within
        };
        match (std::mem::replace(self, next), next) {
            (Self::Within, Self::Warning) => Some(Detail::LimitWarning(reading)),
            (Self::Within | Self::Warning, Self::Breached) => Some(Detail::LimitBreach(reading)),
            (Self::Breached, Self::Within | Self::Warning) => Some(Detail::LimitCleared(reading)),
            _ => None,
        }
    }
}
