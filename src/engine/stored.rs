//! The engine's state as facts, for storage and for handing series from one engine to another.

use rayon::prelude::*;

use super::{
    Book, Engine, Event, Resolver, Series, SeriesTable,
    books::Books,
    breadth::Fleets,
    facts::{EngineFacts, SeriesFacts},
};
use crate::time::Time;

/// Stored series are brought back this many at a time, on every core.
const RESTORED_TOGETHER: usize = 256;

/// An engine that is being brought back.
pub struct Restorer {
    engine: Engine,
    waiting: Vec<SeriesFacts>,
}

impl Restorer {
    pub fn add(&mut self, series: SeriesFacts) {
        self.waiting.push(series);
        if self.waiting.len() == RESTORED_TOGETHER {
            self.engine.adopt(std::mem::take(&mut self.waiting), None);
        }
    }

    pub fn finish(self) -> Engine {
        let Self { mut engine, waiting } = self;
        if !waiting.is_empty() {
            engine.adopt(waiting, None);
        }
        let all: Vec<usize> = (0..engine.books.all.len()).collect();
        engine.books.lay_out(&all, None, &mut engine.table, &mut engine.resolver);
        engine.books.all.iter_mut().for_each(|book| book.resume(&mut engine.table));
        engine
    }
}

impl Engine {
    /// All but its series, each of which has [facts](Series::facts) of its own.
    pub fn facts(&self) -> EngineFacts {
        EngineFacts {
            rules: self.rules().clone(),
            is_configured: self.is_configured,
            books: self.books.all.iter().map(Book::facts).collect(),
            fleets: self.fleets.facts(),
            tally: self.tally.clone(),
        }
    }

    /// Begins to bring a stored engine back, which then takes its series one by one.
    pub fn restore(EngineFacts { rules, is_configured, books, fleets, tally }: EngineFacts) -> Restorer {
        let engine = Self {
            resolver: Resolver::new(rules),
            is_configured,
            table: SeriesTable::default(),
            books: Books::of(books.into_iter().map(Book::restore).collect()),
            fleets: Fleets::restore(fleets),
            tally,
            steps: Vec::new(),
        };
        Restorer { engine, waiting: Vec::new() }
    }

    /// Each series gets the settings that this engine gives its name. Silence counts from `heard`, if that is given.
    pub(super) fn adopt(&mut self, series: Vec<SeriesFacts>, heard: Option<Time>) {
        let with_settings = |facts: SeriesFacts| (self.resolver.settings_for(&facts.name, &facts.role), facts);
        let series: Vec<_> = series.into_iter().map(with_settings).collect();
        let restored: Vec<_> =
            series.into_par_iter().map(|(settings, facts)| Series::restore(facts, settings)).collect();
        for mut series in restored {
            heard.into_iter().for_each(|now| series.liveness.forgive_silence(now));
            self.insert(series);
        }
    }

    pub(super) fn reinstate(&mut self, events: &[Event]) {
        for event in events {
            if let Some(position) = self.table.position(&event.series) {
                self.table.edit(position).risk.reinstate(event);
            }
        }
    }
}
