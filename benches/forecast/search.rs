//! The search for the forecast's constants. It starts from the present ones, and sees every other daily series
//! and all the hourly ones.

use tailwatch::{sim::Model, stats::forecast::Constants};

use super::{
    HOURLY, behind_rolling, data, halves, markets,
    scoring::{Figures, against_peer, gain_from_marks, mean},
};

/// Picks the constants that a search may change.
type Free = fn(&mut Constants) -> Vec<&mut f64>;

pub fn run() {
    let [daily, _] = halves(&markets::with_peer(&data("markets")));
    let on_closes = |constants: &Constants| {
        let each = against_peer(constants, &daily);
        let all = Figures::mean(&each);
        let independent = mean((0..20u32).map(|seed| behind_rolling(constants, Model::normal(), seed.into())));
        // A series on which the peer had one disastrous day must not steer the search.
        mean(each.iter().map(|it| it.fz0.max(-0.08)))
            + 10.0 * (all.red - 0.0001).max(0.0)
            + 3.0 * (all.exceptions - 0.0258).max(0.0)
            + (independent - 0.01).max(0.0)
    };
    let best = descend(Constants::TUNED, of_closes, 70, on_closes);

    let hourly: Vec<_> = HOURLY.iter().flat_map(|file| markets::read(&data(file))).map(|it| it.by_day()).collect();
    let on_marks = |constants: &Constants| {
        let gain = |series| gain_from_marks(constants, series);
        let short = hourly.iter().map(|series| gain_from_marks(constants, &series.short()));
        -mean(hourly.iter().map(gain)) - 0.3 * mean(short)
    };
    println!("{:.4?}", descend(best, of_marks, 15, on_marks));
}

fn of_marks(it: &mut Constants) -> Vec<&mut f64> {
    vec![&mut it.marks_rate, &mut it.marks_weight, &mut it.marks_direction, &mut it.marks_damping]
}

/// The floor is left out. The search would raise it, and the forecast would then be slow to follow a lasting fall.
fn of_closes(it: &mut Constants) -> Vec<&mut f64> {
    let mut all = vec![&mut it.direction, &mut it.learning, &mut it.jump_share, &mut it.prior_scale];
    all.extend([&mut it.prior_losses, &mut it.correction_step, &mut it.correction_decay]);
    all.extend(it.rates.iter_mut().chain(&mut it.weights));
    all
}

/// An evolution strategy on the logarithms of the `free` constants: each round tries pairs of opposite random steps,
/// and moves by the mean of the best quarter, which is less led by noise than keeping the single best.
fn descend(mut best: Constants, free: Free, rounds: usize, cost: impl Fn(&Constants) -> f64) -> Constants {
    let (mut noise, count) = (Model::normal().start(1), free(&mut best).len());
    let moved = |mut constants: Constants, steps: &[f64]| {
        free(&mut constants).into_iter().zip(steps).for_each(|(value, step)| *value *= step.exp());
        let total: f64 = constants.weights.iter().sum();
        Constants { weights: constants.weights.map(|weight| weight / total), ..constants }
    };
    for round in 0..rounds {
        let (reach, mut trials) = (0.25 - 0.2 * round as f64 / rounds as f64, Vec::new());
        for _ in 0..12 {
            let steps: Vec<f64> = noise.by_ref().take(count).map(|draw| reach * draw).collect();
            let opposite = steps.iter().map(|step| -step).collect();
            trials.extend([steps, opposite].map(|steps| (cost(&moved(best, &steps)), steps)));
        }
        trials.sort_by(|a, b| a.0.total_cmp(&b.0));
        let step = |index: usize| mean(trials[..6].iter().map(|(_, steps)| steps[index]));
        best = moved(best, &(0..count).map(step).collect::<Vec<_>>());
    }
    println!("cost {:.5}", cost(&best));
    best
}
