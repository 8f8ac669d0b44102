use rand::RngExt;

use super::*;
use crate::sim::{Model, generator};

const INTRADAY: DetectorSettings =
    DetectorSettings { level: Level::DEFAULT, budget: 1e4, fall_budget: 1e4, reference: 10_000, warm_up: 250 };

/// Each break with the index of its loss. The ratio must be finite throughout.
fn breaks(settings: DetectorSettings, losses: impl IntoIterator<Item = f64>) -> Vec<(usize, Break)> {
    let mut detector = Detector::new(settings);
    let observe = |(index, loss)| {
        let found = detector.observe(loss);
        assert!((0.0..100.0).contains(&detector.ratio()), "{} at {index}", detector.ratio());
        Some((index, found?))
    };
    losses.into_iter().enumerate().filter_map(observe).collect()
}

fn rises(settings: DetectorSettings, losses: impl IntoIterator<Item = f64>) -> Vec<usize> {
    breaks(settings, losses).into_iter().filter(|(_, it)| it.direction == Direction::Up).map(|it| it.0).collect()
}

/// Student t4 losses, in stretches of a length and a scale.
fn stretches(seed: u64, stretches: &[(usize, f64)]) -> Vec<f64> {
    let scales = stretches.iter().flat_map(|&(len, scale)| std::iter::repeat_n(scale, len));
    scales.zip(Model::t4().start(seed)).map(|(scale, loss)| scale * loss).collect()
}

/// In how many of 20 runs there is a rise from index `from` on.
fn runs_with_a_rise(settings: DetectorSettings, from: usize, losses: impl Fn(u64) -> Vec<f64>) -> usize {
    (0..20).filter(|&seed| rises(settings, losses(seed)).iter().any(|&index| index >= from)).count()
}

#[test]
fn one_old_outlier_neither_raises_a_break_nor_hides_one() {
    for (settings, len, age) in [(INTRADAY, 12_000, 3000), (DetectorSettings::default(), 1500, 300)] {
        for outlier in [[-1e4, 1e4], [40.0, 0.0], [1e200, -1e200]] {
            let losses = |seed, scale| {
                let mut losses = stretches(seed, &[(len, 1.0), (240, scale)]);
                losses[len - age..][..2].copy_from_slice(&outlier);
                losses
            };
            assert!(runs_with_a_rise(settings, len, |seed| losses(seed, 2.0)) >= 19, "{len} {outlier:?}");
            assert!(runs_with_a_rise(settings, len - age, |seed| losses(seed, 1.0)) <= 5, "{len} {outlier:?}");
        }
    }
}

#[test]
fn a_crash_within_one_rise_does_not_hide_the_next() {
    let losses = |seed| {
        let mut losses = stretches(seed, &[(1200, 1.0), (150, 3.0), (60, 12.0)]);
        losses[1203] = 1000.0;
        losses
    };
    assert!(runs_with_a_rise(DetectorSettings::default(), 1350, losses) >= 19);
}

#[test]
fn gains_alone_raise_no_break_however_large() {
    for factor in [2.0, 3.0, 10.0, 1000.0] {
        let losses = |seed| {
            let mut losses = stretches(seed, &[(2000, 1.0)]);
            losses[1250..].iter_mut().filter(|loss| **loss < 0.0).for_each(|gain| *gain *= factor);
            losses
        };
        assert!(runs_with_a_rise(DetectorSettings::default(), 1250, losses) <= 3, "{factor}");
    }
}

#[test]
fn a_wider_body_under_the_same_tail_raises_no_break() {
    let losses = |seed| {
        let mut losses = stretches(seed, &[(1750, 1.0)]);
        // The 97.5% VaR is 1.96.
        losses[1250..].iter_mut().filter(|it| it.abs() < 1.5).for_each(|it| *it = (2.0 * *it).clamp(-1.5, 1.5));
        losses
    };
    let runs = runs_with_a_rise(DetectorSettings::default(), 1250, losses);
    assert!(runs <= 4, "{runs}");
}

#[test]
fn the_unit_of_the_losses_changes_nothing() {
    let losses = stretches(4, &[(1200, 1.0), (400, 4.0), (600, 0.5), (200, 3.0)]);
    let found = |unit: f64| breaks(DetectorSettings::default(), losses.iter().map(|loss| unit * loss));
    let directions: Vec<_> = found(1.0).iter().map(|it| it.1.direction).collect();
    assert_eq!(directions, [Direction::Up, Direction::Down, Direction::Up]);
    for power in [-80, -20, 30, 80] {
        assert_eq!(found(2f64.powi(power)), found(1.0), "{power}");
    }
}

#[test]
fn a_peg_is_quiet_and_gives_one_rise_when_it_breaks() {
    for peg in [0.0, 0.1, -3e7] {
        assert_eq!(breaks(DetectorSettings::default(), [peg; 3000]), []);
        let losses = |seed| stretches(seed, &[(1500, 0.0), (900, 1e3)]).into_iter().map(|loss| peg + loss);
        let found: Vec<_> = (0..10).flat_map(|seed| rises(DetectorSettings::default(), losses(seed))).collect();
        let prompt = found.iter().filter(|&index| (1500..1530).contains(index)).count();
        assert!(prompt >= 10 && found.len() <= 12, "{peg}: {found:?}");
    }
}

#[test]
fn a_series_that_seldom_moves_stays_within_the_budget() {
    for chance in [0.004, 0.01, 0.02, 0.04, 0.1, 0.3, 1.0] {
        let mut random = generator(9);
        let tick = |loss: f64| if random.random_bool(chance) { loss.signum() } else { 0.0 };
        let found = rises(DetectorSettings::default(), Model::normal().start(3).take(300_000).map(tick));
        assert!(found.len() <= 30, "{chance}: {}", found.len());
    }
}

#[test]
fn any_settings_give_runs_within_the_reference() {
    for (reference, warm_up, level) in [(100, 0, 0.5), (100, 2, 0.9999), (100, 700, 0.975), (5000, 10, 0.9)] {
        let level = Level::new(level).unwrap();
        let settings = DetectorSettings { level, budget: 100.0, fall_budget: 100.0, reference, warm_up };
        let found = breaks(settings, stretches(6, &[(900, 1.0), (300, 1e6), (300, 0.0), (300, 1e-9), (900, 1e300)]));
        assert!(found.len() >= 2, "{settings:?}");
        for (index, Break { statistic, threshold, run_length, .. }) in found {
            assert!(index >= warm_up && (1..=reference).contains(&run_length) && statistic > threshold);
        }
    }
}

#[test]
fn a_stored_detector_carries_on_as_the_original_does() {
    let (mut kept, mut stored) = (Detector::new(INTRADAY), Detector::new(INTRADAY));
    for (index, loss) in stretches(2, &[(300, 0.0), (900, 1.0), (300, 4.0), (400, 0.3)]).into_iter().enumerate() {
        if index % 37 == 0 {
            stored = serde_json::from_str(&serde_json::to_string(&stored).unwrap()).unwrap();
        }
        assert_eq!((stored.observe(loss), stored.ratio()), (kept.observe(loss), kept.ratio()));
    }
}

#[test]
fn a_very_large_rise_does_not_hide_the_next_at_any_level() {
    for level in [0.975, 0.99, 0.999] {
        let settings = DetectorSettings { level: Level::new(level).unwrap(), ..DetectorSettings::default() };
        let count =
            |scale| runs_with_a_rise(settings, 1300, |seed| stretches(seed, &[(1200, 1.0), (100, 10.0), (100, scale)]));
        assert!(count(40.0) >= 17 && count(10.0) <= 1, "{level}: {} and {}", count(40.0), count(10.0));
    }
}

#[test]
fn a_short_reference_does_not_absorb_a_large_rise_unseen() {
    for (reference, warm_up, len) in [(100, 100, 270), (120, 120, 270), (250, 250, 400), (1000, 250, 270)] {
        let settings = DetectorSettings { reference, warm_up, ..DetectorSettings::default() };
        let found = runs_with_a_rise(settings, len, |seed| stretches(seed, &[(len, 1.0), (50, 10.0)]));
        assert!(found >= 19, "{reference}: {found}");
    }
}
