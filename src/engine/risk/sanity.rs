//! What a series' first losses say about it, and signs that it is not what it was said to be.

use super::{Cause, RiskState};
use crate::{
    engine::Context,
    record::Kind,
    returns::is_intraday,
    stats::estimate::persistence,
    time::{Span, Time},
};

/// The frequency is settled at this loss, before the shortest window is warm.
pub const FREQUENCY_CHECK: u64 = 8;
const LAST_CHECK: u64 = 100;
/// An irregular spacing that grows or shrinks by this factor puts unlike returns in one window.
const HORIZON_CHANGE: i64 = 10;

impl RiskState {
    /// Call after each loss.
    #[inline]
    pub(super) fn check_sanity(&mut self, time: Time, horizon: Option<Span>, context: &mut Context<'_>) {
        if self.count <= LAST_CHECK || horizon != self.horizon {
            self.check_frequency_and_kind(time, horizon, context);
        }
    }

    #[cold]
    fn check_frequency_and_kind(&mut self, time: Time, horizon: Option<Span>, context: &mut Context<'_>) {
        if let (Some(old), Some(new)) = (self.horizon, horizon)
            && self.count > LAST_CHECK
            && old.max(new) >= old.min(new).times(HORIZON_CHANGE).max(Span::MINUTE)
        {
            let advice = format!("the usual spacing went from {old} to {new}, so the window mixes horizons: set bar");
            context.observer.event(self.warning(time, "horizon_changed", advice));
        }
        self.horizon = horizon;
        let intraday = is_intraday(horizon);
        if self.count >= FREQUENCY_CHECK && intraday != self.intraday && (intraday || self.count <= LAST_CHECK) {
            self.intraday = intraday;
            self.restate(self.history.moves(), Cause::Revision, context);
        }
        if self.count == LAST_CHECK && !self.is_book && persistence(&self.history.newest(LAST_CHECK as usize)) > 0.8 {
            let (cause, advice) = match self.kind {
                Kind::Pnl => ("looks_cumulative", "the pnl looks like a running total: send it as cumulative_pnl"),
                Kind::Return => ("looks_like_prices", "the returns look like prices: send them as price"),
                Kind::Price | Kind::CumulativePnl => return,
            };
            context.observer.event(self.warning(time, cause, advice));
        }
    }

    /// Sets the horizon of a past that is about to be replaced.
    pub(in crate::engine) fn assume_horizon(&mut self, horizon: Option<Span>) {
        if self.horizon != horizon {
            (self.horizon, self.intraday, self.shape) = (horizon, is_intraday(horizon), None);
        }
    }
}
