use rand::RngExt;

use super::*;
use crate::sim::{Model, generator};

/// Sorts the window, with the level in thousandths so that the rank is exact.
fn oracle(window: &[f64], thousandths: usize) -> Risk {
    let mut sorted = window.to_vec();
    sorted.sort_by(f64::total_cmp);
    let var = sorted[(sorted.len() * thousandths).div_ceil(1000) - 1];
    let mean_excess = sorted.iter().map(|loss| (loss - var).max(0.0)).sum::<f64>() / sorted.len() as f64;
    Risk { var, es: var + mean_excess * 1000.0 / (1000 - thousandths) as f64 }
}

fn shaped(shape: usize, seed: u64, len: usize) -> Vec<f64> {
    let bend = |(index, noise): (usize, f64)| {
        let step = index as f64;
        match shape {
            0 => noise,
            1 => noise.round(),
            2 => 0.1,
            3 => step,
            4 => -step,
            5 => noise + 30.0 * (step / 90.0).sin(),
            6 if index % 397 == 50 => 1e12,
            7 => noise * 0.9f64.powi(index as i32 % 600),
            8 => f64::from(noise > 2.5),
            9 => noise - 1e6,
            _ => noise / 100.0,
        }
    };
    Model::t4().start(seed).take(len).enumerate().map(bend).collect()
}

#[test]
fn every_estimate_equals_that_of_a_sorted_window() {
    let mut random = generator(1);
    for case in 0..200 {
        let window = [1, 2, 7, 40, 100, 250, 333, 700][random.random_range(0..8)];
        let thousandths = [500, 550, 900, 950, 975, 990, 999][random.random_range(0..7)];
        let series = shaped(case % 10, case as u64, 1200);
        let mut losses = Ring::new(window + random.random_range(0..50));
        let mut rolling = RollingRisk::new(Level::new(thousandths as f64 / 1000.0).unwrap(), window, &losses);
        for (index, &loss) in series.iter().enumerate() {
            losses.push(loss);
            rolling.update(loss, &losses);
            let expected = oracle(&series[(index + 1).saturating_sub(window)..=index], thousandths);
            let (found, scale) = (rolling.risk(), expected.es.abs() + expected.var.abs());
            assert_eq!(found.var, expected.var, "case {case}, loss {index}");
            assert!(
                (found.es - expected.es).abs() <= 1e-12 * scale,
                "case {case}, loss {index}: {found:?} {expected:?}"
            );
        }
    }
}

#[test]
fn a_window_rebuilt_from_its_losses_gives_the_same_bits() {
    for shape in 0..10 {
        let mut losses = Ring::new(1100);
        let mut rolling = RollingRisk::new(Level::DEFAULT, 1000, &losses);
        for (index, loss) in shaped(shape, 7, 5000).into_iter().enumerate() {
            losses.push(loss);
            rolling.update(loss, &losses);
            if index % 37 == 0 && shape != 7 {
                assert_eq!(RollingRisk::new(Level::DEFAULT, 1000, &losses).risk(), rolling.risk(), "{shape} {index}");
            }
        }
    }
}

#[test]
fn a_clone_and_its_original_both_carry_on() {
    let mut losses = Ring::new(300);
    let mut all = vec![RollingRisk::new(Level::DEFAULT, 300, &losses)];
    for (index, loss) in shaped(0, 3, 2000).into_iter().enumerate() {
        if index % 170 == 0 {
            all.push(all[all.len() / 2].clone());
        }
        losses.push(loss);
        all.iter_mut().for_each(|rolling| rolling.update(loss, &losses));
        let expected = RollingRisk::new(Level::DEFAULT, 300, &losses).risk();
        assert!(all.iter().all(|rolling| rolling.risk() == expected), "{index}");
    }
}

#[test]
fn constant_losses_give_exactly_that_constant() {
    let mut losses = Ring::new(1000);
    let mut rolling = RollingRisk::new(Level::DEFAULT, 1000, &losses);
    for _ in 0..3000 {
        losses.push(0.1);
        rolling.update(0.1, &losses);
        assert_eq!(rolling.risk(), Risk { var: 0.1, es: 0.1 });
    }
}

#[test]
fn sorted_input_reselects_only_a_few_times_a_window() {
    for shape in [3, 4] {
        let mut losses = Ring::new(20_000);
        let mut rolling = RollingRisk::new(Level::new(0.999).unwrap(), 20_000, &losses);
        let mut selections = 0;
        for (index, loss) in shaped(shape, 0, 100_000).into_iter().enumerate() {
            losses.push(loss);
            rolling.update(loss, &losses);
            selections +=
                usize::from(index >= 40_000 && rolling.tail.0.get_mut().as_ref().unwrap().selected_at == rolling.seen);
        }
        assert!((1..=30).contains(&selections), "{selections} selections in three windows");
    }
}
