//! The search for the forecast's constants: a coordinate descent from the present ones, on every other series.

use tailwatch::{sim::Model, stats::forecast::Constants};

use super::{
    HOURLY, behind_rolling, data, halves, markets,
    scoring::{Figures, against_peer, gain_from_marks, mean},
};

pub fn run() {
    let [daily, _] = halves(&markets::with_peer(&data("markets")));
    let on_closes = |constants: &Constants| {
        let each = against_peer(constants, &daily);
        let all = Figures::mean(&each);
        let independent = mean((0..20u32).map(|seed| behind_rolling(constants, Model::normal(), seed.into())));
        // A series on which the peer had one disastrous day must not steer the search.
        mean(each.iter().map(|it| it.fz0.max(-0.08)))
            + 10.0 * (all.red - 0.0001).max(0.0)
            + 3.0 * (all.exceptions - 0.0252).max(0.0)
            + (independent - 0.01).max(0.0)
    };
    let best = descend(Constants::TUNED, of_closes, on_closes);

    let hourly: Vec<_> = HOURLY.iter().flat_map(|file| markets::read(&data(file))).map(|it| it.by_day()).collect();
    let [marked, _] = halves(&hourly);
    let on_marks = |constants: &Constants| -mean(marked.iter().map(|series| gain_from_marks(constants, series)));
    println!("{:.4?}", descend(best, |constants| constants.marks_filter.iter_mut().collect(), on_marks));
}

fn of_closes(it: &mut Constants) -> Vec<&mut f64> {
    let mut all = vec![&mut it.direction, &mut it.learning, &mut it.floor, &mut it.jump_share, &mut it.prior_scale];
    all.extend([&mut it.prior_losses, &mut it.correction_step, &mut it.correction_decay]);
    all.extend(it.rates.iter_mut().chain(&mut it.weights));
    all
}

/// Multiplies or divides one constant at a time by ever smaller factors, and keeps what clearly lowers the cost.
fn descend(
    mut best: Constants,
    free: fn(&mut Constants) -> Vec<&mut f64>,
    cost: impl Fn(&Constants) -> f64,
) -> Constants {
    let mut least = cost(&best);
    for step in [1.6, 1.4, 1.25, 1.25, 1.1, 1.05] {
        for index in 0..free(&mut best).len() {
            for factor in [step, 1.0 / step] {
                let mut trial = best;
                *free(&mut trial)[index] *= factor;
                let total: f64 = trial.weights.iter().sum();
                trial.weights = trial.weights.map(|weight| weight / total);
                let found = cost(&trial);
                if found < least - 5e-5 {
                    (best, least) = (trial, found);
                    break;
                }
            }
        }
        println!("step {step}: cost {least:.5}");
    }
    best
}
