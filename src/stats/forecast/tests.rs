use std::iter::repeat_n;

use rand::RngExt;

use super::*;
use crate::sim::{Model, Noise, generator};

const LEVEL: Level = Level::DEFAULT;

fn draws(model: Model, seed: u64, count: usize) -> Vec<f64> {
    model.start(seed).take(count).collect()
}

fn trained(losses: &[f64]) -> Forecaster {
    let mut forecaster = Forecaster::new(&[LEVEL]);
    losses.iter().for_each(|&loss| forecaster.observe(loss, None));
    forecaster
}

/// The forecast made before each loss.
fn forecasts(losses: &[f64], level: Level) -> Vec<Risk> {
    let mut forecaster = Forecaster::new(&[level]);
    let before = |&loss: &f64| {
        let risk = forecaster.risk(0);
        forecaster.observe(loss, None);
        risk
    };
    losses.iter().map(before).collect()
}

fn exception_rate(losses: &[f64], level: Level, from: usize) -> f64 {
    let pairs = losses.iter().zip(forecasts(losses, level)).skip(from);
    pairs.filter(|(loss, risk)| **loss > risk.var).count() as f64 / (losses.len() - from) as f64
}

fn mean_es(risks: &[Risk]) -> f64 {
    risks.iter().map(|risk| risk.es).sum::<f64>() / risks.len() as f64
}

/// A day of `count` normal moves with this deviation in all, as its loss and its marks.
fn marked_day(noise: &mut impl Iterator<Item = f64>, deviation: f64, count: usize) -> (f64, Marks) {
    let (mut loss, mut marks) = (0.0, Marks::default());
    for change in noise.take(count).map(|draw| draw * deviation / (count as f64).sqrt()) {
        loss += change;
        marks.add(change);
    }
    (loss, marks)
}

#[test]
fn on_independent_losses_it_is_nearly_as_good_as_the_rolling_figure() {
    for model in [Model::normal(), Model::t4(), Model::t3(), Model::Independent(Noise::Skewed)] {
        let (mut ours, mut rolling) = (MeanFz0::default(), MeanFz0::default());
        for seed in 100..112 {
            let losses = draws(model, seed, 4000);
            let mut window = Risk { var: 0.0, es: 0.0 };
            for (index, risk) in forecasts(&losses, LEVEL).into_iter().enumerate().skip(1000) {
                if index % 20 == 0 {
                    window = Risk::of(&mut losses[index - 1000..index].to_vec(), LEVEL).unwrap();
                }
                ours.observe(losses[index], risk);
                rolling.observe(losses[index], window);
            }
        }
        let behind = ours.mean(LEVEL).unwrap() - rolling.mean(LEVEL).unwrap();
        assert!(behind < 0.015, "{model:?}: {behind}");
    }
}

#[test]
fn exceptions_come_at_the_rate_of_each_level() {
    for model in [Model::normal(), Model::garch(), Model::Independent(Noise::Skewed)] {
        let losses = draws(model, 5, 60_000);
        for (level, slack) in [(0.5, 0.05), (0.9, 0.1), (0.975, 0.1), (0.99, 0.25)] {
            let level = Level::new(level).unwrap();
            let ratio = exception_rate(&losses, level, 1000) / level.tail();
            assert!((ratio - 1.0).abs() < slack, "{model:?} at {level}: {ratio}");
        }
        assert!(exception_rate(&losses, Level::new(0.9999).unwrap(), 1000) < 0.0003, "{model:?}");
    }
}

#[test]
fn whatever_the_losses_the_figures_are_finite_and_in_order() {
    let levels = [0.5, 0.9, 0.975, 0.99, 0.9999].map(|level| Level::new(level).unwrap());
    for seed in 0..60 {
        let (mut random, mut forecaster) = (generator(seed), Forecaster::new(&levels));
        for _ in 0..12 {
            let unit = [0.0, 1e-310, 1e-99, 1e-3, 1.0, 1e9, 1e300, f64::INFINITY][random.random_range(0..8)];
            let (offset, moving) = ([0.0, -5.0, 1e18][random.random_range(0..3)], random.random::<f64>());
            for _ in 0..[1, 3, 40, 1100][random.random_range(0..4)] {
                let loss = offset + unit * random.random_range(-1.0..1.0) * f64::from(random.random_bool(moving));
                let mut marks = Marks::default();
                (0..random.random_range(0..4)).for_each(|_| marks.add(unit * random.random::<f64>()));
                let (before, during) = (forecaster.risk(2), forecaster.risk_during(2, loss, marks));
                assert!(before.var <= during.var && before.es <= during.es && during.var <= during.es, "{seed}");

                forecaster.observe(loss, Some(marks));
                let risks = [0, 1, 2, 3, 4].map(|index| forecaster.risk(index));
                assert!(risks.iter().all(|it| it.var.is_finite() && it.es.is_finite() && it.var <= it.es), "{seed}");
                assert!(risks.is_sorted_by_key(|risk| risk.var), "{seed}: {risks:?}");
            }
        }
    }
}

#[test]
fn the_unit_of_the_losses_only_scales_the_forecast() {
    let losses = draws(Model::garch(), 1, 1500);
    for unit in [2f64.powi(-60), 2f64.powi(40)] {
        let scaled: Vec<f64> = losses.iter().map(|loss| unit * loss).collect();
        assert_eq!(trained(&scaled).risk(0).es, unit * trained(&losses).risk(0).es);
    }
}

#[test]
fn a_mean_far_from_zero_only_shifts_the_forecast() {
    let losses = draws(Model::t4(), 2, 3000);
    let plain = mean_es(&forecasts(&losses, LEVEL)[250..]);
    for mean in [-1000.0, -3.0, -0.3, 0.3, 50.0] {
        let shifted: Vec<f64> = losses.iter().map(|loss| loss + mean).collect();
        let found = mean_es(&forecasts(&shifted, LEVEL)[250..]) - mean;
        assert!((found / plain - 1.0).abs() < 0.08, "{mean}: {found} for {plain}");
    }
}

#[test]
fn a_series_that_never_changes_is_forecast_to_stay_so() {
    for loss in [0.0, -250.0] {
        assert_eq!(trained(&[loss; 300]).risk(0), Risk { var: loss, es: loss });
        let pegged = [draws(Model::t4(), 1, 500), vec![loss; 1001]].concat();
        assert_eq!(trained(&pegged).risk(0), Risk { var: loss, es: loss });
    }
}

#[test]
fn a_flat_start_leaves_no_trace() {
    let losses = draws(Model::t4(), 3, 300);
    let after = |flat: usize| trained(&[vec![0.0; flat], losses.clone()].concat()).risk(0);
    assert_eq!(after(1), after(2000));
    assert!((after(2000).es / trained(&losses).risk(0).es - 1.0).abs() < 0.1);
}

#[test]
fn a_broken_peg_is_followed_within_a_dozen_losses() {
    let free = draws(Model::normal(), 4, 12);
    for wobble in [0.0, 1e-3] {
        let pegged: Vec<f64> = Model::normal().start(1).take(2000).map(|loss| wobble * loss).collect();
        let es = trained(&[pegged, free.clone()].concat()).risk(0).es;
        assert!((1.0..6.0).contains(&es), "{wobble}: {es}");
    }
}

#[test]
fn a_coarse_tick_gives_about_the_true_es_however_seldom_it_moves() {
    for tick in [1.0, 2.5, 3.5, 4.5] {
        let mut losses = draws(Model::Rounded { tick, noise: Noise::Normal }, 6, 8000);
        let risks = forecasts(&losses, LEVEL);
        let ratio = mean_es(&risks[1000..]) / Risk::of(&mut losses, LEVEL).unwrap().es;
        assert!((0.75..1.7).contains(&ratio), "{tick}: {ratio}");
        assert!(risks[250..].iter().all(|risk| risk.var > 0.0), "{tick}");
    }
}

#[test]
fn one_bad_print_is_soon_forgotten_wherever_it_comes() {
    let clean = draws(Model::t4(), 7, 1400);
    let expected = forecasts(&clean, LEVEL);
    for (at, size) in [(0, 1e6), (4, -700.0), (20, 700.0), (1000, 70.0), (1000, -1e9)] {
        let mut losses = clean.clone();
        losses[at] += size;
        losses[at + 1] -= size;
        let found = forecasts(&losses, LEVEL);
        let ratios: Vec<f64> = (at + OPENING_LOSSES..1400).map(|index| found[index].es / expected[index].es).collect();
        assert!(ratios.iter().all(|ratio| (0.7..8.0).contains(ratio)), "{at} {size}");
        assert!(ratios[250..].iter().all(|ratio| (0.8..1.3).contains(ratio)), "{at} {size}: {}", ratios[250]);
    }
}

#[test]
fn a_lasting_change_of_scale_is_followed_both_ways() {
    for (factor, wait, most) in [(5.0, 20, 1.3), (0.2, 250, 2.0)] {
        let mut losses = draws(Model::t4(), 8, 2600);
        let unchanged = forecasts(&losses, LEVEL);
        losses[2000..].iter_mut().for_each(|loss| *loss *= factor);
        let span = 2000 + wait..2100 + wait;
        let ratio = mean_es(&forecasts(&losses, LEVEL)[span.clone()]) / (factor * mean_es(&unchanged[span]));
        assert!((0.7..most).contains(&ratio), "{factor}: {ratio}");
    }
}

#[test]
fn marks_help_however_many_there_are_and_from_their_first_days() {
    for count in [1, 7, 78, 2000] {
        let (mut plain_score, mut marked_score) = (MeanFz0::default(), MeanFz0::default());
        let (mut noise, mut plain_total, mut marked_total) = (Model::normal().start(9), 0.0, 0.0);
        for _ in 0..if count < 100 { 100 } else { 6 } {
            let (mut plain, mut marked) = (Forecaster::new(&[LEVEL]), Forecaster::new(&[LEVEL]));
            let mut log_deviation = 0.0;
            for day in 0..1250 {
                log_deviation = 0.97 * log_deviation + 0.12 * noise.draw();
                let (loss, marks) = marked_day(&mut noise, log_deviation.exp(), if day < 1000 { 1 } else { count });
                if day > 1000 {
                    plain_score.observe(loss, plain.risk(0));
                    marked_score.observe(loss, marked.risk(0));
                    plain_total += plain.risk(0).es;
                    marked_total += marked.risk(0).es;
                }
                plain.observe(loss, None);
                marked.observe(loss, (day >= 1000).then_some(marks));
            }
        }
        let gain = plain_score.mean(LEVEL).unwrap() - marked_score.mean(LEVEL).unwrap();
        assert!(if count == 1 { gain == 0.0 } else { gain > 0.01 }, "{count}: {gain}");
        assert!((marked_total / plain_total - 1.0).abs() < 0.1, "{count}: {}", marked_total / plain_total);
    }
}

#[test]
fn a_wild_day_raises_the_forecast_even_if_it_has_lost_nothing() {
    let forecaster = trained(&draws(Model::normal(), 10, 1250));
    let during = |change: f64| {
        let mut marks = Marks::default();
        repeat_n([change, -change], 20).flatten().for_each(|change| marks.add(change));
        forecaster.risk_during(0, 0.0, marks).es / forecaster.risk(0).es
    };
    assert_eq!(during(0.03), 1.0);
    assert!(during(0.8) > 1.4, "{}", during(0.8));
    assert!(forecaster.risk_during(0, 6.0, Marks::default()).es > 1.3 * forecaster.risk(0).es);
}

#[test]
fn storing_and_other_levels_change_nothing() {
    let losses = draws(Model::garch(), 11, 400);
    let mut stored = Forecaster::new(&[Level::new(0.99).unwrap(), LEVEL]);
    for (&loss, expected) in losses.iter().zip(forecasts(&losses, LEVEL)) {
        assert_eq!(stored.risk(1), expected);
        stored.observe(loss, None);
        stored = rmp_serde::from_slice(&rmp_serde::to_vec_named(&stored).unwrap()).unwrap();
    }
}

#[test]
fn a_young_forecast_keeps_roughly_to_its_level() {
    for (count, most) in [(11, 0.05), (50, 0.04), (250, 0.033)] {
        let rate = |seed| exception_rate(&draws(Model::garch(), seed, count + 10), LEVEL, count);
        let rate = (0..1000).map(rate).sum::<f64>() / 1000.0;
        assert!((0.015..most).contains(&rate), "{count}: {rate}");
    }
}

#[test]
fn rare_jumps_that_recur_count_in_es_however_large_they_are() {
    for (carry, jump, every) in [(-20.0, 1000.0, 100), (0.0, 100.0, 100), (0.0, 50.0, 150), (0.0, 1e5, 200)] {
        let noise = draws(Model::normal(), 8, 3050).into_iter().zip(1..);
        let mut losses: Vec<f64> = noise.map(|(it, day)| if day % every == 0 { jump } else { carry + it }).collect();
        let (found, exact) = (trained(&losses).risk(0).es, Risk::of(&mut losses, LEVEL).unwrap().es);
        assert!((0.75..1.5).contains(&(found / exact)), "{jump} in {every}: {found} for {exact}");
    }
}

#[test]
fn on_a_coarse_tick_es_never_falls_as_the_level_rises() {
    let mut forecaster = Forecaster::new(&[0.975, 0.99, 0.95].map(|level| Level::new(level).unwrap()));
    for loss in draws(Model::garch(), 9, 20_000) {
        forecaster.observe((0.4 * loss).round(), None);
        assert!([2, 0, 1].map(|index| forecaster.risk(index).es).is_sorted());
    }
}
