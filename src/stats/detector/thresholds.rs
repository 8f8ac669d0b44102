//! The threshold that keeps the worst of the quiet models within a false-alarm budget.

use super::Direction;
use crate::stats::simulated::{THRESHOLDS, along};

/// The budgets that the table has a column for, as powers of ten.
pub const BUDGET_POWERS: [f64; 5] = [2.0, 3.0, 4.0, 5.0, 6.0];

/// A shorter `reference` is noisier, and needs a higher threshold.
pub fn threshold(direction: Direction, budget: f64, reference: usize) -> f64 {
    along(&BUDGET_POWERS, &THRESHOLDS.at::<5>(direction.name(), reference as f64), budget.log10())
}
