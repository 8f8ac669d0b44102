//! The life of an alarm: raised by an upward break, and ended by time, by a fall, by a further break or by a person.

use super::{RiskState, remember};
use crate::{
    engine::{
        Alarm, Context, Detail, Event, EventId, Measure, Outcome,
        alarm::{self, Regime, SHOWN_FOR},
    },
    stats::{
        backtest::Zone,
        detector::{Break, Direction},
    },
    time::Time,
};

/// This many upward breaks are remembered, so that working the past out again does not report one twice.
const REMEMBERED_RISES: usize = 32;

impl RiskState {
    /// Call with what the detector of that level found.
    pub(super) fn update_alarm(&mut self, index: usize, found: Option<Break>, context: &mut Context<'_>) {
        let time = self.history.newest_time().unwrap_or_default();
        if let Some(found) = found {
            return self.report_break(index, found, time, context);
        }
        let open = self.monitors[index].alarm(Time::MAX);
        if let Some(alarm) = open.filter(|alarm| self.count >= alarm.observation + self.settings.clear_after) {
            let fell_back = alarm.has_fallen_back(&self.history, self.count);
            self.clear(index, if fell_back { Outcome::FellBack } else { Outcome::NewBaseline }, time, context);
        }
    }

    #[cold]
    fn report_break(&mut self, index: usize, found: Break, time: Time, context: &mut Context<'_>) {
        let (record, window) = (&mut self.monitors[index].record, self.settings.window);
        let previous = record.last_change.as_deref();
        let previous =
            previous.map(|&(regime, direction, at)| (regime, direction, self.count.saturating_sub(at) as usize));
        let past = self.history.timed(found.run_length + window);
        let (evidence, before) = alarm::evidence(found, record.level, window, &past, previous);
        record.last_change = Some(Box::new((before, found.direction, self.count - evidence.es_after_count as u64)));
        if let Some(alarm) = self.monitors[index].open_alarm().filter(|_| found.direction == Direction::Up)
            && std::mem::take(&mut alarm.awaits_detector)
            && !evidence.outgrows(&alarm.evidence)
        {
            return;
        }
        let event = self.event(time, Detail::EsBreak(evidence));
        if found.direction == Direction::Up {
            return self.raise(index, event, before, context);
        }
        self.monitors[index].record.breaks[Direction::Down as usize] += u64::from(!context.arrival.warm_start);
        context.report(event);
        self.clear(index, Outcome::FellBack, time, context);
    }

    /// Reports an upward break, and opens its alarm in place of any other.
    pub(super) fn raise(&mut self, index: usize, mut event: Event, before: Regime, context: &mut Context<'_>) {
        if let Some(withdrawn) =
            self.monitors[index].record.alarm.as_ref().filter(|it| !it.is_open() && it.time == event.time)
        {
            event.id = withdrawn.id.repeated();
        }
        let Detail::EsBreak(evidence) = &event.detail else { return };
        self.clear(index, Outcome::Superseded, event.time, context);
        let is_unreported = context.arrival.warm_start;
        let alarm = Alarm {
            id: event.id.clone(),
            time: event.time,
            evidence: evidence.clone(),
            observation: event.observation,
            before,
            shown_until: context.arrival.clock.filter(|_| !is_unreported).map_or(Time::MIN, |now| now + SHOWN_FOR),
            final_es: None,
            acknowledged: false,
            is_unreported,
            awaits_detector: false,
        };
        self.monitors[index].record.alarm = Some(Box::new(alarm));
        self.count_rise(index, event, context);
    }

    pub(super) fn count_rise(&mut self, index: usize, event: Event, context: &mut Context<'_>) {
        let record = &mut self.monitors[index].record;
        record.breaks[Direction::Up as usize] += u64::from(!context.arrival.warm_start);
        remember(&mut record.rises, REMEMBERED_RISES, event.time);
        context.report(event);
    }

    pub(in crate::engine) fn clear(&mut self, index: usize, outcome: Outcome, time: Time, context: &mut Context<'_>) {
        let Some(alarm) = self.monitors[index].open_alarm() else { return };
        let es_after = alarm.es_since(&self.history, self.count);
        alarm.final_es = Some(es_after);
        if matches!(outcome, Outcome::Withdrawn | Outcome::Closed) {
            alarm.shown_until = Time::MIN;
        }
        let (level, es_before, break_id) = (alarm.evidence.level, alarm.evidence.es_before, alarm.id.clone());
        // Whoever heard of an alarm must hear of its end, even if that comes in a warm start.
        if !(alarm.is_unreported && context.arrival.warm_start) {
            let detail = Detail::EsBreakCleared { level, break_id, outcome, es_before, es_after };
            context.observer.event(self.event(time, detail));
        }
    }

    /// History that carries on from where it had been watched is no old news, so an alarm that this leaves open is told.
    pub(in crate::engine) fn end_warm_start(&mut self, context: &mut Context<'_>) {
        let watched = std::mem::replace(&mut self.watched, self.count);
        for index in 0..self.monitors.len() {
            let is_new = |alarm: &&mut Alarm| alarm.is_unreported && (1..alarm.observation).contains(&watched);
            let Some(alarm) = self.monitors[index].open_alarm().filter(is_new) else { continue };
            alarm.is_unreported = false;
            let Alarm { id, time, observation, evidence, .. } = alarm.clone();
            self.monitors[index].record.breaks[Direction::Up as usize] += 1;
            context.observer.event(Event { id, observation, ..self.event(time, Detail::EsBreak(evidence)) });
        }
    }

    /// Its past is about to go. Should that come back, its breaks are news again.
    pub(in crate::engine) fn end_alarms(&mut self, outcome: Outcome, time: Time, context: &mut Context<'_>) {
        for index in 0..self.monitors.len() {
            self.clear(index, outcome, time, context);
            self.monitors[index].record.rises.clear();
        }
    }

    /// Makes a published break, or the end of one, hold here too. Nothing is reported.
    pub(in crate::engine) fn reinstate(&mut self, event: &Event) {
        let mut context = Context { arrival: Default::default(), observer: &mut Vec::new() };
        let index_of = |level| self.monitors.iter().position(|monitor| monitor.level() == level);
        match &event.detail {
            Detail::EsBreak(evidence) if evidence.direction == Direction::Up => {
                let Some(index) = index_of(evidence.level) else { return };
                // The break that it replaces was never published.
                let is_open = self.monitors[index].open_alarm().is_some();
                let record = &mut self.monitors[index].record;
                let replaces = is_open || record.rises.last().is_some_and(|&rise| rise >= evidence.change_time);
                record.breaks[0] = record.breaks[0].saturating_sub(replaces.into());
                self.raise(index, event.clone(), Regime { es: evidence.es_before, mean_size: 0.0 }, &mut context);
                if let Some(alarm) = self.monitors[index].open_alarm() {
                    alarm.restate(&self.history.all(), self.count, self.settings.window, true);
                    (alarm.evidence, alarm.before.es) = (evidence.clone(), evidence.es_before);
                    alarm.awaits_detector = !replaces;
                }
            }
            &Detail::EsBreakCleared { level, outcome, .. } => {
                let is_earlier =
                    |&index: &usize| self.monitors[index].alarm(Time::MAX).is_some_and(|it| it.time < event.time);
                if let Some(index) = index_of(level).filter(is_earlier) {
                    self.clear(index, outcome, event.time, &mut context);
                }
            }
            _ => {}
        }
    }

    /// Whether the loss at `time` raised an alarm that is open.
    pub(in crate::engine) fn has_alarm_from(&self, time: Time) -> bool {
        self.monitors.iter().any(|monitor| monitor.alarm(Time::MAX).is_some_and(|alarm| alarm.time == time))
    }

    /// The index of the level whose open alarm has that id.
    pub(in crate::engine) fn alarm_with(&self, id: &EventId) -> Option<usize> {
        self.monitors.iter().position(|monitor| monitor.alarm(Time::MAX).is_some_and(|alarm| alarm.id == *id))
    }

    /// Marks the alarm or the breach that began with that event, if it still stands.
    pub(in crate::engine) fn acknowledge(&mut self, id: &EventId) {
        let alarms = self.monitors.iter_mut().filter_map(|monitor| monitor.record.alarm.as_mut());
        alarms.filter(|alarm| alarm.id == *id).for_each(|alarm| alarm.acknowledged = true);
        for measure in Measure::ALL {
            let used = self.limited_value(measure).zip(self.limit(measure)).map_or(1.0, |(value, limit)| value / limit);
            let status = self.limits.get_mut(measure as usize).filter(|it| it.breach_id.as_ref() == Some(id));
            status.into_iter().for_each(|status| status.acknowledged_share = Some(used.max(1.0)));
        }
    }

    /// Call after an exception. It turns red once, and may do so again only after it has been green.
    pub(super) fn check_forecast_backtest(&mut self, index: usize, time: Time, context: &mut Context<'_>) {
        let record = &mut self.monitors[index].record;
        if !record.is_forecast_red && !record.forecast_backtest.may_be_red(record.level) {
            return;
        }
        let Some(verdict) = record.forecast_backtest.recent(record.level) else { return };
        let was_red = record.is_forecast_red;
        record.is_forecast_red = verdict.zone == Zone::Red || was_red && verdict.zone == Zone::Amber;
        if record.is_forecast_red && !was_red {
            let (level, exceptions, expected) = (record.level, verdict.exceptions, verdict.expected);
            context.report(self.event(time, Detail::ForecastBacktestRed { level, exceptions, expected }));
        }
    }

    /// ES since the change that raised `alarm`, which shows a crash long before the rolling figure does.
    pub fn es_since_break(&self, alarm: &Alarm) -> f64 {
        alarm.es_since(&self.history, self.count)
    }
}
