//! The seeded simulations behind the published figures, and behind the tables that the statistics use.

pub mod calibration;
pub mod coverage;
pub mod markets;
mod plot;
pub mod power;
pub mod scorecard;
mod table;
mod truth;

use rayon::prelude::*;
pub use table::Table;

/// How much to simulate, and from which seeds.
#[derive(Debug, Clone, Copy)]
pub struct Effort {
    /// The share of the full number of runs.
    pub share: f64,
    pub seed: u64,
}

impl Effort {
    pub fn runs(self, full: usize) -> usize {
        ((full as f64 * self.share).ceil() as usize).max(1)
    }

    /// Calls `run` in parallel, each time with a seed of its own that depends on `label` and on nothing else.
    pub fn repeat<T: Send>(self, full: usize, label: &str, run: impl Fn(u64) -> T + Sync + Send) -> Vec<T> {
        let first = xxhash_rust::xxh3::xxh3_64_with_seed(label.as_bytes(), self.seed);
        (0..self.runs(full)).into_par_iter().map(|index| run(first.wrapping_add(index as u64))).collect()
    }
}

fn share_true(outcomes: impl IntoIterator<Item = bool>) -> f64 {
    let (hits, all) = outcomes.into_iter().fold((0, 0), |(hits, all), hit| (hits + u32::from(hit), all + 1));
    f64::from(hits) / f64::from(all)
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// The value that this share of `values` lies above.
fn exceeded_by(values: &mut [f64], share: f64) -> f64 {
    let above = ((share * values.len() as f64) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(values.len() - 1 - above, f64::total_cmp).1
}

fn level(p: f64) -> crate::stats::Level {
    crate::stats::Level::new(p).expect("the study's levels are valid")
}

/// The models of the scorecard on which the bands and the tests are held to their nominal rates.
fn core_models() -> [(&'static str, crate::sim::Model); 4] {
    use crate::sim::Model;
    [("normal", Model::normal()), ("t4", Model::t4()), ("ar", Model::ar()), ("arch", Model::arch())]
}
