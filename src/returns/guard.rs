//! The bounds past which a record's time or price is not taken on trust.

use crate::time::{Span, Time};

/// A price this many times the last one, or this fraction of it, is suspect.
pub const JUMP_FACTOR: f64 = 5.0;
/// So is a move by at least this factor that looks like a split. Real crashes do halve a price, so 2:1 is not enough.
pub const SPLIT_FACTOR: f64 = 2.7;
/// A pause this long is suspect in any history, and a time this far ahead of the clock is refused.
pub const LONG_PAUSE: Span = Span::DAY.times(30);
const CLOCK_TOLERANCE: Span = Span::MINUTE;

/// A date may be ahead of UTC, so daily data is allowed a day.
pub fn is_ahead_of_clock(time: Time, arrival: Option<Time>, is_date: bool) -> bool {
    arrival.is_some_and(|now| time - now > if is_date { Span::DAY } else { CLOCK_TOLERANCE })
}

pub fn is_far_future(time: Time, arrival: Option<Time>) -> bool {
    arrival.is_some_and(|now| time - now > LONG_PAUSE)
}

pub fn differs_by(factor: f64, one: f64, other: f64) -> bool {
    one >= factor * other || other >= factor * one
}
