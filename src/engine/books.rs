//! The engine's books: which of them hold each series, and which hold each other.

use std::collections::BTreeSet;

use foldhash::HashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Book, Context, Resolver, SeriesTable, book::Flattener};
use crate::time::Time;

#[derive(Debug, Default)]
pub struct Books {
    /// In order of name.
    pub(super) all: Vec<Book>,
    /// For each series, the books that read it, and its index among their inputs if it bears on their losses.
    readers: HashMap<SmolStr, SmallVec<[Reader; 3]>>,
}

type Reader = (usize, Option<usize>);

impl Books {
    /// They read nothing until they are laid out.
    pub fn of(mut all: Vec<Book>) -> Self {
        all.sort_by(|left, right| left.name().cmp(right.name()));
        Self { all, readers: HashMap::default() }
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.all.binary_search_by(|book| book.name().cmp(name)).ok()
    }

    pub fn reads(&self, series: &str) -> bool {
        self.readers.get(series).is_some_and(|readers| !readers.is_empty())
    }

    /// The books that hold that one directly.
    pub fn parents_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Book> {
        self.all.iter().filter(move |book| book.positions().contains_key(name))
    }

    /// That book, and then those that hold it, however indirectly.
    pub fn with_ancestors(&self, name: &str) -> Vec<usize> {
        let mut found: Vec<usize> = self.index_of(name).into_iter().collect();
        let (mut known, mut next): (BTreeSet<usize>, _) = (found.iter().copied().collect(), 0);
        while let Some(&index) = found.get(next) {
            let parents = self.parents_of(self.all[index].name()).filter_map(|parent| self.index_of(parent.name()));
            found.extend(parents.filter(|&parent| known.insert(parent)));
            next += 1;
        }
        found
    }

    /// Works out again what the books at `indices` hold. With `traded_at`, a difference is a trade.
    pub fn lay_out(
        &mut self,
        indices: &[usize],
        traded_at: Option<Time>,
        table: &mut SeriesTable,
        resolver: &mut Resolver,
    ) {
        let mut flattener = Flattener::new(self.all.iter().map(|book| (book.name(), book.positions())));
        let layouts: Vec<_> = indices.iter().map(|&index| flattener.layout(self.all[index].name(), resolver)).collect();
        drop(flattener);
        if let Some(now) = traded_at {
            let changed = indices.iter().zip(&layouts).filter(|(index, layout)| !self.all[**index].holds(layout));
            let traders: BTreeSet<usize> = changed.map(|it| *it.0).filter(|&index| !self.all[index].is_new()).collect();
            for (&index, layout) in indices.iter().zip(&layouts) {
                // A new book that changes nothing above it is a new view of positions that were there all along.
                let adds_to_a_parent =
                    || self.with_ancestors(self.all[index].name()).iter().any(|it| traders.contains(it));
                if traders.contains(&index) || self.all[index].is_new() && !traders.is_empty() && adds_to_a_parent() {
                    self.all[index].record_trade(layout, now, table);
                }
            }
        }
        if indices.len() == self.all.len() {
            self.readers.clear();
        }
        for (&index, layout) in indices.iter().zip(layouts) {
            let book = &mut self.all[index];
            for name in book.inputs().0 {
                self.readers.get_mut(name).into_iter().for_each(|readers| readers.retain(|reader| reader.0 != index));
            }
            book.set_layout(layout, traded_at);
            let (names, active) = book.inputs();
            for (input, name) in names.iter().enumerate() {
                let readers = self.readers.entry(name.clone()).or_default();
                readers.insert(readers.partition_point(|it| it.0 < index), (index, (input < active).then_some(input)));
            }
        }
    }

    /// Tells the books that read the series at `position` that it has changed from `changed_from` on, or closed a period.
    pub fn follow(&mut self, position: usize, changed_from: Time, table: &mut SeriesTable, context: &mut Context<'_>) {
        for &(index, input) in self.readers.get(table.all()[position].name()).into_iter().flatten() {
            self.all[index].follow(input, position, changed_from, table, context);
        }
    }

    /// Call when a series has gone stale, or come back, or its past has been corrected.
    pub fn outdate_readers_of(&mut self, name: &str) {
        self.readers.get(name).into_iter().flatten().for_each(|&(index, _)| self.all[index].outdate_status());
    }

    /// Call when a series is gone, or its records mean something else.
    pub fn revise_readers_of(&mut self, name: &str) {
        self.readers.get(name).into_iter().flatten().for_each(|&(index, _)| self.all[index].revise());
    }

    /// Call at the end of each input. `has_ended` says that no more will come, or that a warm start is over.
    pub fn settle(&mut self, table: &mut SeriesTable, has_ended: bool, context: &mut Context<'_>) {
        let arrival = context.arrival;
        // A warm start must leave alone the books that it gave nothing.
        let is_touched = |book: &Book| !arrival.warm_start || has_ended && book.is_outdated();
        self.all.iter_mut().filter(|book| is_touched(book)).for_each(|book| book.settle(table, has_ended, context));
    }
}
