//! Stationary loss processes.

use rand::RngExt;
use rand_distr::{Distribution, StandardNormal, StudentT};

use super::{Generator, generator};

const BURN_IN: usize = 300;

/// The innovations that drive a model.
#[derive(Debug, Clone, Copy)]
pub enum Noise {
    Normal,
    Student {
        distribution: StudentT<f64>,
        scale: f64,
    },
    /// Log-normal, less its mean: a long tail of losses and a short one of gains.
    Skewed,
    /// Normal, with a loss of about five deviations added once in 200 draws.
    Jumpy,
}

impl Noise {
    /// Student t with unit variance. Needs more than 2 degrees of freedom.
    pub fn student(freedom: f64) -> Self {
        Self::scaled_student(freedom, ((freedom - 2.0) / freedom).sqrt())
    }

    pub fn unscaled_student(freedom: f64) -> Self {
        Self::scaled_student(freedom, 1.0)
    }

    fn scaled_student(freedom: f64, scale: f64) -> Self {
        let distribution = StudentT::new(freedom).expect("degrees of freedom are positive");
        Self::Student { distribution, scale }
    }

    pub fn draw(&self, generator: &mut Generator) -> f64 {
        match self {
            Self::Normal => StandardNormal.sample(generator),
            Self::Student { distribution, scale } => scale * distribution.sample(generator),
            Self::Skewed => (0.5 * Self::Normal.draw(generator)).exp() - 0.125f64.exp(),
            Self::Jumpy => {
                let jump = if generator.random_bool(0.005) { 5.0 + Self::Normal.draw(generator) } else { 0.0 };
                jump + Self::Normal.draw(generator)
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Model {
    Independent(Noise),
    /// Each loss is `memory` times the last one, plus noise.
    Autoregressive {
        memory: f64,
        noise: Noise,
    },
    /// The variance is `base`, plus `reaction` times the last squared loss, plus `memory` times the last variance.
    Garch {
        base: f64,
        reaction: f64,
        memory: f64,
        noise: Noise,
    },
    /// As `Garch` with unit variance, but a loss has `leverage` added to its `reaction`.
    AsymmetricGarch {
        reaction: f64,
        leverage: f64,
        memory: f64,
        noise: Noise,
    },
    /// The log of the variance is `memory` times its last value, plus normal noise of deviation `shock`.
    StochasticVolatility {
        memory: f64,
        shock: f64,
    },
    /// Independent losses, rounded to a multiple of `tick`.
    Rounded {
        tick: f64,
        noise: Noise,
    },
}

impl Model {
    pub fn normal() -> Self {
        Self::Independent(Noise::Normal)
    }

    pub fn t4() -> Self {
        Self::Independent(Noise::student(4.0))
    }

    pub fn t3() -> Self {
        Self::Independent(Noise::student(3.0))
    }

    pub fn ar() -> Self {
        Self::Autoregressive { memory: 0.5, noise: Noise::Normal }
    }

    pub fn arch() -> Self {
        Self::Garch { base: 1.0, reaction: 0.3, memory: 0.0, noise: Noise::Normal }
    }

    pub fn garch() -> Self {
        Self::Garch { base: 0.05, reaction: 0.05, memory: 0.9, noise: Noise::student(6.0) }
    }

    /// An endless series of losses, already past its burn-in.
    pub fn start(self, seed: u64) -> Process {
        let mut process = Process { model: self, generator: generator(seed), last: 0.0, variance: 1.0 };
        for _ in 0..BURN_IN {
            process.draw();
        }
        process
    }
}

/// A running model. Assigning to `model` changes the regime and keeps the state.
#[derive(Debug, Clone)]
pub struct Process {
    pub model: Model,
    generator: Generator,
    last: f64,
    variance: f64,
}

impl Process {
    pub fn draw(&mut self) -> f64 {
        self.last = match self.model {
            Model::Independent(noise) => noise.draw(&mut self.generator),
            Model::Autoregressive { memory, noise } => memory * self.last + noise.draw(&mut self.generator),
            Model::Garch { base, reaction, memory, noise } => {
                self.variance = base + reaction * self.last * self.last + memory * self.variance;
                self.variance.sqrt() * noise.draw(&mut self.generator)
            }
            Model::AsymmetricGarch { reaction, leverage, memory, noise } => {
                let base = 1.0 - memory - reaction - leverage / 2.0;
                let reaction = if self.last > 0.0 { reaction + leverage } else { reaction };
                self.variance = base + reaction * self.last * self.last + memory * self.variance;
                self.variance.sqrt() * noise.draw(&mut self.generator)
            }
            Model::StochasticVolatility { memory, shock } => {
                self.variance = (memory * self.variance.ln() + shock * Noise::Normal.draw(&mut self.generator)).exp();
                self.variance.sqrt() * Noise::Normal.draw(&mut self.generator)
            }
            Model::Rounded { tick, noise } => (noise.draw(&mut self.generator) / tick).round() * tick,
        };
        self.last
    }
}

impl Iterator for Process {
    type Item = f64;

    fn next(&mut self) -> Option<f64> {
        Some(self.draw())
    }
}
