//! Single losses far beyond ES. One loss cannot prove a break, so it is reported for what it is, at once.

use super::{RiskState, remember};
use crate::{
    engine::{
        Context, Detail, Event, Monitor, Shock,
        facts::ShockState::{self, Open, Stands, Withdrawn},
    },
    returns::{Jump, Loss, OpenLoss, Ratio},
    stats::Risk,
    time::{Span, Time},
};

/// A gap is allowed the square root of its length in spacings, but no more than this: markets move less when closed.
const MOST_GAP_ALLOWANCE: f64 = 6.0;
/// This many shocks are remembered, so that a correction can withdraw them and does not repeat them.
const REMEMBERED_SHOCKS: usize = 32;

impl RiskState {
    /// Says whether a closed period's loss is a shock, and reports it unless its period has had one.
    ///
    /// `allowance` is how many times the usual a loss at that time may be.
    pub(super) fn check_shock(&mut self, step: &Loss, allowance: f64, gap: bool, context: &mut Context<'_>) -> bool {
        let was_reported = self.shocks.open_period.take_if(|period| *period <= step.period).is_some() || step.announced;
        if was_reported {
            self.shocks.recent.iter_mut().filter(|it| it.0 == Open).for_each(|it| it.0 = Stands(step.time));
        }
        let Some(shock) = self.shock(step.loss + self.loss_offset, allowance) else { return false };
        if !was_reported {
            let is_overnight = gap || !self.intraday;
            let split_like = is_overnight.then(|| self.split_like(step, allowance)).flatten();
            let event = self.event(step.time, Detail::TailShock(Shock { gap, split_like, ..shock }));
            self.report_shock(event, Stands(step.time), context);
        }
        true
    }

    /// The shock that the open period's loss would raise.
    pub(in crate::engine) fn open_shock(&self, open: &OpenLoss) -> Option<Shock> {
        let loss = open.confirmed?.min(open.latest) + self.loss_offset;
        if loss <= 0.0 || open.announced || self.shocks.open_period == Some(open.period) {
            return None;
        }
        let shock = self.shock(loss, self.open_allowance(open.time, open.gap_since))?;
        Some(Shock { loss: open.latest + self.loss_offset, gap: open.gap_since.is_some(), open: true, ..shock })
    }

    /// Whether a loss so far has the size of a shock, confirmed and reported or not.
    pub(in crate::engine) fn is_large(&self, loss: f64, time: Time, gap_since: Option<Time>) -> bool {
        self.shock(loss + self.loss_offset, self.open_allowance(time, gap_since)).is_some()
    }

    fn open_allowance(&self, time: Time, gap_since: Option<Time>) -> f64 {
        gap_since.map_or_else(|| self.shape_at(time), |since| self.gap_allowance(time - since))
    }

    pub(super) fn check_open_shock(&mut self, open: &OpenLoss, context: &mut Context<'_>) {
        // A loss that has come well back may have been bad ticks, and must not use up the period's shock.
        let has_come_back = || {
            open.confirmed.is_some_and(|it| self.shock(2.0 * (it.max(open.latest) + self.loss_offset), 1.0).is_none())
        };
        if self.shocks.open_period == Some(open.period) && has_come_back() {
            self.shocks.open_period = None;
            self.withdraw_shocks(|shock| shock == Open && open.is_young, open.time, context);
            self.shocks.recent.retain(|shock| shock.0 != Open);
        }
        if let Some(shock) = self.open_shock(open).filter(|_| !context.arrival.warm_start) {
            self.shocks.open_period = Some(open.period);
            let event = Event { observation: self.count + 1, ..self.event(open.time, Detail::TailShock(shock)) };
            self.report_shock(event, Open, context);
        }
    }

    /// Carries the shock of the period that closed at `time`, or of the open one, over to the period ending at `end`.
    pub(super) fn carry_shock_over(&mut self, time: Time, end: Time) {
        if let Some(shock) = self.shocks.recent.iter_mut().rfind(|shock| shock.0 == Stands(time)) {
            (shock.0, self.shocks.open_period) = (Open, Some(end));
        }
    }

    /// Call after the record at `time`, which has not closed a period, was corrected. `open` is what stands now.
    pub(in crate::engine) fn withdraw_open_shock(
        &mut self,
        time: Time,
        open: Option<OpenLoss>,
        now: Time,
        context: &mut Context<'_>,
    ) {
        let is_founded = open.is_some_and(|open| self.shock(open.latest, self.shape_at(open.time)).is_some());
        let closed = self.history.moves_newest_first().next().map_or(Time::MIN, |newest| newest.time);
        if self.withdraw_shocks(
            |shock| !is_founded && (shock == Open || shock == Stands(time) && time > closed),
            now,
            context,
        ) {
            self.shocks.open_period = None;
        }
        if open.is_none() && time > closed {
            (self.open_day, self.period_loss) = (None, 0.0);
        }
    }

    pub(in crate::engine) fn observe_jump(&mut self, jump: &Jump, context: &mut Context<'_>) {
        let monitor = self.highest_warm().map_or(&self.monitors[0], |(monitor, _)| monitor);
        let (level, es) = (monitor.level(), monitor.risk().map(|risk| risk.es));
        let split_like = jump.split_ratio.map(ratio_in_words);
        let shock = Shock { level, loss: jump.loss, es, unconfirmed: true, gap: false, open: false, split_like };
        self.report_shock(self.event(jump.time, Detail::TailShock(shock)), Stands(jump.time), context);
    }

    /// A book's gap may be the whole night of a member that opened late, however short its own pause was.
    pub(super) fn gap_allowance(&self, pause: Span) -> f64 {
        if self.is_book {
            return MOST_GAP_ALLOWANCE;
        }
        self.horizon.map_or(1.0, |horizon| (pause.seconds() / horizon.seconds()).sqrt()).clamp(1.0, MOST_GAP_ALLOWANCE)
    }

    pub(super) fn highest_warm(&self) -> Option<(&Monitor, Risk)> {
        let warm = self.monitors.iter().filter_map(|monitor| Some((monitor, monitor.risk()?)));
        warm.max_by(|left, right| left.0.level().get().total_cmp(&right.0.level().get()))
    }

    fn shock(&self, loss: f64, allowance: f64) -> Option<Shock> {
        let (monitor, Risk { var, es }) = self.highest_warm()?;
        let multiple = self.settings.shock_multiple;
        // Where losses are the exception, ES is near zero and gives no scale. The depth of the tail does.
        let bar = if var > 0.0 { multiple * es } else { (es + 4.0 * multiple * (es - var)).max(0.0) };
        // What a book lost on positions that it has sold is measured against the ES that it had with them.
        let is_usual_for_sold =
            || loss - self.loss_offset <= allowance * bar && loss <= allowance * multiple * self.es_before_trades;
        if loss <= allowance * bar || is_usual_for_sold() {
            return None;
        }
        // During an alarm the rolling figure lags, and every bad day would be a shock.
        if monitor.alarm(Time::MAX).is_some_and(|alarm| loss <= allowance * multiple * alarm.evidence.es_after) {
            return None;
        }
        let level = monitor.level();
        Some(Shock { level, loss, es: Some(es), unconfirmed: false, gap: false, open: false, split_like: None })
    }

    fn split_like(&self, step: &Loss, allowance: f64) -> Option<String> {
        let sampling = Some(&self.settings.sampling).filter(|sampling| sampling.is_relative(self.kind))?;
        let ratio = Ratio::resembling(sampling.additive_change(self.kind, step.loss), allowance * step.usual_move)?;
        Some(ratio_in_words(ratio.get()))
    }

    /// Withdraws the remembered shocks that `is_unfounded` holds for, and says whether there were any.
    pub(in crate::engine) fn withdraw_shocks(
        &mut self,
        is_unfounded: impl Fn(ShockState) -> bool,
        now: Time,
        context: &mut Context<'_>,
    ) -> bool {
        let unfounded = self.shocks.recent.iter_mut().filter(|shock| shock.0 != Withdrawn && is_unfounded(shock.0));
        let withdrawn: Vec<_> = unfounded.map(|shock| (shock.0 = Withdrawn, shock.1.clone()).1).collect();
        for withdrawn_id in withdrawn.iter().cloned() {
            context.observer.event(self.event(now, Detail::EventWithdrawn { withdrawn_id }));
        }
        !withdrawn.is_empty()
    }

    pub(super) fn report_shock(&mut self, mut event: Event, state: ShockState, context: &mut Context<'_>) {
        if context.arrival.warm_start {
            return;
        }
        let shocks = &mut self.shocks;
        event.id = event.id.unlike(|id| shocks.recent.iter().any(|shock| shock.1 == *id));
        (shocks.count, shocks.last) = (shocks.count + 1, context.arrival.clock);
        remember(&mut shocks.recent, REMEMBERED_SHOCKS, (state, event.id.clone()));
        context.observer.event(event);
    }
}

/// Such as `4:1` for four new shares per old one.
pub(in crate::engine) fn ratio_in_words(ratio: f64) -> String {
    let (more, fewer) = match ratio.max(1.0 / ratio) {
        ..1.75 => (3.0, 2.0),
        whole => (whole.round(), 1.0),
    };
    if ratio > 1.0 { format!("{more}:{fewer}") } else { format!("{fewer}:{more}") }
}
