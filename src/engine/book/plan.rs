//! Reads from a book's members which periods it has had, which of them close, and how its past has changed.

use std::sync::Arc;

use super::{
    Book,
    calendar::{BookPeriods, book_moves, calendar, exposures, weigh},
    members::{Grid, Members, length_for, look_up},
};
use crate::{
    engine::{Arrival, Move, Series, SeriesTable, risk::Cause},
    time::{Span, Time},
};

/// What an update found in the members, and is to do to the book's series.
#[derive(Default)]
pub struct Plan {
    /// The whole past, if it is not as it stands.
    pub restated: Option<(Vec<Move>, Cause)>,
    pub added: Vec<Move>,
    /// The latest period is open again.
    pub is_reopened: bool,
}

/// Which periods an update may close.
#[derive(Clone, Copy, PartialEq)]
pub enum Closing {
    None,
    Complete,
    /// No more input will come.
    Final,
}

impl Book {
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

    pub(super) fn plan(&mut self, own: usize, table: &SeriesTable, arrival: Arrival, closing: Closing) -> Plan {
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
        if let Some(grid) = self.grid(&own.risk).filter(|_| is_flat) {
            self.progress.closed = own.risk.last_loss().map_or(Time::MIN, |last| last.time);
            self.reset_open_period(&Members { series: Vec::new(), grid }, &[], false);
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
