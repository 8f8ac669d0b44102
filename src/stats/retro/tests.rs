use super::*;
use crate::sim::Model;

fn estimate(losses: &[f64], level: Level) -> f64 {
    Risk::of(&mut losses.to_vec(), level).unwrap().es
}

/// The paper's equation (11), as it is written.
fn naive_single(losses: &[f64], level: Level) -> f64 {
    let n = losses.len();
    let at = |split: usize| {
        let (left, right) = (estimate(&losses[..split], level), estimate(&losses[split..], level));
        let before = (1..=split).map(|len| (len as f64 * (estimate(&losses[..len], level) - left)).powi(2));
        let after = (1..=n - split).map(|len| (len as f64 * (estimate(&losses[n - len..], level) - right)).powi(2));
        ((split * (n - split)) as f64 * (left - right)).powi(2) / (n as f64 * before.chain(after).sum::<f64>())
    };
    (1..n).map(at).fold(0.0, f64::max)
}

fn analysis(losses: &[f64], level: f64, options: Options) -> Result<Analysis, Refusal> {
    analyse(losses, Level::new(level).unwrap(), options, Default::default(), &mut |_| {})
}

#[test]
fn the_single_statistic_equals_its_definition() {
    for (seed, p) in (0..12).zip([0.5, 0.9, 0.95].into_iter().cycle()) {
        let level = Level::new(p).unwrap();
        let losses: Vec<f64> =
            Model::t4().start(seed).take(90).map(|loss| if seed % 2 == 0 { loss } else { loss.round() }).collect();
        let fast = single::peak(&losses, Target { functional: Functional::Es, level }, 1).statistic;
        assert!((fast / naive_single(&losses, level) - 1.0).abs() < 1e-9, "seed {seed}");
    }
}

#[test]
fn two_changes_are_both_dated_and_each_regime_gets_its_own_es() {
    let scale = |index: usize| if (600..1200).contains(&index) { 4.0 } else { 1.0 };
    let losses: Vec<f64> = Model::normal().start(5).zip(0..1800).map(|(loss, index)| loss * scale(index)).collect();
    let found = analysis(&losses, 0.9, Options::default()).unwrap();
    assert!(found.multiple.reject && !found.single.reject);
    assert!(matches!(found.changes[..], [570..=640, 1160..=1230]), "{:?}", found.changes);
    for (regime, truth) in found.regimes.iter().zip([1.755, 7.02, 1.755]) {
        assert!(regime.band.lower < truth && truth < regime.band.upper, "{regime:?}");
    }
}

#[test]
fn a_change_in_gains_shows_only_in_the_gain_tail_for_every_measure() {
    let stretch = |(loss, index): (f64, usize)| if index >= 800 && loss < 0.0 { 4.0 * loss } else { loss };
    let losses: Vec<f64> = Model::normal().start(8).zip(0..1600).map(stretch).collect();
    for measure in [Measure::Es, Measure::Var, Measure::Moment] {
        let rejects =
            |tail| analysis(&losses, 0.9, Options { measure, tail, ..Options::default() }).unwrap().single.reject;
        assert_eq!((rejects(Tail::Loss), rejects(Tail::Gain)), (false, true), "{measure:?}");
    }
}

#[test]
fn a_constant_series_has_no_change() {
    for value in [0.0, 0.1, -3e20] {
        let found = analysis(&[value; 400], 0.95, Options::default()).unwrap();
        assert!(!found.single.reject && !found.multiple.reject, "{found:?}");
    }
}

#[test]
fn too_few_tail_points_are_refused_with_the_length_that_would_do() {
    let refusal = analysis(&[1.0; 120], 0.99, Options::default()).unwrap_err();
    assert!(refusal.to_string().contains("give 250 returns"), "{refusal}");
}
