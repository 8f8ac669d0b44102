//! Quiet fleets of correlated series. `benches/forecast` shares this file.
//!
//! A series' loss is a common factor plus noise of its own. Given the factor, the count beyond VaR is binomial, so a
//! fleet of any size costs the same. All series use the rolling figures of the first, which overstates how much their
//! errors have in common.

use rand_distr::{Binomial, ChiSquared, Distribution};
use statrs::distribution::{ContinuousCDF, Normal};
use tailwatch::{
    sim::{Noise, generator},
    stats::{
        Level,
        breadth::{Breadth, Turn},
    },
};

use super::scoring::rolling;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tails {
    Normal,
    /// The factor and each series' own noise are Student's t with 4 degrees of freedom.
    StudentFactor,
    /// Multivariate t with 4 degrees of freedom: one random scale multiplies all of a period's losses.
    JointStudent,
}

pub struct Fleet {
    /// For each period, a series' chance of a loss beyond VaR, and of a shock.
    chances: Vec<[f64; 2]>,
    seed: u64,
}

impl Fleet {
    pub fn new(tails: Tails, correlation: f64, periods: usize, seed: u64) -> Self {
        let (mut random, mixing) = (generator(seed), ChiSquared::new(4.0f64).unwrap());
        let noise = if tails == Tails::StudentFactor { Noise::unscaled_student(4.0) } else { Noise::Normal };
        let draw = |_| {
            let scale = if tails == Tails::JointStudent { 2.0 / mixing.sample(&mut random).sqrt() } else { 1.0 };
            let (common, own) =
                (scale * correlation.sqrt() * noise.draw(&mut random), scale * (1.0 - correlation).sqrt());
            ((common, own), common + own * noise.draw(&mut random))
        };
        let (parts, losses): (Vec<(f64, f64)>, Vec<f64>) = (0..periods + 250).map(draw).unzip();
        let above = |value: f64| match tails {
            Tails::StudentFactor => {
                let sine = value / value.hypot(2.0);
                (0.5 - 0.25 * sine * (3.0 - sine * sine)).clamp(0.0, 1.0)
            }
            _ => Normal::standard().sf(value),
        };
        let periods = parts.into_iter().zip(rolling(&losses, Level::DEFAULT)).skip(250);
        let chances =
            periods.map(|((common, own), risk)| [risk.var, 2.5 * risk.es].map(|bar| above((bar - common) / own)));
        Self { chances: chances.collect(), seed }
    }

    /// How many findings begin in a fleet of `size`, with or without those that shocks begin at once.
    pub fn findings(&self, size: u32, with_shocks: bool) -> usize {
        let (mut random, mut breadth) = (generator(!self.seed), Breadth::default());
        let mut count = |chance: f64| Binomial::new(size.into(), chance).unwrap().sample(&mut random) as u32;
        let begins = |&&[beyond, shock]: &&[f64; 2]| {
            let shocked = if with_shocks { count(shock) } else { 0 };
            breadth.observe(count(beyond), size, shocked, Level::DEFAULT.tail()) == Some(Turn::Began)
        };
        self.chances.iter().filter(begins).count()
    }
}
