//! All that can happen to the engine, as values, and all that it tells in return.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Detail, Event, EventId, FleetLoss, Measure, Positions, RaisedLimit, RiskState, Rules, facts::SeriesFacts};
use crate::{
    record::{Batch, Kind, Reason, Rejection},
    returns::Split,
    time::Time,
};

/// The same inputs in the same order always give the same state and events.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Input {
    Records {
        batch: Batch,
        arrival: Arrival,
        /// Also closes at once any period of these series that the clock would close.
        settle: bool,
    },
    /// The input has ended, so open periods close. After a warm start, only those of the series that it fed.
    Flush(Arrival),
    /// Time has passed. That closes periods only if every source has `caught_up`, since a backlog may hold their records.
    Clock {
        now: Time,
        caught_up: bool,
    },
    Command(Command, Act),
    /// Series that another engine had until that time, from which their silence is counted.
    Adopt(Vec<SeriesFacts>, Time),
    /// Lets series and their companions go without a word, because they live on elsewhere.
    Release(Vec<String>),
    /// Breaks and their ends that were published, and that must stand though replaying the log did not give them again.
    Reinstate(Vec<Event>),
}

/// The circumstances in which input comes.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Arrival {
    /// The clock, which a replay does not have.
    pub clock: Option<Time>,
    /// It is history, which fills in the past of its series and sends no old event.
    pub warm_start: bool,
}

impl Arrival {
    pub fn at(now: Time) -> Self {
        Self { clock: Some(now), warm_start: false }
    }
}

/// When a command was given, by whom and why.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Act {
    pub time: Time,
    pub actor: Option<String>,
    pub reason: Option<String>,
}

impl Act {
    pub fn at(time: Time) -> Self {
        Self { time, actor: None, reason: None }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Command {
    Configure(Box<Rules>),
    /// Changes the value of the record in the period of `time`, or adds one.
    Amend {
        series: String,
        time: Time,
        kind: Kind,
        value: f64,
    },
    /// Withdraws the record in the period of `time`.
    Void {
        series: String,
        time: Time,
    },
    DeclareSplit {
        series: String,
        split: Split,
    },
    Remove {
        series: String,
    },
    SetPositions {
        book: String,
        positions: Positions,
    },
    /// `series` is that of the event, if the journal has it. `close` also ends an alarm, as a false one.
    Acknowledge {
        event: EventId,
        series: Option<String>,
        note: String,
        close: bool,
    },
    RaiseLimit {
        series: String,
        measure: Measure,
        raised: RaisedLimit,
    },
    /// Changes nothing, and gives an event about the daemon itself.
    Announce(Box<Detail>),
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

    /// The engine has reached the record at this index of the current batch.
    fn at_record(&mut self, _index: usize) {}

    /// A line of the current input was skipped.
    fn rejected(&mut self, _rejection: Rejection) {}

    /// A record that was in doubt, perhaps from an earlier input, was dropped.
    fn discarded(&mut self, rejection: Rejection) {
        self.rejected(rejection);
    }

    /// A series has taken a loss.
    fn observed(&mut self, _risk: &RiskState) {}

    /// A shard passes on a loss to be counted in its fleet. A series may take several at once: `is_last` marks the last.
    fn counted(&mut self, _loss: FleetLoss, _is_last: bool) {}
}

impl Observer for Vec<Event> {
    fn event(&mut self, event: Event) {
        self.push(event);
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

/// How the current input came, and where its events go.
pub(super) struct Context<'a> {
    pub arrival: Arrival,
    pub observer: &'a mut dyn Observer,
}

impl Context<'_> {
    /// Reports something that the data has shown, unless the data is a warm start's.
    pub fn report(&mut self, event: Event) {
        if !self.arrival.warm_start {
            self.observer.event(event);
        }
    }
}
