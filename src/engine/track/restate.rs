//! Changes to a series' settings or past, after which all that is still valid is kept.

use std::sync::Arc;

use super::Track;
use crate::{
    engine::{CHARTED, Detail, Monitor, Observer, Outcome, Settings, TimedLoss, history::History},
    stats::shape::DailyShape,
    time::{Span, Time},
};

impl Track {
    /// Gives a stored series its settings back.
    pub(in crate::engine) fn revive(&mut self, settings: Arc<Settings>) {
        self.settings = settings;
        self.conform(false);
    }

    pub(in crate::engine) fn reconfigure(&mut self, settings: Arc<Settings>, now: Time, observer: &mut impl Observer) {
        for index in 0..self.monitors.len() {
            if !settings.levels.contains(&self.monitors[index].level()) {
                self.clear(index, Outcome::Unwatched, now, observer);
            }
        }
        let (old, new) = (&self.settings.sampling, &settings.sampling);
        let same_losses =
            (old.bar_length(self.kind), old.returns, old.side) == (new.bar_length(self.kind), new.returns, new.side);
        self.settings = settings;
        if same_losses {
            self.conform(false);
        } else {
            let advice =
                "bar, returns or side changed, so the old losses no longer apply and the series warms up again";
            observer.event(self.event(now, Detail::Warning { cause: "restarted".into(), advice: advice.to_owned() }));
            self.restate(Vec::new());
        }
        self.check_limits(now, observer);
    }

    /// Takes the loss at `time` out of the past, and says whether there was one.
    pub(in crate::engine) fn void(&mut self, time: Time, now: Time, observer: &mut impl Observer) -> bool {
        let mut past = self.history.all();
        let Some(index) = past.iter().position(|entry| entry.time == time) else { return false };
        let loss = past.remove(index).loss;
        self.restate(past);
        observer.event(self.event(now, Detail::ObservationVoided { voided_time: time, loss }));
        self.check_limits(now, observer);
        true
    }

    /// Replaces the past. No break follows from that, however different it is.
    pub(in crate::engine) fn restate(&mut self, past: Vec<TimedLoss>) {
        self.count = self.count.max(past.len() as u64);
        self.history = History::of(self.retention(), past);
        self.conform(true);
    }

    /// Sets the spacing of a series whose past did not come loss by loss.
    pub(in crate::engine) fn assume_horizon(&mut self, horizon: Option<Span>) {
        self.horizon = horizon;
        self.intraday = super::sanity::is_intraday(horizon);
    }

    /// Adds to the loss of `age` observations ago. The detector keeps the value that it saw.
    pub(in crate::engine) fn amend(&mut self, age: usize, further_loss: f64) {
        *self.history.losses.back_mut(age) += further_loss;
        self.monitors.iter_mut().for_each(|monitor| monitor.reestimate(self.settings.window, &self.history.losses));
    }

    fn retention(&self) -> usize {
        (self.settings.window + CHARTED).max(self.settings.reference(self.intraday) + 100)
    }

    /// Brings the history, the daily shape and the monitors into line with the settings.
    pub(super) fn conform(&mut self, past_changed: bool) {
        let settings = self.settings.clone();
        if self.history.losses.capacity() != self.retention() {
            self.history = History::of(self.retention(), self.history.all());
        }
        match self.history.newest_time().filter(|_| self.intraday && settings.daily_shape) {
            Some(time) => _ = self.shape.get_or_insert_with(|| Box::new(DailyShape::new(time.whole_seconds()))),
            None => self.shape = None,
        }
        let adjust = |TimedLoss { time, loss }| {
            loss / self.shape.as_ref().map_or(1.0, |shape| shape.factor(time.whole_seconds()))
        };
        let mut old = std::mem::take(&mut self.monitors);
        for &level in &settings.levels {
            let wanted = settings.detector(level, self.intraday);
            let kept = old.iter().position(|monitor| monitor.level() == level).map(|index| old.swap_remove(index));
            let retrain = past_changed || kept.as_ref().is_none_or(|monitor| monitor.detector_settings() != wanted);
            let mut monitor = kept.unwrap_or_else(|| Monitor::new(wanted));
            if retrain {
                monitor.retrain(wanted, &self.history.all().into_iter().map(adjust).collect::<Vec<_>>());
            }
            monitor.reestimate(settings.window, &self.history.losses);
            self.monitors.push(monitor);
        }
    }
}
