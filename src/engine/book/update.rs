//! Brings a book's series up to date with its members: new periods are observed, and changed ones restated.

use std::sync::Arc;

use super::{
    Book,
    calendar::{BookPeriods, book_moves, calendar, exposures, weigh},
    members::{Grid, Members, length_for, look_up},
};
use crate::{
    engine::{Arrival, Context, Move, Outcome, Series, SeriesTable, facts::HELD_PERIODS, risk::Cause},
    returns::{Gap, Loss, is_daily},
    time::{Span, Time},
};

/// Quantities are revalued at the end of each input. Within one, which may hold years, that would cost the whole past
/// for each period, so it waits until prices have moved the legs by these shares of the gross amount.
const SMALL_INTRADAY_DRIFT: f64 = 0.02;
const LARGE_DRIFT: f64 = 0.1;
/// A daily book of up to this many legs is revalued at every close.
const SMALL_BOOK: usize = 20;

/// What an update found in the members, and is to do to the book's series.
#[derive(Default)]
struct Plan {
    /// The whole past, if it is not as it stands.
    restated: Option<(Vec<Move>, Cause)>,
    added: Vec<Move>,
    /// The latest period is open again.
    is_reopened: bool,
}

/// Which periods an update may close.
#[derive(Clone, Copy, PartialEq)]
enum Closing {
    None,
    Complete,
    /// No more input will come.
    Final,
}

impl Book {
    /// As [`Self::follow`], for a series that it may have traded.
    pub(in crate::engine) fn follow_sold(
        &mut self,
        member: usize,
        changed_from: Time,
        table: &mut SeriesTable,
        context: &mut Context<'_>,
    ) {
        let series = &table.all()[member];
        if !self.sales.has_any_after(series.name(), Time::MIN) {
            return;
        }
        let Some((own, grid)) = table.position(&self.name).zip(self.grid(table)) else { return };
        Arc::make_mut(&mut self.sales).settle_prices(series, grid);
        self.note_sold_change(series.name(), table, grid);
        let changed = grid.period_of_change(series, changed_from);
        if changed <= self.progress.closed {
            self.progress.changed_from = self.progress.changed_from.min(changed);
        }
        if self.is_flat() {
            self.close_flat_period(member, own, table, context);
        }
    }

    /// Takes note that the input at `index` has changed from `changed_from` on, or has closed a period.
    pub(in crate::engine) fn follow(
        &mut self,
        index: usize,
        member: usize,
        changed_from: Time,
        table: &mut SeriesTable,
        context: &mut Context<'_>,
    ) {
        let Some(own) = table.position(&self.name) else { return };
        let (series, settings) = (&table.all()[member], table.all()[own].risk.settings());
        let Some(length) = self.length.or_else(|| length_for(series)) else { return };
        let grid = Grid { length, settings };
        let is_due = self.note_progress(index, series, changed_from, grid);
        if context.arrival.warm_start {
            self.is_status_outdated = true;
        }
        let mark = self.note_change(index, series, grid);
        if is_due {
            self.update(table, Closing::Complete, context);
        }
        if let Some(time) = mark.filter(|_| !context.arrival.warm_start) {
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
        for (index, &entry) in added.iter().enumerate() {
            let start =
                table.all()[own].risk.history().moves_newest_first().map(|it| it.time).find(|&it| it < entry.time);
            let ends_period = added.get(index + 1).is_none_or(|next| next.time > entry.time);
            let is_rough = self.layout.has_quantities() || !self.sales.is_empty();
            let start = start.filter(|_| is_rough && ends_period && added.len() - index <= HELD_PERIODS);
            let real = start.and_then(|start| Some(self.real_loss(start, entry, &self.members(table)?, table)));
            let (risk, step) = (&mut table.edit(own).risk, Loss::plain(entry.time, entry.loss));
            risk.set_loss_offset(real.map_or(0.0, |real| real - entry.loss));
            if entry.is_gap {
                let since = risk.history().newest_time().unwrap_or(entry.time);
                risk.observe_gap(&Gap { loss: step, since, looks_like_reset: false }, context);
            } else {
                risk.observe(&step, self.length, context);
                if entry != newest {
                    risk.check_limits_on_data(entry.time, false, context);
                    context.observer.observed(risk);
                }
            }
        }
        let held = table.all()[own].risk.as_held();
        if held.len() == HELD_PERIODS && !self.sales.is_empty() {
            Arc::make_mut(&mut self.sales).forget_through(held[0].time - Span(1));
        }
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
        let risk = &table.all()[own].risk;
        let (is_same_past, known) = (restated.is_none(), risk.as_held());
        let (moves, cause) = restated.unwrap_or_else(|| (risk.history().moves(), Cause::Correction));
        // The times of a flat book's zeros mean nothing, so its periods are those that it remembers.
        let remembered: Vec<Move> = known.iter().map(|it| Move { time: it.time, loss: 0.0, is_gap: false }).collect();
        let as_held =
            self.losses_as_held(if self.is_flat() { &remembered } else { &moves }, known, changed_from, table);
        if is_same_past && as_held == known {
            return;
        }
        self.outdate_status();
        let reopened = known.last().map(|last| last.time).filter(|_| is_reopened);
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

    /// The coarsest of its members' horizons, unless its own `bar` is longer.
    fn choose_length(&self, members: &[Option<&Series>], own: &Series) -> Option<Span> {
        // The spacing of irregular records wanders, and must not keep changing a book that is warm.
        let length = |member: &&Series| match (member.sampler.records().horizon, own.risk.horizon()) {
            (None, Some(settled)) if own.risk.is_warm() && self.values.is_some() => {
                length_for(member).and(Some(settled))
            }
            _ => length_for(member),
        };
        members
            .iter()
            .flatten()
            .filter_map(length)
            .max()
            .map(|it| it.max(own.sampling().stated_bar().unwrap_or_default()))
    }

    fn plan(&mut self, own: usize, table: &SeriesTable, arrival: Arrival, closing: Closing) -> Plan {
        let (may_close, has_ended) = (closing != Closing::None, closing == Closing::Final);
        let (own, layout) = (&table.all()[own], self.layout.clone());
        let (history, series) = (own.risk.history(), look_up(layout.active_inputs(), table));
        let is_weighing = own.risk.count() >= self.reweigh_at || self.values.is_none();
        if is_weighing {
            self.length = self.choose_length(&series, own);
            self.reweigh_at = own.risk.count() + history.losses.capacity() as u64 / 2;
        }
        let changed_from = std::mem::replace(&mut self.progress.changed_from, Time::MAX);
        let Some(length) = self.length else { return self.plan_without_members(own) };
        let members = Members { series, grid: Grid { length, settings: own.risk.settings() } };
        let is_regridded = own.risk.horizon() != Some(length);
        let newest = history.moves_newest_first().next().filter(|_| !is_regridded && !self.was_flat(own));
        self.progress.closed = newest.map_or(Time::MIN, |newest| newest.time);
        self.progress.survey(&members.series, members.grid, is_weighing);
        let is_revised = self.values.is_none() || is_regridded && history.newest_time().is_some();
        let values = self.values.take().unwrap_or_else(|| self.values_at(&members, self.progress.closed));

        // The periods up to `kept` stand, and the later ones are read from the members.
        let last_before = |time: Time| history.moves_newest_first().find(|entry| entry.time < time).map(|it| it.time);
        let mut kept = if is_revised { Time::MIN } else { last_before(changed_from).unwrap_or(Time::MIN) };
        let mut columns = members.columns(if is_weighing { Time::MIN } else { kept });
        let complete_from = columns.complete_from();
        if is_weighing {
            self.weights = Arc::new(weigh(&columns, &exposures(&members, layout.active_legs(), &values)));
            // New weights may give another calendar, as far back as every member remembers.
            let is_remembered = |entry: &Move| entry.time >= complete_from;
            let oldest = || history.moves_newest_first().take_while(is_remembered).last().map(|entry| entry.time);
            kept =
                if complete_from == Time::MIN || is_revised { Time::MIN } else { kept.min(oldest().unwrap_or(kept)) };
        }
        if !is_revised && history.is_full() {
            kept = kept.max(history.oldest_time().unwrap_or(kept));
        }
        columns.drop_through(kept);
        let BookPeriods { periods, lacks_hedge } = calendar(&columns, &self.weights, kept, length);
        let closed = periods.partition_point(|period| period.name <= self.progress.closed);
        // A period that looked complete goes on if marks still come, unless that would take back the alarm that it raised.
        let is_reopened = std::mem::take(&mut self.progress.is_closed_marked)
            && may_close
            && !(has_ended || is_revised)
            && periods.last().is_some_and(|last| last.name == self.progress.closed)
            && self.is_being_marked(self.progress.closed, &members)
            && !own.risk.has_alarm_from(self.progress.closed);
        let closing = match may_close {
            true if is_reopened => closed - 1,
            true => self.closable(&periods, kept, &members.series, arrival, has_ended),
            false => closed,
        };
        let mut moves = book_moves(&members, &columns, layout.active_legs(), &values, &periods[..closing]);
        if kept == Time::MIN {
            // Periods that some member has forgotten are short of its risk, so they stay only to fill the window.
            let window_start = closing.checked_sub(own.risk.settings().window).map_or(Time::MIN, |at| periods[at].name);
            moves.retain(|entry| entry.time >= complete_from.min(window_start));
        }

        let was_closed = self.progress.closed;
        self.progress.closed = periods[..closing].last().map_or(kept, |period| period.name);
        self.await_members(periods.get(closing).map(|period| period.name), &members.series, arrival.clock);
        self.values = Some(values);
        self.reset_open_period(&members, &periods[closing..], lacks_hedge);

        // A book that has had no period takes all of them as its past, unless it has been there from the start.
        let past = if is_revised && was_closed == Time::MIN {
            moves.len()
        } else {
            moves.partition_point(|it| it.time <= was_closed)
        };
        let added = moves.split_off(past);
        let scale: f64 = self.weights.iter().map(|weight| weight.risk).sum();
        let old = history.moves_after(kept);
        if !is_regridded && old.len() == moves.len() && old.iter().zip(&moves).all(|(old, new)| old.matches(new, scale))
        {
            return Plan { added, ..Plan::default() };
        }
        let mut whole = history.moves();
        whole.truncate(whole.len() - old.len());
        // Where only rounding differs the old value stays, so that it does not count as a change.
        let mut from = 0;
        let as_it_was = |new: Move| {
            from += old[from..].iter().take_while(|entry| entry.time < new.time).count();
            old[from..].iter().take(2).copied().find(|old| old.matches(&new, scale)).unwrap_or(new)
        };
        whole.extend(moves.into_iter().map(as_it_was));
        Plan {
            restated: Some((whole, if is_revised { Cause::Revision } else { Cause::Correction })),
            added,
            is_reopened,
        }
    }

    /// A flat book has no risk, which is a window of zeros. One whose members are all unknown has no figures.
    fn plan_without_members(&mut self, own: &Series) -> Plan {
        let (layout, settings) = (self.layout.clone(), own.risk.settings());
        let legs = layout.active_legs();
        let is_flat = legs.is_empty();
        let zeros = settings.levels.iter().map(|&level| settings.warm_up(level)).max().filter(|_| is_flat).unwrap_or(0);
        let was_current = self.values.replace(legs.iter().map(|leg| leg.size.amount).collect()).is_some();
        (self.progress.deadline, self.open) = (Time::MAX, Default::default());
        if let Some(length) = own.risk.horizon().filter(|_| is_flat) {
            self.progress.closed = own.risk.as_held().last().map_or(Time::MIN, |last| last.time);
            self.reset_open_period(&Members { series: Vec::new(), grid: Grid { length, settings } }, &[], false);
        }
        let (end, step) = (own.last_time().unwrap_or_default(), own.risk.horizon().unwrap_or(Span::DAY));
        let zero = |age: usize| Move { time: end - step.times(age as i64), loss: 0.0, is_gap: false };
        let is_as_it_should_be = was_current && (is_flat || own.risk.history().losses.is_empty());
        let restated = (!is_as_it_should_be).then(|| ((0..zeros).rev().map(zero).collect(), Cause::Revision));
        Plan { restated, ..Plan::default() }
    }

    /// Whether its past is the zeros of a flat book, whose times mean nothing.
    fn was_flat(&self, own: &Series) -> bool {
        self.values.is_none() && own.risk.history().losses.newest(usize::MAX).all(|loss| loss == 0.0)
    }
}
