//! The ES score cut into layers, as a reinsurer would cut it.
//!
//! A loss's excess over a quantile is the sum of what it pays into each layer above that quantile. A layer with a top
//! is far steadier than the whole excess, which one heavy-tailed loss can dominate.

use serde::{Deserialize, Serialize};
use wide::f32x4;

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
        let shares = (f32x4::splat(loss) - f32x4::from_array(self.bottoms)) * f32x4::from_array(self.per_width);
        shares.fast_max(f32x4::ZERO).fast_min(f32x4::from_array(LIMITS)).to_array()
    }

    /// Over `len` losses, of which `paying` has all that reach the lowest layer.
    pub fn mean_payoffs(&self, paying: impl Iterator<Item = f32>, len: usize) -> Payoffs {
        (paying.fold(f32x4::ZERO, |sums, loss| sums + f32x4::from_array(self.payoffs(loss))) / len as f32).to_array()
    }
}
