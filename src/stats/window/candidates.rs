//! The largest losses of a window, which leave in the order they came.

use std::collections::VecDeque;

use super::{sorted::Sorted, sum::Sum};

/// The count of losses when it came, and the loss.
pub type Candidate = (u64, f64);

/// The largest `tail_len` of them are the tail, and the least of those is VaR.
#[derive(Debug, Default)]
pub struct Candidates {
    queue: VecDeque<Candidate>,
    sorted: Sorted,
    tail_len: usize,
    tail_sum: Sum,
    var: f64,
}

impl Candidates {
    /// The largest `wanted` of `pool`, which is oldest first, with room for `room`.
    pub fn among(pool: impl Iterator<Item = Candidate>, wanted: usize, room: usize) -> Self {
        let (mut kept, mut floor) = (Vec::with_capacity(2 * wanted), f64::NEG_INFINITY);
        pool.for_each(|candidate| {
            if candidate.1 >= floor {
                kept.push(candidate);
                if kept.len() == 2 * wanted {
                    floor = keep_largest(&mut kept, wanted);
                }
            }
        });
        if kept.len() > wanted {
            keep_largest(&mut kept, wanted);
        }
        let mut ascending: Vec<f64> = kept.iter().map(|candidate| candidate.1).collect();
        ascending.sort_unstable_by(f64::total_cmp);
        let mut queue = VecDeque::with_capacity(room);
        queue.extend(kept);
        Self { queue, sorted: Sorted::of(&ascending, room), ..Self::default() }
    }

    /// Drops all but the largest `wanted`, which include the tail.
    pub fn trim(&mut self, wanted: usize, room: usize) {
        let (largest, mut queue) = (self.sorted.largest(wanted), Vec::from(std::mem::take(&mut self.queue)));
        let ties = largest.partition_point(|&loss| loss == largest[0]);
        keep_from(&mut queue, largest[0], ties);
        queue.shrink_to(room);
        queue.reserve_exact(room - wanted);
        (self.queue, self.sorted) = (queue.into(), Sorted::of(&largest, room));
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn least(&self) -> f64 {
        self.sorted.least()
    }

    #[inline]
    pub fn oldest(&self) -> Option<u64> {
        self.queue.front().map(|candidate| candidate.0)
    }

    #[inline]
    pub fn insert(&mut self, candidate @ (_, loss): Candidate) {
        self.queue.push_back(candidate);
        self.sorted.insert(loss);
        if self.tail_len > 0 && loss > self.var {
            self.tail_sum.add(loss);
            self.tail_sum.add(-self.var);
            self.var = self.sorted.with_above(self.tail_len - 1);
        }
    }

    /// This may leave the tail one short, until [`Self::var_and_excess`].
    #[inline]
    pub fn remove_oldest(&mut self) {
        let Some((_, loss)) = self.queue.pop_front() else { return };
        self.sorted.remove(loss);
        if loss >= self.var {
            self.tail_sum.add(-loss);
            self.tail_len -= 1;
        }
    }

    /// Tops the tail up to `tail_len`, and returns its least loss and its total excess over that.
    #[inline]
    pub fn var_and_excess(&mut self, tail_len: usize) -> (f64, f64) {
        while self.tail_len < tail_len {
            self.var = self.sorted.with_above(self.tail_len);
            self.tail_sum.add(self.var);
            self.tail_len += 1;
        }
        if self.tail_sum.has_residue() {
            self.tail_sum = Sum::of(self.sorted.largest(tail_len).into_iter());
        }
        // Adding zero turns −0 into 0, so that the result does not depend on which of two equal losses is VaR.
        let var = self.var + 0.0;
        (var, self.tail_sum.excess_over(var, tail_len).max(0.0))
    }
}

/// Drops all but the `count` largest, and returns the least of them.
fn keep_largest(candidates: &mut Vec<Candidate>, count: usize) -> f64 {
    let mut losses: Vec<f64> = candidates.iter().map(|candidate| candidate.1).collect();
    let (_, &mut least, above) = losses.select_nth_unstable_by(candidates.len() - count, f64::total_cmp);
    keep_from(candidates, least, 1 + above.iter().filter(|&&loss| loss == least).count());
    least
}

/// Keeps the losses above `least`, and the newest `ties` of those equal to it, which stay longest.
fn keep_from(candidates: &mut Vec<Candidate>, least: f64, ties: usize) {
    let mut spare_ties = candidates.iter().filter(|candidate| candidate.1 == least).count() - ties;
    let mut len = 0;
    for index in 0..candidates.len() {
        let candidate @ (_, loss) = candidates[index];
        let is_spare = (loss == least) & (spare_ties > 0);
        spare_ties -= usize::from(is_spare);
        candidates[len] = candidate;
        len += usize::from((loss >= least) & !is_spare);
    }
    candidates.truncate(len);
}
