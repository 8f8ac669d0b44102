//! What the passing of time does: periods close, series go stale or expire, raised limits lapse and days end.

use super::{Book, Context, DayEnd, Detail, Engine, LimitState, Measure, Series, breadth::Moment};
use crate::{
    record::Kind,
    time::{Span, Time},
};

impl Engine {
    /// Whether [`Input::Clock`](super::Input::Clock) would change anything.
    pub fn is_due(&self, now: Time) -> bool {
        let needs_clock = |series: &Series| {
            series.has_period_due(now)
                || series.goes_stale(now).is_some()
                || series.ticks_fall_silent(now)
                || self.has_expired(series, now)
                || series.risk.has_lapsed_limit(now)
        };
        self.books.all.iter().any(|book| book.is_due(now) || book.day_ends.is_none_or(|end| end <= now))
            || self.fleets.is_due(now)
            || self.table.all().iter().any(|series| needs_clock(series))
    }

    pub(super) fn advance(&mut self, now: Time, caught_up: bool, context: &mut Context<'_>) {
        let mut expired = Vec::new();
        for position in 0..self.table.all().len() {
            if caught_up {
                self.close_due_periods(position, now, context);
            }
            if self.table.all()[position].risk.has_lapsed_limit(now) {
                self.table.edit(position).risk.lapse_limits(now, context);
            }
            if self.table.all()[position].ticks_fall_silent(now) {
                self.books.outdate_readers_of(self.table.all()[position].name());
                self.table.edit(position).liveness.are_ticks_silent = true;
            }
            let series = &self.table.all()[position];
            if let Some(cause) = series.goes_stale(now) {
                self.books.outdate_readers_of(series.name());
                self.table.edit(position).mark_stale(cause, context);
            } else if self.has_expired(series, now) {
                expired.push(series.name().clone());
            }
        }
        expired.iter().for_each(|name| self.remove(name, true, now, context));
        // A backlog may hold the members that a book waits for.
        let outdated = self.books.all.iter_mut().filter(|book| caught_up || book.is_outdated());
        outdated.for_each(|book| book.settle(&mut self.table, false, context));
        if caught_up {
            self.fleets.judge(Moment::Clock(now), context);
        }
        for book in &mut self.books.all {
            let Some(own) = self.table.position(book.name()) else { continue };
            // What a flat book has sold may have no more records to end its last loss.
            let series = &self.table.all()[own];
            if end_day(book, series, now, context) && book.is_flat() && series.risk.loss_offset() == 0.0 {
                let risk = &mut self.table.edit(own).risk;
                risk.end_period(0.0);
                risk.check_limits(now, context);
            }
        }
    }

    pub(super) fn close_due_periods(&mut self, position: usize, now: Time, context: &mut Context<'_>) {
        if self.table.all()[position].has_period_due(now) {
            _ = self
                .change_series(position, context, |series, output| Ok::<_, ()>(series.close_due_periods(now, output)));
        }
    }

    /// Silence never ends an alarm or a breach, nor takes risk out of a book, so such a series stays until it is removed.
    fn has_expired(&self, series: &Series, now: Time) -> bool {
        series.liveness.has_expired(now, series.risk.settings())
            && series.risk.monitors().iter().all(|monitor| monitor.alarm(now).is_none())
            && series.risk.is_within_limits()
            && !series.is_book()
            && !self.books.reads(series.name())
    }
}

/// The day's last closes get this long to come in, before its state is journalled.
const CLOSING_TIME: Span = Span::MINUTE;

/// Journals a book's state if its day has ended, and says whether it has.
fn end_day(book: &mut Book, series: &Series, now: Time, context: &mut Context<'_>) -> bool {
    if book.day_ends.is_some_and(|end| now < end) {
        return false;
    }
    let (risk, borrowed) = (&series.risk, series.book.as_ref().and_then(|status| status.schedule.as_ref()));
    let sampling = series.sampling();
    let has_own_day = sampling.hours.is_some() || sampling.day_ends.is_some();
    let calendar = borrowed.filter(|_| !has_own_day).map_or(sampling, |it| &it.sampling).calendar(Kind::Pnl);
    let has_ended = book.day_ends.replace(calendar.period_end(now, Span::DAY) + CLOSING_TIME).is_some();
    if has_ended {
        let [var, es, forecast_var, forecast_es, loss] = Measure::ALL.map(|measure| risk.limited_value(measure));
        let day = DayEnd {
            level: risk.monitors()[0].level(),
            var,
            es,
            forecast_var,
            forecast_es,
            loss: loss.unwrap_or_default(),
            unpriced_share: risk.unpriced_share(),
            breached: Measure::ALL.into_iter().filter(|&it| risk.limit_state(it) == LimitState::Breached).collect(),
            positions: book.positions().clone(),
        };
        context.observer.event(risk.event(now, Detail::EndOfDay(day.into())));
    }
    has_ended
}
