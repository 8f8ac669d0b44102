//! Brings a book's series up to date with its members: new periods are observed, and changed ones restated.

use std::sync::Arc;

use super::{
    Book,
    members::{Grid, Members, length_for},
    plan::{Closing, Plan},
};
use crate::{
    engine::{Context, Move, Outcome, SeriesTable, facts::HELD_PERIODS, risk::Cause},
    returns::{Gap, Loss, is_daily},
    time::{Span, Time},
};

/// Quantities are revalued at the end of each input. Within one, which may hold years, that would cost the whole past
/// for each period, so it waits until prices have moved the legs by these shares of the gross amount.
const SMALL_INTRADAY_DRIFT: f64 = 0.02;
const LARGE_DRIFT: f64 = 0.1;
/// A daily book of up to this many legs is revalued at every close.
const SMALL_BOOK: usize = 20;

impl Book {
    /// Takes note that a series has changed from `changed_from` on, or has closed a period.
    ///
    /// `input` is its index, unless the book does not hold it now.
    pub(in crate::engine) fn follow(
        &mut self,
        input: Option<usize>,
        member: usize,
        changed_from: Time,
        table: &mut SeriesTable,
        context: &mut Context<'_>,
    ) {
        let Some(own) = table.position(&self.name) else { return };
        let (series, risk) = (&table.all()[member], &table.all()[own].risk);
        let own_length = self.length.or(risk.horizon().filter(|_| self.is_flat()));
        let Some(length) = own_length.or_else(|| length_for(series)) else { return };
        let grid = Grid { length, settings: risk.settings() };
        if !self.sales.is_empty() {
            if self.sales.awaits(series, grid) {
                Arc::make_mut(&mut self.sales).settle_prices(series, grid);
            }
            self.note_sold_change(series.name(), self.market(grid, table));
        }
        let (is_due, mark) = match input {
            Some(index) => {
                (self.note_progress(index, series, changed_from, grid), self.note_change(index, series, grid))
            }
            None if self.sales.is_empty() => return,
            None => {
                self.progress.note_change_in(grid.period_of_change(series, changed_from));
                let is_mark = grid.is_marking(series) && self.sales.has_any_after(series.name(), self.progress.closed);
                (false, series.last_time().filter(|_| is_mark))
            }
        };
        self.is_status_outdated |= context.arrival.warm_start;
        if self.is_flat() {
            self.close_flat_period(member, own, table, context);
        }
        if is_due {
            self.update(table, Closing::Complete, context);
        }
        // After a correction, the open period is judged once it has been measured from the new close.
        if let Some(time) =
            mark.filter(|_| !context.arrival.warm_start && self.progress.changed_from > self.progress.closed)
        {
            self.judge_open_loss(time, own, table, context);
        }
    }

    /// Does what has waited for the end of an input, or for the clock. `has_ended` says that no more input will come.
    pub(in crate::engine) fn settle(&mut self, table: &mut SeriesTable, has_ended: bool, context: &mut Context<'_>) {
        let Some(own) = table.position(&self.name) else { return };
        let clock = context.arrival.clock;
        // Records that are too few to bring an update about may still be one side of a hedge.
        let has_unseen_steps =
            self.progress.has_moved() && (self.open.is_due(clock) || self.layout.active_inputs().len() <= SMALL_BOOK);
        if has_ended
            || self.needs_update()
            || has_unseen_steps && clock.is_some()
            || clock.is_some_and(|now| self.progress.deadline <= now)
        {
            self.update(table, if has_ended { Closing::Final } else { Closing::Complete }, context);
        }
        if self.is_status_outdated {
            if has_ended || clock.is_some() {
                if self.has_drifted(0.0, table) {
                    self.revalue(table, context);
                    self.log_close(self.progress.closed, false, &table.all()[own]);
                }
                self.make_log_exact(table);
            }
            self.update_status(table, context);
            let series = table.edit(own);
            if context.arrival.warm_start {
                series.risk.end_warm_start(context);
            }
            if let Some(time) = clock.filter(|_| !context.arrival.warm_start).or(series.last_time()) {
                series.risk.check_limits(time, context);
            }
        }
        self.publish_open_loss(own, table);
        if let Some(time) = self.open.take_due(clock) {
            self.judge_open_loss(time, own, table, context);
        }
    }

    /// Finds its place among its members after a restart, and changes none of its losses.
    pub(in crate::engine) fn resume(&mut self, table: &mut SeriesTable) {
        let Some(own) = table.position(&self.name) else { return };
        if self.values.is_some() {
            self.plan(own, table, Default::default(), Closing::None);
            self.publish_open_loss(own, table);
            self.measure_coverage(own, table);
            // The first input finds a period that is waiting, and gives it a deadline.
            self.progress.changed_from = self.progress.closed + Span(1);
        }
    }

    fn update(&mut self, table: &mut SeriesTable, closing: Closing, context: &mut Context<'_>) {
        let Some(own) = table.position(&self.name) else { return };
        let changed_from = self.progress.changed_from;
        let Plan { restated, added, is_reopened } = self.plan(own, table, context.arrival, closing);
        if restated.is_some() || changed_from <= self.progress.closed && !self.sales.is_empty() {
            self.restate(restated, changed_from, is_reopened, own, table, context);
        }
        let Some(&newest) = added.last() else { return };
        self.outdate_status();
        if !table.all()[own].risk.is_within_limits() {
            self.measure_coverage(own, table);
        }
        self.observe(&added, own, table, context);
        let tolerance = match self.length.is_some_and(is_daily) {
            _ if self.layout.active_legs().len() > SMALL_BOOK || context.arrival.warm_start => LARGE_DRIFT,
            true => 0.0,
            false => SMALL_INTRADAY_DRIFT,
        };
        if self.has_drifted(tolerance, table) {
            self.revalue(table, context);
        }
        self.log_close(newest.time, tolerance > 0.0 && self.layout.has_quantities(), &table.all()[own]);
        if !newest.is_gap {
            let risk = &mut table.edit(own).risk;
            risk.check_limits_on_data(newest.time, false, context);
            context.observer.observed(risk);
        }
    }

    /// Gives its series the periods that have closed. The limits on the last are left to the caller, which may revalue first.
    fn observe(&mut self, added: &[Move], own: usize, table: &mut SeriesTable, context: &mut Context<'_>) {
        let (older, recent) = added.split_at(added.len().saturating_sub(HELD_PERIODS));
        let before = older.last().copied().or_else(|| table.all()[own].risk.history().moves_newest_first().next());
        let (mut real, mut start) = (older.to_vec(), before.map(|entry| entry.time));
        Move::by_period(recent)
            .for_each(|period| real.extend(self.real_moves(start.replace(period[0].time), period, table)));
        let risk = &mut table.edit(own).risk;
        for (&entry, real) in added.iter().zip(real) {
            let step = Loss::plain(entry.time, entry.loss);
            risk.set_loss_offset(real.loss - entry.loss);
            if entry.is_gap {
                let since = risk.history().newest_time().unwrap_or(entry.time);
                risk.observe_gap(&Gap { loss: step, since, looks_like_reset: false }, context);
            } else {
                risk.observe(&step, self.length, context);
                if Some(&entry) != added.last() {
                    risk.check_limits_on_data(entry.time, false, context);
                    context.observer.observed(risk);
                }
            }
        }
        let held = table.all()[own].risk.as_held();
        if held.len() >= HELD_PERIODS && !self.sales.is_empty() {
            Arc::make_mut(&mut self.sales).forget_through(held[0].real.time - Span(1));
        }
    }

    /// Gives its series the new past, if there is one, and what it has really lost.
    fn restate(
        &mut self,
        restated: Option<(Vec<Move>, Cause)>,
        changed_from: Time,
        is_reopened: bool,
        own: usize,
        table: &mut SeriesTable,
        context: &mut Context<'_>,
    ) {
        if self.length.zip(table.all()[own].risk.horizon()).is_some_and(|(new, old)| new != old) {
            self.sales = Arc::default();
            table.edit(own).risk.forget_as_held();
        }
        let risk = &table.all()[own].risk;
        let (is_same_past, known) = (restated.is_none(), risk.as_held());
        let (moves, cause) = restated.unwrap_or_else(|| (risk.history().moves(), Cause::Correction));
        // The times of a flat book's zeros mean nothing, so its periods are those that it remembers.
        let remembered: Vec<Move> = known.iter().map(|it| Move { loss: 0.0, ..it.real }).collect();
        let as_held =
            self.losses_as_held(if self.is_flat() { &remembered } else { &moves }, known, changed_from, table);
        if is_same_past && as_held == known {
            return;
        }
        self.outdate_status();
        let reopened = known.last().map(|last| last.real.time).filter(|_| is_reopened);
        let risk = &mut table.edit(own).risk;
        risk.assume_horizon(self.length.or(risk.horizon()));
        if self.is_flat() {
            risk.end_alarms(Outcome::FellBack, context.arrival.clock.unwrap_or_default(), context);
        }
        reopened.into_iter().for_each(|time| risk.reopen(time, self.progress.closed + Span(1)));
        risk.restate_book(moves, as_held, cause, context);
        if !risk.is_within_limits() {
            self.measure_coverage(own, table);
        }
    }

    /// Applies the prices of the latest close to its quantities.
    fn revalue(&mut self, table: &mut SeriesTable, context: &mut Context<'_>) {
        self.values = None;
        self.update(table, Closing::None, context);
    }

    /// The money in each active leg at the end of the period `closed`, or at the latest prices if none has.
    pub(super) fn values_at(&self, members: &Members<'_>, closed: Time) -> Vec<f64> {
        let period = if closed == Time::MIN { Time::MAX } else { closed };
        self.layout.active_legs().iter().map(|leg| members.value(leg, leg.size, period).unwrap_or(0.0)).collect()
    }

    /// Whether its quantities are worth more than that share of the gross amount more or less than its losses assume.
    fn has_drifted(&self, share: f64, table: &SeriesTable) -> bool {
        let Some(values) = self.values.as_ref().filter(|_| self.layout.has_quantities()) else { return false };
        let Some(members) = self.members(table) else { return false };
        let current = self.values_at(&members, self.progress.closed);
        let drift: f64 = values.iter().zip(&current).map(|(then, now)| (then - now).abs()).sum();
        drift > (share + 1e-12) * current.iter().map(|value| value.abs()).sum::<f64>()
    }
}
