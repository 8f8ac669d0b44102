//! The ES score cut into layers, as a reinsurer would cut it.
//!
//! A loss's excess over a quantile is the sum of what it pays into each layer above that quantile. A layer with a top
//! is far steadier than the whole excess, which one heavy-tailed loss can dominate.

use fearless_simd::{f32x4, prelude::*};
use serde::{Deserialize, Serialize};

use super::pool::Pool;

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
    pub fn payoffs(&self, simd: impl Simd, loss: f32) -> Payoffs {
        payoff(f32x4::splat(simd, loss), self.bottoms, self.per_width, LIMITS).to_array()
    }

    /// Over `len` losses, of which `paying` has all that reach the lowest layer.
    #[inline(always)]
    pub fn mean_payoffs(&self, simd: impl Simd, paying: &Pool, len: usize) -> Payoffs {
        let mut means = [0.0; LAYERS];
        for (layer, mean) in means.iter_mut().enumerate() {
            let (bottom, per_width, limit) = (self.bottoms[layer], self.per_width[layer], LIMITS[layer]);
            *mean = paying.sum(
                simd,
                #[inline(always)]
                |losses| payoff(losses, bottom, per_width, limit),
            ) / len as f32;
        }
        means
    }
}

/// Of one loss into each layer, or of many losses into one.
#[inline(always)]
fn payoff<S: Simd, V: SimdFloat<S, Element = f32>, T: SimdInto<V, S>>(loss: V, bottom: T, per_width: T, limit: T) -> V {
    let simd = loss.token();
    ((loss - bottom.simd_into(simd)) * per_width.simd_into(simd)).max(V::splat(simd, 0.0)).min(limit)
}
