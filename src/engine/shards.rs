//! A replay on several cores: whole engines side by side, each with the series whose names fall to it.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::{Arrival, Context, Engine, Event, Observer, Rules, SharedSeries};
use crate::record::{Batch, Record, Rejection};

/// There are more shards than cores, so that a core that is done early can take another.
const SHARDS_PER_CORE: usize = 2;

/// For series that do not bear on each other, so without books. Observers hear no single losses.
#[derive(Debug)]
pub struct Shards {
    shards: Vec<Shard>,
    /// How many records have come.
    records: usize,
}

#[derive(Debug)]
struct Shard {
    engine: Engine,
    /// The indices of its records in the current batch.
    share: Vec<usize>,
    /// For each of its series, the number of the record that founded it.
    founded: Vec<usize>,
    notes: Notes,
}

/// What a shard had to say, with the index of the record that led to each note.
#[derive(Debug, Default)]
struct Notes {
    record: usize,
    all: Vec<(usize, Note)>,
}

#[derive(Debug)]
enum Note {
    Event(Box<Event>),
    Rejected(Rejection),
    Discarded(Rejection),
}

impl Observer for Notes {
    fn event(&mut self, event: Event) {
        self.all.push((self.record, Note::Event(event.into())));
    }

    fn rejected(&mut self, rejection: Rejection) {
        self.all.push((self.record, Note::Rejected(rejection)));
    }

    fn discarded(&mut self, rejection: Rejection) {
        self.all.push((self.record, Note::Discarded(rejection)));
    }
}

impl Shards {
    /// `None` if the rules have books.
    pub fn new(rules: &Rules) -> Option<Self> {
        let shard = |_| {
            let mut engine = Engine::new(rules.clone());
            engine.fleets.defer();
            Shard { engine, share: Vec::new(), founded: Vec::new(), notes: Notes::default() }
        };
        let count = SHARDS_PER_CORE * rayon::current_num_threads();
        rules.books.is_empty().then(|| Self { shards: (0..count).map(shard).collect(), records: 0 })
    }

    /// Whether that batch surely leaves the series within their limit, which only one engine can keep to.
    pub fn can_take(&self, batch: &Batch) -> bool {
        self.series_count() + batch.len() < self.shards[0].engine.rules().max_series
    }

    fn series_count(&self) -> usize {
        self.shards.iter().map(|shard| shard.founded.len()).sum()
    }

    /// As [`Engine::ingest`], and the observer hears the same in the same order.
    pub fn ingest(&mut self, batch: &Batch, observer: &mut impl Observer) {
        let (arrival, series_count, first) = (Arrival::default(), self.series_count(), self.records);
        self.shards[0].engine.count_rejections(batch, &mut Context { arrival, observer });
        let names: Vec<&str> = batch.names().collect();
        let count = self.shards.len() as u64;
        for (index, name) in names.iter().enumerate() {
            let hash = FixedState::default().hash_one(name) >> 32;
            self.shards[((hash * count) >> 32) as usize].share.push(index);
        }
        self.shards.par_iter_mut().for_each(|Shard { engine, share, founded, notes }| {
            engine.fleets.note_series_count(series_count);
            for index in share.drain(..) {
                notes.record = index;
                let record = Record { series: names[index], ..batch.nameless(index) };
                engine.take_record(record, &mut Context { arrival, observer: notes });
                if founded.len() < engine.table.all().len() {
                    founded.resize(engine.table.all().len(), first + index);
                }
            }
        });
        self.records += names.len();
        let mut notes: Vec<_> = self.shards.iter_mut().flat_map(|shard| shard.notes.all.drain(..)).collect();
        notes.sort_by_key(|note| note.0);
        for (record, note) in notes {
            observer.at_record(record);
            match note {
                Note::Event(event) => observer.event(*event),
                Note::Rejected(rejection) => observer.rejected(rejection),
                Note::Discarded(rejection) => observer.discarded(rejection),
            }
        }
    }

    /// One engine with every series, in the order in which they came.
    pub fn merge(self) -> Engine {
        let mut merged = Engine::new(self.shards[0].engine.rules().clone());
        let mut series: Vec<(usize, SharedSeries)> = Vec::new();
        merged.fleets.defer();
        for Shard { engine, founded, .. } in self.shards {
            series.extend(founded.into_iter().zip(engine.table.all().iter().cloned()));
            merged.tally.accepted += engine.tally.accepted;
            engine
                .tally
                .rejected
                .into_iter()
                .for_each(|(reason, count)| merged.tally.count(reason, count, Arrival::default()));
            merged.fleets.absorb(engine.fleets);
        }
        series.sort_by_key(|entry| entry.0);
        merged.fleets.note_series_count(series.len());
        series.into_iter().for_each(|(_, series)| _ = merged.table.insert(series));
        merged
    }
}
