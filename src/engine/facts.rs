//! The engine's state as it is stored: what happened, and not how any algorithm holds it in memory.
//!
//! These types and those that they name are the state format. A new field needs a serde default, and any other change
//! needs a new format and a migration. What an algorithm derives is a [`Cache`], which may be left out.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Alarm, BreadthEvidence, EventId, LimitStatus, Move, Positions, Rules, TailLoss, Tally, TimedLoss};
pub use super::{alarm::Regime, book::Sales, liveness::Liveness};
pub use crate::returns::facts::*;
use crate::{
    record::Kind,
    stats::{Level, backtest::Backtest, detector::Direction, forecast::Marks},
    time::{Span, Time},
};

/// All of an engine but its series, which are many and are stored one by one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EngineFacts {
    pub rules: Rules,
    /// A config has been put in force, so that the next one is a change.
    pub is_configured: bool,
    pub books: Vec<BookFacts>,
    pub fleets: Vec<FleetFacts>,
    pub tally: Tally,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BookFacts {
    pub name: SmolStr,
    pub positions: Positions,
    /// The money in each instrument that its stored losses are for. Without it they are worked out again.
    pub values: Option<Vec<f64>>,
    pub es_log: EsLog,
    pub sales: Sales,
    /// The clock when what it holds last changed.
    pub traded_at: Option<Time>,
    /// The clock when it was first given positions.
    pub held_since: Option<Time>,
    /// The clock at which its state next goes into the journal.
    pub day_ends: Option<Time>,
}

/// What a book's ES was, and how far trades have moved it since.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EsLog {
    pub at_last_close: Option<EsThen>,
    /// At the last close of the day before the latest close.
    pub at_previous_day: Option<EsThen>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct EsThen {
    pub time: Time,
    pub es: f64,
    pub moved_by_trades: f64,
    /// Its quantities had not been revalued at that close.
    #[serde(default)]
    pub is_rough: bool,
}

/// A book remembers what it really lost in this many periods, gaps included, and the trades in them.
pub const HELD_PERIODS: usize = 32;

/// What a book lost in a period on what it held at the time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct AsHeld {
    pub real: Move,
    /// The largest ES that it had in the period, or zero if that is not known.
    pub es: f64,
}

/// The series of one horizon, whose tail losses are counted together.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FleetFacts {
    pub horizon: Span,
    /// The latest period that has been judged.
    pub judged: Time,
    /// How many series have lately had a return in one period.
    pub size: u32,
    /// How many have had one in the period that was judged last, those that came after that included.
    pub latest_size: u32,
    /// How many series crashed in each of the latest periods.
    #[serde(default)]
    pub crashes: VecDeque<u32>,
    /// Losses have come for periods long past, as when series come one after another, so more of them may follow.
    pub is_out_of_step: bool,
    /// The periods that have yet to be judged, in order.
    pub open: VecDeque<(Time, TailCount)>,
    /// The latest period with tail losses, while they are market-wide or were a moment ago.
    pub finding: Option<BreadthEvidence>,
    pub shown_until: Time,
    /// The event that told of it, and whether someone has acknowledged that.
    pub reported: Option<(EventId, bool)>,
    pub cache: Option<Cache>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TailCount {
    pub watched: u32,
    pub beyond: u32,
    pub shocked: u32,
    /// How many were expected beyond their VaR.
    pub expected: f64,
    /// Some of them came live, so that what the period shows is news.
    pub is_news: bool,
    pub worst: Vec<TailLoss>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SeriesFacts {
    pub name: SmolStr,
    pub kind: Kind,
    pub role: Role,
    pub liveness: Liveness,
    pub records: Records,
    /// The times whose records an operator has corrected, which history files may not change back.
    pub corrected: Vec<Time>,
    pub companions: Vec<(Span, SmolStr)>,
    /// How many losses it has had.
    pub count: u64,
    /// How many of those it had when it last took a live one, or ended a warm start.
    #[serde(default)]
    pub watched: u64,
    pub horizon: Option<Span>,
    pub past: Past,
    pub levels: Vec<LevelRecord>,
    /// In the order of [`Measure::ALL`](super::Measure::ALL), or empty.
    pub limits: Vec<LimitStatus>,
    pub shocks: ShockRecord,
    /// The loss that `loss_limit` was last held against.
    pub period_loss: f64,
    /// How much more a book has lost in its open period, trade by trade, than its present positions would have.
    #[serde(default)]
    pub loss_offset: f64,
    #[serde(default)]
    pub as_held: Vec<AsHeld>,
    /// The largest ES that a book has had before a trade in its open period.
    #[serde(default)]
    pub es_before_trades: f64,
    pub cache: Option<Cache>,
    /// Its algorithms' state was rebuilt, and a break that they found in doing so has yet to be reported.
    pub needs_review: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// It has records of its own.
    Fed,
    /// It watches the records of another series, in bars of that length.
    Companion(SmolStr, Span),
    Book,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Past {
    /// The newest losses, oldest first.
    pub losses: Vec<f64>,
    /// Their times, as runs of equal steps from the epoch: the step in nanoseconds, and how many times it is taken.
    pub steps: Vec<(i64, u64)>,
    pub gaps: Vec<TimedLoss>,
    pub marks: Vec<(Time, Marks)>,
    /// A gap or a loss before this time may be missing.
    pub unbroken_from: Option<Time>,
    /// The losses and gaps that lie in some scenario's window.
    pub stressed: Vec<TimedLoss>,
}

/// What has been found at one level.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LevelRecord {
    pub level: Level,
    pub backtest: Backtest,
    pub forecast_backtest: Backtest,
    pub is_forecast_red: bool,
    /// The latest alarm, open or not.
    pub alarm: Option<Box<Alarm>>,
    /// The regime before the latest change, the way it changed, and the count of losses then.
    pub last_change: Option<Box<(Regime, Direction, u64)>>,
    /// The times of the latest upward breaks.
    pub rises: Vec<Time>,
    /// Upward, then downward.
    pub breaks: [u64; 2],
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShockRecord {
    pub count: u64,
    /// The clock at the latest.
    pub last: Option<Time>,
    /// The latest few.
    pub recent: Vec<(ShockState, EventId)>,
    /// The open period that has had its shock.
    pub open_period: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ShockState {
    /// Its period has not closed.
    Open,
    /// It rests on the loss or the price with that time.
    Stands(Time),
    Withdrawn,
}

/// The state of some algorithms. Under any other fingerprint it is ignored, and rebuilt from the facts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cache {
    pub fingerprint: String,
    #[serde(with = "serde_bytes")]
    pub state: Vec<u8>,
}

/// How far a series had come when it was stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub(super) revision: u64,
    pub(super) count: u64,
    pub(super) newest_move: Time,
}

impl Cache {
    pub(super) fn of(fingerprint: String, state: &impl Serialize) -> Option<Self> {
        Some(Self { fingerprint, state: rmp_serde::to_vec(state).ok()? })
    }

    pub(super) fn open<T: serde::de::DeserializeOwned>(&self, fingerprint: &str) -> Option<T> {
        (self.fingerprint == fingerprint).then(|| rmp_serde::from_slice(&self.state).ok())?
    }
}

impl LevelRecord {
    pub fn new(level: Level) -> Self {
        let (backtest, forecast_backtest, alarm, last_change, rises, breaks) = Default::default();
        Self { level, backtest, forecast_backtest, is_forecast_red: false, alarm, last_change, rises, breaks }
    }
}

impl SeriesFacts {
    /// A series that has had nothing yet.
    pub fn new(name: &str, kind: Kind, role: Role) -> Self {
        let (liveness, records, corrected, companions, past, levels, limits, shocks) = Default::default();
        Self {
            name: name.into(),
            kind,
            role,
            liveness,
            records,
            corrected,
            companions,
            count: 0,
            horizon: None,
            past,
            levels,
            limits,
            shocks,
            period_loss: 0.0,
            loss_offset: 0.0,
            as_held: Vec::new(),
            es_before_trades: 0.0,
            watched: 0,
            cache: None,
            needs_review: false,
        }
    }

    /// Brings it up to date with what [`Series::facts_since`](super::Series::facts_since) gave.
    pub fn append(&mut self, mut later: Self) {
        let (mut past, added) = (std::mem::take(&mut self.past), std::mem::take(&mut later.past));
        past.extend(added.timed_losses());
        past.gaps.extend(added.gaps);
        past.marks.extend(added.marks);
        past.stressed.extend(added.stressed);
        *self = Self { past: Past { unbroken_from: added.unbroken_from, ..past }, cache: self.cache.take(), ..later };
    }
}

impl Past {
    pub fn of(losses: impl IntoIterator<Item = TimedLoss>) -> Self {
        let mut past = Self::default();
        past.extend(losses);
        past
    }

    fn extend(&mut self, losses: impl IntoIterator<Item = TimedLoss>) {
        let sum = |time: i64, &(step, repeats): &(i64, u64)| time.wrapping_add(step.wrapping_mul(repeats as i64));
        let mut newest = self.steps.iter().fold(0, sum);
        for TimedLoss { time, loss } in losses {
            let step = time.0.wrapping_sub(std::mem::replace(&mut newest, time.0));
            match self.steps.last_mut().filter(|run| run.0 == step) {
                Some(run) => run.1 += 1,
                None => self.steps.push((step, 1)),
            }
            self.losses.push(loss);
        }
    }

    pub fn timed_losses(&self) -> impl Iterator<Item = TimedLoss> {
        let steps = self.steps.iter().flat_map(|&(step, repeats)| std::iter::repeat_n(step, repeats as usize));
        let mut time = 0i64;
        self.losses.iter().zip(steps).map(move |(&loss, step)| {
            time = time.wrapping_add(step);
            TimedLoss { time: Time(time), loss }
        })
    }
}
