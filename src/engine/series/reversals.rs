//! Bad prints that show only when they are reversed.
//!
//! A wild move cannot be told from a crash when it comes, so it counts at once. If the price is soon back where it
//! was, to within the series' ordinary noise, the records between were wrong and are withdrawn. A real crash that
//! rebounds leaves the market wild, and does not land on the old price.

use super::Series;
use crate::{
    engine::{Context, Move},
    record::{Kind, Reason, Rejection},
    returns::Loss,
    time::{Span, Time},
};

/// The most records in a row that may be wrong.
const LONGEST_EXCURSION: usize = 5;
/// In a market that had another large move within this many periods before, a wild one may be real.
const CALM_BEFORE: usize = 20;
/// A wild move is this many usual ones. One that is also [`LARGE`] needs only [`LARGE_SURPRISE`].
const SURPRISE: f64 = 40.0;
const LARGE_SURPRISE: f64 = 10.0;
/// As changes in the log price.
const LARGE: f64 = 0.3;
const LEAST: f64 = 0.02;
/// The way out and the way back cancel to within this many usual moves.
const NOISE: f64 = 6.0;

impl Series {
    /// If `loss` undoes a wild move of the last few periods, withdraws the records since that move.
    ///
    /// Returns the time of the first, and the loss that stands in place of them all.
    #[inline]
    pub(super) fn undo_bad_prints(&mut self, loss: &Loss, context: &mut Context<'_>) -> Option<(Time, Loss)> {
        let is_surprise = loss.usual_move > 0.0 && loss.loss.abs() >= LARGE_SURPRISE * loss.usual_move;
        if is_surprise && self.risk.kind() == Kind::Price { self.undo_reversed_move(loss, context) } else { None }
    }

    #[cold]
    fn undo_reversed_move(&mut self, loss: &Loss, context: &mut Context<'_>) -> Option<(Time, Loss)> {
        let (usual, kind, sampling) = (loss.usual_move, Kind::Price, self.sampling());
        let change = |loss| sampling.additive_change(kind, loss);
        let back = change(loss.loss);
        let is_wild = match sampling.is_relative(kind) {
            true => back.abs() >= LARGE || back.abs() >= LEAST.max(SURPRISE * usual),
            false => back.abs() >= SURPRISE * usual,
        };
        let recent: Vec<Move> =
            self.risk.history().moves_newest_first().take(LONGEST_EXCURSION + CALM_BEFORE).collect();
        let is_large = |entry: &Move| change(entry.loss).abs() > back.abs() / 4.0;
        let out = recent.iter().take(LONGEST_EXCURSION).position(|entry| entry.is_gap || is_large(entry))?;
        let was_calm = !recent[out + 1..].iter().take(CALM_BEFORE).any(is_large);
        let cancels = (change(recent[out].loss) + back).abs() <= (NOISE * usual).min(back.abs() / 4.0);
        if !is_wild || !was_calm || !cancels || recent[out].is_gap {
            return None;
        }
        let net = back + recent[..=out].iter().map(|entry| change(entry.loss)).sum::<f64>();
        let net = sampling.loss_of(kind, net);
        let first = recent[out].time;
        let detail = format!(
            "the price at {} was far off and the move was reversed at {}, so the {} record(s) between are left out; \
             amend puts one back if it was real",
            first.brief(),
            loss.time.brief(),
            out + 1
        );
        self.retract(first - Span(1), context);
        context.report(self.risk.warning(first, "bad_print", &detail));
        context.observer.discarded(Rejection::new(0, Reason::BadPrint, detail).of(self.name()));
        Some((first, Loss { loss: net, announced: false, marks: None, ..*loss }))
    }
}
