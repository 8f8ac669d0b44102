//! Where the changes are, once the multiple-change test has found that there are some.

use std::ops::Range;

use super::{Sample, Test};

/// Each round may split every regime once more.
const ROUNDS: usize = 3;

/// The positions at which new regimes begin, ascending. `first` is where the test's statistic peaked.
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
    // With its neighbours known, each change is the only one in its stretch, which is where G dates it best.
    for index in 1..bounds.len() - 1 {
        let (start, end) = (bounds[index - 1], bounds[index + 1]);
        let peak = super::single::peak(&sample.losses[start..end], sample.target, ((end - start) / 20).max(1));
        if peak.statistic > Test::Single.published() {
            bounds[index] = start + peak.split;
        }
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
