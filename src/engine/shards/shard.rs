//! One shard's work on a round of records, and its notes of what came of them.

use super::LossObserver;
use crate::{
    engine::{Arrival, Context, Engine, Event, FleetLoss, Observer, RiskState},
    groups::Groups,
    record::{Batch, Record, Rejection},
};

/// This many of a series' records are fetched in one loop, so that their waits for memory overlap.
const FETCHED_AT_ONCE: usize = 256;

/// Some batches, with their records grouped by series.
pub struct Round<'a> {
    pub batches: &'a [Batch],
    /// How many records come before each batch, and how many there are in all.
    pub starts: Vec<usize>,
    /// For each series, its records' batches and their indices in those.
    pub by_series: Groups<(u32, u32)>,
}

/// What a shard has to say, with the index in the round of the record that led to each note.
pub struct Notes<L> {
    record: usize,
    pub all: Vec<(usize, Note)>,
    pub losses: L,
}

pub enum Note {
    Event(Box<Event>),
    Rejected(Box<Rejection>),
    Discarded(Box<Rejection>),
    Founded {
        shard: usize,
        position: usize,
    },
    /// The fleets are judged after the last of the losses that a series takes at once.
    Counted {
        loss: FleetLoss,
        is_last: bool,
    },
}

impl<L: LossObserver> Observer for Notes<L> {
    fn event(&mut self, event: Event) {
        self.all.push((self.record, Note::Event(event.into())));
    }

    fn rejected(&mut self, rejection: Rejection) {
        self.all.push((self.record, Note::Rejected(rejection.into())));
    }

    fn discarded(&mut self, rejection: Rejection) {
        self.all.push((self.record, Note::Discarded(rejection.into())));
    }

    fn observed(&mut self, risk: &RiskState) {
        self.losses.observed(self.record, risk);
    }

    fn counted(&mut self, loss: FleetLoss, is_last: bool) {
        self.all.push((self.record, Note::Counted { loss, is_last }));
    }
}

impl Round<'_> {
    pub fn records_of(&self, series: usize) -> &[(u32, u32)] {
        self.by_series.with(series..series + 1)
    }

    /// Gives a shard's engine all the records of one series after another, so that each series' state is fetched once.
    pub fn run<'a, L: LossObserver>(
        &self,
        shard: usize,
        engine: &mut Engine,
        own: impl Iterator<Item = (usize, &'a str)>,
        losses: L,
    ) -> Notes<L> {
        let mut notes = Notes { record: 0, all: Vec::new(), losses };
        let (mut fetched, mut known) = (Vec::new(), engine.table.all().len());
        for (series, name) in own.filter(|&(series, _)| !self.records_of(series).is_empty()) {
            let mut position = engine.table.position(name);
            for some in self.records_of(series).chunks(FETCHED_AT_ONCE) {
                fetched.clear();
                fetched.extend(some.iter().map(|&(batch, index)| {
                    let (batch, index) = (batch as usize, index as usize);
                    (self.starts[batch] + index, Record { series: name, ..self.batches[batch].nameless(index) })
                }));
                for &(index, record) in &fetched {
                    notes.record = index;
                    let context = &mut Context { arrival: Arrival::default(), observer: &mut notes };
                    position = engine.take_record(position, record, context).or(position);
                    while known < engine.table.all().len() {
                        notes.all.push((index, Note::Founded { shard, position: known }));
                        known += 1;
                    }
                }
            }
        }
        notes
    }
}
