//! The bets on the layers of the ES score, and the other constants of the design.

use super::{
    dependence::MEASURES,
    layers::{LAYERS, Payoffs},
};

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
    pub decays: [f32; MEASURES],
    pub size_limit: f32,
    pub upper_limit: f32,
    pub wander_from: f32,
    pub wander_power: f32,
    /// By how many standard deviations the ES score must have risen.
    pub confirmation: f32,
    pub bets: [Bet; BETS],
}

const fn bet(stakes: Payoffs, handicap: f32, sensitivity: [f32; 3], most_normalizer: f32) -> Bet {
    Bet { stakes, handicap, sensitivity, most_normalizer }
}

pub const DESIGN: Design = Design {
    tails: [0.25, 0.1, 0.025],
    decays: [0.5, 0.9, 0.8, 0.0],
    size_limit: 1.2,
    upper_limit: 1.0,
    wander_from: 20.0,
    wander_power: 0.4,
    confirmation: 1.5,
    bets: [
        bet([0.2, 0.8, 1.0, 0.5], 1.0, [0.5, 0.8, 0.3], 6.0),
        bet([0.8, 2.0, 3.0, 1.5], 1.0, [0.5, 0.7, 0.3], 6.0),
        bet([0.8, 3.0, 10.0, 10.0], 1.1, [0.4, 0.6, 0.3], 3.0),
        bet([0.02, 0.2, 3.0, 3.0], 1.0, [0.2, 0.5, 0.3], 3.0),
        bet([0.2, 1.0, 10.0, 30.0], 1.2, [0.2, 0.4, 0.3], 1.8),
        bet([-0.25, -0.3, -0.15, 0.0], 1.0, [0.4, 0.5, 0.0], 8.0),
        bet([-0.55, -0.3, -0.08, 0.0], 1.0, [0.4, 0.5, 0.0], 8.0),
        bet([-0.85, -0.1, 0.0, 0.0], 1.0, [0.4, 0.5, 0.0], 8.0),
    ],
};

#[inline(always)]
pub fn returns(payoffs: Payoffs) -> Lanes {
    let stake = |lane: usize, layer: usize| DESIGN.bets[lane].stakes[layer] * payoffs[layer];
    std::array::from_fn(|lane| (1.0 + stake(lane, 0) + stake(lane, 1)) + (stake(lane, 2) + stake(lane, 3)))
}

/// The factors that bring each bet's mean return over the reference to 1.
///
/// A bet on a rise pays for some tail even if the reference shows none, or its wealth would never drain.
pub fn fair_odds(mean_payoffs: Payoffs) -> Lanes {
    const LEAST: Payoffs = [0.02, 0.01, 0.005, 0.002];
    let floored: [f32; LAYERS] = std::array::from_fn(|layer| mean_payoffs[layer].max(LEAST[layer]));
    let (rising, falling) = (returns(floored), returns(mean_payoffs));
    std::array::from_fn(|lane| if lane < RISES { rising[lane] } else { falling[lane] }.recip())
}
