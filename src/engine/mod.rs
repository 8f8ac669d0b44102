//! The engine: records in, estimates and events out.
//!
//! It does no I/O and reads no clock. Time comes in as a value, so the daemon, a replay and recovery run the same
//! code, and equal input gives equal events however it is cut into batches.
//!
//! A record goes by name to its [`Series`], whose sampler turns it into steps, which its [`RiskState`] judges. The books
//! that hold the series then read what has changed.

mod alarm;
mod book;
mod books;
mod breadth;
mod clock;
mod commands;
mod configure;
mod event;
pub mod facts;
mod history;
mod ingest;
mod input;
mod limit;
mod liveness;
mod monitor;
mod positions;
mod risk;
mod rules;
mod series;
mod settings;
mod shards;
mod stored;
mod table;
mod timeline;
mod trades;

pub use alarm::{Alarm, SHOWN_FOR};
pub use book::{Book, EsChange, Exposure, Holding, StressResult, Valuation};
use books::Books;
use breadth::Fleets;
pub use breadth::{Fleet, FleetLoss};
pub use event::*;
pub use history::{History, Move};
use input::Context;
pub use input::{Act, Arrival, Command, Input, Observer, Refusal, Tally};
pub use limit::{LimitState, LimitStatus, Measure, RaisedLimit};
pub use liveness::State;
pub use monitor::{CHARTED, Monitor};
pub use positions::{
    BookPositions, FileEnding, MAX_POSITIONS, Position, Positions, PositionsSource, Scenario, Units, position_faults,
};
pub use risk::{FREQUENCY_CHECK, RiskState};
pub use rules::{Resolver, Rules};
pub use series::{Doubt, Series};
pub use settings::{Overrides, Settings};
pub use shards::{LossObserver, Shards};
pub use stored::Restorer;
pub use table::{SeriesTable, SharedSeries};
pub use trades::WhatIf;

use crate::{
    record::{Batch, Kind},
    returns::Step,
    time::Time,
};

#[derive(Debug)]
pub struct Engine {
    resolver: Resolver,
    is_configured: bool,
    table: SeriesTable,
    books: Books,
    fleets: Fleets,
    tally: Tally,
    /// Empty between records.
    steps: Vec<Step>,
}

impl Engine {
    pub fn new(rules: Rules) -> Self {
        let mut engine = Self::restore(Default::default()).finish();
        engine.configure(
            &rules,
            Time::default(),
            &mut Context { arrival: Arrival::default(), observer: &mut Vec::new() },
        );
        engine.is_configured = rules != Rules::default();
        engine
    }

    /// Only a [`Command`] can be refused.
    pub fn apply(&mut self, input: &Input, observer: &mut impl Observer) -> Result<(), Refusal> {
        match *input {
            Input::Records { ref batch, arrival, settle } => {
                self.take(batch, settle, &mut Context { arrival, observer })
            }
            Input::Flush(arrival) => self.flush(&mut Context { arrival, observer }),
            Input::Clock { now, caught_up } => {
                self.advance(now, caught_up, &mut Context { arrival: Arrival::at(now), observer });
            }
            Input::Command(ref command, ref act) => return self.apply_command(command, act, observer),
            Input::Adopt(ref series, now) => self.adopt(series.clone(), Some(now)),
            Input::Release(ref names) => names.iter().for_each(|name| _ = self.remove_with_companions(name)),
            Input::Reinstate(ref events) => self.reinstate(events),
        }
        Ok(())
    }

    /// Takes records that carry their own times, as a replay does.
    pub fn ingest(&mut self, batch: &Batch, observer: &mut impl Observer) {
        self.take(batch, false, &mut Context { arrival: Arrival::default(), observer });
    }

    /// Closes the open periods at the end of a replay, and looks for market-wide losses in all of it.
    pub fn finish(&mut self, observer: &mut impl Observer) {
        self.flush(&mut Context { arrival: Arrival::default(), observer });
    }

    /// Every series and book.
    pub fn roster(&self) -> &SeriesTable {
        &self.table
    }

    /// In order of name.
    pub fn books(&self) -> &[Book] {
        &self.books.all
    }

    /// The book with that name and its members, to be valued away from the engine.
    pub fn exposure(&self, book: &str) -> Option<Exposure> {
        let parents = self.books.parents_of(book).map(|parent| parent.name().into()).collect();
        self.books.all[self.books.index_of(book)?].exposure(&self.table, self.resolver.rules(), parents)
    }

    /// The series of each horizon, taken together.
    pub fn fleets(&self) -> &[Fleet] {
        self.fleets.all()
    }

    /// Whether it has enough series for a fleet by now, and left losses uncounted while it had too few.
    pub(crate) fn lacks_counts(&self) -> bool {
        self.fleets.may_matter() && self.fleets.has_left_out
    }

    /// Leaves market-wide findings to the end of the input, for series that may come one after another.
    pub(crate) fn defer_fleets(&mut self) {
        self.fleets.defer();
    }

    /// Counts every loss however few the series are, at the cost of memory for each period.
    pub(crate) fn count_every_period(&mut self) {
        self.fleets.counts_every_period = true;
    }

    /// The critical series that the rules name in full, and that have never arrived.
    pub fn missing_series(&self) -> impl Iterator<Item = &str> {
        self.resolver.critical_names().filter(|name| self.table.get(name).is_none())
    }

    pub fn rules(&self) -> &Rules {
        self.resolver.rules()
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }
}

/// What gives an event that is about no series in particular its form.
fn every_series() -> RiskState {
    RiskState::new(EVERY_SERIES.into(), Kind::Return, false, Default::default())
}

#[cfg(test)]
mod tests;
