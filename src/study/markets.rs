//! The alarm on real prices, scored against the episodes that hindsight finds in them.

use super::{Table, percent};

/// An episode is a span of losses that stands out from this many before it.
const PAST: usize = 1000;
const SPAN: usize = 20;
/// The 97.5% VaR of the past is the loss with this many above it.
const ABOVE_VAR: usize = 24;
/// A tail episode has this many losses beyond that VaR.
const EXCEPTIONS: usize = 7;
/// A scale episode has a mean size of this many times the past's, with each size capped.
const SCALE: f64 = 3.0;
const SIZE_CAP: f64 = 8.0;
/// A span that ends within this many losses of an episode belongs to it.
const APART: usize = 250;
/// An episode is caught by a rise within this many losses of its end.
const GRACE: usize = 40;
/// A series is scored if it has more losses than this.
pub const SHORTEST: usize = PAST + 400;

/// The index of the loss that completes each episode of a series.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Episodes {
    tail: Vec<usize>,
    scale: Vec<usize>,
    /// How many losses have a full past.
    watched: usize,
}

impl Episodes {
    /// `None` if the series is too short to score.
    pub fn find(losses: &[f64]) -> Option<Self> {
        if losses.len() <= SHORTEST {
            return None;
        }
        let mut found = Self { watched: losses.len() - PAST, ..Self::default() };
        let mut sorted = losses[..PAST].to_vec();
        sorted.sort_by(f64::total_cmp);
        let mut total_size: f64 = sorted.iter().map(|loss| loss.abs()).sum();
        for (start, span) in losses[..losses.len() - GRACE].windows(SPAN).enumerate().skip(PAST) {
            let (var, size, end) = (sorted[PAST - 1 - ABOVE_VAR], total_size / PAST as f64, start + SPAN - 1);
            let is_tail = span.iter().filter(|&&loss| loss > var).count() >= EXCEPTIONS;
            let capped: f64 = span.iter().map(|loss| loss.abs().min(SIZE_CAP * size)).sum();
            let is_scale = size > 0.0 && capped >= SCALE * size * SPAN as f64;
            for (ends, holds) in [(&mut found.tail, is_tail), (&mut found.scale, is_scale)] {
                if holds && ends.last().is_none_or(|last| end - last > APART) {
                    ends.push(end);
                }
            }
            let (oldest, newest) = (losses[start - PAST], span[0]);
            sorted.remove(sorted.partition_point(|&loss| loss < oldest));
            sorted.insert(sorted.partition_point(|&loss| loss < newest), newest);
            total_size += newest.abs() - oldest.abs();
        }
        Some(found)
    }
}

/// How the episodes of one kind fared.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Outcomes {
    pub episodes: usize,
    pub caught: usize,
    pub in_time: usize,
}

impl Outcomes {
    /// The shares that were caught, and caught in time.
    pub fn shares(self) -> [f64; 2] {
        [self.caught, self.in_time].map(|count| count as f64 / self.episodes.max(1) as f64)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct MarketScore {
    pub series: usize,
    pub tail: Outcomes,
    pub scale: Outcomes,
    rises: usize,
    watched: usize,
}

impl MarketScore {
    /// Adds a series. `rises` are the indices of the losses that raised an upward break, in order.
    pub fn add(&mut self, episodes: &Episodes, rises: &[usize]) {
        self.series += 1;
        self.watched += episodes.watched;
        self.rises += rises.iter().filter(|&&rise| rise >= PAST).count();
        for (outcomes, ends) in [(&mut self.tail, &episodes.tail), (&mut self.scale, &episodes.scale)] {
            for &end in ends {
                let first = rises.iter().find(|&&rise| rise + GRACE > end);
                outcomes.episodes += 1;
                outcomes.caught += usize::from(first.is_some_and(|&rise| rise <= end + GRACE));
                outcomes.in_time += usize::from(first.is_some_and(|&rise| rise <= end));
            }
        }
    }

    pub fn rises_per_10_000(&self) -> f64 {
        1e4 * self.rises as f64 / self.watched as f64
    }

    pub fn table(&self) -> Table {
        let note = format!(
            "{} series. Upward breaks: {}, or {:.2} per 10,000 returns. A tail episode is {EXCEPTIONS} of {SPAN} returns \
             beyond the 97.5% VaR of the 1,000 before them, and a scale episode is {SPAN} that are {SCALE} times their mean \
             size. It is caught by a break within {GRACE} returns of its end, and in time by one that comes by its end.",
            self.series,
            self.rises,
            self.rises_per_10_000()
        );
        let mut table = Table::new("The alarm on these markets", note, ["Kind", "Episodes", "Caught", "In time"]);
        for (kind, outcomes) in [("Tail", self.tail), ("Scale", self.scale)] {
            let shares = outcomes.shares().map(|share| if outcomes.episodes > 0 { percent(share) } else { "-".into() });
            table.push(kind, [outcomes.episodes.to_string()].into_iter().chain(shares));
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Losses of size 1, of which one in twenty is a little larger, with `burst` from index 1200 on.
    fn with_burst(burst: &[f64]) -> Vec<f64> {
        let mut losses: Vec<f64> =
            (0..1500).map(|index| [1.0, -1.0][index % 2] + f64::from(index % 20 == 0) / 8.0).collect();
        losses[1200..][..burst.len()].copy_from_slice(burst);
        losses
    }

    #[test]
    fn an_episode_ends_at_the_loss_that_completes_it() {
        let ends = |burst: &[f64]| Episodes::find(&with_burst(burst)).map(|found| (found.tail, found.scale)).unwrap();
        assert_eq!(ends(&[2.0; 6]), (vec![], vec![]));
        assert_eq!(ends(&[2.0; 30]), (vec![1206], vec![]));
        assert_eq!(ends(&[-100.0; 30]), (vec![], vec![1205]));
        assert_eq!(Episodes::find(&[1.0; SHORTEST]), None);
    }

    #[test]
    fn only_a_rise_near_an_episode_catches_it() {
        let episodes = Episodes::find(&with_burst(&[2.0; 30])).unwrap();
        for (rise, shares) in
            [(1166, [0.0, 0.0]), (1167, [1.0, 1.0]), (1206, [1.0, 1.0]), (1246, [1.0, 0.0]), (1247, [0.0, 0.0])]
        {
            let mut score = MarketScore::default();
            score.add(&episodes, &[500, rise]);
            assert_eq!((score.tail.shares(), score.rises_per_10_000()), (shares, 20.0), "{rise}");
        }
    }
}
