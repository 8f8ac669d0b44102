//! Takes records to their series, in order.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Context, Engine, Series, Settings, breadth::Moment, facts::Role, rules::companion_name, series::Output};
use crate::{
    record::{Batch, Reason, Record, Rejection},
    returns::is_daily,
    time::{Span, Time},
};

/// Records that are this many bars apart give a companion nothing but gaps.
const COARSE_BARS: i64 = 15;

impl Engine {
    pub(super) fn take(&mut self, batch: &Batch, settle: bool, context: &mut Context<'_>) {
        self.count_rejections(batch, context);
        let mut touched = Vec::new();
        for (index, record) in batch.records().enumerate() {
            context.observer.at_record(index);
            touched.extend(self.take_record(self.table.position(record.series), record, context).filter(|_| settle));
        }
        if let Some(now) = context.arrival.clock.filter(|_| settle) {
            touched.sort_unstable();
            touched.dedup();
            let companions = touched.iter().flat_map(|&position| self.table.all()[position].companions());
            touched.extend(companions.filter_map(|name| self.table.position(name)).collect::<Vec<_>>());
            touched.into_iter().for_each(|position| self.close_due_periods(position, now, context));
        }
        self.books.settle(&mut self.table, false, context);
    }

    /// Of the lines that gave no record.
    pub(super) fn count_rejections(&mut self, batch: &Batch, context: &mut Context<'_>) {
        batch.rejections().iter().for_each(|rejection| self.reject(rejection.clone(), context));
        batch.unlisted().iter().for_each(|(&reason, &records)| self.tally.count(reason, records, context.arrival));
    }

    #[cold]
    fn reject(&mut self, rejection: Rejection, context: &mut Context<'_>) {
        self.tally.count(rejection.reason, 1, context.arrival);
        context.observer.rejected(rejection);
    }

    /// `position` is that of its series, if there is one yet. Returns the position, unless the record is refused.
    pub(super) fn take_record(
        &mut self,
        position: Option<usize>,
        record: Record<'_>,
        context: &mut Context<'_>,
    ) -> Option<usize> {
        let outcome = match position {
            Some(position) => self
                .change_series(position, context, |series, output| series.take(record, output))
                .map(|()| Some(position)),
            None => self.found_series(record, context),
        };
        let position = outcome.unwrap_or_else(|rejection| {
            self.reject(rejection.of(record.series), context);
            None
        })?;
        if self.table.all()[position].wants_companions() {
            self.feed_companions(position, record, context);
        }
        Some(position)
    }

    /// Runs `change` on a series, and tells its books from when that has changed it.
    pub(super) fn change_series<E>(
        &mut self,
        position: usize,
        context: &mut Context<'_>,
        change: impl FnOnce(&mut Series, &mut Output<'_>) -> Result<Time, E>,
    ) -> Result<(), E> {
        let series = self.table.edit(position);
        let (was_behind, revision, newest) = (series.is_behind(), series.risk.revision, series.sampler.newest());
        // A companion's records were counted when its source took them.
        let tally = matches!(series.role(), Role::Fed).then_some(&mut self.tally);
        let inner = Context { arrival: context.arrival, observer: &mut *context.observer };
        let outcome =
            change(series, &mut Output { context: inner, tally, fleets: &mut self.fleets, steps: &mut self.steps });
        let has_new_past = series.risk.revision != revision;
        if has_new_past || was_behind != series.is_behind() {
            self.books.outdate_readers_of(series.name());
        }
        // A record that is refused may first have settled a held one, or undone a leap.
        let despite_refusal = || (has_new_past || series.sampler.newest() != newest).then_some(Time::MIN);
        let changed_from = outcome.as_ref().ok().copied().or_else(despite_refusal);
        if self.fleets.has_news {
            self.fleets.judge(Moment::Record, context);
        }
        if let Some(time) = changed_from.filter(|_| !self.books.all.is_empty()) {
            self.books.follow(position, time, &mut self.table, context);
        }
        outcome.map(drop)
    }

    /// A series is not founded on a record that it refuses.
    #[cold]
    fn found_series(&mut self, record: Record<'_>, context: &mut Context<'_>) -> Result<Option<usize>, Rejection> {
        if self.is_full() {
            let detail =
                format!("there are {} series already: raise max_series, or remove some", self.rules().max_series);
            return Err(Rejection::new(record.line, Reason::SeriesLimit, detail));
        }
        let mut series = Series::new(record.series, record.kind, Role::Fed, self.resolver.settings(record.series));
        let inner = Context { arrival: context.arrival, observer: &mut *context.observer };
        let mut output =
            Output { context: inner, tally: Some(&mut self.tally), fleets: &mut self.fleets, steps: &mut self.steps };
        let changed_from = series.take(record, &mut output)?;
        if series.last_time().is_none() {
            return Ok(None);
        }
        let position = self.insert(series);
        self.books.follow(position, changed_from, &mut self.table, context);
        Ok(Some(position))
    }

    fn is_full(&self) -> bool {
        self.table.all().len() >= self.rules().max_series + self.books.all.len()
    }

    pub(super) fn insert(&mut self, mut series: Series) -> usize {
        // It may bear the name of one that was removed, whose progress must not pass for its own.
        series.risk.revision += self.table.removals() << 32;
        self.books.outdate_readers_of(series.name());
        let position = self.table.insert(series.into());
        self.fleets.note_series_count(self.table.all().len());
        position
    }

    /// Gives a record that the series at `source` has taken to the series that watch it at other horizons.
    fn feed_companions(&mut self, source: usize, record: Record<'_>, context: &mut Context<'_>) {
        let series = &self.table.all()[source];
        let bars =
            SmallVec::<[Span; 4]>::from_slice(series.risk.settings().also_watch.as_deref().unwrap_or(&[Span::MINUTE]));
        let spacing = series.spacing_at(record.time);
        // Records that are far coarser than a companion's bar, such as the daily history, are none of its business.
        for bar in bars.into_iter().filter(|&bar| spacing.is_none_or(|spacing| spacing < bar.times(COARSE_BARS))) {
            if let Some(position) = self.companion(source, bar) {
                _ = self.change_series(position, context, |companion, output| companion.take(record, output));
            }
        }
    }

    /// The position of that companion, which is founded if there is room and its name is free.
    fn companion(&mut self, source: usize, bar: Span) -> Option<usize> {
        let series = &self.table.all()[source];
        let known = series.companions.iter().find(|companion| companion.0 == bar);
        if let Some(position) = known.and_then(|(_, name)| self.table.position(name)) {
            return Some(position);
        }
        let (name, kind) = (series.name().clone(), series.risk.kind());
        self.found_companion(source, bar, |own, settings| Series::new(own, kind, Role::Companion(name, bar), settings))
    }

    fn found_companion(
        &mut self,
        source: usize,
        bar: Span,
        make: impl FnOnce(&str, Arc<Settings>) -> Series,
    ) -> Option<usize> {
        let source_name = self.table.all()[source].name().clone();
        let name = companion_name(&source_name, bar);
        if self.is_full() || self.table.get(&name).is_some() {
            return None;
        }
        let companions = &mut self.table.edit(source).companions;
        companions.retain(|companion| companion.0 != bar);
        companions.push((bar, name.as_str().into()));
        let settings = self.resolver.companion_settings(&source_name, bar);
        Some(self.insert(make(&name, settings)))
    }

    pub(super) fn flush(&mut self, context: &mut Context<'_>) {
        for position in 0..self.table.all().len() {
            let before = &self.table.all()[position];
            if !before.was_fed(context.arrival.clock) {
                continue;
            }
            // Daily history can turn a series of minutes into one of days, whose companion then carries the minutes on.
            let minutes = before.may_become_coarser().then(|| before.clone());
            _ = self.change_series(position, context, |series, output| Ok::<_, ()>(series.flush(output)));
            if let Some(minutes) =
                minutes.filter(|_| self.table.all()[position].sampler.horizon().is_some_and(is_daily))
            {
                let role = Role::Companion(minutes.name().clone(), Span::MINUTE);
                self.found_companion(position, Span::MINUTE, |name, settings| {
                    minutes.as_companion(name, role, settings)
                });
            }
        }
        self.books.settle(&mut self.table, true, context);
        // Further history files may hold more series, so a warm start's periods wait for the clock.
        if context.arrival.clock.is_none() {
            self.fleets.judge(Moment::End, context);
        }
    }
}
