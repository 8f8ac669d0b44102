//! The bets on the layers of the ES score, and the other constants of the design.

use fearless_simd::{f32x8, prelude::*};

use super::layers::{LAYERS, Payoffs};

pub const BETS: usize = 8;
/// The first bets are on a rise, and the rest on a fall.
pub const RISES: usize = 5;

/// One number for each bet.
pub type Lanes = [f32; BETS];

#[derive(Clone, Copy)]
pub struct Bet {
    /// A bet returns 1 plus these times the layers' payoffs, before the odds make it fair.
    pub stakes: Payoffs,
    /// Its normalizer on independent losses.
    pub handicap: f32,
    /// How the normalizer grows with clustering of the level, the size and the upper side of the losses.
    pub sensitivity: [f32; 3],
    pub most_normalizer: f32,
}

pub struct Design {
    /// The chance of a loss above the bottom of each of the first three layers.
    pub tails: [f32; 3],
    /// How fast the weight of an autocorrelation falls with its lag, for the level, the size and the upper side.
    pub decays: [f32; 3],
    /// Where the size and the upper side of a loss are capped, in spans from the median to the third layer.
    pub size_limit: f32,
    pub upper_limit: f32,
    /// Slow clustering beyond this many times the quick clustering of size is drift, of which a share is discounted.
    pub slow_per_size: f32,
    pub drift_share: f32,
    /// Slow clustering beyond this, as intraday data has, raises every normalizer by a power of the excess.
    pub wander_from: f32,
    pub wander_power: f32,
    /// By how many standard deviations the ES score must have risen.
    pub confirmation: f32,
    pub bets: [Bet; BETS],
}

const fn bet(stakes: Payoffs, handicap: f32, sensitivity: [f32; 3], most_normalizer: f32) -> Bet {
    Bet { stakes, handicap, sensitivity, most_normalizer }
}

/// Chosen by a search for the least mean delay on the scorecard's changes and a few others, at the threshold that the
/// worst quiet model needs, with the S&P 500's crashes as a constraint. The thresholds must be simulated after a change.
pub const DESIGN: Design = Design {
    tails: [0.235, 0.032, 0.01],
    decays: [0.5, 0.78, 0.915],
    size_limit: 3.8,
    upper_limit: 1.1,
    slow_per_size: 4.5,
    drift_share: 0.5,
    wander_from: 10.0,
    wander_power: 0.5,
    confirmation: 1.4,
    bets: [
        // A modest rise in scale.
        bet([0.11, 4.0, 0.33, 0.07], 0.95, [0.7, 3.7, 3.0], 6.0),
        // A doubling.
        bet([1.6, 13.0, 24.0, 1.3], 1.08, [2.5, 1.2, 11.0], 4.1),
        // A shift.
        bet([2.1, 5.9, 11.0, 0.75], 1.2, [1.7, 0.05, 2.05], 8.0),
        // A heavier tail, and a crash.
        bet([0.16, 1.0, 44.0, 54.0], 1.22, [0.04, 1.7, 0.66], 3.1),
        bet([0.3, 1.9, 16.0, 74.0], 1.22, [0.06, 0.09, 1.65], 4.6),
        // Small to large falls.
        bet([-0.35, -0.35, -0.1, 0.0], 1.0, [0.4, 0.4, 0.35], 8.0),
        bet([-0.7, -0.2, -0.03, 0.0], 1.0, [0.4, 0.4, 0.35], 8.0),
        bet([-0.92, -0.04, 0.0, 0.0], 1.0, [0.4, 0.4, 0.35], 8.0),
    ],
};

/// By layer and then by bet.
const STAKES: [Lanes; LAYERS] = {
    let (mut stakes, mut cell) = ([[0.0; BETS]; LAYERS], 0);
    while cell < LAYERS * BETS {
        stakes[cell / BETS][cell % BETS] = DESIGN.bets[cell % BETS].stakes[cell / BETS];
        cell += 1;
    }
    stakes
};

#[inline(always)]
pub fn returns<S: Simd>(simd: S, payoffs: Payoffs) -> f32x8<S> {
    let mut won = [f32x8::splat(simd, 0.0); LAYERS];
    for layer in 0..LAYERS {
        won[layer] = f32x8::simd_from(simd, STAKES[layer]) * payoffs[layer];
    }
    (won[0] + 1.0 + won[1]) + (won[2] + won[3])
}

/// The factors that bring each bet's mean return over the reference to 1.
///
/// A bet on a rise pays for some tail even if the reference is too short or too flat to show any, or its wealth
/// would never drain.
#[inline(always)]
pub fn fair_odds(simd: impl Simd, mean_payoffs: Payoffs, reference: usize) -> Lanes {
    const LEAST: Payoffs = [0.02, 0.01, 0.005, 0.002];
    let floored: [f32; LAYERS] =
        std::array::from_fn(|layer| mean_payoffs[layer].max(LEAST[layer]).max(2.0 / reference as f32));
    let (rising, falling) = (returns(simd, floored).to_array(), returns(simd, mean_payoffs).to_array());
    std::array::from_fn(|lane| if lane < RISES { rising[lane] } else { falling[lane] }.recip())
}
