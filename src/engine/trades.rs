//! Changes to a book's positions: booked, or only tried.

use std::sync::Arc;

use super::{
    Arrival, Book, Context, Detail, Engine, Exposure, Position, Positions, Refusal, SeriesTable, Units, books::Books,
    position_faults,
};
use crate::time::Time;

/// A copy of the part of an engine that a trade would touch. Trying the trade on it books nothing.
#[derive(Debug)]
pub struct WhatIf {
    engine: Engine,
    book: String,
    positions: Positions,
    /// The book and then those above it, as they stand.
    pub before: Vec<Exposure>,
}

impl WhatIf {
    /// The same books as [`Self::before`], after the trade.
    pub fn after(&mut self, now: Time) -> Result<Vec<Exposure>, Refusal> {
        let context = &mut Context { arrival: Arrival::at(now), observer: &mut Vec::new() };
        self.engine.set_positions(&self.book, &self.positions, now, context)?;
        Ok(self.before.iter().filter_map(|book| self.engine.exposure(book.series.name())).collect())
    }
}

impl Engine {
    fn find_book(&self, name: &str) -> Result<&Book, Refusal> {
        let missing = || Refusal::NotFound(format!("there is no book {name:?}: books are named in the config"));
        self.books.index_of(name).map(|index| &self.books.all[index]).ok_or_else(missing)
    }

    /// The positions that a book would have after `trades`.
    pub fn positions_after(&self, book: &str, trades: &Positions) -> Result<Positions, Refusal> {
        let mut positions = self.find_book(book)?.positions().clone();
        for (name, trade) in trades {
            let held = positions.get(name).filter(|held| **held != Position::Amount(0.0));
            let after = held.map_or_else(|| self.in_known_contract(name, trade), |held| held.after(trade));
            positions.insert(name.clone(), after.map_err(|cause| Refusal::Invalid(format!("{name:?} {cause}")))?);
        }
        Ok(positions)
    }

    /// A quantity that names no multiplier or fx is of the contract that other books hold.
    fn in_known_contract(&self, name: &str, trade: &Position) -> Result<Position, &'static str> {
        let Position::Units(Units { quantity, multiplier, fx }) = trade else { return Ok(trade.clone()) };
        let fits =
            |held: &&Units| (*multiplier == 1.0 || *multiplier == held.multiplier) && (fx.is_none() || *fx == held.fx);
        let held = self.books.all.iter().filter_map(|book| book.positions().get(name)?.units()).filter(fits);
        let mut contracts = held.map(|held| Position::Units(Units { quantity: *quantity, ..held.clone() }));
        let first = contracts.next().unwrap_or_else(|| trade.clone());
        let is_clear = contracts.all(|other| other == first);
        is_clear
            .then_some(first)
            .ok_or("is held with several multipliers or fx, so ask the book that holds the one you mean")
    }

    /// Quick, because the copy shares the series. The work is left to [`WhatIf::after`].
    pub fn what_if(&self, book: &str, positions: Positions) -> Result<WhatIf, Refusal> {
        self.find_book(book)?;
        let touched: Vec<&Book> = self.books.with_ancestors(book).into_iter().map(|it| &self.books.all[it]).collect();
        let added = positions.iter().flat_map(|(name, position)| {
            let child = self.books.index_of(name).map_or(&[][..], |index| self.books.all[index].inputs().0);
            child.iter().map(|name| &**name).chain([&**name]).chain(position.fx())
        });
        let held = touched.iter().flat_map(|book| book.inputs().0.iter().map(|name| &**name).chain([book.name()]));
        let mut table = SeriesTable::default();
        for series in held.chain(added).filter_map(|name| self.table.get(name)) {
            if table.get(series.name()).is_none() {
                table.insert(series.clone());
            }
        }
        let copy =
            |it: &Book| if touched.iter().any(|book| book.name() == it.name()) { it.clone() } else { it.outline() };
        let books = Books::of(self.books.all.iter().map(copy).collect());
        let (fleets, tally, steps) = Default::default();
        let engine = Self { resolver: self.resolver.clone(), is_configured: true, table, books, fleets, tally, steps };
        let before = touched.iter().filter_map(|book| self.exposure(book.name())).collect();
        Ok(WhatIf { engine, book: book.to_owned(), positions, before })
    }

    pub(super) fn set_positions(
        &mut self,
        book: &str,
        positions: &Positions,
        now: Time,
        context: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.find_book(book)?;
        let positions_of = |name: &str| match self.books.index_of(name) {
            Some(_) if name == book => Some(positions),
            index => index.map(|index| self.books.all[index].positions()),
        };
        let affected = self.books.with_ancestors(book);
        let mut faults =
            affected.iter().flat_map(|&index| position_faults(self.books.all[index].name(), &positions_of));
        if let Some(fault) = faults.next() {
            return Err(Refusal::Invalid(fault));
        }
        let changes = vec![(affected[0], Arc::new(positions.clone()))];
        self.trade(changes, &affected, now, context);
        Ok(())
    }

    /// Gives the books at the indices in `changes` new positions. `affected` are they and all that hold them.
    pub(super) fn trade(
        &mut self,
        changes: Vec<(usize, Arc<Positions>)>,
        affected: &[usize],
        now: Time,
        context: &mut Context<'_>,
    ) {
        let es_of = |engine: &Self, index: usize| {
            Some(engine.table.get(engine.books.all[index].name())?.risk.monitors()[0].risk()?.es)
        };
        let before: Vec<_> = (0..self.books.all.len()).map(|index| es_of(self, index)).collect();
        let swap = |(index, positions)| {
            let book: &mut Book = &mut self.books.all[index];
            (index, std::mem::replace(&mut book.positions, positions))
        };
        let old: Vec<(usize, _)> = changes.into_iter().map(swap).collect();
        self.books.lay_out(affected, Some(now), &mut self.table, &mut self.resolver);
        // What follows from a trade is told after the trade itself, whose event needs the new ES.
        let mut consequences = Vec::new();
        for &index in affected {
            let context = &mut Context { arrival: context.arrival, observer: &mut consequences };
            self.books.all[index].settle(&mut self.table, false, context);
            let moved = es_of(self, index).zip(before[index]).map_or(0.0, |(after, before)| after - before);
            let log = &mut self.books.all[index].es_log;
            log.at_last_close.iter_mut().chain(&mut log.at_previous_day).for_each(|then| then.moved_by_trades += moved);
        }
        for (index, old_positions) in old {
            let (book, es_before, es_after) = (&self.books.all[index], before[index], es_of(self, index));
            let (positions, old_positions) = (book.positions().clone(), Arc::unwrap_or_clone(old_positions));
            let detail = Detail::PositionsChanged { positions, old_positions, es_before, es_after };
            self.table
                .get(book.name())
                .into_iter()
                .for_each(|it| context.observer.event(it.risk.event(now, detail.clone())));
        }
        consequences.into_iter().for_each(|event| context.observer.event(event));
    }
}
