//! Where live records come from. Every source waits for room in one bounded [`Queue`], and so never drops a record.

mod connection;
pub mod demo;
pub mod follow;
mod gap;
mod inlet;
pub mod kafka;
pub mod nats;
mod payload;
mod queue;
mod secret;
mod silence;
mod source;
pub mod stream;
pub mod websocket;

use std::time::Duration;

pub use connection::Connection;
pub use gap::{Gap, GapCount};
pub use inlet::{Inlet, LISTED_REJECTIONS, Status};
pub use payload::Payloads;
pub use queue::{Job, Queue, Unanswered, Work};
pub use secret::Secrets;
pub use source::{Source, SourceConfig};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::time::Time;

/// The one place where the wall clock is read.
pub fn now() -> Time {
    Time::from_timestamp(jiff::Timestamp::now()).unwrap_or(Time::MAX)
}

/// For a stream's timeout that repeats while the stream is quiet.
fn ticks(period: Duration) -> Interval {
    let mut ticks = interval_at(Instant::now() + period, period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}
