//! Placeholder until calibrated.
use super::Direction;

pub fn threshold(direction: Direction, budget: f64, reference: usize) -> f64 {
    let base = if direction == Direction::Up { 8.0 } else { 9.0 };
    (base + (budget / 1e4).ln()) * (1.0 + 0.35 * ((1000.0 / reference as f64).sqrt() - 1.0))
}
