//! The FZ0 loss of Patton, Ziegel and Chen (2019), which scores VaR and ES together. Lower is better.
//!
//! The unit of the losses only adds a constant, so two forecasts compare alike in any unit. ES is taken in
//! percent, which puts the scores of daily returns near 1.

use serde::{Deserialize, Serialize};

use crate::stats::{Level, Risk};

/// The score of one forecast. `None` unless its ES is positive.
pub fn fz0(loss: f64, forecast: Risk, level: Level) -> Option<f64> {
    let mut score = MeanFz0::default();
    score.observe(loss, forecast);
    score.mean(level)
}

/// The mean score of the forecasts whose ES was positive.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct MeanFz0 {
    count: u64,
    /// The sum of the losses' excesses over VaR, each over its ES.
    excesses: f64,
    /// The sum of VaR over ES, and of the logarithm of each ES that has left `product`.
    rest: f64,
    /// ES is multiplied up until the product nears overflow, which saves nearly all the logarithms.
    product: f64,
}

impl Default for MeanFz0 {
    fn default() -> Self {
        Self { count: 0, excesses: 0.0, rest: 0.0, product: 1.0 }
    }
}

impl MeanFz0 {
    #[inline]
    pub fn observe(&mut self, loss: f64, Risk { var, es }: Risk) {
        if es > 0.0 {
            self.count += 1;
            self.rest += var / es;
            if loss > var {
                self.excesses += (loss - var) / es;
            }
            let product = self.product * es;
            if (1e-250..1e250).contains(&product) {
                self.product = product;
            } else {
                self.rest += std::mem::replace(&mut self.product, 1.0).ln() + es.ln();
            }
        }
    }

    /// Follows a change to a part of the forecasts, whose own score went from `was` to `is`.
    pub fn correct(&mut self, was: &Self, is: &Self) {
        self.count = (self.count + is.count).saturating_sub(was.count);
        self.excesses += is.excesses - was.excesses;
        self.rest += (is.rest + is.product.ln()) - (was.rest + was.product.ln());
    }

    /// `None` before the first forecast that could be scored.
    pub fn mean(&self, level: Level) -> Option<f64> {
        let total = self.excesses / level.tail() + self.rest + self.product.ln();
        Some(total / self.count as f64 + 100f64.ln() - 1.0).filter(|mean| mean.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::Model;

    #[test]
    fn the_mean_equals_that_of_the_formula_in_any_unit() {
        for unit in [1e-200, 0.01, 1e7, 1e200] {
            let (mut score, mut total) = (MeanFz0::default(), 0.0);
            for (loss, other) in Model::t4().start(1).zip(Model::t4().start(2)).take(2000) {
                let (loss, var, es) = (unit * loss, unit * (1.5 + other), unit * (3.0 + other.abs()));
                score.observe(loss, Risk { var, es });
                total += (loss - var).max(0.0) / (0.025 * es) + var / es + (100.0 * es).ln() - 1.0;
            }
            assert!((score.mean(Level::DEFAULT).unwrap() - total / 2000.0).abs() < 1e-9, "{unit}");
        }
    }

    #[test]
    fn an_es_of_zero_or_less_has_no_score() {
        for es in [0.0, -1.0, f64::NAN] {
            assert_eq!(fz0(1.0, Risk { var: -1.0, es }, Level::DEFAULT), None);
        }
    }
}
