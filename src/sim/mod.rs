//! Seeded models of losses, for the demo, the study, calibration, tests and benchmarks.

mod market;
mod process;
mod scenarios;

pub use market::Market;
pub use process::{Model, Noise, Process};
pub use scenarios::{CHANGE_AT, Change, Scenario, quiet_models};

/// The generator behind every simulation. Its output for a seed is the same on every platform.
pub type Generator = rand_xoshiro::Xoshiro256PlusPlus;

pub fn generator(seed: u64) -> Generator {
    rand::SeedableRng::seed_from_u64(seed)
}
