//! A book's ES at its latest close and at the previous day's, from which the day's change in it is measured.

use super::{
    Book,
    calendar::{Period, book_moves},
};
use crate::{
    engine::{Series, SeriesTable, facts::EsThen},
    stats::Risk,
    time::{Span, Time},
};

impl Book {
    /// `is_rough` says that its quantities may not have been revalued at that close.
    pub(super) fn log_close(&mut self, time: Time, is_rough: bool, series: &Series) {
        let log = &mut self.es_log;
        if log.at_last_close.is_some_and(|last| last.time.floor(Span::DAY) < time.floor(Span::DAY)) {
            log.at_previous_day = log.at_last_close;
        }
        let risk = series.risk.monitors()[0].risk();
        log.at_last_close = risk.map(|risk| EsThen { time, es: risk.es, moved_by_trades: 0.0, is_rough });
    }

    /// Call at the end of an input, once it is revalued. No trade can have come since a close that is still rough.
    pub(super) fn make_log_exact(&mut self, table: &SeriesTable) {
        self.es_log.at_last_close.iter_mut().for_each(|last| last.is_rough = false);
        if let Some(then) = self.es_log.at_previous_day.filter(|then| then.is_rough) {
            let es = self.es_at(then.time, table).unwrap_or(then.es);
            self.es_log.at_previous_day = Some(EsThen { es, is_rough: false, ..then });
        }
    }

    /// The ES of its present positions at the close of an earlier period.
    fn es_at(&self, closed: Time, table: &SeriesTable) -> Option<f64> {
        let (members, risk) = (self.members(table)?, &table.get(&self.name)?.risk);
        let past = risk.history().moves();
        let periods = Period::of_moves(&past[..past.partition_point(|entry| entry.time <= closed)]);
        let start = if risk.history().is_full() { periods.first()?.name - Span(1) } else { Time::MIN };
        let (columns, values) = (members.columns(start), self.values_at(&members, closed));
        let moves = book_moves(&members, &columns, self.layout.active_legs(), &values, &periods);
        let window = moves.iter().rev().filter(|entry| !entry.is_gap).take(risk.settings().window);
        Some(Risk::of(&mut window.map(|entry| entry.loss).collect::<Vec<_>>(), risk.monitors()[0].level())?.es)
    }
}
