//! The mean and the scale of the next loss.

use serde::{Deserialize, Serialize};

use super::{Constants, LEAST_MOVE, Marks, constants::USUAL_RATE, filters::Filters, marks::MarksRatio};
use crate::stats::{
    Risk,
    arithmetic::{larger, smaller, within},
};

/// A move counts as at most this many times the blend, or twice the peak if that is more.
const CAP: f64 = 8.0;
/// The share of the peak that is left after each loss. Jumps that come once in 70 losses end up counting in full.
const PEAK_MEMORY: f64 = 0.99;
/// The mean counts once its square is this many times the squared usual size over the count: about 2.5 standard errors.
const MEAN_EVIDENCE: f64 = 10.0;
/// A median of a few moves is below their mean and may be far off, so the scale starts this many times higher.
const OPENING_MARGIN: f64 = 1.7;
/// How much trust in marks is lost with each period that has none.
const TRUST_DECAY: f64 = 0.2;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scale {
    filters: Filters,
    /// The part of `mean` that stands out of its noise.
    centre: f64,
    /// What multiplies a standardized VaR, and what multiplies ES's excess over it.
    var_scale: f64,
    excess_scale: f64,
    mean: f64,
    /// The largest recent move, fading.
    peak: f64,
    count: u64,
    marks_filter: f64,
    marks_trust: f64,
    marks_ratio: MarksRatio,
}

impl Scale {
    /// From the first few losses. The scale is zero if there is only one.
    pub fn start(constants: &Constants, losses: &[f64]) -> Self {
        let mean = median(losses.to_vec());
        let sizes = losses.iter().map(|loss| (loss - mean).abs());
        let moves: Vec<f64> = sizes.filter(|&size| size > LEAST_MOVE / 2.0).collect();
        let size = OPENING_MARGIN * moves.len() as f64 / losses.len() as f64 * median(moves);
        let mut scale =
            Self { filters: Filters::new(constants, size), mean, count: losses.len() as u64, ..Self::default() };
        scale.settle(constants, 1.0 / losses.len() as f64);
        scale
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// The loss in the unit of the histogram. The cap is wider here, since the far tail is what the histogram is for.
    #[inline]
    pub fn standardize(&self, loss: f64) -> f64 {
        smaller(loss - self.centre, 2.0 * self.cap()) / self.var_scale
    }

    /// How far the loss is from the centre, if that is far beyond the present scale.
    pub fn jump(&self, loss: f64) -> Option<f64> {
        Some(loss - self.centre).filter(|&size| size > CAP * self.filters.blend())
    }

    pub fn centre(&self) -> f64 {
        self.centre
    }

    /// The risk in the unit of the losses, from a standardized VaR and ES's excess over it.
    #[inline]
    pub fn risk(&self, var: f64, excess: f64) -> Risk {
        let var = self.centre + self.var_scale * var;
        Risk { var, es: var + self.excess_scale * excess }
    }

    #[inline]
    pub fn observe(&mut self, constants: &Constants, loss: f64, marks: Marks) {
        self.count += 1;
        let (cap, even_rate) = (self.cap(), 1.0 / self.count as f64);
        let change = within(loss - self.centre, cap);
        self.mean += larger(even_rate, USUAL_RATE) * within(loss - self.mean, cap);

        let (size, directed) = if marks.count > 1 || self.marks_trust > 0.0 {
            self.observe_marks(constants, change, marks)
        } else {
            (change.abs(), change)
        };
        self.filters.observe(constants, size, directed, even_rate);
        self.peak = larger(PEAK_MEMORY * self.peak, change.abs());
        self.settle(constants, even_rate);
    }

    /// Updates the marks' own filter, and returns the size and the change that the others should see.
    fn observe_marks(&mut self, constants: &Constants, change: f64, marks: Marks) -> (f64, f64) {
        let (blend, trust, mut size) = (self.filters.blend(), marks.trust(), change.abs());
        if trust > 0.0 {
            let marks_size = marks.size(change).min(self.cap());
            size += trust * (self.marks_ratio.observe(size / blend, marks_size / blend) * marks_size - size);
        }
        let before = if self.marks_trust > 0.0 { self.marks_filter } else { blend };
        let directed = size + constants.marks_direction * self.filters.lean() * change;
        self.marks_filter = (before + constants.marks_rate * (directed - before)).max(0.0);
        self.marks_trust = trust.max(self.marks_trust - TRUST_DECAY);
        (size, change * (1.0 - trust * constants.marks_damping))
    }

    fn cap(&self) -> f64 {
        larger(CAP * self.filters.blend(), 2.0 * self.peak)
    }

    /// Works out the centre and the scales. `even_rate` is one over the count.
    #[inline]
    fn settle(&mut self, constants: &Constants, even_rate: f64) {
        let usual = self.filters.usual();
        let noise = MEAN_EVIDENCE * usual * usual * larger(even_rate, USUAL_RATE / 2.0);
        self.centre = if self.mean * self.mean > noise { self.mean - noise / self.mean } else { 0.0 };

        let floor = constants.floor * usual;
        let mut scale = (self.filters.blend().powi(2) + floor * floor).sqrt();
        if self.marks_trust > 0.0 {
            scale += self.marks_trust * constants.marks_weight * (self.marks_filter - scale);
        }
        self.var_scale = constants.prior_scale * scale;
        self.excess_scale = constants.prior_scale * (scale + constants.jump_share * (usual - scale));
    }
}

/// Zero if there are no values. Of two middle values it takes the lower.
fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}
