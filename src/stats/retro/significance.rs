//! Critical values and p-values, from simulated distributions.

use serde::Serialize;

use super::totals::Functional;
use crate::stats::simulated::{TESTS, along};

/// The p-values at which the distributions are tabulated.
pub const P_VALUES: [f64; 9] = [0.9, 0.75, 0.5, 0.25, 0.1, 0.05, 0.025, 0.01, 0.005];
/// A smaller p-value would be an extrapolation too far.
pub const LEAST_P_VALUE: f64 = 1e-4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Test {
    Single,
    Multiple,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Verdict {
    pub statistic: f64,
    pub critical_value: f64,
    pub p_value: f64,
    pub reject: bool,
}

impl Test {
    /// The limit's 95% point in the paper.
    pub fn published(self) -> f64 {
        if self == Self::Single { 40.1 } else { 138.19 }
    }

    pub fn key(self, functional: Functional) -> String {
        let column = match functional {
            Functional::Es => "es",
            Functional::Var => "var",
            Functional::PluginEs | Functional::Mean => "limit",
        };
        format!("{}-{column}", if self == Self::Single { "single" } else { "multiple" })
    }

    /// The plug-in estimator is there to reproduce the paper, so it gets the paper's asymptotic values.
    pub fn judge(self, statistic: f64, functional: Functional, tail_points: f64, significance: f64) -> Verdict {
        let mut points: [f64; 9] = TESTS.at(&self.key(functional), tail_points);
        if functional == Functional::PluginEs {
            points = points.map(|point| point / points[5] * self.published());
        }
        // The log of the p-value is close to linear in the root of the statistic.
        let (roots, surprises) = (points.map(f64::sqrt), P_VALUES.map(|p| -p.ln()));
        let critical_value = (along(&surprises, &roots, -significance.ln()).powi(2) * 1e6).round() / 1e6;
        let p_value = (-along(&roots, &surprises, statistic.sqrt())).exp().clamp(LEAST_P_VALUE, 1.0);
        Verdict { statistic, critical_value, p_value, reject: statistic > critical_value }
    }
}
