//! The one way in which a series' past changes: everything derived is worked out again from the new past, and what was
//! reported of the old one is brought into line.
//!
//! Corrections, late records, trades, new settings and upgrades all come through here. The algorithms start afresh on
//! the losses that are kept, so for a series that has had more, the detector's state is close to the original but not equal.

use std::sync::Arc;

use super::{RiskState, held::really_lost};
use crate::{
    engine::{
        Arrival, BreakEvidence, Context, Detail, Event, History, Monitor, Move, Outcome, Settings, TimedLoss,
        facts::{AsHeld, LevelRecord},
    },
    returns::Loss,
    stats::detector::Direction,
    time::Time,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// The past itself is different, so a shock or a break in what changed is reported, or withdrawn.
    Correction,
    /// The same past is seen through other positions, settings or algorithms. Only an alarm that is open now is news.
    Revision,
}

/// A run of the algorithms over some past.
pub(super) struct Rerun {
    pub state: RiskState,
    pub events: Vec<Event>,
}

/// The times at which two pasts differ, ascending.
fn changed_times(old: &[Move], new: &[Move]) -> Vec<Time> {
    let [mut old, mut new] = [old, new].map(|moves| Move::by_period(moves).peekable());
    let mut times = Vec::new();
    while let Some(time) = old.peek().into_iter().chain(new.peek()).map(|moves| moves[0].time).min() {
        let [old, new] = [&mut old, &mut new].map(|past| past.next_if(|moves| moves[0].time == time).unwrap_or(&[]));
        let is_same = old.len() == new.len() && old.iter().zip(new).all(|(old, new)| old.matches(new, 0.0));
        times.extend((!is_same).then_some(time));
    }
    times
}

pub(super) fn any_within(times: &[Time], from: Time, to: Time) -> bool {
    times.get(times.partition_point(|&time| time < from)).is_some_and(|&time| time <= to)
}

impl Rerun {
    pub fn rises(&self, index: usize) -> impl Iterator<Item = (&Event, &BreakEvidence)> {
        let level = self.state.monitors[index].level();
        self.events.iter().filter_map(move |event| match &event.detail {
            Detail::EsBreak(found) if (found.level, found.direction) == (level, Direction::Up) => Some((event, found)),
            _ => None,
        })
    }

    pub fn shocks(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| matches!(event.detail, Detail::TailShock(_)))
    }
}

impl RiskState {
    /// Replaces the past with `moves`.
    #[cold]
    pub(in crate::engine) fn restate(&mut self, moves: Vec<Move>, cause: Cause, context: &mut Context<'_>) {
        self.restate_book(moves, self.as_held.clone(), cause, context);
    }

    /// As [`Self::restate`]. `as_held` is what a book really lost in the latest periods.
    pub(in crate::engine) fn restate_book(
        &mut self,
        moves: Vec<Move>,
        as_held: Vec<AsHeld>,
        cause: Cause,
        context: &mut Context<'_>,
    ) {
        let (old_moves, was_held) = (self.history.moves(), std::mem::replace(&mut self.as_held, as_held));
        // What it has forgotten still counts, unless nothing of the past is left.
        let forgotten = if moves.is_empty() { 0 } else { self.count - self.history.losses.len() as u64 };
        let changed = changed_times(&old_moves, &moves);
        let is_same_forecast = self.monitors.iter().map(Monitor::level).eq(self.settings.levels.iter().copied());
        if !is_same_forecast || cause == Cause::Revision && !changed.is_empty() || forgotten == 0 {
            self.earlier_forecasters.clear();
        }
        let before = |moves: &[Move], other: &[Move]| {
            moves
                .iter()
                .take_while(|it| other.first().is_some_and(|first| it.time < first.time))
                .filter(|it| !it.is_gap)
                .count() as u64
        };
        // A book's past begins where its members' does, and periods that leave or join it there have been counted.
        let left_out = match self.is_book {
            true => (forgotten + before(&old_moves, &moves)).saturating_sub(before(&moves, &old_moves)),
            false => forgotten,
        };
        let new = self.rerun(&moves, left_out, &changed);
        let time = context.arrival.clock.or(self.history.newest_time()).unwrap_or_default();
        if moves.is_empty() {
            self.end_alarms(Outcome::Unwatched, time, context);
        }
        let old = (cause == Cause::Correction).then(|| self.rerun(&old_moves, forgotten, &[]));
        if let Some(old) = &old {
            self.withdraw_alarms(old, &new, time, context);
        }
        self.take_over(&new, old.as_ref(), changed.first().copied());
        let [old_real, new_real] =
            [(&old_moves, &was_held), (&moves, &self.as_held)].map(|(moves, held)| really_lost(moves, held));
        // A revision changes no loss that a book had, but it may come with a record or a period that does.
        let was_had = |time: &Time| {
            let covers = |held: &[AsHeld]| {
                held.first()
                    .zip(held.last())
                    .is_some_and(|(first, last)| (first.real.time..=last.real.time).contains(time))
            };
            covers(&was_held) && covers(&self.as_held)
        };
        let mut corrected = changed_times(&old_real, &new_real);
        corrected.retain(|time| was_had(time) || cause == Cause::Correction && any_within(&changed, *time, *time));
        let is_other_loss = match self.is_book {
            true => !self.is_period_open() && (!corrected.is_empty() || old_moves.is_empty()),
            false => !changed.is_empty(),
        };
        if self.open_day.is_none() && is_other_loss {
            self.period_loss = new_real.last().map_or(0.0, |last| last.loss);
        }
        if !corrected.is_empty() {
            self.reconcile_shocks(&new, [&old_real, &new_real], &corrected, time, context);
            self.check_past_losses(&old_real, &new_real, &corrected, context);
        }
        for index in 0..self.monitors.len() {
            self.report_missed_rises(index, &new, if cause == Cause::Correction { &changed } else { &[] }, context);
        }
    }

    /// Works the algorithms' state out again, and leaves any break that this finds until the next loss.
    pub(super) fn rebuild(&mut self) {
        let new = self.rerun(&self.history.moves(), self.count - self.history.losses.len() as u64, &[]);
        self.take_over(&new, None, None);
        self.needs_review = new.state.monitors.iter().any(|monitor| monitor.alarm(Time::MAX).is_some());
        for (index, monitor) in self.monitors.iter_mut().enumerate() {
            if let Some(alarm) = monitor.open_alarm() {
                alarm.awaits_detector = !new.rises(index).any(|(event, _)| event.time >= alarm.evidence.change_time);
            }
        }
    }

    /// `forgotten` losses came before these. The marks of a period whose loss has `changed` no longer describe it.
    fn rerun(&self, moves: &[Move], forgotten: u64, changed: &[Time]) -> Rerun {
        let mut state = Self::new(self.name.clone(), self.kind, self.is_book, self.settings.clone());
        (state.horizon, state.intraday, state.count) = (self.horizon, self.intraday, forgotten);
        state.start_from(History::new(state.retention(false)));
        state.history.unbroken_from = self.history.unbroken_from;
        // The daily shape has learned from more days than are kept.
        state.shape = self.shape.clone().filter(|_| forgotten > 0 && self.intraday && self.settings.daily_shape);
        let is_shape_fixed = state.shape.is_some();
        let (mut events, mut since) = (Vec::new(), Time::MIN);
        let mut context = Context { arrival: Arrival::default(), observer: &mut events };
        // The forecast remembers more than is kept, so it goes on from its earliest copy within that.
        let mut start =
            self.earlier_forecasters.iter().find(|(time, _)| moves.first().is_some_and(|first| first.time <= *time));
        for &Move { time, loss, is_gap } in moves {
            if let Some(earlier) = start.take_if(|earlier| earlier.0 < time) {
                (state.forecaster, state.earlier_forecasters) = (earlier.1.clone(), vec![earlier.clone()]);
            }
            let step = Loss {
                marks: self.history.marks_at(time).filter(|_| !any_within(changed, time, time)),
                ..Loss::plain(time, loss)
            };
            let held = self
                .as_held
                .iter()
                .skip_while(|it| it.real.time < time)
                .take(2)
                .find(|it| (it.real.time, it.real.is_gap) == (time, is_gap));
            (state.loss_offset, state.es_before_trades) = held.map_or((0.0, 0.0), |it| (it.real.loss - loss, it.es));
            if is_gap {
                state.analyse_gap(&step, since, &mut context);
            } else {
                let factor = if is_shape_fixed { state.shape_at(time) } else { state.learn_shape(&step) };
                state.analyse(&step, factor, &mut context);
            }
            since = time;
        }
        if self.is_book {
            state.anchor_forecast(true);
        }
        Rerun { state, events }
    }

    /// Takes the past and the algorithms of `new`, and keeps its own record of what was reported.
    ///
    /// `old` is the same run over the past as it was, if the backtests are to follow the change.
    fn take_over(&mut self, new: &Rerun, old: Option<&Rerun>, changed_from: Option<Time>) {
        let (fresh, past) = (new.state.clone(), new.state.history.all());
        let is_whole =
            fresh.count == fresh.history.losses.len() as u64 && self.count == self.history.losses.len() as u64;
        let mut records: Vec<LevelRecord> = self.monitors.drain(..).map(|monitor| monitor.record).collect();
        self.monitors = fresh.monitors;
        for (index, monitor) in self.monitors.iter_mut().enumerate() {
            let own = records.iter().position(|own| own.level == monitor.level()).map(|at| records.swap_remove(at));
            let own = own.unwrap_or_else(|| LevelRecord::new(monitor.level()));
            let found = std::mem::replace(&mut monitor.record, own);
            let record = &mut monitor.record;
            record.last_change = found.last_change;
            let was = old.map(|old| &old.state.monitors[index].record);
            let backtests = [
                (&mut record.backtest, found.backtest, was.map(|it| &it.backtest)),
                (&mut record.forecast_backtest, found.forecast_backtest, was.map(|it| &it.forecast_backtest)),
            ];
            for (own, found, was) in backtests {
                match was {
                    _ if own.is_empty() || past.is_empty() || was.is_some() && is_whole => *own = found,
                    Some(was) => own.correct(was, &found),
                    None => {}
                }
            }
            if let Some(alarm) = monitor.open_alarm() {
                let resize = changed_from.is_some_and(|from| from <= alarm.time);
                alarm.restate(&past, fresh.count, self.settings.window, resize);
            }
        }
        let first = fresh.history.oldest_move_time().unwrap_or(Time::MAX);
        let kept_before = first.min(changed_from.unwrap_or(Time::MAX));
        let mut stressed = std::mem::take(&mut self.stressed);
        stressed.retain(|entry| entry.time < kept_before && self.is_stressed(entry.time));
        stressed.extend(fresh.stressed.into_iter().filter(|entry| entry.time >= kept_before));
        (self.history, self.shape, self.forecaster) = (fresh.history, fresh.shape, fresh.forecaster);
        (self.count, self.stressed, self.needs_review) = (fresh.count, stressed, false);
        (self.earlier_forecasters, self.revision) = (fresh.earlier_forecasters, self.revision + 1);
    }

    /// Puts new settings in force. `moves` is the past under them, if that differs.
    pub(in crate::engine) fn apply_settings(
        &mut self,
        settings: Arc<Settings>,
        moves: Option<Vec<Move>>,
        now: Time,
        context: &mut Context<'_>,
    ) {
        for index in 0..self.monitors.len() {
            if !settings.levels.contains(&self.monitors[index].level()) {
                self.clear(index, Outcome::Unwatched, now, context);
            }
        }
        let old = std::mem::replace(&mut self.settings, settings);
        let (kind, new) = (self.kind, &self.settings.sampling);
        if old.sampling.is_relative(kind) != new.is_relative(kind) {
            self.stressed.clear();
        } else if (old.sampling.returns, old.sampling.side) != (new.returns, new.side) {
            self.stressed
                .iter_mut()
                .for_each(|it| it.loss = new.loss_of(kind, old.sampling.additive_change(kind, it.loss)));
        }
        if moves.is_some() || self.algorithm_settings(&old) != self.algorithm_settings(&self.settings) {
            self.restate(moves.unwrap_or_else(|| self.history.moves()), Cause::Revision, context);
        }
        if old.stress_windows != self.settings.stress_windows {
            let kept = self.history.moves().into_iter().map(|Move { time, loss, .. }| TimedLoss { time, loss });
            self.add_stressed(kept.collect());
        }
        self.check_limits(now, context);
    }

    /// Adds those of `losses` that the scenarios need, in place of its own from the same stretch of time.
    pub(in crate::engine) fn add_stressed(&mut self, mut losses: Vec<TimedLoss>) {
        let covered = losses.first().zip(losses.last()).map(|(first, last)| first.time..=last.time);
        losses.extend(self.stressed.iter().filter(|it| covered.as_ref().is_none_or(|span| !span.contains(&it.time))));
        losses.retain(|entry| self.is_stressed(entry.time));
        losses.sort_by_key(|entry| entry.time);
        losses.truncate(super::MOST_STRESSED);
        losses.shrink_to_fit();
        self.revision += u64::from(losses != self.stressed);
        self.stressed = losses;
    }

    /// The settings that the algorithms' state depends on.
    fn algorithm_settings(&self, settings: &Settings) -> impl PartialEq + use<> {
        let detectors: Vec<_> = settings.levels.iter().map(|&level| settings.detector(level, self.intraday)).collect();
        (detectors, settings.window, settings.daily_shape)
    }
}
