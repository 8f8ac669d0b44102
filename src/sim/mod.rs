//! Seeded models of losses, for the demo, the study, calibration, tests and benchmarks.

mod process;

pub use process::{Model, Noise, Process};

/// The generator behind every simulation. Its output for a seed is the same on every platform.
pub type Generator = rand_xoshiro::Xoshiro256PlusPlus;

pub fn generator(seed: u64) -> Generator {
    rand::SeedableRng::seed_from_u64(seed)
}
