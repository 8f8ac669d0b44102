//! VaR and ES of a finished sample.
//!
//! VaR is the ⌈np⌉-th smallest loss. ES is VaR plus the mean excess over VaR, divided by 1 − p, which
//! stays right under ties and never exceeds the worst loss.

use serde::{Deserialize, Serialize};

use super::{Level, extremes::with_largest};

/// Value-at-Risk and Expected Shortfall, in the unit of the losses.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Risk {
    pub var: f64,
    pub es: f64,
}

impl Risk {
    /// From VaR and the sum of the excesses over it among `n` losses.
    pub fn from_excess(var: f64, excess: f64, n: usize, level: Level) -> Self {
        Self { var, es: var + excess / (n as f64 * level.tail()) }
    }

    /// Estimates in linear time, reordering `losses`. `None` for an empty sample.
    pub fn of(losses: &mut [f64], level: Level) -> Option<Self> {
        Self::of_largest(losses, losses.len(), level)
    }

    /// As [`Self::of`], for losses whose order matters.
    pub fn of_slice(losses: &[f64], level: Level) -> Option<Self> {
        Self::of_largest(&mut with_largest(losses, level.tail_len(losses.len()), |loss| loss), losses.len(), level)
    }

    /// `losses` are the largest of `n`.
    fn of_largest(losses: &mut [f64], n: usize, level: Level) -> Option<Self> {
        let index = losses.len().checked_sub(level.tail_len(n).max(1))?;
        let (_, &mut var, beyond) = losses.select_nth_unstable_by(index, f64::total_cmp);
        Some(Self::from_excess(var, beyond.iter().map(|loss| loss - var).sum(), n, level))
    }
}

/// The correlation of each value with the next, by von Neumann's ratio.
pub fn persistence(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let spread: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let steps: f64 = values.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    if steps > 0.0 { 1.0 - steps / (2.0 * spread) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_at_var_do_not_push_es_above_the_worst_loss() {
        let mut losses = [vec![10.0], vec![1.0; 49], vec![0.0; 50]].concat();
        let risk = Risk::of(&mut losses, Level::new(0.95).unwrap()).unwrap();
        assert_eq!(risk.var, 1.0);
        assert!((risk.es - 2.8).abs() < 1e-12);
    }
}
