//! Corrections to a series' records, and settings that change what its records mean.
//!
//! A series keeps its losses and not its closes, since each follows from the other and the latest close. A correction
//! works the closes out, changes them, and derives again the moves that touch the change.

use std::sync::Arc;

use super::Series;
use crate::{
    engine::{
        Context, Correction, Detail, Move, Refusal, Settings,
        facts::{Records, Role},
        risk::Cause,
    },
    record::{Kind, MAX_MAGNITUDE},
    returns::{Sampler, Split, Tick},
    time::{Span, Time},
};

/// A period's close, or its return or P&L.
#[derive(Debug, Clone, Copy)]
pub(super) struct KeptClose {
    /// Its value is NaN if it cannot be worked out.
    pub tick: Tick,
    /// The move that led to it, and the close that this was measured from. A new close has neither.
    pub origin: Option<(Move, Option<Tick>)>,
}

fn is_same(one: Tick, other: Tick) -> bool {
    (one.time, one.value.to_bits()) == (other.time, other.value.to_bits())
}

impl Series {
    /// Oldest first.
    pub(super) fn closes(&self) -> Vec<KeptClose> {
        let (history, sampling, records) = (self.risk.history(), self.sampling(), self.sampler.records());
        let close = |entry: Move| KeptClose {
            tick: Tick { time: entry.time, value: sampling.side.loss(entry.loss) },
            origin: Some((entry, None)),
        };
        let mut closes: Vec<KeptClose> = history.moves().into_iter().map(close).collect();
        if !self.risk.kind().is_level() {
            return closes;
        }
        let is_whole = self.risk.count() == history.losses.len() as u64 && !history.is_full();
        let first =
            records.first_close.filter(|&first| is_whole && closes.first().is_none_or(|it| first < it.tick.time));
        closes.splice(..0, first.map(|time| KeptClose { tick: Tick { time, value: f64::NAN }, origin: None }));
        let mut later: Option<KeptClose> = None;
        for close in closes.iter_mut().rev() {
            let time = close.tick.time;
            close.tick.value = match later.and_then(|later| Some((later.tick, later.origin?.0))) {
                None => {
                    records.last_close.filter(|last| last.tick.time == time).map_or(f64::NAN, |last| last.tick.value)
                }
                Some(_) if time < history.unbroken_from => f64::NAN,
                Some((later, entry)) => self.sampler.value_before(time, later, entry.loss, sampling),
            };
            later = Some(*close);
        }
        for index in 1..closes.len() {
            let (earlier, KeptClose { tick, origin }) = (closes[index - 1].tick, &mut closes[index]);
            if let Some((entry, from)) = origin {
                *from = Some(earlier);
                // A running total's closes before its latest reset follow from the reset before them.
                if tick.value.is_nan() && self.risk.kind() == Kind::CumulativePnl && tick.time >= history.unbroken_from
                {
                    tick.value = self.sampler.carried(earlier, tick.time, sampling) + sampling.side.loss(entry.loss);
                }
            }
        }
        closes
    }

    /// The moves of `closes`. One whose ends are as they were is kept, unless `rederive` holds for their times.
    ///
    /// `None` if a move needs a close that is not known.
    pub(super) fn moves_of(
        &self,
        closes: &[KeptClose],
        settings: &Settings,
        rederive: impl Fn(Time, Time) -> bool,
    ) -> Option<Vec<Move>> {
        let (sampling, is_level) = (&settings.sampling, self.risk.kind().is_level());
        let derive = |index: usize| {
            let (KeptClose { tick, origin }, earlier) = (closes[index], index.checked_sub(1).map(|it| closes[it].tick));
            let Some(earlier) = earlier.filter(|_| is_level) else {
                let own = Move { time: tick.time, loss: sampling.side.loss(tick.value), is_gap: false };
                let kept = origin.map(|(entry, _)| if is_level { entry } else { Move { loss: own.loss, ..entry } });
                return kept.or((!is_level).then_some(own));
            };
            let loss = self.sampler.loss_between(earlier, tick, sampling);
            Some(match origin {
                Some((entry, Some(from))) if is_same(from, earlier) && !rederive(earlier.time, tick.time) => entry,
                Some((entry, Some(from))) if from.time == earlier.time => Move { loss, ..entry },
                _ => {
                    let is_gap = self.sampler.is_gap(earlier, tick, tick.time - earlier.time, sampling);
                    Move { time: tick.time, loss, is_gap }
                }
            })
        };
        let moves: Vec<Move> = (0..closes.len()).filter_map(derive).collect();
        moves.iter().all(|entry| !entry.loss.is_nan()).then_some(moves)
    }

    pub(in crate::engine) fn has_record_at(&self, time: Time) -> bool {
        self.last_time() == Some(time) || self.risk.history().moves_newest_first().any(|entry| entry.time == time)
    }

    /// Makes `closes` its past, of which `moves` are the moves.
    pub(super) fn replace_closes(&mut self, closes: &[KeptClose], moves: Vec<Move>, context: &mut Context<'_>) {
        let first = closes.first().filter(|first| first.origin.is_none()).map(|first| first.tick.time);
        self.sampler.correct_closes(first, closes.last().map(|last| last.tick));
        self.risk.restate(moves, Cause::Correction, context);
    }

    /// Gives the record in the period of `time` that value, adding one if need be, or without a value withdraws it.
    ///
    /// Returns the time of the record.
    pub(in crate::engine) fn correct(
        &mut self,
        time: Time,
        value: Option<f64>,
        now: Time,
        context: &mut Context<'_>,
    ) -> Result<Time, Refusal> {
        let (settings, name) = (self.risk.settings().clone(), self.name().clone());
        let sampling = &settings.sampling;
        let is_unusable = |value: f64| {
            !(..=MAX_MAGNITUDE).contains(&value.abs()) || value <= 0.0 && sampling.is_relative(self.risk.kind())
        };
        if let Some(value) = value.filter(|&value| is_unusable(value)) {
            return Err(Refusal::Invalid(format!("{value} cannot be a {} of {name:?}", self.risk.kind().name())));
        }
        let sampler = self.sampler.clone();
        let is_meant = |other: Time| sampler.period_of(other, sampling) == sampler.period_of(time, sampling);
        let report = |series: &Self, time: Time, old_value: Option<f64>, loss: f64| {
            let correction = if old_value.is_some() { Correction::Amended } else { Correction::Added };
            let detail = match value {
                Some(_) => Detail::RecordCorrected { correction, corrected_time: time, old_value, new_value: value },
                None => Detail::ObservationVoided { voided_time: time, loss },
            };
            series.risk.event(now, detail)
        };
        let open_loss = self.open_loss();
        if let Some(old) = self.sampler.correct_unclosed(is_meant, value) {
            context.observer.event(report(self, old.time, Some(old.value), open_loss));
            self.risk.withdraw_open_shock(old.time, self.sampler.open_loss(sampling), now, context);
            return Ok(self.finish_correction(old.time, now, context));
        }

        let mut closes = self.closes();
        let exact = closes.iter().position(|close| close.tick.time == time);
        let found = exact.or_else(|| closes.iter().rposition(|close| is_meant(close.tick.time)));
        let old = found.map(|index| closes[index]);
        let time = old.map_or(time, |old| old.tick.time);
        let index = closes.partition_point(|close| close.tick.time < time);
        let is_forgotten = index == 0
            && (self.risk.history().is_full()
                || closes.first().is_some_and(|it| it.origin.is_some() && self.risk.kind().is_level()));
        match (value, old) {
            (None, None) => return Err(Refusal::NotFound(format!("{name:?} keeps no record in the period of {time}"))),
            (Some(_), _) if is_forgotten => {
                return Err(Refusal::NotFound(format!("{time} is before the past that {name:?} keeps")));
            }
            (Some(_), None) if self.last_time().is_none_or(|last| time > last) => {
                return Err(Refusal::Invalid(format!("{time} is after the latest record: send it as a record")));
            }
            (None, Some(_)) => _ = closes.remove(index),
            (Some(value), Some(_)) => closes[index].tick.value = value,
            (Some(value), None) => closes.insert(index, KeptClose { tick: Tick { time, value }, origin: None }),
        }
        // The first close has no move, so its successor has none once it is the first.
        if index == 0 && self.risk.kind().is_level() && old.is_some_and(|old| old.origin.is_none()) {
            closes.iter_mut().take(1).for_each(|first| first.origin = None);
        }
        let moves = self.moves_of(&closes, &settings, |_, later| later == time);
        // Without the closes beside it, a withdrawn record can still take its return out of the window.
        let without_return =
            || value.is_none().then(|| self.risk.history().moves().into_iter().filter(|it| it.time != time).collect());
        let Some(moves) = moves.or_else(without_return) else {
            return Err(Refusal::Invalid(format!(
                "the records beside {time} are no longer known, so it can only be voided"
            )));
        };
        let old_loss = old.and_then(|old| old.origin).map_or(0.0, |origin| origin.0.loss);
        context.observer.event(report(self, time, old.map(|old| rounded(old.tick.value)), old_loss));
        self.replace_closes(&closes, moves, context);
        Ok(self.finish_correction(time, now, context))
    }

    fn finish_correction(&mut self, time: Time, now: Time, context: &mut Context<'_>) -> Time {
        let oldest = self.risk.history().oldest_time().unwrap_or(Time::MIN).min(time);
        self.corrected.retain(|&earlier| earlier >= oldest && earlier != time);
        self.corrected.push(time);
        self.sampler.open_loss(self.sampling()).iter().for_each(|open| self.risk.observe_open(open, context));
        self.risk.check_limits(now, context);
        time
    }

    /// Returns the earliest time that the split affects.
    pub(in crate::engine) fn declare_split(
        &mut self,
        split: Split,
        now: Time,
        context: &mut Context<'_>,
    ) -> Result<Time, Refusal> {
        let (settings, mut corrected) = (self.risk.settings().clone(), self.clone());
        if self.risk.kind() != Kind::Price {
            return Err(Refusal::Invalid(format!("{:?} is not a series of prices", self.name())));
        }
        if !corrected.sampler.declare_split(split, &settings.sampling) {
            return Err(Refusal::Invalid("the config has a split on that date: change it there".into()));
        }
        let (closes, from, to) = (self.closes(), split.date - Span::DAY, split.date + Span::DAY);
        let Some(moves) = corrected.moves_of(&closes, &settings, |earlier, later| earlier < to && later > from) else {
            return Err(Refusal::Invalid(format!("the prices at {} are no longer known", split.date.brief())));
        };
        *self = corrected;
        let (correction, new_value) = (Correction::Split, Some(split.ratio.get()));
        let detail = Detail::RecordCorrected { correction, corrected_time: split.date, old_value: None, new_value };
        context.observer.event(self.risk.event(now, detail));
        self.replace_closes(&closes, moves, context);
        self.risk.withdraw_open_shock(split.date, self.sampler.open_loss(&settings.sampling), now, context);
        self.finish_correction(split.date, now, context);
        self.corrected.pop();
        Ok(from)
    }

    /// Its past under `settings`: `Ok(None)` if that is as it stands, and an error with the cause if it cannot be had.
    pub(in crate::engine) fn past_under(&self, settings: &Settings) -> Result<Option<Vec<Move>>, String> {
        let (kind, old, new) = (self.risk.kind(), self.sampling(), &settings.sampling);
        if self.is_book() || self.sampler.newest().is_none() {
            return Ok(None);
        }
        let (old_bar, new_bar) = (old.bar_length(kind), new.bar_length(kind));
        // A bar that is no longer than the records' own spacing leaves them as they are.
        let own_spacing = self.sampler.records().horizon.filter(|&horizon| Some(horizon) > old_bar);
        let keeps_horizon = self.sampler.records().horizon.is_some_and(|horizon| {
            new_bar == Some(horizon) || new_bar < Some(horizon) && (own_spacing.is_some() && new.bar.is_none())
        });
        if old_bar != new_bar && !keeps_horizon {
            let show = |bar: Option<Span>| bar.map_or("none".to_owned(), |bar| bar.to_string());
            return Err(format!("bar would go from {} to {}", show(old_bar), show(new_bar)));
        }
        let is_same_change = kind != Kind::Price || (old.returns, &old.splits) == (new.returns, &new.splits);
        if is_same_change {
            let turn = |entry: Move| Move { loss: 0.0 - entry.loss, ..entry };
            return Ok((old.side != new.side).then(|| self.risk.history().moves().into_iter().map(turn).collect()));
        }
        let (mut closes, mut changed) = (self.closes(), self.clone());
        changed.sampler.apply_settings(new);
        let is_same_unit = (old.returns, old.side) == (new.returns, new.side);
        let splits = || old.splits.iter().chain(&new.splits).map(|split| split.date);
        let rederive = |earlier, later| {
            !is_same_unit || splits().any(|date| earlier < date + Span::DAY && later > date - Span::DAY)
        };
        closes.iter_mut().take(1).filter(|_| !is_same_unit).for_each(|first| first.origin = None);
        let is_usable =
            !new.is_relative(kind) || closes.iter().all(|close| close.tick.value.is_nan() || close.tick.value > 0.0);
        match changed.moves_of(&closes, settings, rederive).filter(|_| is_usable) {
            // A split in a stretch whose prices are unknown changes only what comes next.
            None if is_same_unit => Ok(None),
            moves => moves.map(Some).ok_or_else(|| "its prices cannot give the new kind of return".to_owned()),
        }
    }

    /// A past that cannot be restated is dropped, so ask [`Self::past_under`] first.
    pub(in crate::engine) fn apply_settings(&mut self, settings: Arc<Settings>, now: Time, context: &mut Context<'_>) {
        let moves = self.past_under(&settings).unwrap_or_else(|cause| {
            let advice = format!("{cause}, so the old losses no longer apply and the series warms up again");
            context.observer.event(self.risk.warning(now, "restarted", advice));
            let horizon = if let Role::Companion(_, bar) = self.role { Some(bar) } else { None };
            self.sampler = Sampler::new(self.risk.kind(), Records { horizon, ..Records::default() });
            self.risk.assume_horizon(None);
            Some(Vec::new())
        });
        self.sampler.apply_settings(&settings.sampling);
        self.risk.apply_settings(settings, moves, now, context);
    }
}

/// A value that was worked out from losses, without the rounding that this left in its last digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.11e}").parse().unwrap_or(value)
}
