//! The engine: records in, estimates and events out.
//!
//! It does no I/O and reads no clock. Time comes in as a value, so the daemon, a replay and recovery run the same
//! code, and equal input gives equal events however it is cut into batches.

mod alarm;
mod batches;
mod book;
mod books;
mod commands;
mod event;
mod history;
mod index;
mod input;
mod limit;
mod liveness;
mod monitor;
mod relay;
mod roster;
mod rules;
mod scout;
mod series;
mod settings;
mod side_by_side;
mod stored;
mod timeline;
mod track;

pub use alarm::{Alarm, SHOWN_FOR};
pub use book::{Book, Exposure, Holding, Valuation};
use books::Books;
pub use event::*;
pub use history::History;
pub use input::{Command, Input, Observer, Refusal, Tally};
pub use limit::{LimitState, Measure};
pub use liveness::State;
pub use monitor::{CHARTED, Monitor};
use relay::Relay;
pub use roster::{Roster, SharedSeries};
pub use rules::{Positions, Resolver, Rules};
pub use series::Series;
pub use settings::{Overrides, Settings};
pub use stored::Frame;
pub use track::{Arrival, Track};

use crate::{record::Batch, time::Time};

#[derive(Debug)]
pub struct Engine {
    resolver: Resolver,
    roster: Roster,
    books: Books,
    tally: Tally,
    /// Empty between inputs.
    relay: Relay,
}

impl Engine {
    pub fn new(rules: Rules) -> Self {
        let mut engine = Self::from_frame(Frame::default());
        engine.configure(&rules, Time::default(), &mut Vec::new());
        engine.books.refresh(None, &mut engine.roster, Arrival::default(), &mut Vec::new());
        engine
    }

    /// Only a [`Command`] can be refused.
    pub fn apply(&mut self, input: &Input, observer: &mut impl Observer) -> Result<(), Refusal> {
        match *input {
            Input::Records { ref batch, arrival, settle } => self.take(batch, arrival, settle, observer),
            Input::Flush(arrival) => self.flush(arrival, observer),
            Input::Clock { now, caught_up } => self.advance(now, caught_up, observer),
            Input::Command(ref command, now) => return self.obey(command, now, observer),
        }
        Ok(())
    }

    /// Takes records that carry their own times, as a replay does.
    pub fn ingest(&mut self, batch: &Batch, observer: &mut impl Observer) {
        self.take(batch, Arrival::default(), false, observer);
    }

    /// Closes the open bars at the end of a replay.
    pub fn finish(&mut self, observer: &mut impl Observer) {
        self.flush(Arrival::default(), observer);
    }

    /// Whether [`Input::Clock`] would change anything.
    pub fn is_due(&self, now: Time) -> bool {
        self.books.all().iter().any(|book| book.has_row_due(now))
            || self.roster.scan().any(|series| {
                series.has_bar_due(now) || series.goes_stale(now).is_some() || self.has_expired(series, now)
            })
    }

    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    pub fn books(&self) -> &[Book] {
        self.books.all()
    }

    pub fn rules(&self) -> &Rules {
        self.resolver.rules()
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    fn deliver<O: Observer>(&mut self, arrival: Arrival, observer: &mut O) {
        let Self { relay, roster, books, tally, .. } = self;
        relay.deliver(roster, arrival, tally, observer, |roster, observer, position, loss| {
            if !books.all().is_empty() {
                books.route(position, *loss, roster, arrival, observer);
            }
        });
    }

    /// Lets `work` take steps in each of those series that `is_due` holds for.
    fn step_series(
        &mut self,
        positions: impl Iterator<Item = usize>,
        is_due: impl Fn(&Series) -> bool,
        work: impl Fn(&mut Series, &mut Relay),
        arrival: Arrival,
        observer: &mut impl Observer,
    ) {
        for position in positions {
            if is_due(&self.roster.all()[position]) {
                self.relay.origin.position = position as u32;
                work(self.roster.edit(position), &mut self.relay);
            }
            if self.relay.is_full() {
                self.deliver(arrival, observer);
            }
        }
        self.deliver(arrival, observer);
    }

    fn close_due_bars(&mut self, positions: impl Iterator<Item = usize>, now: Time, observer: &mut impl Observer) {
        let close = |series: &mut Series, relay: &mut Relay| series.close_due_bars(now, relay);
        self.step_series(positions, |series| series.has_bar_due(now), close, Arrival::at(now), observer);
    }

    fn flush(&mut self, arrival: Arrival, observer: &mut impl Observer) {
        let was_fed = |series: &Series| arrival.clock.is_none_or(|now| series.liveness.heard == now);
        self.step_series(0..self.roster.all().len(), was_fed, Series::flush, arrival, observer);
        self.books.refresh(None, &mut self.roster, arrival, observer);
        self.books.close_rows(Time::MAX, &mut self.roster, arrival, observer);
    }

    fn advance(&mut self, now: Time, caught_up: bool, observer: &mut impl Observer) {
        if caught_up {
            self.close_due_bars(0..self.roster.all().len(), now, observer);
            self.books.close_rows(now, &mut self.roster, Arrival::at(now), observer);
        }
        let mut expired = Vec::new();
        for position in 0..self.roster.all().len() {
            let series = &self.roster.all()[position];
            if let Some(cause) = series.goes_stale(now) {
                self.roster.edit(position).mark_stale(cause, observer);
            } else if self.has_expired(series, now) {
                expired.push(series.track().name().clone());
            }
        }
        expired.iter().for_each(|name| self.remove(name, true, now, observer));
        self.books.refresh(Some(now), &mut self.roster, Arrival::at(now), observer);
    }

    /// Silence never ends an alarm, so a series that has one stays until an operator removes it.
    fn has_expired(&self, series: &Series, now: Time) -> bool {
        let track = series.track();
        series.liveness.has_expired(now, track.settings())
            && track.monitors().iter().all(|monitor| monitor.alarm(now).is_none())
            && !series.is_book()
    }
}

#[cfg(test)]
mod tests;
