//! Losses in whole vectors, from which ranks and sums are drawn without sorting.
//!
//! Every sum has sixteen lanes on every processor, so that its rounding is the same everywhere.

use fearless_simd::{f32x16, mask32x16, prelude::*};

pub const LANES: usize = 16;
/// Fills up the last vector. It ranks below every loss and pays into no layer.
const FILLER: f32 = f32::NEG_INFINITY;
/// Pivots that have not found a rank in this many rounds are unlucky.
const MOST_ROUNDS: usize = 32;

#[derive(Debug, Clone)]
pub struct Pool {
    /// The losses in their order, and one vector of filler.
    values: Vec<f32>,
}

impl Pool {
    /// The first `len` losses of `runs`.
    pub fn of(runs: &[&[f32]], len: usize) -> Self {
        let mut values = Vec::with_capacity(len + LANES);
        runs.iter().for_each(|run| values.extend_from_slice(&run[..run.len().min(len - values.len())]));
        Self::filled_up(values)
    }

    /// The first loss, and every `step`th after it.
    pub fn thinned(&self, step: usize) -> Self {
        let mut values = Vec::with_capacity(self.len().div_ceil(step) + LANES);
        values.extend(self.values[..self.len()].chunks(step).map(|chunk| chunk[0]));
        Self::filled_up(values)
    }

    fn filled_up(mut values: Vec<f32>) -> Self {
        values.extend([FILLER; LANES]);
        Self { values }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.values.len() - LANES
    }

    /// The last may end in filler.
    #[inline(always)]
    pub fn vectors(&self) -> &[[f32; LANES]] {
        self.values[..self.len().next_multiple_of(LANES)].as_chunks().0
    }

    /// `term` must make nothing of filler.
    #[inline(always)]
    pub fn sum<S: Simd>(&self, simd: S, term: impl Fn(f32x16<S>) -> f32x16<S>) -> f32 {
        let mut sums = f32x16::splat(simd, 0.0);
        for &vector in self.vectors() {
            sums += term(vector.simd_into(simd));
        }
        sums.reduce_sum()
    }

    #[inline(always)]
    pub fn at_least<S: Simd>(&self, simd: S, floor: f32) -> Self {
        let mut kept = self.clone();
        kept.retain(
            simd,
            #[inline(always)]
            |losses| losses.simd_ge(floor),
        );
        kept
    }

    /// The loss that has `count` others ranked above it.
    #[inline(always)]
    pub fn with_above<S: Simd>(&self, simd: S, count: usize) -> f32 {
        // Adding zero turns −0 into 0, so that the result does not depend on which of two equal losses is found.
        simd.vectorize(
            #[inline(always)]
            || self.clone().narrow_to(simd, count) + 0.0,
        )
    }

    /// Quickselect.
    #[inline(always)]
    fn narrow_to<S: Simd>(&mut self, simd: S, mut count: usize) -> f32 {
        for _ in 0..MOST_ROUNDS {
            if self.len() <= LANES {
                return with_above_in(f32x16::from_slice(simd, &self.values[..LANES]), count);
            }
            let pivot = self.pivot(simd, count);
            let (mut above, mut not_below) = (0, 0);
            for &vector in self.vectors() {
                let losses: f32x16<S> = vector.simd_into(simd);
                above += lanes_in(losses.simd_gt(pivot));
                not_below += lanes_in(losses.simd_ge(pivot));
            }
            if count < above {
                self.retain(
                    simd,
                    #[inline(always)]
                    |losses| losses.simd_gt(pivot),
                );
            } else if count < not_below {
                return pivot;
            } else {
                self.retain(
                    simd,
                    #[inline(always)]
                    |losses| losses.simd_lt(pivot) & losses.simd_gt(FILLER),
                );
                count -= not_below;
            }
        }
        let len = self.len();
        *self.values[..len].select_nth_unstable_by(len - 1 - count, f32::total_cmp).1
    }

    /// The loss of about the same rank in the middle vector, taken a little further from the nearer end.
    #[inline(always)]
    fn pivot<S: Simd>(&self, simd: S, count: usize) -> f32 {
        let rank = count * LANES / self.len();
        let rank = if rank < LANES / 2 { rank + 1 } else { rank - 1 };
        with_above_in(f32x16::from_slice(simd, &self.values[(self.len() - LANES) / 2..][..LANES]), rank)
    }

    /// `is_kept` must not hold for filler.
    #[inline(always)]
    fn retain<S: Simd>(&mut self, simd: S, is_kept: impl Fn(f32x16<S>) -> mask32x16<S>) {
        let (vectors, values, mut len) = (self.vectors().len(), &mut self.values[..], 0);
        for index in 0..vectors {
            let losses = f32x16::from_slice(simd, &values[index * LANES..][..LANES]);
            let kept = is_kept(losses);
            losses.compress(kept).store_slice(&mut values[len..][..LANES]);
            len += lanes_in(kept);
        }
        values[len..][..LANES].fill(FILLER);
        self.values.truncate(len + LANES);
    }
}

#[inline(always)]
fn lanes_in<S: Simd>(mask: mask32x16<S>) -> usize {
    mask.to_bitmask().count_ones() as usize
}

/// Holds each lane against all the others.
#[inline(always)]
fn with_above_in<S: Simd>(losses: f32x16<S>, count: usize) -> f32 {
    let mut above = fearless_simd::u32x16::splat(losses.simd, 0);
    for other in losses.to_array() {
        above = losses.simd_lt(other).select(above + 1, above);
    }
    above.simd_le(count as u32).select(losses, f32x16::splat(losses.simd, f32::INFINITY)).reduce_min()
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::sim::Model;

    #[test]
    fn every_rank_is_that_of_a_sort() {
        let shapes: [fn(usize, f32) -> f32; 5] = [
            |_, noise| noise,
            |_, noise| noise.round(),
            |index, _| index as f32,
            |index, _| -(index as f32 - 2000.0).abs(),
            |_, _| 0.5,
        ];
        for (len, shape) in [1, 15, 16, 17, 33, 250, 4000].into_iter().flat_map(|len| shapes.map(|it| (len, it))) {
            let noise = Model::t4().start(len as u64).take(len).enumerate();
            let mut losses: Vec<f32> = noise.map(|(index, noise)| shape(index, noise as f32)).collect();
            let pool = Pool::of(&[&losses], len);
            losses.sort_by(|left, right| right.total_cmp(left));
            for count in (0..len).step_by(1 + len / 100).chain([len - 1]) {
                assert_eq!(dispatch!(Level::new(), simd => pool.with_above(simd, count)), losses[count], "{len}");
            }
        }
    }
}
