//! What a book really lost in its latest periods.
//!
//! Its history is on today's positions at today's prices, so after a crash or a trade it shows another loss than the
//! desk had. Limits and shocks need the loss on what was held at the time, at the prices of the period's start.

use super::{
    Book,
    calendar::{Period, book_moves},
    members::{Members, Stretch},
};
use crate::{
    engine::{
        Context, Move, SeriesTable,
        facts::{AsHeld, HELD_PERIODS},
    },
    time::Time,
};

impl Book {
    /// The real loss of each of the latest periods of `past`. Those of `known` before `changed_from` stand.
    pub(super) fn losses_as_held(
        &self,
        past: &[Move],
        known: &[AsHeld],
        changed_from: Time,
        table: &SeriesTable,
    ) -> Vec<AsHeld> {
        let members = self.members(table);
        let periods = past.chunk_by(|left, right| left.time == right.time).rev().filter_map(<[Move]>::last);
        let mut periods = periods.copied().take(HELD_PERIODS + 1).peekable();
        let mut held = Vec::new();
        while let Some(entry) = periods.next().filter(|_| held.len() < HELD_PERIODS) {
            let at = known.iter().position(|known| known.time == entry.time);
            // New weights may have given it another period before this one.
            let before = at.and_then(|at| known[..at].last()).zip(periods.peek());
            let stands = entry.time < changed_from && before.is_none_or(|(was, is)| was.time == is.time);
            let known = at.map(|at| known[at]);
            let real = |(start, members): (&Move, _)| self.real_loss(start.time, entry, members, table);
            let loss = match known {
                Some(known) if stands => known.loss,
                _ => periods
                    .peek()
                    .zip(members.as_ref())
                    .map(real)
                    .or(known.map(|it| it.loss).filter(|_| self.is_flat()))
                    .unwrap_or(entry.loss),
            };
            held.push(AsHeld { time: entry.time, loss, es: known.map_or(0.0, |known| known.es) });
        }
        held.reverse();
        held
    }

    /// `entry` is its history's move in the period that follows `start`.
    pub(super) fn real_loss(&self, start: Time, entry: Move, members: &Members<'_>, table: &SeriesTable) -> f64 {
        let at_start = || {
            let (columns, values) = (members.columns(start), self.values_at(members, start));
            let period = Period { name: entry.time, is_gap: entry.is_gap };
            book_moves(members, &columns, self.layout.active_legs(), &values, &[period])
                .last()
                .map_or(0.0, |it| it.loss)
        };
        let present = if self.layout.has_quantities() { at_start() } else { entry.loss };
        present + self.sales.loss((start, entry.time), table, members.grid)
    }

    /// A flat book has no members to close its periods, so what it has sold does that.
    pub(super) fn close_flat_period(
        &mut self,
        member: usize,
        own: usize,
        table: &mut SeriesTable,
        context: &mut Context<'_>,
    ) {
        let (Some(grid), member) = (self.grid(table), &table.all()[member]) else { return };
        let Some(time) = member.risk.history().moves_newest_first().next().map(|newest| newest.time) else { return };
        let stretch @ (closed, period): Stretch = (self.progress.closed, grid.locate(member, time).0);
        if period > closed {
            let loss = self.sales.loss(stretch, table, grid);
            self.progress.closed = period;
            self.reset_open_period(&Members { series: Vec::new(), grid }, &[], false);
            table.edit(own).risk.close_flat_period(period, loss, context);
        }
    }
}
