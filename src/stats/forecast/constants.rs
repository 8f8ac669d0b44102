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
    /// The rate, the direction and the weight of the filter that joins in when marks are seen.
    pub marks_filter: [f64; 3],
}

pub const FILTERS: usize = 8;
/// The rate of the usual size and of the mean.
pub const USUAL_RATE: f64 = 0.0005;

impl Constants {
    pub const TUNED: Self = Self {
        rates: [0.3, 0.1, 0.03],
        direction: 5.0,
        weights: [0.08, 0.035, 0.03, 0.23, 0.06, 0.01, 0.135, 0.42],
        learning: 64.0,
        floor: 0.46,
        jump_share: 0.21,
        prior_scale: 0.8,
        prior_losses: 700.0,
        correction_step: 0.03,
        correction_decay: 0.003,
        marks_filter: [0.4, 0.3, 0.4],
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
