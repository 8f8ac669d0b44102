//! The statistics, in process.

use std::hint::black_box;

use tailwatch::{
    sim::Model,
    stats::{
        Level,
        retro::{Functional, Target, single},
        ring::Ring,
        window::RollingRisk,
    },
};

use crate::{best_time, report};

pub fn draw(model: Model, len: usize) -> Vec<f64> {
    model.start(rand::random()).take(len).collect()
}

/// Nanoseconds to update and read VaR and ES. The inputs are saved for the peers, if they ask.
pub fn window() {
    const LEN: usize = 2_000_000;
    let mut sorted = draw(Model::t4(), LEN);
    sorted.sort_by(f64::total_cmp);
    let tied = draw(Model::t4(), LEN).into_iter().map(f64::round).collect();
    let falling = sorted.iter().rev().copied().collect();
    for (name, losses) in [
        ("t4", draw(Model::t4(), LEN)),
        ("garch", draw(Model::garch(), LEN)),
        ("tied", tied),
        ("rising", sorted),
        ("falling", falling),
    ] {
        if let Some(folder) = std::env::var_os("BENCH_INPUTS") {
            let bytes: Vec<u8> = losses.iter().flat_map(|loss| loss.to_le_bytes()).collect();
            std::fs::write(std::path::Path::new(&folder).join(name), bytes).unwrap();
        }
        for window in [250, 1000, 10_000, 100_000] {
            let seconds = best_time(|| {
                let mut ring = Ring::new(window);
                let mut rolling = RollingRisk::new(Level::DEFAULT, window, &ring);
                for &loss in &losses {
                    ring.push(loss);
                    rolling.update(loss, &ring);
                    black_box(rolling.risk());
                }
            });
            report(format_args!("window/{name}/{window}"), seconds / LEN as f64 * 1e9);
        }
    }
}

/// Nanoseconds per loss for G, and for sorting the same losses.
pub fn single_change() {
    let all = draw(Model::t4(), 1_000_000);
    for len in [1000, 10_000, 100_000, 1_000_000] {
        let target = Target { functional: Functional::Es, level: Level::DEFAULT };
        report(
            format_args!("single/{len}"),
            1e3 * best_time(|| all.chunks(len).for_each(|part| _ = black_box(single::peak(part, target, 1)))),
        );
        let sort = |part: &[f64]| {
            let mut part = part.to_vec();
            part.sort_unstable_by(f64::total_cmp);
            black_box(part);
        };
        report(format_args!("sort/{len}"), 1e3 * best_time(|| all.chunks(len).for_each(sort)));
    }
}
