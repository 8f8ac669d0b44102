//! Records too strange to take on trust, which wait for the next record to confirm or refute them.

use serde::{Deserialize, Serialize};

use super::{Sampling, pace::Pace, split::restated};
use crate::{
    record::{Reason, Rejection},
    time::{Span, Time},
};

/// A price this many times the last one, or this fraction of it, is suspect.
const JUMP_FACTOR: f64 = 5.0;
/// A pause this long is suspect in any history, and a time this far ahead of the clock is refused.
const LEAP: Span = Span::DAY.times(30);
const CLOCK_TOLERANCE: Span = Span::MINUTE;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Tick {
    pub time: Time,
    pub value: f64,
}

/// A suspect price, reported before the next record can confirm it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Jump {
    pub time: Time,
    pub loss: f64,
    pub price_ratio: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Held {
    pub tick: Tick,
    pub line: u64,
    pub odd_time: bool,
    pub odd_price: bool,
}

pub enum Finding {
    Confirmed,
    Refuted(Rejection),
    /// The next record is older than the held one, and says nothing about it.
    Undecided,
}

/// Whether a time is so far on that taking it would make the records after it late.
#[inline]
pub fn is_odd_time(time: Time, last: Time, arrival: Option<Time>, pace: &Pace, sampling: &Sampling) -> bool {
    let pause = time - last;
    (pace.is_exceeded(pause, sampling.gap_multiple) || pace.usual().is_none())
        && (pause > LEAP || arrival.is_some_and(|now| time - now > CLOCK_TOLERANCE))
}

pub fn is_far_future(time: Time, arrival: Option<Time>) -> bool {
    arrival.is_some_and(|now| time - now > LEAP)
}

/// A price of zero or less is one too.
#[inline]
pub fn is_jump(last: Tick, tick: Tick, sampling: &Sampling) -> bool {
    let before = restated(last.value, last.time, tick.time, &sampling.splits);
    tick.value >= JUMP_FACTOR * before || before >= JUMP_FACTOR * tick.value
}

pub fn jump(last: Tick, tick: Tick, sampling: &Sampling) -> Option<Jump> {
    is_jump(last, tick, sampling).then(|| {
        let before = restated(last.value, last.time, tick.time, &sampling.splits);
        let loss = sampling.side.loss(sampling.returns.between(before, tick.value));
        Jump { time: tick.time, loss, price_ratio: tick.value / before }
    })
}

impl Held {
    /// `last` is the record before the held one.
    pub fn judge(&self, last: Tick, next: Tick, sampling: &Sampling) -> Finding {
        let Tick { time, value } = self.tick;
        if self.odd_time && next.time - last.time < time - next.time {
            let detail = format!("the time {time} is far ahead of the records before and after it");
            return Finding::Refuted(Rejection::new(self.line, Reason::Future, detail));
        }
        if !self.odd_price {
            return Finding::Confirmed;
        }
        if next.time < time {
            return Finding::Undecided;
        }
        let distance =
            |from: Tick| (next.value / restated(from.value, from.time, next.time, &sampling.splits)).ln().abs();
        if distance(last) < distance(self.tick) {
            return Finding::Refuted(
                self.bad_print(&format!("{value} lies between {} and {}", last.value, next.value)),
            );
        }
        Finding::Confirmed
    }

    pub fn bad_print(&self, finding: &str) -> Rejection {
        let detail = format!("the price is off by a factor of {JUMP_FACTOR} or more: {finding}");
        Rejection::new(self.line, Reason::BadPrint, detail)
    }
}
