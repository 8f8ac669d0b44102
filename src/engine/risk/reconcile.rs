//! Brings the alarms, shocks and breaches that were reported into line with a past that has changed.

use super::{
    RiskState,
    restate::{Rerun, any_within},
};
use crate::{
    engine::{Context, Detail, Event, Measure, Move, Outcome, facts::ShockState::Stands},
    time::{Span, Time},
};

/// A book's shock is withdrawn only if a correction leaves less than this share of its loss.
const EASED: f64 = 0.9;

impl RiskState {
    /// Withdraws each open alarm that the past gave before the change, and does not give after it.
    pub(super) fn withdraw_alarms(&mut self, old: &Rerun, new: &Rerun, time: Time, context: &mut Context<'_>) {
        for index in 0..self.monitors.len() {
            let Some(alarm) = self.monitors[index].alarm(Time::MAX) else { continue };
            let (raised, began) = (alarm.time, alarm.evidence.change_time);
            let gives_it = |run: &Rerun| run.rises(index).any(|(event, _)| event.time >= began);
            if gives_it(old) && !gives_it(new) {
                self.monitors[index].record.rises.retain(|&rise| rise != raised);
                self.clear(index, Outcome::Withdrawn, time, context);
            }
        }
    }

    /// `losses` are the old and the new.
    pub(super) fn reconcile_shocks(
        &mut self,
        new: &Rerun,
        losses: [&[Move]; 2],
        changed: &[Time],
        time: Time,
        context: &mut Context<'_>,
    ) {
        let has_changed = |time: Time| any_within(changed, time, time);
        let is_shock = |time: Time| new.shocks().any(|shock| shock.time == time);
        // A book's ES may have grown since, by a trade, so its shock stands as long as most of the loss does.
        let is_book = self.is_book;
        let has_eased = |time: Time| {
            let [old, new] =
                losses.map(|moves| moves.iter().filter(|it| it.time == time).map(|it| it.loss).sum::<f64>());
            !is_book || new < EASED * old
        };
        let is_unfounded = |at: Time| has_changed(at) && !is_shock(at) && has_eased(at);
        self.withdraw_shocks(|shock| matches!(shock, Stands(at) if is_unfounded(at)), time, context);
        let known: Vec<_> = self.shocks.recent.iter().map(|shock| shock.0).collect();
        for event in new.shocks().filter(|event| has_changed(event.time) && !known.contains(&Stands(event.time))) {
            self.report_shock(event.clone(), Stands(event.time), context);
        }
    }

    /// Holds the worst loss that has changed against `loss_limit`, unless its period was over the limit already.
    pub(super) fn check_past_losses(
        &mut self,
        old: &[Move],
        new: &[Move],
        changed: &[Time],
        context: &mut Context<'_>,
    ) {
        let Some(limit) = self.limit(Measure::Loss).filter(|_| !context.arrival.warm_start) else { return };
        // A period that is new was a part of the next one.
        let was_over = |time: Time| {
            let later = &old[old.partition_point(|entry| entry.time < time)..];
            Move::by_period(later).take(1).flatten().any(|entry| entry.loss > limit)
        };
        let newly_over =
            new.iter().filter(|it| it.loss > limit && any_within(changed, it.time, it.time) && !was_over(it.time));
        if let Some(worst) = newly_over.max_by(|left, right| left.loss.total_cmp(&right.loss)) {
            let latest = std::mem::replace(&mut self.period_loss, worst.loss);
            self.begin_another_breach();
            self.check_limits(worst.time, context);
            self.period_loss = latest;
        }
    }

    /// Reports the upward breaks of `new` that none was reported for, if they are open or rest on a `changed` loss.
    pub(super) fn report_missed_rises(
        &mut self,
        index: usize,
        new: &Rerun,
        changed: &[Time],
        context: &mut Context<'_>,
    ) {
        let open = new.state.monitors[index].alarm(Time::MAX);
        let lifetime = self.horizon.unwrap_or(Span::MINUTE).times(self.settings.clear_after as i64);
        let reported = self.monitors[index].record.rises.clone();
        for (event, found) in new.rises(index) {
            if reported.iter().any(|rise| (found.change_time..=event.time + lifetime).contains(rise)) {
                continue;
            }
            match open.filter(|alarm| alarm.id == event.id) {
                // An alarm that is open already says that the risk has risen.
                Some(_) if self.monitors[index].alarm(Time::MAX).is_some() && changed.is_empty() => {}
                Some(alarm) => self.raise(index, event.clone(), alarm.before, context),
                None if any_within(changed, found.change_time, event.time) => {
                    self.count_rise(index, event.clone(), context);
                    let ends_it = |end: &&Event| matches!(&end.detail, Detail::EsBreakCleared { break_id, .. } if *break_id == event.id);
                    new.events.iter().filter(ends_it).for_each(|end| context.report(end.clone()));
                }
                None => {}
            }
        }
    }
}
