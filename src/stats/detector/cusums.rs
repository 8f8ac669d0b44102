//! The CUSUMs, and how they are fitted to a reference.

use serde::{Deserialize, Serialize};

use super::{Direction, clustering::Clustering, design::Design, scores::Scores, spread::Spread};
use crate::stats::{
    Level,
    arithmetic::{larger, mean, smaller},
};

/// The usual scores and deviation are taken to be nearly those of normal losses at least. A reference that is too short
/// or too flat to show a tail would otherwise leave sums that never drain.
const LEAST_LOSS_SCORE: f32 = 0.05;
const LEAST_TAIL_SCORE: f32 = 0.003;
const LEAST_SIZE_DEVIATION: f32 = 0.7;
/// Most references of the quiet GARCH models cluster less than this.
const QUIET_CLUSTERING: f32 = 0.6;
/// A fall is a loss score below this share of the usual.
const FALL_ALLOWANCE: f32 = 0.5;
const MOST_FALL_NORMALIZER: f32 = 2.0;
/// The end of a chance burst looks like a fall, so one needs more evidence after a break.
const LEAST_FALL_BAR_AFTER_BREAK: f32 = 1.5;

/// Page's cumulative sum of a score less an allowance. It never goes below zero, and is counted in bars.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Cusum {
    sum: f32,
    allowance: f32,
    /// Zero until it is fitted.
    per_bar: f32,
}

impl Cusum {
    fn add(&mut self, score: f32) -> f32 {
        self.sum = larger(self.sum + (score - self.allowance) * self.per_bar, 0.0);
        self.sum
    }

    /// Sets the terms for the scores to come, and keeps the evidence so far.
    fn set(&mut self, allowance: f32, bar: f32) {
        (self.allowance, self.per_bar) = (allowance, bar.recip());
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Cusums {
    pub scores: Scores,
    /// The same as `scores`, except after a rise.
    crisis_scores: Scores,
    /// For moves that grow threefold or more within weeks.
    crisis: Cusum,
    /// For a smaller and lasting rise in the size of all moves.
    size: Cusum,
    /// Gains count in the two above, so they are held down to this sum of the losses alone.
    support: Cusum,
    /// For a shift toward losses.
    loss: Cusum,
    /// For a heavier tail.
    tail: Cusum,
    fall: Cusum,
    /// The mean ES score of the reference, at the series' own level.
    pub usual_own_tail: f32,
    /// Whether the reference clusters so strongly that its spread depends much on where it begins.
    pub has_regimes: bool,
}

impl Cusums {
    /// Takes a loss, and returns the statistics of a rise and of a fall.
    #[inline]
    pub fn add(&mut self, design: &Design, loss: f32) -> [f32; 2] {
        self.crisis.sum *= 1.0 - design.crisis_discount;
        let crisis = self.crisis.add(self.crisis_scores.crisis(design, loss));
        let both_sides = larger(crisis, self.size.add(self.scores.size(loss)));
        let loss_score = self.scores.loss(design, loss);
        let losses_alone = larger(self.loss.add(loss_score), self.tail.add(self.scores.tail(design, loss)));
        [larger(smaller(both_sides, self.support.add(loss_score)), losses_alone), self.fall.add(-loss_score)]
    }

    pub fn crisis_sum(&self) -> f32 {
        self.crisis.sum
    }

    /// The statistic of a rise that owes nothing to gains.
    pub fn of_losses_alone(&self) -> f32 {
        larger(self.loss.sum, self.tail.sum)
    }

    /// Cuts the evidence for a change in `direction` down to `most`.
    pub fn limit(&mut self, direction: Direction, most: f32) {
        let Self { crisis, size, support, loss, tail, fall, .. } = self;
        let limit = |cusum: &mut Cusum| cusum.sum = smaller(cusum.sum, most);
        match direction {
            Direction::Up => [crisis, size, support, loss, tail].into_iter().for_each(limit),
            Direction::Down => limit(fall),
        }
    }

    /// `change` is the direction of a break that is still within the `reference`, and the losses since its change.
    pub fn fit(&mut self, design: &Design, level: Level, reference: &[f32], change: Option<(Direction, &[f32])>) {
        let (spread, distances) = Spread::of(reference, None, level);
        self.scores = Scores::new(spread);
        self.crisis_scores = self.scores;
        let mut usual_loss = mean(reference, |loss| self.scores.loss(design, loss));
        let usual_tail = mean(reference, |loss| self.scores.tail(design, loss));
        self.usual_own_tail = mean(reference, |loss| self.scores.own_tail(loss));
        let mut fall_allowance = FALL_ALLOWANCE * usual_loss;

        if let Some((direction, losses)) = change {
            let (since, _) = Spread::of(losses, Some(spread.centre), level);
            self.scores = Scores::new(spread.after(direction, since, 0.0));
            self.crisis_scores = Scores::new(spread.after(direction, since, design.overlooked_rise));
            let recent_loss = mean(losses, |loss| self.scores.loss(design, loss));
            fall_allowance = match direction {
                Direction::Up => smaller(fall_allowance, FALL_ALLOWANCE * recent_loss),
                Direction::Down => 0.0,
            };
            usual_loss = larger(usual_loss, recent_loss);
        }

        let Clustering { of_sizes, autocorrelation, wandering } = Clustering::of(&distances);
        self.has_regimes = of_sizes > QUIET_CLUSTERING;
        let clustered = |slope: f32| smaller(1.0 + slope * of_sizes, design.most_normalizer);
        // The tail's normalizer has a low cap, so wandering counts twice in it.
        let tail_clustered = smaller(clustered(design.clustering_slope), design.most_tail_normalizer) * wandering;
        let normalizer = |clustered: f32| (clustered + design.autocorrelation_slope * autocorrelation) * wandering;
        let deviation = larger(spread.size_deviation, LEAST_SIZE_DEVIATION);
        // A reference understates the scores to come by about one loss's worth, as its own VaR was fitted to it.
        let one_loss = (reference.len() as f32).recip();
        let loss_allowance = design.loss_allowance * larger(usual_loss, LEAST_LOSS_SCORE + one_loss);
        // The bar of a crisis is set for the quiet models' clustering already. More than theirs marks a daily market
        // with regimes, whose usual size past crises have raised, and where a desk wants to hear of the next.
        let regimes = if wandering > 1.0 { 0.0 } else { (of_sizes - QUIET_CLUSTERING).clamp(0.0, 1.0) };
        let relief = 1.0 + design.regime_relief * regimes;
        self.crisis.set(design.crisis_allowance, design.crisis_bar * normalizer(1.0) / relief);
        self.size.set(
            1.0 + design.size_allowance * deviation,
            design.size_bar * deviation * clustered(design.clustering_slope) * wandering,
        );
        self.support.set(loss_allowance, design.support_bar);
        self.loss.set(loss_allowance, design.loss_bar * normalizer(clustered(design.loss_clustering_slope)));
        self.tail.set(
            design.tail_allowance * larger(usual_tail, larger(LEAST_TAIL_SCORE, one_loss)),
            design.tail_bar * normalizer(tail_clustered),
        );
        // A rise within the reference looks like strong clustering, and must not hide the fall that ends it.
        let fall_bar = match change {
            Some(_) => larger(self.fall.per_bar.recip(), LEAST_FALL_BAR_AFTER_BREAK),
            None => normalizer(smaller(1.0 + of_sizes, MOST_FALL_NORMALIZER)) * wandering,
        };
        self.fall.set(-fall_allowance, fall_bar);
    }
}
