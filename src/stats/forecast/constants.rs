//! The forecast's tuned constants. `benches/forecast` holds the search that chose them.

/// A rate is the weight that an average gives its newest value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Constants {
    /// The rates of the fast, medium and slow filters.
    pub rates: [f64; 3],
    /// How much the filters of losses and of gains add for a move in their direction, and take off for one against it.
    pub direction: f64,
    /// The starting weights of the filters, in the order of [`Constants::filters`]. They sum to 1.
    pub weights: [f64; FILTERS],
    /// Over the count of losses, this is the rate at which the weights learn.
    pub learning: f64,
    /// The forecast's scale is the hypotenuse of the filters' blend and this share of the usual size.
    pub floor: f64,
    /// The share of the usual size in the scale of ES's excess over VaR, since jumps also come in calm times.
    pub jump_share: f64,
    /// The scale of Student's t that the histogram starts from, as a multiple of the forecast's scale.
    pub prior_scale: f64,
    /// How many losses that prior counts for.
    pub prior_losses: f64,
    /// How far one exception widens the forecast.
    pub correction_step: f64,
    /// The share of the correction that fades with each loss.
    pub correction_decay: f64,
    /// The rate of the filter that joins in when marks are seen, and its weight.
    pub marks_rate: f64,
    pub marks_weight: f64,
    /// That filter's direction, for a series whose weights lean wholly to losses.
    pub marks_direction: f64,
    /// How much less the close's direction counts in the other filters when marks are seen.
    pub marks_damping: f64,
}

pub const FILTERS: usize = 8;
/// The rate of the usual size and of the mean.
pub const USUAL_RATE: f64 = 0.0005;

impl Constants {
    pub const TUNED: Self = Self {
        rates: [0.42, 0.1, 0.04],
        direction: 3.2,
        weights: [0.125, 0.03, 0.025, 0.235, 0.05, 0.015, 0.14, 0.38],
        learning: 64.0,
        floor: 0.35,
        jump_share: 0.29,
        prior_scale: 0.86,
        prior_losses: 400.0,
        correction_step: 0.027,
        correction_decay: 0.003,
        marks_rate: 0.52,
        marks_weight: 0.25,
        marks_direction: 0.34,
        marks_damping: 0.29,
    };

    /// Each filter's rate and direction: three of any move, two each of losses and of gains, and the usual size.
    #[inline]
    pub fn filters(&self) -> ([f64; FILTERS], [f64; FILTERS]) {
        let ([fast, medium, slow], losses, gains) = (self.rates, self.direction, -self.direction);
        (
            [fast, medium, slow, medium, medium, slow, slow, USUAL_RATE],
            [0.0, 0.0, 0.0, losses, gains, losses, gains, 0.0],
        )
    }
}
