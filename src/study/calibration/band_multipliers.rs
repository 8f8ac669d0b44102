//! The multipliers at which each end of each band misses the truth as often as it may.

use rayon::prelude::*;

use super::Row;
use crate::{
    sim::Model,
    stats::{
        Level, Risk,
        bands::{
            Confidence,
            corrected::{Errors, Multipliers},
        },
    },
    study::{Effort, core_models, truth::truth},
};

const RUNS_PER_MODEL: usize = 4000;
const TAIL_POINTS: [f64; 8] = [1.0, 2.5, 6.25, 12.5, 25.0, 50.0, 100.0, 250.0];

struct Sample {
    /// Only the largest, which are all that the ends are read from.
    losses: Vec<f64>,
    errors: Errors,
    truth: Risk,
}

/// For each confidence.
pub fn multipliers(tail_points: f64, effort: Effort) -> [Multipliers; 3] {
    let level = Level::DEFAULT;
    let len = level.sample_for(tail_points);
    let models = core_models().into_iter().chain([("garch", Model::garch())]);
    let samples = models.flat_map(|(name, model)| {
        let truth = truth(model, level);
        effort.repeat(RUNS_PER_MODEL, name, |seed| {
            let mut losses: Vec<f64> = model.start(seed).take(len).collect();
            let errors =
                Errors::of(&losses, Risk::of(&mut losses.clone(), level).expect("the sample is not empty"), level);
            let kept = len.min(60 + 3 * tail_points as usize);
            losses.select_nth_unstable_by(len - kept, f64::total_cmp);
            Sample { losses: losses[len - kept..].to_vec(), errors, truth }
        })
    });
    let samples: Vec<Sample> = samples.collect();
    Confidence::ALL.map(|confidence| {
        let allowed = (1.0 - confidence.get()) / 2.0 * samples.len() as f64;
        // The ends of ES are bounded by those of VaR, so VaR's are found first.
        let mut found = [0.0; 4];
        for end in 0..4 {
            let mut step = 16.0;
            while step > 0.004 {
                let mut trial = found;
                trial[end] += step;
                if samples.par_iter().filter(|sample| sample.misses(trial)[end]).count() as f64 > allowed {
                    found = trial;
                }
                step /= 2.0;
            }
        }
        found
    })
}

impl Sample {
    fn misses(&self, multipliers: Multipliers) -> [bool; 4] {
        let (bands, Risk { var, es }) = (self.errors.bands(&self.losses, multipliers), self.truth);
        [var < bands.var.lower, var > bands.var.upper, es < bands.es.lower, es > bands.es.upper]
    }
}

pub(super) fn rows(effort: Effort) -> Vec<Row> {
    let found = TAIL_POINTS.map(|points| (points, multipliers(points, effort)));
    let rows = |(index, confidence): (usize, Confidence)| {
        found.map(|(points, all)| (confidence.get().to_string(), points, all[index].to_vec()))
    };
    Confidence::ALL.into_iter().enumerate().flat_map(rows).collect()
}
