//! What a book really lost in its latest period.
//!
//! Its history is on today's positions at today's prices, so after a crash it shows less than was lost. Limits and
//! shocks need the loss on what the quantities were worth when the period began.

use super::{
    Book,
    calendar::{Period, book_moves},
};
use crate::{
    engine::{Move, SeriesTable, TimedLoss},
    time::Time,
};

impl Book {
    /// The latest loss of `newest_first`, on the present positions at the prices of that period's start.
    pub(super) fn real_loss(
        &self,
        mut newest_first: impl Iterator<Item = Move>,
        table: &SeriesTable,
    ) -> Option<TimedLoss> {
        let Move { time, loss, .. } = newest_first.find(|entry| !entry.is_gap)?;
        let start = newest_first.map(|entry| entry.time).find(|&start| start < time);
        let at_start = |start: Time| {
            let members = self.members(table)?;
            let (columns, values) = (members.columns(start), self.values_at(&members, start));
            let period = Period { name: time, is_gap: false };
            Some(book_moves(&members, &columns, self.layout.active_legs(), &values, &[period]).last()?.loss)
        };
        Some(TimedLoss {
            time,
            loss: start.filter(|_| self.layout.has_quantities()).and_then(at_start).unwrap_or(loss),
        })
    }

    /// Takes the real loss from `past`, and returns what `held`, the loss on the positions of the time, is now.
    pub(super) fn follow_real_loss(
        &mut self,
        past: &[Move],
        held: Option<TimedLoss>,
        table: &SeriesTable,
    ) -> Option<f64> {
        let new = self.real_loss(past.iter().rev().copied(), table);
        let (old, new) = (std::mem::replace(&mut self.real_loss, new), new?);
        let Some(held) = held.filter(|held| held.time == new.time) else { return Some(new.loss) };
        // There is no old loss after a trade, which changes nothing that has been lost.
        Some(held.loss + old.map_or(0.0, |old| new.loss - old.loss))
    }
}
