//! Exact VaR and ES over a sliding window.
//!
//! Only the window's largest losses matter, so only *candidates* are tracked: the tail itself and a reserve
//! just below it. Every other loss in the window is at most `cutoff`. A loss that is no candidate costs two
//! comparisons when it arrives and nothing when it leaves; a candidate costs O(log w).
//!
//! When the reserve runs out or overflows, the candidates are chosen again, in O(w). Each early re-selection doubles
//! the reserve, up to a fixed share of the window, so even sorted input pays for it only every Ω(w) losses.

mod candidates;
mod sum;

use candidates::Candidates;

use super::{Level, Risk, ring::Ring};

/// Follows the newest `window` values of a [`Ring`] that the caller owns, so that several levels can share one.
#[derive(Debug, Clone)]
#[repr(C)]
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
    reserve: usize,
    selected_at: u64,
    candidates: Box<Candidates>,
}

/// A stand-in that has seen nothing, for stored state until it is rebuilt.
impl Default for RollingRisk {
    fn default() -> Self {
        Self::new(Level::DEFAULT, 1, &Ring::new(1))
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
            reserve: 0,
            selected_at: 0,
            candidates: Box::default(),
        };
        rolling.reserve = rolling.least_reserve();
        if seen > 0 {
            rolling.select_from_window(losses);
            rolling.settle();
        }
        rolling
    }

    /// Takes in `loss`, which the caller has just pushed onto `losses`.
    #[inline]
    pub fn update(&mut self, loss: f64, losses: &Ring<f64>) {
        self.seen += 1;
        if (loss > self.cutoff) | (self.seen >= self.next_change) {
            self.change(loss, losses);
        }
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
        } else if self.candidates.oldest() == Some(self.seen - self.window as u64) {
            self.candidates.remove_oldest();
        }
        if loss > self.cutoff {
            self.candidates.insert(self.seen, loss, self.tail_len);
        }
        if self.candidates.len() < self.tail_len {
            self.adapt_reserve();
            self.select_from_window(losses);
        } else if self.candidates.len() >= self.tail_len + 2 * self.reserve {
            self.adapt_reserve();
            let current = self.candidates.oldest_first();
            self.select(current.iter().copied());
        }
        self.settle();
    }

    fn settle(&mut self) {
        let (var, excess) = self.candidates.var_and_excess(self.tail_len);
        (self.risk, self.excess) = (Risk::from_excess(var, excess, self.filled(), self.level), excess);
        self.next_change = match self.candidates.oldest() {
            Some(oldest) if self.seen >= self.window as u64 => oldest + self.window as u64,
            _ => 0,
        };
    }

    /// Three standard deviations of the count of candidates on a stationary series.
    fn least_reserve(&self) -> usize {
        3 * self.level.tail_len(self.window).isqrt() + 4
    }

    fn adapt_reserve(&mut self) {
        let filled = self.filled();
        let early = self.seen - self.selected_at < filled as u64 / 4;
        let wanted = if early { 2 * self.reserve } else { self.reserve / 2 };
        self.reserve = wanted.min(self.tail_len.max(filled / 8)).max(self.least_reserve());
        self.selected_at = self.seen;
    }

    fn select_from_window(&mut self, losses: &Ring<f64>) {
        let filled = self.filled();
        let [older, newer] = losses.newest_slices(filled);
        let first = self.seen + 1 - filled as u64;
        self.select(
            (first..).zip(older.iter().copied()).chain((first + older.len() as u64..).zip(newer.iter().copied())),
        );
    }

    /// Keeps the largest of `pool`, which is oldest first. Among equals it keeps the newest, which stay longest.
    fn select(&mut self, pool: impl Iterator<Item = (u64, f64)>) {
        let wanted = self.tail_len + self.reserve;
        let mut kept = Vec::with_capacity(2 * wanted);
        let mut floor = f64::NEG_INFINITY;
        pool.for_each(|entry| {
            if entry.1 >= floor {
                kept.push(entry);
                if kept.len() == 2 * wanted {
                    floor = keep_largest(&mut kept, wanted);
                }
            }
        });
        self.cutoff = if kept.len() >= wanted { keep_largest(&mut kept, wanted) } else { f64::NEG_INFINITY };
        self.candidates.refill(&kept, self.tail_len, self.tail_len + 2 * self.reserve);
    }
}

/// Drops all but the `count` largest, keeping their order, and returns the least of them.
fn keep_largest(entries: &mut Vec<(u64, f64)>, count: usize) -> f64 {
    let mut losses: Vec<f64> = entries.iter().map(|entry| entry.1).collect();
    let (below, &mut least, _) = losses.select_nth_unstable_by(entries.len() - count, f64::total_cmp);
    let mut spare_ties = below.iter().filter(|&&loss| loss == least).count();
    entries.retain(|&(_, loss)| {
        let spare = loss == least && spare_ties > 0;
        spare_ties -= usize::from(spare);
        loss >= least && !spare
    });
    least
}

#[cfg(test)]
mod tests;
