//! The engine, in process.

use std::{
    hint::black_box,
    iter::Cycle,
    time::{Duration, Instant},
    vec,
};

use rand::seq::SliceRandom;
use smol_str::SmolStr;
use tailwatch::{
    engine::{Engine, Rules},
    record::{Batch, Kind, Record},
    sim::Model,
    time::{Span, Time},
};

use crate::{library::draw, report};

/// About as many records as `replay` takes at a time.
const BATCH: usize = 20_000;

/// Nanoseconds for a record on one thread, from its name to its events, once every window is full.
pub fn per_record() {
    for (count, is_mixed) in [(1, false), (10_000, true)] {
        let (mut engine, mut market) = (Engine::new(Rules::default()), Market::new(count, is_mixed));
        let mut time_rounds = |rounds: usize| {
            let batches = (rounds * count).div_ceil(BATCH);
            let time_batch = |_| {
                let (batch, began) = (market.batch(), Instant::now());
                engine.ingest(&batch, black_box(&mut Vec::new()));
                began.elapsed()
            };
            (0..batches).map(time_batch).sum::<Duration>().as_secs_f64() / (batches * BATCH) as f64 * 1e9
        };
        time_rounds(1300);
        let best = (0..3).map(|_| time_rounds(if count == 1 { 120_000 } else { 300 })).fold(f64::MAX, f64::min);
        report(format_args!("engine/{count}"), best);
        assert!(engine.tally().rejected.is_empty());
    }
}

/// Rounds of daily t4 returns. If mixed, they are prices, on weekdays, in a new order each round.
struct Market {
    is_mixed: bool,
    series: Vec<(SmolStr, f64)>,
    noise: Cycle<vec::IntoIter<f64>>,
    sent: usize,
}

impl Market {
    fn new(count: usize, is_mixed: bool) -> Self {
        let series = (0..count).map(|index| (format!("SERIES-{index}").into(), 100.0)).collect();
        Self { is_mixed, series, noise: draw(Model::t4(), 4_000_037).into_iter().cycle(), sent: 0 }
    }

    fn batch(&mut self) -> Batch {
        let (mut batch, count) = (Batch::default(), self.series.len());
        for (index, noise) in (self.sent..self.sent + BATCH).zip(&mut self.noise) {
            let round = (index / count) as i64;
            if self.is_mixed && index % count == 0 {
                self.series.shuffle(&mut rand::rng());
            }
            let (series, price) = &mut self.series[index % count];
            *price *= (0.01 * noise).exp();
            let (kind, value, step) =
                if self.is_mixed { (Kind::Price, *price, round + round / 5 * 2) } else { (Kind::Return, noise, round) };
            // Whole days would run out of years on one series.
            let time = Time(-Span::DAY.0 * 50_000) + Span::HOUR.times(if count == 1 { 6 } else { 24 }).times(step);
            batch.push(Record { series, time: Some(time), kind, value, line: 0 });
        }
        self.sent += BATCH;
        batch
    }
}
