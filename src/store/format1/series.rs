//! A series of format 1, as today's facts.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use smol_str::SmolStr;

use crate::{
    engine::{
        Alarm, LimitState, LimitStatus, TimedLoss,
        facts::{
            self, Close, LevelRecord, Liveness, OpenPeriod, Past, Records, Regime, Role, SeriesFacts, ShockRecord,
            Tick, UsualMove,
        },
    },
    record::Kind,
    returns::standard_length,
    stats::{Level, backtest::Backtest, detector::Direction},
    time::{Span, Time},
};

/// Both formats judge a series' spacing in blocks of this many.
const BLOCK: usize = 15;
/// Format 1 took records this far apart for daily ones.
const DAILY: Span = Span::HOUR.times(20);

#[derive(Deserialize)]
pub(super) struct Series {
    liveness: Liveness,
    is_book: bool,
    sampler: Sampler,
    track: Track,
}

#[derive(Deserialize)]
struct Sampler {
    untimed: bool,
    newest: Option<Tick>,
    previous: Option<Point>,
    held: Option<Held>,
    pace: Pace,
    bars: OpenBars,
}

/// A record, or the bar that several made. `slot` is the end of the bar, or else the record's time.
#[derive(Clone, Copy, Deserialize)]
struct Point {
    time: Time,
    slot: Time,
    value: f64,
    announced: bool,
}

#[derive(Deserialize)]
struct Held {
    tick: Tick,
    line: u64,
    odd_time: bool,
    odd_price: bool,
}

#[derive(Deserialize)]
struct Pace {
    usual: Span,
    filled: usize,
    settled: bool,
    block: Vec<Span>,
}

#[derive(Deserialize)]
struct OpenBars {
    open: Vec<Point>,
    steps_on_grid: Option<u8>,
}

#[derive(Deserialize)]
struct Track {
    name: SmolStr,
    kind: Kind,
    count: u64,
    horizon: Option<Span>,
    history: History,
    monitors: Vec<Monitor>,
    limits: [LimitState; 2],
    shocks: u64,
    last_shock: Option<Time>,
}

#[derive(Deserialize)]
struct History {
    losses: Ring,
    timeline: Timeline,
}

/// The values begin at `oldest`, and go round from there.
#[derive(Deserialize)]
struct Ring {
    values: Vec<f64>,
    oldest: usize,
}

/// Runs of equal steps that end at `newest`. The last run is `step` and `repeats`, and the others are packed.
#[derive(Deserialize)]
struct Timeline {
    newest: Time,
    step: i64,
    repeats: usize,
    packed: Vec<u8>,
}

#[derive(Deserialize)]
struct Monitor {
    backtest: Backtest,
    detector: Detector,
    alarm: Option<Box<Alarm>>,
    last_change: Option<Box<(Regime, Direction, u64)>>,
    breaks: [u64; 2],
}

#[derive(Deserialize)]
struct Detector {
    settings: DetectorSettings,
}

#[derive(Deserialize)]
struct DetectorSettings {
    level: Level,
}

/// Reads a series as version 0.1 stored it on a Kafka state topic.
pub fn decode_series(bytes: &[u8]) -> Result<SeriesFacts> {
    rmp_serde::from_slice::<Series>(bytes)?.into_facts()
}

/// Marks that the earlier prices of a series cannot be worked out from its losses, since the one at `time` is missing.
pub(super) fn note_missing_loss(facts: &mut SeriesFacts, time: Time) {
    facts.past.unbroken_from = facts.past.unbroken_from.max(Some(time));
}

impl Series {
    pub fn into_facts(self) -> Result<SeriesFacts> {
        let Track { name, kind, count, horizon, history, monitors, limits, shocks, last_shock } = self.track;
        let losses = history.timed_losses().with_context(|| format!("the history of {name:?} is damaged"))?;
        let role = if self.is_book { Role::Book } else { Role::Fed };
        let mut facts = SeriesFacts {
            liveness: self.liveness,
            records: self.sampler.into_records(&losses),
            count,
            horizon,
            past: Past::of(losses.iter().copied()),
            levels: monitors.into_iter().map(Monitor::into_record).collect(),
            limits: limits.map(|state| LimitStatus { state, ..LimitStatus::default() }).into(),
            shocks: ShockRecord { count: shocks, last: last_shock, ..ShockRecord::default() },
            period_loss: losses.last().map_or(0.0, |last| last.loss),
            ..SeriesFacts::new(&name, kind, role)
        };
        // Format 1 kept no gaps. One may lie in any pause longer than a holiday weekend, or than two shorter periods.
        let usual = facts.records.pace.usual;
        let longest = usual.times(2).max(if usual >= DAILY { Span::DAY.times(5) } else { Span::ZERO });
        let times: Vec<_> =
            losses.iter().map(|it| it.time).chain(facts.records.last_close.map(|it| it.tick.time)).collect();
        if let Some([_, after]) = times.array_windows().rfind(|[before, after]| *after - *before > longest)
            && kind.is_level()
        {
            note_missing_loss(&mut facts, *after);
        }
        Ok(facts)
    }
}

impl Sampler {
    fn into_records(self, losses: &[TimedLoss]) -> Records {
        let Self { untimed, newest, previous, held, pace, bars } = self;
        let spacings = losses.array_windows().rev().take(BLOCK).map(|[before, after]| after.time - before.time);
        let is_usual = |spacing: &Span| spacing.0.abs_diff(pace.usual.0) <= pace.usual.0.unsigned_abs() / 10;
        let is_regular = pace.settled && !untimed && spacings.filter(is_usual).count() > BLOCK / 2;
        let is_daily = is_regular && pace.usual >= DAILY;
        // A shorter horizon depends on the settings, so the block is filled up for the next close to fix it.
        let block = match (pace.settled, is_regular && !is_daily) {
            (false, _) => pace.block.into_iter().take(pace.filled).collect(),
            (true, true) => vec![pace.usual; BLOCK - 1],
            (true, false) => Vec::new(),
        };
        // A daily close that stands in a bar of a minute is a whole day's.
        let is_close = |point: Point| is_daily && point.slot - point.time <= Span::MINUTE;
        let records = |point| if is_close(point) || bars.steps_on_grid.is_some() { 1 } else { 2 };
        let tick = |Point { time, value, .. }| Tick { time, value };
        let open = |&point: &Point| OpenPeriod {
            records: records(point),
            is_presumed_whole: is_close(point),
            announced: point.announced,
            ..OpenPeriod::new(point.slot, tick(point), point.value)
        };
        let close =
            |point: Point| Close { end: point.slot, tick: tick(point), records: records(point), is_provisional: false };
        let held = held.map(|Held { tick, line, odd_time, odd_price }| {
            facts::Held { tick, line, odd_time, odd_price, announced: odd_price && !odd_time }.into()
        });
        let mut usual_move = UsualMove::default();
        losses.iter().for_each(|entry| usual_move.observe(entry.loss));
        Records {
            untimed,
            newest,
            open: bars.open.iter().map(open).collect(),
            last_close: previous.map(close),
            held,
            pace: facts::Pace { usual: pace.usual, block, full_blocks: if pace.settled { u32::MAX } else { 0 } },
            horizon: is_daily.then(|| Some(standard_length(pace.usual)).filter(is_usual).unwrap_or(pace.usual)),
            steps_on_grid: bars.steps_on_grid.unwrap_or(0),
            is_off_grid: bars.steps_on_grid.is_none(),
            usual_move,
            daily_until: end_of_daily_losses(losses),
            ..Records::default()
        }
    }
}

/// Format 1 put ticks into the same window as the daily closes before them. This finds where the closes end.
fn end_of_daily_losses(losses: &[TimedLoss]) -> Option<Time> {
    let is_daily: Vec<bool> = losses.array_windows().map(|[before, after]| after.time - before.time >= DAILY).collect();
    let end = is_daily.windows(BLOCK).rposition(|run| !run.contains(&false))? + BLOCK;
    let finer = is_daily[end..].iter().filter(|&&daily| !daily).count();
    (2 * finer > is_daily.len() - end && finer >= BLOCK / 2).then(|| losses[end].time)
}

impl Monitor {
    fn into_record(self) -> LevelRecord {
        let Self { backtest, detector, alarm, last_change, breaks } = self;
        let rises = alarm.iter().map(|alarm| alarm.time).collect();
        LevelRecord { backtest, alarm, last_change, rises, breaks, ..LevelRecord::new(detector.settings.level) }
    }
}

impl History {
    fn timed_losses(self) -> Result<Vec<TimedLoss>> {
        let (Ring { mut values, oldest }, Timeline { newest, step, repeats, packed }) = (self.losses, self.timeline);
        ensure!(oldest <= values.len(), "its ring begins past its end");
        values.rotate_left(oldest);
        let mut bytes = packed.into_iter();
        let runs: Vec<_> = std::iter::from_fn(|| read_run(&mut bytes)).chain([(step, repeats)]).collect();
        let steps = runs.into_iter().rev().flat_map(|(step, repeats)| std::iter::repeat_n(step, repeats));
        let times = steps.scan(newest, |time, step| Some(std::mem::replace(time, Time(time.0.wrapping_sub(step)))));
        let mut losses: Vec<_> = values.iter().rev().zip(times).map(|(&loss, time)| TimedLoss { time, loss }).collect();
        ensure!(losses.len() == values.len(), "it has fewer times than losses");
        losses.reverse();
        Ok(losses)
    }
}

/// A run is one number, whose bits are the step, its unit and whether the count of repeats follows.
fn read_run(bytes: &mut impl Iterator<Item = u8>) -> Option<(i64, usize)> {
    const UNITS: [Span; 6] = [Span::DAY, Span::MINUTE, Span::SECOND, Span::MILLISECOND, Span(1000), Span(1)];
    let head = read_number(bytes)?;
    let step = ((head >> 4) as i64).wrapping_mul(UNITS.get((head >> 1) as usize & 7)?.0);
    Some((step, if head & 1 == 1 { read_number(bytes)? as usize } else { 1 }))
}

/// A number has seven bits to a byte, lowest first.
fn read_number(bytes: &mut impl Iterator<Item = u8>) -> Option<u128> {
    let mut number = 0;
    for (byte, shift) in bytes.zip((0..128).step_by(7)) {
        number |= u128::from(byte & 127) << shift;
        if byte < 128 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn losses(runs: &[(Span, usize)]) -> Vec<TimedLoss> {
        let steps = runs.iter().flat_map(|&(step, count)| std::iter::repeat_n(step, count));
        let times = steps.scan(Time(0), |time, step| Some(std::mem::replace(time, *time + step)));
        times.map(|time| TimedLoss { time, loss: 0.01 }).collect()
    }

    #[test]
    fn only_ticks_after_daily_closes_make_a_mixed_window() {
        let (day, minute) = (Span::DAY, Span::MINUTE);
        assert_eq!(end_of_daily_losses(&losses(&[(day, 600), (minute, 400)])), Some(Time(0) + day.times(600)));
        assert_eq!(end_of_daily_losses(&losses(&[(day, 600), (Span::HOUR, 1), (day, 10)])), None);
        assert_eq!(end_of_daily_losses(&losses(&[(minute, 390), (day.times(3), 1), (minute, 390)])), None);
    }
}
