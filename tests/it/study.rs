//! A quick part of the study, on seeds of its own, with bounds that a broken method would fail.

use tailwatch::{
    internals::{
        Effort,
        calibration::{band_multipliers, critical_values, thresholds},
        coverage::Subject,
        power, scorecard,
    },
    sim::{Model, Scenario, quiet_models},
    stats::{
        bands::{BandMethod, Confidence, corrected},
        detector::{DetectorSettings, Direction, design::DESIGN, thresholds::threshold},
        retro::Test,
        simulated::TESTS,
    },
};

use crate::support::*;

const fn effort(share: f64) -> Effort {
    Effort { share, seed: 77 }
}

#[test]
fn rises_are_found_in_half_the_peers_time_and_falls_are_found_too() {
    let delays = Scenario::rises().map(|scenario| scorecard::delay(&DESIGN, scenario, Direction::Up, effort(0.4)));
    assert!(scorecard::geometric_mean(&delays) <= 65.0, "{delays:?}");
    assert!(delays.iter().zip(scorecard::PEER_DELAYS).all(|(&own, peer)| own <= peer), "{delays:?}");
    assert!(scorecard::delay(&DESIGN, Scenario::falls()[0], Direction::Down, effort(0.1)) < 120.0);
}

#[test]
fn every_quiet_model_stays_within_the_budget() {
    for scenario in Scenario::quiet() {
        let losses = |seed| scenario.losses(seed);
        let used = scorecard::budget_used(&DESIGN, losses, 5000, DetectorSettings::default(), 1_000_000, effort(1.0));
        assert!(used.iter().all(|&share| share <= 1.2), "{}: {used:?}", scenario.name);
    }
}

#[test]
fn a_crisis_is_found_within_a_month() {
    for scenario in Scenario::crises() {
        assert!(scorecard::delay(&DESIGN, scenario, Direction::Up, effort(0.05)) <= 20.0, "{}", scenario.name);
    }
}

#[test]
fn one_change_gives_one_alarm() {
    for scenario in Scenario::rises() {
        let repeats = scorecard::repeats(&DESIGN, scenario, effort(0.2));
        // Doubled GARCH misses the budget, as docs/validation.md says.
        let most = if scenario.name == "garch × 2" { 2.0 } else { 1.0 };
        assert!(repeats <= most, "{}: {repeats}", scenario.name);
    }
}

#[test]
fn the_default_bands_cover_as_they_say() {
    for (model, least) in [(Model::t4(), 0.925), (Model::ar(), 0.925), (Model::garch(), 0.89)] {
        let subject = Subject::new(model, 0.975);
        for coverage in
            [1000, 250].into_iter().flat_map(|len| subject.coverage(len, BandMethod::SelfNormalized, effort(0.3)))
        {
            assert!((least..0.975).contains(&coverage.share), "{model:?}: {coverage:?}");
        }
    }
}

#[test]
fn the_tests_have_their_size_and_only_the_multiple_one_sees_three_regimes() {
    for (test, runs) in [(Test::Single, 3000), (Test::Multiple, 1000)] {
        let size = power::rejections(test, power::es(0.975), runs, effort(1.0), |seed| {
            power::regimes(&[Model::arch()], 250, seed)
        });
        assert!((0.03..0.07).contains(&size), "{test:?}: {size}");
    }
    let models = [16.5, 2.1, 16.5].map(power::heavy_autoregressive);
    let power =
        |test| power::rejections(test, power::es(0.95), 40, effort(1.0), |seed| power::regimes(&models, 1500, seed));
    assert!(power(Test::Single) < 0.1 && power(Test::Multiple) > 0.4);
}

#[test]
fn a_sample_of_each_simulated_table_is_reproduced_afresh() {
    let assert_near = |fresh: f64, stored: f64, tolerance: f64| {
        assert!((fresh / stored - 1.0).abs() < tolerance, "{fresh} against {stored}")
    };
    for (fresh, stored) in band_multipliers::multipliers(6.25, effort(0.5))[1]
        .into_iter()
        .zip(corrected::multipliers(6.25, Confidence::default()))
    {
        assert_near(fresh, stored, 0.12);
    }
    for (test, key) in [(Test::Single, "single-es"), (Test::Multiple, "multiple-es")] {
        assert_near(
            critical_values::finite(test, power::es(0.975), 160, effort(0.25))[4],
            TESTS.at::<9>(key, 4.0)[4],
            0.1,
        );
    }
    let fresh: Vec<_> =
        quiet_models().into_iter().map(|(_, model)| thresholds::thresholds(model, 1000, effort(0.02))).collect();
    for direction in [Direction::Up, Direction::Down] {
        assert_near(
            fresh.iter().map(|it| it[direction as usize][1]).fold(0.0, f64::max),
            threshold(direction, 1e3, 1000),
            0.05,
        );
    }
}

#[test]
fn the_command_prints_tables_and_draws_curves() {
    let scratch = Scratch::new();
    assert_holds(
        &succeeds(&["study", "bands", "--effort", "0.005", "--plots", &scratch.path("")]),
        &["### Bands at level 0.975", "| 2000 |"],
    );
    assert_eq!(scratch.read("es-bands-by-sample-size.svg").matches("<polyline").count(), 6);
}
