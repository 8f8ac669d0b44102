//! A book's latest losses as it really had them, which are what its limits and shocks go by.

use super::{RiskState, remember};
use crate::{
    engine::{
        Context, Move,
        facts::{AsHeld, HELD_PERIODS},
    },
    returns::Loss,
    time::Time,
};

impl RiskState {
    /// Oldest first. A series that is no book has none.
    pub(in crate::engine) fn as_held(&self) -> &[AsHeld] {
        &self.as_held
    }

    /// Call before a trade changes its figures.
    pub(in crate::engine) fn begin_trade(&mut self) {
        (self.open_day, self.es_before_trades) = (None, self.es_in_period());
    }

    /// A book has lost more in its open period, by `offset`, than its positions show at their present worth.
    pub(in crate::engine) fn set_loss_offset(&mut self, offset: f64) {
        self.loss_offset = offset;
    }

    /// The largest ES that it has had in its open period, at the level that judges shocks.
    pub(super) fn es_in_period(&self) -> f64 {
        self.highest_warm().map_or(0.0, |(_, risk)| risk.es).max(self.es_before_trades)
    }

    /// Call when a book's period has ended. `es` is what it had in that period.
    pub(super) fn keep_as_held(&mut self, time: Time, is_gap: bool, es: f64) {
        remember(&mut self.as_held, HELD_PERIODS, AsHeld { real: Move { time, loss: self.period_loss, is_gap }, es });
    }

    /// Its losses so far were for periods of another length.
    pub(in crate::engine) fn forget_as_held(&mut self) {
        self.as_held.clear();
    }

    /// A period has ended in which a book that is now flat had that loss.
    pub(in crate::engine) fn close_flat_period(&mut self, time: Time, loss: f64, context: &mut Context<'_>) {
        self.loss_offset = loss;
        self.check_shock(&Loss::plain(time, 0.0), 1.0, false, context);
        self.end_period(0.0);
        self.keep_as_held(time, false, self.es_before_trades);
        self.check_limits_on_data(time, false, context);
    }
}

/// `moves`, with the losses of `held` in place of those of the same periods and of any later ones.
pub(super) fn really_lost(moves: &[Move], held: &[AsHeld]) -> Vec<Move> {
    let earlier = moves.partition_point(|entry| held.first().is_none_or(|first| entry.time < first.real.time));
    moves[..earlier].iter().copied().chain(held.iter().map(|held| held.real)).collect()
}
