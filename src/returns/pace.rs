//! A series' usual spacing, and the usual size of its moves.

use super::facts::{Pace, UsualMove};
use crate::{stats::arithmetic::smaller, time::Span};

const BLOCK: usize = 15;
/// Fewer spacings than this do not say what is unusual.
const ENOUGH: usize = 5;
/// Minutes and seconds need this many blocks to fix a horizon, because a feed often begins in a quiet hour.
const BLOCKS_TO_FIX_INTRADAY: u32 = 4;
const INTRADAY_BELOW: Span = Span::HOUR.times(6);
/// The usual move is a mean over about this many moves.
const MOVES_REMEMBERED: u32 = 40;
/// A move counts for at most this many usual ones, so that a bad print does not hide the next.
const MOST_SURPRISE: f64 = 4.0;

pub fn is_intraday(horizon: Option<Span>) -> bool {
    horizon.is_some_and(|horizon| horizon < INTRADAY_BELOW)
}

/// Whether periods of this length are days or longer, and so go by the calendar.
pub fn is_daily(length: Span) -> bool {
    length >= Span::DAY
}

/// The round length that is nearest to `spacing`.
pub fn standard_length(spacing: Span) -> Span {
    let steps: [(Span, &[i64]); 5] = [
        (Span::MILLISECOND, &[1, 2, 5, 10, 20, 50, 100, 200, 250, 500]),
        (Span::SECOND, &[1, 2, 3, 5, 10, 15, 20, 30]),
        (Span::MINUTE, &[1, 2, 3, 5, 10, 15, 20, 30]),
        (Span::HOUR, &[1, 2, 3, 4, 6, 8, 12]),
        (Span::DAY, &[1, 2, 7, 14, 31, 92, 183, 365]),
    ];
    let lengths = steps.into_iter().flat_map(|(unit, counts)| counts.iter().map(move |&count| unit.times(count)));
    let distance = |length: &Span| length.0.max(spacing.0) as f64 / length.0.min(spacing.0) as f64;
    lengths.min_by(|left, right| distance(left).total_cmp(&distance(right))).unwrap_or(spacing)
}

/// Whether `spacing` is within a tenth of `usual`, as the months of a year are.
fn is_near(spacing: Span, usual: Span) -> bool {
    spacing.0.abs_diff(usual.0) <= usual.0 as u64 / 10
}

impl Pace {
    /// Returns the horizon, if this spacing completes a block of mostly equal ones.
    pub(super) fn observe(&mut self, spacing: Span) -> Option<Span> {
        self.block.push(spacing);
        let filled = self.block.len();
        if self.full_blocks == 0 || filled >= BLOCK {
            self.usual = *self.block.select_nth_unstable((filled - 1) / 2).1;
        }
        if filled < BLOCK {
            return None;
        }
        self.full_blocks = self.full_blocks.saturating_add(1);
        let is_regular = self.block.drain(..).filter(|&spacing| is_near(spacing, self.usual)).count() > BLOCK / 2;
        let is_proven = self.usual >= Span::HOUR || self.full_blocks >= BLOCKS_TO_FIX_INTRADAY;
        let round = || Some(standard_length(self.usual)).filter(|&round| is_near(self.usual, round));
        (is_regular && is_proven && self.usual > Span::ZERO).then(|| round().unwrap_or(self.usual))
    }

    pub(super) fn usual(&self) -> Option<Span> {
        (self.usual > Span::ZERO).then_some(self.usual)
    }

    /// The usual spacing, once there have been enough to say what is unusual.
    pub(super) fn known(&self) -> Option<Span> {
        self.usual().filter(|_| self.full_blocks > 0 || self.block.len() >= ENOUGH)
    }
}

impl UsualMove {
    #[inline]
    pub fn observe(&mut self, change: f64) {
        if change != 0.0 {
            let known = self.get();
            let size = if known > 0.0 { smaller(change.abs(), MOST_SURPRISE * known) } else { change.abs() };
            self.count = MOVES_REMEMBERED.min(self.count + 1);
            self.size += (size - self.size) * (1.0 / f64::from(self.count));
        }
    }

    /// Zero until there have been enough moves to tell.
    pub fn get(self) -> f64 {
        if self.count >= MOVES_REMEMBERED / 4 { self.size } else { 0.0 }
    }
}
