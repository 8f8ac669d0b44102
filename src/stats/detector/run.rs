//! The run of losses behind a crossing: when it began, and whether it bears out a change in ES.

use super::{Direction, cusums::Cusums, design::Design};
use crate::stats::Level;

/// For a rise, the ES score must be a standard deviation above this multiple of its usual mean.
const RISE_MULTIPLE: f32 = 1.6;
/// For a fall, it must be below this share of that mean.
const FALL_SHARE: f32 = 0.5;
/// Gains are evidence only as a crash's rebounds are: while losses make up this share of all the moves.
const LEAST_LOSS_SHARE: f32 = 0.28;
/// Keeps the logarithm of a flat run's mean score finite.
const LEAST_MEAN_SCORE: f32 = 0.01;

/// How many of the newest `losses` most likely came after a change, if their scores were exponential.
pub fn length(design: &Design, cusums: &Cusums, direction: Direction, losses: &[f32]) -> usize {
    let (mut total, mut best) = (0.0, (0.0, losses.len()));
    for (&loss, len) in losses.iter().rev().zip(1..) {
        total += cusums.scores.crisis(design, loss);
        let mean = (total / len as f32).max(LEAST_MEAN_SCORE);
        let likelihood = len as f32 * (mean - 1.0 - mean.ln());
        if (mean > 1.0) == (direction == Direction::Up) && likelihood > best.0 {
            best = (likelihood, len);
        }
    }
    best.1
}

/// Whether the ES score at the series' own level has clearly moved in `direction` over the `run`.
pub fn moves_es(cusums: &Cusums, level: Level, direction: Direction, run: &[f32]) -> bool {
    let total: f32 = run.iter().map(|&loss| cusums.scores.own_tail(loss)).sum();
    let usual = run.len() as f32 * cusums.usual_own_tail;
    // One standard deviation of the total over its mean, if the excesses were exponential.
    let deviation = (2.0 / (run.len() as f32 * level.tail() as f32)).sqrt();
    match direction {
        Direction::Up => total > usual * (RISE_MULTIPLE + deviation),
        Direction::Down => total < usual * FALL_SHARE,
    }
}

pub fn is_mostly_gains(cusums: &Cusums, run: &[f32]) -> bool {
    let distances = run.iter().map(|&loss| cusums.scores.distance(loss));
    distances.map(|distance| distance.max(0.0) - LEAST_LOSS_SHARE * distance.abs()).sum::<f32>() < 0.0
}
