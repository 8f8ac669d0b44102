//! What a series remembers of its records. These types are stored, so a change to them is a change of state format.

use serde::{Deserialize, Serialize};

use super::Split;
use crate::{
    stats::forecast::Marks,
    time::{Span, Time},
};

/// One record's value, at its time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tick {
    pub time: Time,
    pub value: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Records {
    /// The records have no times, and neither does the input, so they are numbered in minutes.
    pub untimed: bool,
    pub newest: Option<Tick>,
    /// The periods that can still take records, oldest first.
    pub open: Vec<OpenPeriod>,
    /// The latest period that has closed.
    pub last_close: Option<Close>,
    /// The one before it, which becomes the latest again if the latest is reopened.
    pub earlier_close: Option<Close>,
    /// The time of the close that the series' first loss was measured from.
    pub first_close: Option<Time>,
    pub held: Option<Box<Held>>,
    pub leap: Option<Box<Leap>>,
    pub pace: Pace,
    /// The spacing that the series warmed up on. Irregular records never get one.
    pub horizon: Option<Span>,
    /// The latest spacings, while they are all alike and unlike the horizon.
    pub odd_run: Option<OddRun>,
    /// How many records have each come a whole number of bars after the one before.
    pub steps_on_grid: u8,
    /// Some record has not, so the records are ticks and not themselves bars.
    pub is_off_grid: bool,
    /// A period was closed for lack of records and then got more, so old times mean a delayed feed and not history.
    pub is_delayed: bool,
    /// A period within a day has been reopened, so no record is presumed to be a close any more.
    pub expects_marks: bool,
    pub usual_move: UsualMove,
    /// Splits that an operator declared or that were recognized, beside those in the settings.
    pub splits: Vec<KnownSplit>,
    /// The losses up to this time are daily and the later ones are finer, which only state of format 1 can have.
    pub daily_until: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct OpenPeriod {
    pub end: Time,
    /// The time of its latest record, and its latest value or the sum of its values.
    pub latest: Tick,
    /// How many different times its records have had.
    pub records: u32,
    /// The time between its latest two records.
    pub step: Span,
    /// Its two values before the latest, newest first.
    pub earlier_values: [f64; 2],
    /// Its one record looks like a whole period's close, so it ends with that record's bar.
    pub is_presumed_whole: bool,
    /// Its only record has stood for a while, so it may well be the close and not a bad first tick.
    #[serde(default)]
    pub has_stood: bool,
    /// A price in it has raised its own shock already.
    pub announced: bool,
    /// The latest value that went into `marks`.
    pub sampled: Option<Tick>,
    pub marks: Marks,
}

impl OpenPeriod {
    /// `start` is the value that the period began from.
    pub fn new(end: Time, latest: Tick, start: f64) -> Self {
        Self {
            end,
            latest,
            records: 1,
            step: Span::ZERO,
            earlier_values: [start; 2],
            is_presumed_whole: false,
            has_stood: false,
            announced: false,
            sampled: None,
            marks: Marks::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Close {
    pub end: Time,
    pub tick: Tick,
    pub records: u32,
    /// It was closed before its time had run out, so a further record of its period reopens it.
    pub is_provisional: bool,
}

/// A record too strange to take on trust, which waits for the next one to confirm or refute it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub tick: Tick,
    pub line: u64,
    pub odd_time: bool,
    pub odd_price: bool,
    /// It has raised its own shock already.
    pub announced: bool,
}

/// A recent, unusually long step in time, which is undone if the records that follow contradict it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leap {
    pub to: Time,
    pub before: Records,
    /// How many records have been taken from the leap on.
    pub taken: usize,
    /// The records since then that lie before the leap's end, in order.
    pub dissenters: Vec<Tick>,
}

/// A series' usual spacing, which is the median of a block of spacings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    pub usual: Span,
    /// The spacings of the block that is being filled.
    pub block: Vec<Span>,
    pub full_blocks: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct OddRun {
    /// The close before its first spacing.
    pub since: Time,
    pub spacing: Span,
    pub length: u32,
    /// It has gone on long enough to show that the records have become coarser than the horizon.
    pub is_coarse: bool,
}

/// The mean size of the recent changes that were not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct UsualMove {
    pub size: f64,
    pub count: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct KnownSplit {
    pub split: Split,
    /// It was recognized from the prices, and nobody has confirmed it.
    pub is_suspected: bool,
}
