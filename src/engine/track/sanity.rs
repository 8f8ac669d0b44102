//! What a series' first losses say about it, and signs that it is not what it was said to be.

use super::Track;
use crate::{
    engine::{Detail, Observer},
    record::Kind,
    returns::Loss,
    stats::estimate::persistence,
    time::Span,
};

/// The frequency is settled at this loss, before the shortest window is warm.
const FREQUENCY_CHECK: u64 = 8;
pub const LAST_CHECK: u64 = 100;
const INTRADAY_BELOW: Span = Span::HOUR.times(6);
/// A spacing that grows or shrinks by this factor puts unlike returns in one window.
const HORIZON_CHANGE: i64 = 10;

impl Track {
    #[cold]
    pub(super) fn check_sanity(&mut self, step: Loss, observer: &mut impl Observer) {
        let mut warn = |track: &Self, cause: &str, advice| {
            observer.event(track.event(step.time, Detail::Warning { cause: cause.into(), advice }))
        };
        if let (Some(old), Some(new)) = (self.horizon, step.horizon)
            && self.count > LAST_CHECK
            && old.max(new) >= old.min(new).times(HORIZON_CHANGE).max(Span::MINUTE)
        {
            let advice = format!("the usual spacing went from {old} to {new}, so the window mixes horizons: set bar");
            warn(self, "horizon_changed", advice);
        }
        self.horizon = step.horizon;
        let intraday = is_intraday(self.horizon);
        if self.count >= FREQUENCY_CHECK && intraday != self.intraday && (intraday || self.count <= LAST_CHECK) {
            self.intraday = intraday;
            self.conform(false);
        }
        if self.count == LAST_CHECK && persistence(&self.history.newest(LAST_CHECK as usize)) > 0.8 {
            match self.kind {
                Kind::Pnl => warn(
                    self,
                    "looks_cumulative",
                    "the pnl looks like a running total: send it as cumulative_pnl".into(),
                ),
                Kind::Return => {
                    warn(self, "looks_like_prices", "the returns look like prices: send them as price".into())
                }
                Kind::Price | Kind::CumulativePnl => {}
            }
        }
    }
}

pub fn is_intraday(horizon: Option<Span>) -> bool {
    horizon.is_some_and(|horizon| horizon < INTRADAY_BELOW)
}
