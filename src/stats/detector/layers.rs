//! The ES score cut into layers, as a reinsurer would cut it.
//!
//! A loss's excess over a quantile is the sum of what it pays into each layer above that quantile. A layer with a top
//! is far steadier than the whole excess, which one heavy-tailed loss can dominate.

use serde::{Deserialize, Serialize};

pub const LAYERS: usize = 4;

/// What a loss pays into each layer, as a share of the layer's width.
pub type Payoffs = [f32; LAYERS];

/// The top layer pays beyond its width, up to this.
const LIMITS: Payoffs = [1.0, 1.0, 1.0, 8.0];

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Layers {
    bottoms: [f32; LAYERS],
    per_width: [f32; LAYERS],
}

impl Layers {
    /// A layer of no width pays in full for any loss above it.
    pub fn new(bottoms: [f32; LAYERS], widths: [f32; LAYERS]) -> Self {
        Self { bottoms, per_width: widths.map(|width| width.recip().min(f32::MAX)) }
    }

    #[inline(always)]
    pub fn payoffs(&self, loss: f32) -> Payoffs {
        std::array::from_fn(|layer| {
            let share = (loss - self.bottoms[layer]) * self.per_width[layer];
            let share = if share > 0.0 { share } else { 0.0 };
            if share < LIMITS[layer] { share } else { LIMITS[layer] }
        })
    }

    pub fn mean_payoffs(&self, losses: &[f32]) -> Payoffs {
        let mut sums = [0.0; LAYERS];
        for &loss in losses {
            let payoffs = self.payoffs(loss);
            sums = std::array::from_fn(|layer| sums[layer] + payoffs[layer]);
        }
        sums.map(|sum| sum / losses.len() as f32)
    }
}
