//! Exact VaR and ES over a sliding window.
//!
//! Only the window's largest losses matter, so only *candidates* are tracked: the tail itself and a reserve
//! just below it. Every other loss in the window is at most `cutoff`. A loss that is no candidate costs two
//! comparisons when it arrives and nothing when it leaves; a candidate costs a search and a short shift.
//!
//! When the reserve runs out or overflows, the candidates are chosen again, in O(w). Each early re-selection doubles
//! the reserve, up to a fixed share of the window, so even sorted input pays for it only every Ω(w) losses.

mod candidates;
mod sorted;
mod sum;

use candidates::Candidates;
use parking_lot::Mutex;

use super::{Level, Risk, ring::Ring};

/// Follows the newest `window` values of a [`Ring`] that the caller owns, so that several levels can share one.
#[derive(Debug, Clone)]
pub struct RollingRisk {
    cutoff: f64,
    seen: u64,
    /// The count of losses at which the oldest candidate leaves. Zero while the window is filling.
    next_change: u64,
    risk: Risk,
    excess: f64,
    window: usize,
    level: Level,
    tail_len: usize,
    tail: MovingTail,
}

/// Boxed, to keep the hot struct small.
#[derive(Debug, Default)]
struct Tail {
    candidates: Candidates,
    reserve: usize,
    selected_at: u64,
}

/// A clone takes the tail along instead of copying it. The original, which is mostly only read from then on, works it
/// out again from the losses if it needs it.
#[derive(Debug, Default)]
struct MovingTail(Mutex<Option<Box<Tail>>>);

impl Clone for MovingTail {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().take()))
    }
}

impl RollingRisk {
    /// Starts from what `losses` holds already. Its capacity must be at least `window`.
    pub fn new(level: Level, window: usize, losses: &Ring<f64>) -> Self {
        assert!((1..=losses.capacity()).contains(&window), "the ring must hold the whole window");
        let seen = losses.len().min(window);
        let mut rolling = Self {
            cutoff: f64::NEG_INFINITY,
            seen: seen as u64,
            next_change: 0,
            risk: Risk { var: f64::NAN, es: f64::NAN },
            excess: 0.0,
            window,
            level,
            tail_len: level.tail_len(seen),
            tail: MovingTail::default(),
        };
        let mut tail = Box::new(Tail { reserve: rolling.least_reserve(), ..Tail::default() });
        if seen > 0 {
            rolling.select(&mut tail, losses);
            rolling.settle(&mut tail.candidates);
        }
        *rolling.tail.0.get_mut() = Some(tail);
        rolling
    }

    /// Takes in `loss`, which the caller has just pushed onto `losses`.
    #[inline]
    pub fn update(&mut self, loss: f64, losses: &Ring<f64>) {
        if !self.passes_over(loss) {
            self.seen += 1;
            self.change(loss, losses);
        }
    }

    /// Takes in `loss` if that changes nothing, and says whether it did.
    #[inline]
    fn passes_over(&mut self, loss: f64) -> bool {
        if self.may_change_with(loss) {
            return false;
        }
        self.seen += 1;
        true
    }

    /// Whether VaR or ES may change if `loss` is the next. They always may while the window is filling.
    #[inline]
    fn may_change_with(&self, loss: f64) -> bool {
        (loss > self.cutoff) | (self.seen + 1 >= self.next_change)
    }

    /// NaN until there is a loss.
    #[inline]
    pub fn risk(&self) -> Risk {
        self.risk
    }

    /// How many losses the window holds.
    pub fn filled(&self) -> usize {
        self.seen.min(self.window as u64) as usize
    }

    #[inline(never)]
    fn change(&mut self, loss: f64, losses: &Ring<f64>) {
        if self.seen <= self.window as u64 {
            let tail_len = self.level.tail_len(self.filled());
            if std::mem::replace(&mut self.tail_len, tail_len) == tail_len
                && loss <= self.cutoff
                && self.filled() < self.window
            {
                self.risk = Risk::from_excess(self.risk.var, self.excess, self.filled(), self.level);
                return;
            }
        }
        let Some(mut tail) = self.tail.0.get_mut().take() else {
            *self = Self::new(self.level, self.window, losses);
            return;
        };
        let Tail { candidates, reserve, .. } = &mut *tail;
        if loss > self.cutoff {
            candidates.insert((self.seen, loss));
        }
        if self.seen == self.next_change {
            candidates.remove_oldest();
        }
        if !(self.tail_len..self.tail_len + 2 * *reserve).contains(&candidates.len()) {
            self.adapt_reserve(&mut tail);
            self.select(&mut tail, losses);
        }
        self.settle(&mut tail.candidates);
        *self.tail.0.get_mut() = Some(tail);
    }

    #[inline]
    fn settle(&mut self, candidates: &mut Candidates) {
        let (var, excess) = candidates.var_and_excess(self.tail_len);
        (self.risk, self.excess) = (Risk::from_excess(var, excess, self.filled(), self.level), excess);
        self.next_change = match candidates.oldest() {
            Some(oldest) if self.seen >= self.window as u64 => oldest + self.window as u64,
            _ => 0,
        };
    }

    /// Three standard deviations of the count of candidates on a stationary series.
    fn least_reserve(&self) -> usize {
        3 * self.level.tail_len(self.window).isqrt() + 4
    }

    fn adapt_reserve(&self, tail: &mut Tail) {
        let filled = self.filled();
        let early = self.seen - tail.selected_at < filled as u64 / 4;
        let wanted = if early { 2 * tail.reserve } else { tail.reserve / 2 };
        tail.reserve = wanted.min(self.tail_len.max(filled / 8)).max(self.least_reserve());
        tail.selected_at = self.seen;
    }

    /// Makes the candidates the tail and one reserve, from the whole window if there are too few for a tail.
    #[cold]
    fn select(&mut self, tail: &mut Tail, losses: &Ring<f64>) {
        let (filled, Tail { candidates, reserve, .. }) = (self.filled(), tail);
        let wanted = self.tail_len + *reserve;
        let room = filled.min(wanted) + *reserve;
        if candidates.len() < self.tail_len {
            let mut arrival = self.seen - filled as u64;
            let numbered = losses.newest(filled).map(|loss| {
                arrival += 1;
                (arrival, loss)
            });
            *candidates = Candidates::among(numbered, wanted, room);
            self.cutoff = f64::NEG_INFINITY;
        } else if candidates.len() > wanted {
            candidates.trim(wanted, room);
        }
        if candidates.len() == wanted {
            self.cutoff = candidates.least();
        }
    }
}

#[cfg(test)]
mod tests;
