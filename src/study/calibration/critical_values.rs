//! The distributions of the retrospective statistics when nothing changes.

use super::Row;
use crate::{
    sim::Model,
    stats::retro::{Functional, P_VALUES, Target, Test},
    study::{Effort, core_models, exceeded_by, level},
};

/// Sample sizes and levels, by rising tail count.
const DESIGNS: [(usize, f64); 7] =
    [(100, 0.975), (160, 0.975), (250, 0.975), (480, 0.975), (1000, 0.975), (400, 0.9), (1200, 0.9)];
/// From this many tail points on, the limit is used.
const LIMIT_TAIL_POINTS: f64 = 2000.0;

fn distribution(test: Test, target: Target, len: usize, models: &[Model], runs: usize, effort: Effort) -> [f64; 9] {
    let mut statistics = effort.repeat(runs, "null", |seed| {
        let losses: Vec<f64> = models[seed as usize % models.len()].start(seed).take(len).collect();
        test.peak(&losses, target, &mut |_| {}).statistic
    });
    P_VALUES.map(|p| exceeded_by(&mut statistics, p))
}

/// Pooled over the core models.
pub fn finite(test: Test, target: Target, len: usize, effort: Effort) -> [f64; 9] {
    let runs = if test == Test::Single { 40_000 } else { (4_000_000 / len).min(12_000) };
    distribution(test, target, len, &core_models().map(|model| model.1), runs, effort)
}

pub fn limit(test: Test, effort: Effort) -> [f64; 9] {
    let target = Target { functional: Functional::Mean, level: level(0.5) };
    distribution(test, target, 2000, &[Model::normal()], if test == Test::Single { 40_000 } else { 4000 }, effort)
}

pub(super) fn rows(effort: Effort) -> Vec<Row> {
    let mut rows = Vec::new();
    for test in [Test::Single, Test::Multiple] {
        let limit = limit(test, effort).to_vec();
        for functional in [Functional::Es, Functional::Var, Functional::Mean] {
            for (len, p) in DESIGNS.into_iter().filter(|_| functional != Functional::Mean) {
                let values = finite(test, Target { functional, level: level(p) }, len, effort);
                rows.push((test.key(functional), (len as f64 * (1.0 - p) * 100.0).round() / 100.0, values.to_vec()));
            }
            rows.push((test.key(functional), LIMIT_TAIL_POINTS, limit.clone()));
        }
    }
    rows
}
