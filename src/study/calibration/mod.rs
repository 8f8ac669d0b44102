//! Simulates the tables in `src/stats/simulated`, and searches for the detector's constants.

pub mod band_multipliers;
pub mod critical_values;
pub mod design;
pub mod thresholds;

use super::Effort;

/// Calibration has seeds of its own, so that no reported figure comes from the runs that it was fitted on.
const EFFORT: Effort = Effort { share: 1.0, seed: u64::MAX };

#[derive(Debug, Clone, Copy)]
pub enum Calibration {
    Bands,
    Tests,
    Thresholds,
}

impl Calibration {
    /// The text of the table's file.
    pub fn table(self) -> String {
        let (name, columns, rows) = match self {
            Self::Bands => (
                "bands",
                "confidence, tail points, multipliers for the ends of VaR and of ES",
                band_multipliers::rows(EFFORT),
            ),
            Self::Tests => {
                ("tests", "test, tail points, critical values from p = 0.9 to 0.005", critical_values::rows(EFFORT))
            }
            Self::Thresholds => (
                "thresholds",
                "direction, reference, thresholds for budgets from 100 to 1,000,000",
                thresholds::rows(EFFORT),
            ),
        };
        let digits = if matches!(self, Self::Thresholds) { 3 } else { 2 };
        let line = |(key, position, values): Row| {
            format!("{key} {position}{}\n", values.iter().map(|value| format!(" {value:.digits$}")).collect::<String>())
        };
        format!("# From `tailwatch calibrate {name}`: {columns}.\n{}", rows.into_iter().map(line).collect::<String>())
    }
}

/// A key, a position and the values there.
type Row = (String, f64, Vec<f64>);
