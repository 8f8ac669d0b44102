//! The engine's tests, and what they share.

mod books;
mod corrections;
mod firm;
mod periods;
mod series;
mod stored;
mod trading;

use rand::RngExt;

use super::*;
use crate::{
    record::{Kind, Reason, Record},
    sim::{Model, generator},
    stats::{Level, Risk, detector::Direction},
    time::{Span, Time},
};

const START: Time = Time(Span::DAY.0 * 15_000);

fn day(index: usize) -> Time {
    START + Span::DAY.times(index as i64)
}

fn rules(overrides: Overrides) -> Rules {
    Rules { overrides: vec![overrides], ..Rules::default() }
}

fn record(series: &str, time: Time, loss: f64) -> Record<'_> {
    Record { series, time: Some(time), kind: Kind::Return, value: -loss, line: 1 }
}

fn batch<'a>(records: impl IntoIterator<Item = Record<'a>>) -> Batch {
    let mut batch = Batch::default();
    records.into_iter().for_each(|record| batch.push(record));
    batch
}

/// Stretches of t4 losses, each with its length and scale.
fn regimes(seed: u64, stretches: &[(usize, f64)]) -> Vec<f64> {
    let scales = stretches.iter().flat_map(|&(len, scale)| std::iter::repeat_n(scale, len));
    scales.zip(Model::t4().start(seed)).map(|(scale, loss)| scale * loss).collect()
}

struct Run {
    engine: Engine,
    events: Vec<Event>,
}

impl Run {
    fn new(rules: Rules) -> Self {
        Self { engine: Engine::new(rules), events: Vec::new() }
    }

    fn daily(mut self, losses: &[f64]) -> Self {
        let first = self.engine.roster().get("A").map_or(0, |series| series.track().count() as usize);
        self.engine.ingest(
            &batch(losses.iter().zip(first..).map(|(&loss, index)| record("A", day(index), loss))),
            &mut self.events,
        );
        self
    }

    fn apply(&mut self, input: Input) {
        self.engine.apply(&input, &mut self.events).unwrap();
    }

    fn live(&mut self, batch: Batch, now: Time) {
        self.apply(Input::Records { batch, arrival: Arrival::at(now), settle: false });
    }

    fn command(&mut self, command: Command) {
        self.apply(Input::Command(command, Act::at(day(9000))));
    }

    fn replay<'a>(mut self, records: impl IntoIterator<Item = Record<'a>>) -> Self {
        self.engine.ingest(&batch(records), &mut self.events);
        self.engine.finish(&mut self.events);
        self
    }

    /// As a POST does.
    fn post<'a>(&mut self, records: impl IntoIterator<Item = Record<'a>>, now: Time) {
        self.apply(Input::Records { batch: batch(records), arrival: Arrival::at(now), settle: true });
    }

    fn warm_start<'a>(&mut self, records: impl IntoIterator<Item = Record<'a>>, now: Time) {
        let arrival = Arrival { clock: Some(now), warm_start: true };
        self.apply(Input::Records { batch: batch(records), arrival, settle: false });
        self.apply(Input::Flush(arrival));
    }

    fn tick(&mut self, now: Time) {
        self.apply(Input::Clock { now, caught_up: true });
    }

    /// Stores the engine as bytes, and carries on from those.
    fn restart(&mut self) {
        let mut restorer = Engine::restore(through_bytes(&self.engine.facts()));
        self.engine.roster().all().iter().for_each(|series| restorer.add(through_bytes(&series.facts())));
        self.engine = restorer.finish();
    }

    fn series(&self, name: &str) -> &Series {
        self.engine.roster().get(name).unwrap()
    }

    fn has_alarm(&self, name: &str) -> bool {
        self.track(name).monitors()[0].alarm(Time::MAX).is_some()
    }

    /// The events of one kind about one series.
    fn told(&self, name: &str, kind: &str) -> Vec<&Event> {
        self.events.iter().filter(|event| event.series == name && event.detail.name() == kind).collect()
    }

    fn warnings(&self, name: &str) -> Vec<&str> {
        let causes = self.events.iter().filter(|event| event.series == name).filter_map(|event| match &event.detail {
            Detail::Warning { cause, .. } => Some(cause.as_str()),
            _ => None,
        });
        causes.collect()
    }

    fn track(&self, name: &str) -> &RiskState {
        self.engine.roster().get(name).unwrap().track()
    }

    fn risk(&self, name: &str) -> Risk {
        self.track(name).monitors()[0].risk().unwrap()
    }

    /// Without shocks and red backtests, which heavy tails and sudden changes bring now and then.
    fn story(&self) -> Vec<String> {
        let tell = |event: &Event| match &event.detail {
            Detail::TailShock(_) | Detail::ForecastBacktestRed { .. } => None,
            Detail::EsBreak(evidence) => Some(evidence.direction.name().to_owned()),
            Detail::EsBreakCleared { outcome, .. } => Some(format!("{outcome:?}")),
            other => Some(other.name().to_owned()),
        };
        self.events.iter().filter_map(tell).collect()
    }
}

#[track_caller]
fn assert_risk(found: Risk, losses: &[f64], level: Level) {
    let mut sorted = losses.to_vec();
    sorted.sort_by(f64::total_cmp);
    let var = sorted[level.rank(sorted.len()) - 1];
    let es = var + sorted.iter().map(|loss| (loss - var).max(0.0)).sum::<f64>() / (sorted.len() as f64 * level.tail());
    assert!(
        (found.var - var).abs() <= 1e-9 * var.abs() && (found.es - es).abs() <= 1e-9 * es.abs(),
        "{found:?} against {var} and {es}"
    );
}

fn through_bytes<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    rmp_serde::from_slice(&rmp_serde::to_vec_named(value).unwrap()).unwrap()
}

fn price(series: &str, time: Time, value: f64) -> Record<'_> {
    Record { series, time: Some(time), kind: Kind::Price, value, line: 1 }
}

/// The prices, from 100, whose log losses are `losses`.
fn prices(losses: &[f64]) -> Vec<f64> {
    let later = losses.iter().scan(100.0, |price, loss| Some(*price * (-loss).exp()).inspect(|next| *price = *next));
    std::iter::once(100.0).chain(later).collect()
}

/// The date of that weekday, counted from a Monday.
fn weekday(index: usize) -> Time {
    day(5 + index / 5 * 7 + index % 5)
}

fn closes<'a>(series: &'a str, prices: &[f64]) -> Vec<Record<'a>> {
    prices.iter().enumerate().map(|(index, &value)| price(series, weekday(index), value)).collect()
}

fn in_time_order<'a>(series: impl IntoIterator<Item = Vec<Record<'a>>>) -> Vec<Record<'a>> {
    let mut all: Vec<_> = series.into_iter().flatten().collect();
    all.sort_by_key(|record| record.time);
    all
}

fn positions(amounts: &[(&str, f64)]) -> Positions {
    amounts.iter().map(|&(name, amount)| (name.to_owned(), amount.into())).collect()
}

/// Rules from the `[[series]]` tables of a config, with one book called `book`.
fn desk(tables: &[&str], held: &[(&str, f64)]) -> Rules {
    let overrides = tables.iter().map(|table| toml::from_str(table).unwrap()).collect();
    let books = (!held.is_empty()).then(|| ("book".to_owned(), positions(held))).into_iter().collect();
    Rules { overrides, books, ..Rules::default() }
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-8 * expected.abs().max(1e-6), "{found} against {expected}");
}
