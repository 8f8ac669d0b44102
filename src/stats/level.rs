//! The probability level of a risk measure.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A level p such as 0.975: VaR is the loss exceeded with probability 1 − p.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Level(f64);

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a level: give a fraction from 0.5 to 0.9999, such as 0.975")]
pub struct InvalidLevel(String);

impl Level {
    pub const DEFAULT: Self = Self(0.975);

    pub fn new(p: f64) -> Result<Self, InvalidLevel> {
        if (0.5..=0.9999).contains(&p) { Ok(Self(p)) } else { Err(InvalidLevel(p.to_string())) }
    }

    pub fn get(self) -> f64 {
        self.0
    }

    /// The tail probability 1 − p.
    pub fn tail(self) -> f64 {
        1.0 - self.0
    }

    /// The 1-based rank ⌈np⌉ of VaR among `n` ascending losses.
    pub fn rank(self, n: usize) -> usize {
        // A product such as 100 × 0.55 lands just above its whole value in floating point.
        let product = n as f64 * self.0 * (1.0 - 4.0 * f64::EPSILON);
        (product as usize + 1).min(n)
    }

    /// How many of `n` losses rank at or above VaR.
    pub fn tail_len(self, n: usize) -> usize {
        n + 1 - self.rank(n).max(1)
    }

    /// The smallest sample that expects `points` losses beyond VaR.
    pub fn sample_for(self, points: f64) -> usize {
        (points / self.tail() - 1e-6).ceil() as usize
    }
}

impl TryFrom<f64> for Level {
    type Error = InvalidLevel;

    fn try_from(p: f64) -> Result<Self, InvalidLevel> {
        Self::new(p)
    }
}

impl From<Level> for f64 {
    fn from(level: Level) -> f64 {
        level.0
    }
}

impl FromStr for Level {
    type Err = InvalidLevel;

    fn from_str(text: &str) -> Result<Self, InvalidLevel> {
        Self::new(text.parse().map_err(|_| InvalidLevel(text.to_owned()))?)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rank_equals_the_ceiling_in_exact_arithmetic() {
        for thousandths in 500..1000usize {
            let level = Level::new(thousandths as f64 / 1000.0).unwrap();
            for n in (1..1200).chain([100_000, 1_000_000, 40_000_000]) {
                assert_eq!(level.rank(n), (n * thousandths).div_ceil(1000), "n = {n}, p = {level}");
            }
        }
    }

    #[test]
    fn percentages_tail_probabilities_and_nan_are_refused() {
        for text in ["97.5", "0.025", "1", "NaN", "high"] {
            assert!(text.parse::<Level>().is_err(), "{text}");
        }
    }
}
