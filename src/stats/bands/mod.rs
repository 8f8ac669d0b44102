//! Confidence bands for VaR and ES of a stationary, weakly dependent series.

mod confidence;
pub mod corrected;
mod paper;

use serde::{Deserialize, Serialize};

pub use confidence::{Confidence, InvalidConfidence};

use super::{Level, Risk};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BandMethod {
    /// Asymmetric, and corrected for the number of tail points.
    #[default]
    SelfNormalized,
    /// Student's t on the estimates of ten sections.
    Sectioning,
    /// The paper's symmetric formula.
    PaperSelfNormalized,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Band {
    pub lower: f64,
    pub upper: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bands {
    pub var: Band,
    pub es: Band,
}

/// Bands around `risk`, the estimate of the non-empty `losses`, which come oldest first.
pub fn bands(losses: &[f64], risk: Risk, level: Level, method: BandMethod, confidence: Confidence) -> Bands {
    match method {
        BandMethod::SelfNormalized => {
            let multipliers = corrected::multipliers(losses.len() as f64 * level.tail(), confidence);
            corrected::Errors::of(losses, risk, level).bands(losses, multipliers)
        }
        BandMethod::Sectioning => paper::sectioning(losses, risk, level, confidence),
        BandMethod::PaperSelfNormalized => paper::self_normalized(losses, risk, level, confidence),
    }
}
