//! Plays the simulated market into the daemon.

use anyhow::Result;

use super::{Inlet, Work, now};
use crate::{
    engine::{Arrival, Input},
    record::{Batch, Kind, Record},
    sim::Market,
    time::{Span, Time},
};

pub const CONFIG: &str = include_str!("../../config/demo.toml");
const STEP: Span = Span::MILLISECOND.times(200);

pub struct Demo {
    market: Market,
    time: Time,
}

/// Loads the daily closes and then the day's earlier ticks, so that every series is warm from the start.
pub async fn warm_up(inlet: &Inlet) -> Result<Demo> {
    let mut demo = Demo { market: Market::new(), time: now().floor(STEP) - STEP.times(Market::PAST) };
    let (mut closes, mut ticks) = (Batch::default(), Batch::default());
    Market::daily_closes(demo.time).into_iter().for_each(|(series, day, value)| closes.push(price(series, day, value)));
    (0..Market::PAST).for_each(|_| demo.step(&mut ticks));
    let arrival = Arrival { clock: Some(now()), warm_start: true };
    let records = |batch| Input::Records { batch, arrival, settle: false };
    for input in [records(closes), Input::Flush(arrival), records(ticks)] {
        inlet.queue.ask(Work::Apply { entry: input.into(), source: inlet.name.clone() }).await??;
    }
    Ok(demo)
}

fn price(series: &str, time: Time, value: f64) -> Record<'_> {
    Record { series, time: Some(time), kind: Kind::Price, value, line: 0 }
}

impl Demo {
    pub async fn run(mut self, inlet: Inlet) {
        inlet.set_up(true);
        while inlet.stop.run_until_cancelled(tokio::time::sleep((self.time + STEP - now()).duration())).await.is_some()
        {
            let mut batch = Batch::default();
            self.step(&mut batch);
            inlet.send(batch, None).await;
        }
    }

    fn step(&mut self, batch: &mut Batch) {
        self.time = self.time + STEP;
        for (series, value) in self.market.step() {
            batch.push(price(series, self.time, value));
        }
    }
}
