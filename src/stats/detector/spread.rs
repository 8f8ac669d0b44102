//! Where a stretch of losses lies and how wide it is, measured so that one outlier changes nothing.

use super::Direction;
use crate::stats::{
    Level,
    arithmetic::{larger, mean, per, smaller},
    extremes::with_largest,
};

/// One loss in this many, at each end, is pulled in to the next before any mean is taken.
const CLIPPED_ONE_IN: usize = 200;
/// The scores are built on the VaR that one loss in this many passes, whatever the series' level.
const EXCEPTION_ONE_IN: usize = 40;
/// The VaR at the series' level is taken with at least this many losses beyond it.
const FEWEST_BEYOND: usize = 3;
/// The usual size is at least the root mean square over this. On a series that seldom moves, the mean alone would make
/// every move look like a crash.
const MOST_ROOT_PER_SIZE: f32 = 1.5;
/// A rise within the reference is scaled down to this many times the size before it.
const LARGEST_STEP: f32 = 4.0;
/// The size before a rise is judged from at least this many losses.
const FEWEST_BEFORE: usize = 20;
/// After a fall the spread stays this much above the new one, since calm spells end.
const FALL_MARGIN: f32 = 1.5;

/// All but the centre are distances from the centre.
#[derive(Debug, Clone, Copy)]
pub struct Spread {
    pub centre: f32,
    /// The usual distance, in either direction.
    pub size: f32,
    /// The standard deviation of that distance, over `size`.
    pub size_deviation: f32,
    pub var: f32,
    /// VaR at the series' own level.
    pub own_var: f32,
}

impl Spread {
    /// Measures `losses` about `centre`, or about their own mean. Also returns their clipped distances, in any unit.
    pub fn of(losses: &[f32], centre: Option<f32>, level: Level) -> (Self, Vec<f32>) {
        let [lowest, highest, var, own_var] = quantiles(losses, level);
        let clip = |loss: f32| smaller(larger(loss, lowest), highest);
        // Taking the mean above the lowest keeps it exact on a peg.
        let centre = centre.unwrap_or_else(|| lowest + mean(losses, |loss| clip(loss) - lowest));
        // In this unit no square can overflow.
        let reach = larger(highest - centre, centre - lowest);
        let per_reach = per(reach);
        let distances: Vec<f32> = losses.iter().map(|&loss| (clip(loss) - centre) * per_reach).collect();
        let (mean_size, mean_square) = (mean(&distances, f32::abs), mean(&distances, |distance| distance * distance));
        let unit = larger(mean_size, mean_square.sqrt() / MOST_ROOT_PER_SIZE);
        let size_deviation = larger(mean_square - mean_size * mean_size, 0.0).sqrt() * per(unit);
        let size = unit * reach;
        (Self { centre, size, size_deviation, var: larger(var - centre, size), own_var: own_var - centre }, distances)
    }

    /// The spread to expect after a change, given that of the losses `since` it, less `overlooked` times this one.
    ///
    /// A few losses show little of their tail, so after a rise VaR is taken to have grown at least as the size has.
    pub fn after(self, change: Direction, since: Self, overlooked: f32) -> Self {
        let moved = |usual: f32, recent: f32| match change {
            Direction::Up => larger(usual, recent - overlooked * usual),
            Direction::Down => smaller(usual, FALL_MARGIN * recent),
        };
        let size = moved(self.size, since.size);
        let with_size = |usual: f32| smaller(usual * per(self.size), f32::MAX) * size;
        let tail = |usual: f32, recent: f32| larger(moved(usual, recent), with_size(usual));
        Self { size, var: tail(self.var, since.var), own_var: tail(self.own_var, since.own_var), ..self }
    }
}

/// Scales down the losses from `rise` on, if they are far larger than those before.
///
/// A reference with so large a step in it would pass for wild clustering and a heavy tail, and hide a further rise.
pub fn soften_rise(reference: &mut [f32], rise: usize, level: Level) {
    let (before, since) = reference.split_at_mut(rise.min(reference.len()));
    if before.len() < FEWEST_BEFORE || since.is_empty() {
        return;
    }
    let (Spread { centre, size, .. }, _) = Spread::of(before, None, level);
    let share = LARGEST_STEP * size * per(Spread::of(since, Some(centre), level).0.size);
    if 0.0 < share && share < 1.0 {
        since.iter_mut().for_each(|loss| *loss = centre + share * (*loss - centre));
    }
}

/// The two bounds of clipping, the 97.5% VaR and the VaR at `level`.
fn quantiles(losses: &[f32], level: Level) -> [f32; 4] {
    let len = losses.len();
    let at_most_half = |count: usize| count.min((len - 1) / 2);
    let [clipped, beyond] = [CLIPPED_ONE_IN, EXCEPTION_ONE_IN].map(|one_in| at_most_half((len / one_in).max(1)));
    let beyond_own = at_most_half((level.tail_len(len) - 1).max(FEWEST_BEYOND));

    let [lowest] = ranked(losses, [clipped], |loss| -loss);
    let [highest, var, own_var] = ranked(losses, [clipped, beyond, beyond_own], |loss| loss);
    [-lowest, highest, var, own_var]
}

/// After `turn`, the losses that have those many others above them.
fn ranked<const N: usize>(losses: &[f32], counts: [usize; N], turn: impl Fn(f32) -> f32) -> [f32; N] {
    let most = counts.into_iter().max().unwrap_or(0);
    // Integers that are ordered as the losses are can be selected from twice as fast.
    let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let largest = with_largest(losses, most + 1, turn);
    let mut keys: Vec<i32> = largest.into_iter().map(|loss| flip(loss.to_bits() as i32)).collect();
    let last = keys.len() - 1;
    keys.select_nth_unstable(last - most).2.sort_unstable();
    counts.map(|count| f32::from_bits(flip(keys[last - count]) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::Model;

    #[test]
    fn the_quantiles_are_those_of_a_sort() {
        let mut losses: Vec<f32> = Model::t4().start(1).take(1000).map(|loss| loss as f32).collect();
        let found = [0.9, 0.99, 0.9999].map(|level| quantiles(&losses, Level::new(level).unwrap()));
        losses.sort_by(f32::total_cmp);
        assert_eq!(found, [899, 989, 996].map(|own| [losses[5], losses[994], losses[974], losses[own]]));
    }
}
