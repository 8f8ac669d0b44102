//! The search for the detector's constants: an evolution strategy that starts from the present ones.

use rand_distr::{Distribution, Normal};

use super::EFFORT;
use crate::{
    sim::{Scenario, generator},
    stats::detector::{
        DetectorSettings, Direction,
        design::{DESIGN, Design},
    },
    study::{
        Effort,
        markets::{Episodes, MarketScore},
        scorecard,
    },
};

/// Each generation tries this many designs, and moves to the mean of the best few.
const TRIED: usize = 16;
const KEPT: usize = 5;
/// The standard deviation of the log of each constant's step.
const STEP: f32 = 0.04;

/// The present design and then that of each generation, with their costs. `markets` are daily series of losses.
pub fn search(markets: &[(Vec<f64>, Episodes)]) -> impl Iterator<Item = (Design, f64)> {
    let (mut design, mut random) = (DESIGN, generator(EFFORT.seed));
    let steps = Normal::new(0.0, STEP).expect("the step is positive");
    let generations = std::iter::repeat_with(move || {
        let try_one = |_| {
            let mut tried = design;
            tried.constants().into_iter().for_each(|value| *value *= steps.sample(&mut random).exp());
            (cost(&tried, markets), tried)
        };
        let mut tried: Vec<_> = (0..TRIED).map(try_one).collect();
        tried.sort_by(|left, right| left.0.total_cmp(&right.0));
        for (index, value) in design.constants().into_iter().enumerate() {
            *value = tried[..KEPT].iter_mut().map(|(_, best)| *best.constants()[index]).sum::<f32>() / KEPT as f32;
        }
        design
    });
    std::iter::once(DESIGN).chain(generations).map(|design| (design, cost(&design, markets)))
}

/// The weighted sum of how far each figure is from its aim. The aims keep a margin over what is promised.
fn cost(design: &Design, markets: &[(Vec<f64>, Episodes)]) -> f64 {
    let (settings, effort) = (DetectorSettings::default(), Effort { share: 0.15, ..EFFORT });
    let mut score = MarketScore::default();
    for (losses, episodes) in markets {
        let rises: Vec<_> = scorecard::breaks(design, settings, Direction::Up, losses.iter().copied()).collect();
        score.add(episodes, &rises);
    }
    let used = |scenario: Scenario| {
        scorecard::budget_used(design, |seed| scenario.losses(seed), 20_000, settings, 10_000_000, effort)[0]
    };
    let delays = Scenario::rises().map(|scenario| scorecard::delay(design, scenario, Direction::Up, effort));
    let repeats = Scenario::rises().map(|scenario| scorecard::repeats(design, scenario, effort));

    let over = |figure: f64, aim: f64| (figure - aim).max(0.0);
    let missed = |[caught, in_time]: [f64; 2]| 2.0 * over(0.95, caught) + over(0.82, in_time);
    Scenario::quiet().into_iter().map(|scenario| over(used(scenario), 0.9)).sum::<f64>()
        + missed(score.tail.shares())
        + missed(score.scale.shares())
        + 0.3 * over(score.rises_per_10_000(), 4.8)
        + 0.01 * over(scorecard::geometric_mean(&delays), 60.0)
        + 0.1 * repeats.into_iter().map(|share| over(share, 0.9)).sum::<f64>()
}
