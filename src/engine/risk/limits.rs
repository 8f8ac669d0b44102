//! Holds a series' figures against its limits.

use super::{RiskState, remember};
use crate::{
    engine::{Context, LimitReading, LimitState, LimitStatus, Measure, RaisedLimit},
    time::Time,
};

/// A breach that has grown this many times since it was acknowledged is a new one.
const WORSENING: f64 = 1.25;
const REMEMBERED_EVENTS: usize = 32;

impl RiskState {
    /// The limit in force, which an operator may have raised for a while.
    pub fn limit(&self, measure: Measure) -> Option<f64> {
        let configured = measure.limit(&self.settings)?;
        Some(self.limit_status(measure).and_then(|status| status.raised).map_or(configured, |raised| raised.limit))
    }

    /// The figure that the limit is on, at the first level. `None` while warming.
    pub fn limited_value(&self, measure: Measure) -> Option<f64> {
        match measure {
            Measure::Var => Some(self.monitors[0].risk()?.var),
            Measure::Es => Some(self.monitors[0].risk()?.es),
            Measure::ForecastVar => Some(self.forecast(0)?.var),
            Measure::ForecastEs => Some(self.forecast(0)?.es),
            Measure::Loss => Some(self.period_loss),
        }
    }

    pub fn limit_status(&self, measure: Measure) -> Option<&LimitStatus> {
        self.limits.get(measure as usize)
    }

    pub fn limit_state(&self, measure: Measure) -> LimitState {
        self.limit_status(measure).map_or(LimitState::Within, |status| status.state)
    }

    pub(in crate::engine) fn is_within_limits(&self) -> bool {
        self.limits.iter().all(|status| status.state == LimitState::Within)
    }

    /// Whether that loss in the open period would start a warning or a breach.
    pub(in crate::engine) fn would_pass_loss_limit(&self, loss: f64) -> bool {
        let state = self.limit_state(Measure::Loss);
        self.limit(Measure::Loss).is_some_and(|limit| {
            state.next((loss + self.loss_offset) / limit, 1.0, self.settings.limit_warning) > state
        })
    }

    /// Checks the limits after a mark or a close. A warm start is held against them once, at its end.
    #[inline]
    pub(in crate::engine) fn check_limits_on_data(&mut self, time: Time, is_open: bool, context: &mut Context<'_>) {
        if self.settings.has_limits() {
            self.check_period_limits(time, is_open, context);
        }
    }

    fn check_period_limits(&mut self, time: Time, is_open: bool, context: &mut Context<'_>) {
        self.limits.resize_with(Measure::ALL.len(), LimitStatus::default);
        let status = &mut self.limits[Measure::Loss as usize];
        status.is_period_new |= !std::mem::replace(&mut status.is_period_open, is_open);
        if !context.arrival.warm_start {
            self.check_limits(time, context);
        }
    }

    /// Each period that loses more than the limit is a breach of its own.
    pub(super) fn begin_another_breach(&mut self) {
        if let Some(status) = self.limits.get_mut(Measure::Loss as usize) {
            status.state = status.state.min(LimitState::Warning);
        }
    }

    /// Whether the loss that the limit was last held against is of a period that had not closed.
    pub(super) fn is_period_open(&self) -> bool {
        self.limit_status(Measure::Loss).is_some_and(|status| status.is_period_open)
    }

    pub(in crate::engine) fn check_limits(&mut self, time: Time, context: &mut Context<'_>) {
        if self.limits.is_empty() && !self.settings.has_limits() {
            return;
        }
        self.limits.resize_with(Measure::ALL.len(), LimitStatus::default);
        let is_over = self.limit(Measure::Loss).is_some_and(|limit| self.period_loss > limit);
        if std::mem::take(&mut self.limits[Measure::Loss as usize].is_period_new) && is_over {
            self.begin_another_breach();
        }
        for measure in Measure::ALL {
            let (limit, state) = (self.limit(measure), self.limit_state(measure));
            let value = match limit {
                None if state == LimitState::Within => continue,
                None => self.limited_value(measure).or(Some(0.0)),
                Some(_) => self.limited_value(measure),
            };
            let Some(value) = value else { continue };
            // A gain is no breach, however much of the book is unpriced.
            let priced = if measure == Measure::Loss && value < 0.0 { 1.0 } else { 1.0 - self.unpriced_share };
            let next =
                limit.map_or(LimitState::Within, |it| state.next(value / it, priced, self.settings.limit_warning));
            self.limits[measure as usize].used = limit.map_or(0.0, |limit| value / limit);
            let acknowledged = self.limits[measure as usize].acknowledged_share.zip(limit);
            if acknowledged
                .is_some_and(|(used, limit)| next == LimitState::Breached && value > WORSENING * used * limit)
            {
                self.limits[measure as usize].state = LimitState::Warning;
            }
            if next != self.limit_state(measure) {
                let reading = LimitReading { level: self.monitors[0].level(), measure, value, limit };
                self.change_limit_state(next, reading, time, context);
            }
        }
    }

    fn change_limit_state(&mut self, next: LimitState, reading: LimitReading, time: Time, context: &mut Context<'_>) {
        let mut event = self.limit_state(reading.measure).report(next, reading).map(|detail| self.event(time, detail));
        let status = &mut self.limits[reading.measure as usize];
        if let Some(event) = &mut event {
            event.id = event.id.unlike(|id| status.told.contains(id));
            remember(&mut status.told, REMEMBERED_EVENTS, event.id.clone());
        }
        (status.state, status.acknowledged_share, status.breach_id) = (next, None, None);
        if next == LimitState::Breached {
            (status.breach_id, status.last_breach) = (event.as_ref().map(|it| it.id.clone()), context.arrival.clock);
        }
        event.into_iter().for_each(|event| context.observer.event(event));
    }

    pub(in crate::engine) fn raise_limit(&mut self, measure: Measure, raised: RaisedLimit) {
        self.limits.resize_with(Measure::ALL.len(), LimitStatus::default);
        self.limits[measure as usize].raised = Some(raised);
    }

    pub(in crate::engine) fn has_lapsed_limit(&self, now: Time) -> bool {
        self.limits.iter().any(|status| status.raised.is_some_and(|raised| raised.until <= now))
    }

    /// Puts the configured limits back where their time has run out.
    pub(in crate::engine) fn lapse_limits(&mut self, now: Time, context: &mut Context<'_>) {
        self.limits.iter_mut().for_each(|status| _ = status.raised.take_if(|raised| raised.until <= now));
        self.check_limits(now, context);
    }
}
