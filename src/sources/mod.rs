//! Where live records come from. Every source waits for room in one bounded [`Queue`], and so never drops a record.

mod backoff;
pub mod demo;
mod feed;
pub mod follow;
mod inlet;
pub mod nats;
mod payload;
mod queue;
mod secret;
pub mod stream;
pub mod websocket;

pub use backoff::keep_connected;
pub use feed::Feed;
pub use inlet::{Inlet, LISTED_REJECTIONS, Status};
pub use payload::Payloads;
pub use queue::{Job, Queue, Unanswered, Work};
pub use secret::Secrets;

use crate::time::Time;

/// The one place where the wall clock is read.
pub fn now() -> Time {
    Time::from_timestamp(jiff::Timestamp::now()).unwrap_or(Time::MAX)
}
