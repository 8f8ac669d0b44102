//! What a book really lost in its latest periods.
//!
//! Its history is on today's positions at today's prices, so after a crash or a trade it shows another loss than the
//! desk had. Limits and shocks need the loss on what was held at the time, at the prices of the period's start.

use super::{
    Book,
    calendar::{Period, book_moves},
    layout::Leg,
    members::{Grid, Members},
    progress::Reach,
    sales::Market,
};
use crate::{
    engine::{
        Context, Move, SeriesTable,
        facts::{AsHeld, HELD_PERIODS},
    },
    time::Time,
};

impl Book {
    /// The real losses in the latest periods of `past`. Those of `known` before `changed_from` stand.
    pub(super) fn losses_as_held(
        &self,
        past: &[Move],
        known: &[AsHeld],
        changed_from: Time,
        table: &SeriesTable,
    ) -> Vec<AsHeld> {
        let recent = past.len().saturating_sub(HELD_PERIODS);
        let recent = past.get(recent).map_or(0, |first| past.partition_point(|entry| entry.time < first.time));
        let (mut start, mut held) = (past[..recent].last().map(|entry| entry.time), Vec::new());
        for period in Move::by_period(&past[recent..]) {
            let time = period[0].time;
            let (earlier, later) = known.split_at(known.partition_point(|known| known.real.time < time));
            let own = &later[..later.partition_point(|known| known.real.time == time)];
            // New weights may have given it another period before this one.
            let is_same = !own.is_empty() && earlier.last().is_none_or(|before| Some(before.real.time) == start);
            if is_same && (time < changed_from || start.is_none() && self.is_flat()) {
                held.extend_from_slice(own);
            } else {
                let es = own.iter().map(|known| known.es).fold(0.0, f64::max);
                held.extend(self.real_moves(start, period, table).into_iter().map(|real| AsHeld { real, es }));
            }
            start = Some(time);
        }
        held
    }

    /// `period` is its history's moves in the period that follows `start`.
    pub(super) fn real_moves(&self, start: Option<Time>, period: &[Move], table: &SeriesTable) -> Vec<Move> {
        let (mut real, time) = (period.to_vec(), period[0].time);
        let is_rough = self.layout.has_quantities() || !self.sales.is_empty();
        let Some((start, members)) = start.filter(|_| is_rough).and_then(|start| Some((start, self.members(table)?)))
        else {
            return real;
        };
        if self.layout.has_quantities() {
            let legs = self.layout.active_legs();
            let value = |leg: &Leg| members.value_as_held(leg, leg.size, (start, time), self.held_since).unwrap_or(0.0);
            let values: Vec<f64> = legs.iter().map(value).collect();
            let moves = book_moves(&members, &members.columns(start), legs, &values, &Period::of_moves(period));
            for entry in &mut real {
                entry.loss = moves.iter().find(|it| it.is_gap == entry.is_gap).map_or(0.0, |it| it.loss);
            }
        }
        let sold = self.sales.loss((start, time), self.market(members.grid, table));
        real.last_mut().into_iter().for_each(|last| last.loss += sold);
        real
    }

    pub(super) fn market<'a>(&self, grid: Grid<'a>, table: &'a SeriesTable) -> Market<'a> {
        Market { table, grid, held_since: self.held_since }
    }

    /// A flat book has no members to close its periods, so what it has sold does that.
    pub(super) fn close_flat_period(
        &mut self,
        member: usize,
        own: usize,
        table: &mut SeriesTable,
        context: &mut Context<'_>,
    ) {
        let (closed, member) = (self.progress.closed, &table.all()[member]);
        let has_news = self.sales.has_any_after(member.name(), closed)
            || table.all()[own].risk.last_loss().is_some_and(|it| it.loss != 0.0);
        let Some(grid) = self.grid(&table.all()[own].risk).filter(|_| has_news) else { return };
        let Some(reach) = Reach::of(member, grid, None) else { return };
        let mut periods = grid.newest_first(member).map(|change| change.period.name).take_while(|&name| name > closed);
        let Some(period) = periods.find(|&period| reach.is_done_with(period)) else { return };
        drop(periods);
        let loss = self.sales.loss((closed, period), self.market(grid, table));
        self.progress.closed = period;
        self.reset_open_period(&Members { series: Vec::new(), grid }, &[], false);
        table.edit(own).risk.close_flat_period(period, loss, context);
    }
}
