//! How often a band is meant to hold the truth.

use serde::{Deserialize, Serialize};

/// One of 0.9, 0.95 and 0.99, the confidences for which multipliers are tabulated.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Confidence(usize);

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a supported confidence: give 0.9, 0.95 or 0.99")]
pub struct InvalidConfidence(f64);

const SUPPORTED: [f64; 3] = [0.9, 0.95, 0.99];

impl Confidence {
    pub const ALL: [Self; 3] = [Self(0), Self(1), Self(2)];

    pub fn new(confidence: f64) -> Result<Self, InvalidConfidence> {
        SUPPORTED.iter().position(|&supported| supported == confidence).map(Self).ok_or(InvalidConfidence(confidence))
    }

    pub fn get(self) -> f64 {
        self.pick(SUPPORTED)
    }

    /// This confidence's entry in a row for 90, 95 and 99%.
    pub(super) fn pick<T: Copy>(self, row: [T; 3]) -> T {
        row[self.0]
    }
}

impl Default for Confidence {
    fn default() -> Self {
        Self(1)
    }
}

impl TryFrom<f64> for Confidence {
    type Error = InvalidConfidence;

    fn try_from(confidence: f64) -> Result<Self, InvalidConfidence> {
        Self::new(confidence)
    }
}

impl From<Confidence> for f64 {
    fn from(confidence: Confidence) -> f64 {
        confidence.get()
    }
}
