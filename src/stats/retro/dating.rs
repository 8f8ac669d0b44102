//! Where the changes are, once a test has found that there are some.
//!
//! The tests' statistics peak too early for a rise and too late for a fall, because a few calm losses barely move a
//! tail estimate. So a date is where the likelihood of the losses beyond a moderate quantile peaks.

use std::ops::Range;

use super::{Sample, Test};
use crate::stats::{Level, Risk};

/// Each round may split every regime once more.
const ROUNDS: usize = 3;
/// Losses beyond this level date a change, since they are many more than those beyond VaR.
const DATING_LEVEL: f64 = 0.8;

/// The positions at which new regimes begin, ascending. `first` is where the multiple-change statistic peaked.
pub fn changes(sample: &Sample, first: usize, significance: f64) -> Vec<usize> {
    let mut bounds = vec![0, first, sample.losses.len()];
    let mut open = vec![0..first, first..sample.losses.len()];
    for round in 1..=ROUNDS {
        // Two tests are tried on each regime, and there are more regimes in each round.
        let strict = significance / (1 << round) as f64;
        let splits: Vec<_> =
            open.iter().filter_map(|part| Some((part.clone(), split(sample, part.clone(), strict)?))).collect();
        bounds.extend(splits.iter().map(|(_, at)| at));
        open = splits.into_iter().flat_map(|(part, at)| [part.start..at, at..part.end]).collect();
    }
    bounds.sort_unstable();
    // Between its neighbours each change is the only one. The second pass has the neighbours' better dates.
    for index in (1..bounds.len() - 1).chain(1..bounds.len() - 1) {
        let (start, end) = (bounds[index - 1], bounds[index + 1]);
        bounds[index] = start + sharpen(&sample.losses[start..end], bounds[index] - start);
    }
    bounds[1..bounds.len() - 1].to_vec()
}

fn split(sample: &Sample, part: Range<usize>, significance: f64) -> Option<usize> {
    let len = part.len();
    if len < 2 * super::least_len(sample.target.level) {
        return None;
    }
    let found = |test| {
        let (verdict, split) = sample.run(test, part.clone(), significance, &mut |_| {});
        (verdict.reject && (len / 20..len - len / 20).contains(&split)).then_some(part.start + split)
    };
    found(Test::Single).or_else(|| found(Test::Multiple))
}

/// The likeliest split near `rough`, if each side has its own chance of a large loss and its own exponential excesses.
pub fn sharpen(losses: &[f64], rough: usize) -> usize {
    let level = Level::new(DATING_LEVEL).expect("the level is in range");
    let floor = Risk::of(&mut losses.to_vec(), level).map_or(0.0, |risk| risk.var);
    let add =
        |(count, excess): (f64, f64), &loss: &f64| (count + f64::from(loss > floor), excess + (loss - floor).max(0.0));
    let (n, (all, all_excess)) = (losses.len(), losses.iter().fold((0.0, 0.0), add));
    // One typical excess is added to each side, so that a side with a single tiny one does not look infinitely likely.
    let likelihood = |len: usize, count: f64, excess: f64| {
        let share = |part: f64| if part > 0.0 { part * (part / len as f64).ln() } else { 0.0 };
        share(count) + share(len as f64 - count) - count * ((excess + all_excess / all) / (count + 1.0)).ln()
    };
    let near = rough.div_ceil(2)..=rough + (n - rough) / 2;
    let (mut before, mut best) = ((0.0, 0.0), (f64::MIN, rough));
    for (loss, split) in losses.iter().zip(1..n) {
        before = add(before, loss);
        let total =
            likelihood(split, before.0, before.1) + likelihood(n - split, all - before.0, all_excess - before.1);
        if near.contains(&split) && total > best.0 {
            best = (total, split);
        }
    }
    best.1
}
