//! VaR and ES of every prefix of a sample, in one pass.
//!
//! The losses that rank above VaR sit in one heap and the runners-up in another. The tail grows by a known number
//! of places before the sample ends, so only that many runners-up matter, and most losses cost one comparison.

use std::{
    cmp::{Ordering, Reverse},
    collections::BinaryHeap,
};

use super::{Level, Risk};

/// The tail of the first `len` losses.
#[derive(Debug, Clone, Copy)]
pub struct Prefix {
    pub len: usize,
    pub var: f64,
    /// The sum of the excesses over VaR.
    pub excess: f64,
    /// How many losses are at least VaR.
    pub reaching: usize,
}

impl Prefix {
    pub fn risk(self, level: Level) -> Risk {
        Risk::from_excess(self.var, self.excess, self.len, level)
    }
}

/// Holds the buffers, so that many scans allocate once.
#[derive(Debug, Default)]
pub struct Scanner {
    above: BinaryHeap<Reverse<Run>>,
    below: BinaryHeap<Run>,
}

impl Scanner {
    /// Calls `visit` for each prefix of the finite `losses`, shortest first.
    pub fn scan(
        &mut self,
        mut losses: impl ExactSizeIterator<Item = f64>,
        level: Level,
        mut visit: impl FnMut(Prefix),
    ) {
        let final_above = level.tail_len(losses.len()) - 1;
        let Some(first) = losses.next() else { return };
        self.above.clear();
        self.below.clear();
        // `var.count` is the copies of VaR that rank at or below it.
        let mut var = Run { loss: first, count: 1 };
        let mut excess = 0.0;
        let mut floor = f64::NEG_INFINITY;
        let mut prune_at = final_above + 4;
        let mut grows_at = next_growth(level, 0);
        visit(Prefix { len: 1, var: first, excess, reaching: 1 });

        for (loss, len) in losses.zip(2..) {
            if loss >= floor {
                if loss > var.loss {
                    let lowest = self.swap_above(loss);
                    excess += (loss - lowest) - (lowest - var.loss) * self.above.len() as f64;
                    if lowest > var.loss {
                        self.below.push(var);
                        var = Run { loss: lowest, count: 0 };
                    }
                    var.count += 1;
                } else if loss == var.loss {
                    var.count += 1;
                } else {
                    self.below.push(Run { loss, count: 1 });
                }
                if self.below.len() >= prune_at {
                    let places = final_above - self.above.len();
                    floor = self.prune(places);
                    prune_at = places * 3 / 2 + 8;
                }
            }
            if len == grows_at {
                self.above.push(Reverse(Run { loss: var.loss, count: 1 }));
                var.count -= 1;
                if var.count == 0 {
                    let next = self.pop_below();
                    excess += (var.loss - next.loss) * self.above.len() as f64;
                    var = next;
                }
                grows_at = next_growth(level, self.above.len());
            }
            visit(Prefix { len, var: var.loss, excess, reaching: self.above.len() + var.count });
        }
    }

    /// Adds `loss` to those above VaR and takes out the lowest.
    fn swap_above(&mut self, loss: f64) -> f64 {
        match self.above.peek_mut() {
            Some(mut lowest) if lowest.0.loss < loss => std::mem::replace(&mut lowest.0.loss, loss),
            _ => loss,
        }
    }

    fn pop_below(&mut self) -> Run {
        let mut run = self.below.pop().expect("a runner-up is kept for each place that the tail gains");
        while self.below.peek() == Some(&run) {
            run.count += self.below.pop().map_or(0, |equal| equal.count);
        }
        run
    }

    /// Drops the runners-up that cannot reach the tail's `places` to come, and returns the lowest loss that still can.
    fn prune(&mut self, places: usize) -> f64 {
        let mut runs = std::mem::take(&mut self.below).into_vec();
        let floor = runs.select_nth_unstable_by(places, |a, b| b.cmp(a)).1.loss;
        let count = runs.iter().filter(|run| run.loss == floor).map(|run| run.count).sum();
        runs.truncate(places);
        runs.retain(|run| run.loss > floor);
        runs.push(Run { loss: floor, count });
        self.below = runs.into();
        floor
    }
}

/// The shortest sample with more than `above` losses ranked above VaR.
fn next_growth(level: Level, above: usize) -> usize {
    let guess = ((above + 1) as f64 / level.tail()) as usize;
    (guess..).find(|&len| level.tail_len(len) > above + 1).expect("the tail grows with the sample")
}

/// Equal losses, ordered by their value alone.
#[derive(Debug, Clone, Copy)]
struct Run {
    loss: f64,
    count: usize,
}

impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.loss > other.loss).cmp(&(self.loss < other.loss))
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.loss == other.loss
    }
}

impl Eq for Run {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sim::Model;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn every_prefix_equals_a_direct_estimate(
            seed: u64,
            n in 1..400usize,
            p in prop::sample::select(vec![0.5, 0.55, 0.8, 0.9, 0.975, 0.99]),
            tick in prop::sample::select(vec![1e-9, 0.3, 2.0, 100.0]),
            drift in prop::sample::select(vec![-0.1, 0.0, 0.1]),
        ) {
            let level = Level::new(p).unwrap();
            let on_tick = |(loss, index): (f64, usize)| ((loss + drift * index as f64) / tick).round() * tick;
            let losses: Vec<f64> = Model::t4().start(seed).zip(0..n).map(on_tick).collect();
            let mut prefixes = Vec::new();
            Scanner::default().scan(losses.iter().copied(), level, |prefix| prefixes.push(prefix));
            prop_assert_eq!(prefixes.len(), n);
            for prefix in prefixes {
                let sample = &losses[..prefix.len];
                let direct = Risk::of(&mut sample.to_vec(), level).unwrap();
                prop_assert_eq!(prefix.var, direct.var);
                prop_assert!((prefix.risk(level).es - direct.es).abs() < 1e-10);
                prop_assert_eq!(prefix.reaching, sample.iter().filter(|&&loss| loss >= direct.var).count());
            }
        }
    }
}
