//! The constants of the detector that were searched for.

/// Distances are from the centre of the reference. A *size* is a distance in either direction over the usual one, and
/// a *depth* is a loss's distance over that of the 97.5% VaR. A *bar* is the sum that makes a break at a threshold of 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Design {
    /// How much a gain counts toward a crisis, beside a loss of the same size.
    pub crisis_gain_weight: f32,
    /// The most that the size of one move counts toward a crisis.
    pub crisis_cap: f32,
    /// What a loss beyond VaR adds to its size.
    pub crisis_exception_bonus: f32,
    pub crisis_allowance: f32,
    /// The share of the crisis sum that is forgotten at each loss.
    pub crisis_discount: f32,
    pub crisis_bar: f32,
    /// How far that bar is lowered for a market that has regimes.
    pub regime_relief: f32,
    /// In standard deviations of the size, as is its bar.
    pub size_allowance: f32,
    pub size_bar: f32,
    /// The depth at which the loss score starts, and the most that it counts.
    pub loss_start: f32,
    pub loss_cap: f32,
    /// In usual loss scores.
    pub loss_allowance: f32,
    pub loss_bar: f32,
    /// The sum of loss scores without which gains are no evidence.
    pub support_bar: f32,
    /// The most that the excess over VaR counts.
    pub tail_cap: f32,
    /// In usual tail scores.
    pub tail_allowance: f32,
    pub tail_bar: f32,
    /// How fast the bars of the size and the tail, and that of the losses, grow with clustering.
    pub clustering_slope: f32,
    pub loss_clustering_slope: f32,
    /// How far they grow, and how far the tail's does.
    pub most_normalizer: f32,
    pub most_tail_normalizer: f32,
    /// How fast bars grow with the correlation of each loss with the one before.
    pub autocorrelation_slope: f32,
    /// After a rise, the crisis score overlooks this much of it, in usual sizes, so that a worse turn is still seen.
    pub overlooked_rise: f32,
    /// After a break the threshold is raised by this many losses over the number seen since the change.
    pub caution: f32,
}

/// `tailwatch calibrate design` searches on from these. The thresholds must be simulated again after a change.
pub const DESIGN: Design = Design {
    crisis_gain_weight: 0.84,
    crisis_cap: 7.0,
    crisis_exception_bonus: 2.4,
    crisis_allowance: 0.88,
    crisis_discount: 0.062,
    crisis_bar: 34.0,
    regime_relief: 0.2,
    size_allowance: 0.32,
    size_bar: 24.0,
    loss_start: 0.4,
    loss_cap: 0.85,
    loss_allowance: 2.0,
    loss_bar: 4.2,
    support_bar: 2.2,
    tail_cap: 0.75,
    tail_allowance: 2.9,
    tail_bar: 2.45,
    clustering_slope: 13.0,
    loss_clustering_slope: 40.0,
    most_normalizer: 7.0,
    most_tail_normalizer: 2.2,
    autocorrelation_slope: 1.3,
    overlooked_rise: 0.6,
    caution: 28.0,
};

impl Design {
    /// Every constant, for the search.
    pub fn constants(&mut self) -> [&mut f32; 24] {
        [
            &mut self.crisis_gain_weight,
            &mut self.crisis_cap,
            &mut self.crisis_exception_bonus,
            &mut self.crisis_allowance,
            &mut self.crisis_discount,
            &mut self.crisis_bar,
            &mut self.regime_relief,
            &mut self.size_allowance,
            &mut self.size_bar,
            &mut self.loss_start,
            &mut self.loss_cap,
            &mut self.loss_allowance,
            &mut self.loss_bar,
            &mut self.support_bar,
            &mut self.tail_cap,
            &mut self.tail_allowance,
            &mut self.tail_bar,
            &mut self.clustering_slope,
            &mut self.loss_clustering_slope,
            &mut self.most_normalizer,
            &mut self.most_tail_normalizer,
            &mut self.autocorrelation_slope,
            &mut self.overlooked_rise,
            &mut self.caution,
        ]
    }
}
