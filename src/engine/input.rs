//! All that can happen to the engine, as values, and all that it tells in return.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Arrival, Event, Positions, Rules, Track};
use crate::{
    record::{Batch, Reason, Rejection},
    time::Time,
};

/// The same inputs in the same order always give the same state and events.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Input {
    Records {
        batch: Batch,
        arrival: Arrival,
        /// Also closes at once any bar of these series that the clock would close.
        settle: bool,
    },
    /// The input has ended, so open bars close. After a warm start, only those of the series that it fed.
    Flush(Arrival),
    /// Time has passed. That closes bars only if every source has `caught_up`, since a backlog may hold their records.
    Clock { now: Time, caught_up: bool },
    /// What an operator did, and when.
    Command(Command, Time),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Command {
    Configure(Box<Rules>),
    Void { series: String, time: Time },
    Remove { series: String },
    SetPositions { book: String, positions: Positions },
}

/// Why a command changed nothing.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
}

pub trait Observer {
    fn event(&mut self, event: Event);

    /// What it hears next comes of the record at this index of the current batch, if it comes of any.
    #[inline]
    fn at_record(&mut self, _index: usize) {}

    /// A line of the current input was skipped.
    fn rejected(&mut self, _rejection: Rejection) {}

    /// A record that was held in doubt, perhaps from an earlier input, was dropped.
    fn discarded(&mut self, rejection: Rejection) {
        self.rejected(rejection);
    }

    /// Whether it needs [`Self::observed`]. If not, a replay may work on several series at once.
    fn watches_losses(&self) -> bool {
        true
    }

    /// A series has taken a loss.
    #[inline]
    fn observed(&mut self, _track: &Track) {}
}

impl Observer for Vec<Event> {
    fn event(&mut self, event: Event) {
        self.push(event);
    }

    fn watches_losses(&self) -> bool {
        false
    }
}

/// What became of the records. A warm start counts for nothing, since every start reads it again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub accepted: u64,
    pub rejected: BTreeMap<Reason, u64>,
}

impl Tally {
    pub(super) fn count(&mut self, reason: Reason, records: u64, arrival: Arrival) {
        if !arrival.warm_start {
            *self.rejected.entry(reason).or_default() += records;
        }
    }
}
