//! The estimates that the tests compare. They are kept as totals, the estimate times the sample's length,
//! which spares the inner loops a division.

use crate::stats::{
    Level,
    prefix::{Prefix, Scanner},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Functional {
    Es,
    /// The paper's equation (2): the sum of the losses at or above VaR, over n(1 − p).
    PluginEs,
    Var,
    /// Whose statistics reach their limits soonest.
    Mean,
}

/// What is estimated on each part of a series.
#[derive(Debug, Clone, Copy)]
pub struct Target {
    pub functional: Functional,
    pub level: Level,
}

impl Target {
    /// Replaces `totals` by those of each prefix of `losses`, from the empty one up.
    pub fn totals<'a>(
        self,
        losses: impl ExactSizeIterator<Item = &'a f64>,
        scanner: &mut Scanner,
        totals: &mut Vec<f64>,
    ) {
        totals.resize(losses.len() + 1, 0.0);
        let totals = totals.as_mut_slice();
        totals[0] = 0.0;
        if self.functional == Functional::Mean {
            return losses.enumerate().for_each(|(index, loss)| totals[index + 1] = totals[index] + loss);
        }
        let per_tail = 1.0 / self.level.tail();
        scanner.scan(losses.copied(), self.level, |Prefix { len, var, excess, reaching }| {
            totals[len] = match self.functional {
                Functional::Es => var * len as f64 + excess * per_tail,
                Functional::PluginEs => (var * reaching as f64 + excess) * per_tail,
                Functional::Var | Functional::Mean => var * len as f64,
            };
        });
    }
}

/// The largest value of a statistic, and the number of losses before the split that gives it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Peak {
    pub statistic: f64,
    pub split: usize,
}

impl Peak {
    pub fn max(self, other: Self) -> Self {
        if other.statistic > self.statistic { other } else { self }
    }
}

/// The CUSUM: the difference between the estimates of two adjacent parts, times the product of their lengths.
pub fn contrast(left_total: f64, left_len: f64, right_total: f64, right_len: f64) -> f64 {
    left_total * right_len - right_total * left_len
}

/// A normalizer below this counts as rounding error in losses that were scaled to at most 1.
pub const LEAST_NORMALIZER: f64 = 1e-24;
