//! The quiet series and the changes on which the detector is scored.

use rand::RngExt;

use super::{Model, Noise, generator};

/// A change comes after this many losses.
pub const CHANGE_AT: usize = 1250;

/// Stationary models, on all of which the false-alarm budget must hold. The scorecard's six come first.
pub fn quiet_models() -> Vec<(&'static str, Model)> {
    let asymmetric = |reaction, leverage, memory, noise| Model::AsymmetricGarch { reaction, leverage, memory, noise };
    vec![
        ("normal", Model::normal()),
        ("t4", Model::t4()),
        ("t3", Model::t3()),
        ("ar", Model::ar()),
        ("arch", Model::arch()),
        ("garch", Model::garch()),
        ("skewed", Model::Independent(Noise::Skewed)),
        ("rare jumps", Model::Independent(Noise::Jumpy)),
        ("coarse tick", Model::Rounded { tick: 1.0, noise: Noise::student(4.0) }),
        ("mild stochastic volatility", Model::StochasticVolatility { memory: 0.92, shock: 0.15 }),
        ("stochastic volatility", Model::StochasticVolatility { memory: 0.92, shock: 0.3 }),
        ("asymmetric garch, t6", asymmetric(0.02, 0.1, 0.85, Noise::student(6.0))),
        ("asymmetric garch, normal", asymmetric(0.0, 0.16, 0.84, Noise::Normal)),
    ]
}

/// What happens to a model's losses from the change on.
#[derive(Debug, Clone, Copy)]
pub enum Change {
    Scale(f64),
    Shift(f64),
    Model(Model),
    /// This much is added to a random 5% of the losses.
    Jumps(f64),
    /// Gains are scaled and losses are not, so ES stays as it was.
    Gains(f64),
}

#[derive(Debug, Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    pub model: Model,
    pub change: Change,
}

impl Scenario {
    /// The eight rises in ES of the scorecard.
    pub fn rises() -> [Self; 8] {
        let autoregressive = |freedom| Model::Autoregressive { memory: 0.5, noise: Noise::unscaled_student(freedom) };
        [
            ("normal × 1.5", Model::normal(), Change::Scale(1.5)),
            ("normal × 2", Model::normal(), Change::Scale(2.0)),
            ("t4 × 2", Model::t4(), Change::Scale(2.0)),
            ("t4 × 3", Model::t4(), Change::Scale(3.0)),
            ("garch × 2", Model::garch(), Change::Scale(2.0)),
            ("ar, t16.5 to t2.1", autoregressive(16.5), Change::Model(autoregressive(2.1))),
            ("arch + 1", Model::arch(), Change::Shift(1.0)),
            ("t4, 4 added to 5%", Model::t4(), Change::Jumps(4.0)),
        ]
        .map(|(name, model, change)| Self { name, model, change })
    }

    /// Rises of a crisis's size, on losses that cluster.
    pub fn crises() -> [Self; 2] {
        [("garch × 4", 4.0), ("garch × 6", 6.0)].map(|(name, factor)| Self {
            name,
            model: Model::garch(),
            change: Change::Scale(factor),
        })
    }

    /// Every series on which the false-alarm budget must hold: the quiet models, and those where only gains grow.
    pub fn quiet() -> Vec<Self> {
        let gains = [("t4 whose gains triple", Model::t4()), ("garch whose gains triple", Model::garch())]
            .map(|(name, model)| Self { name, model, change: Change::Gains(3.0) });
        quiet_models().into_iter().map(|(name, model)| Self::unchanged(name, model)).chain(gains).collect()
    }

    pub fn unchanged(name: &'static str, model: Model) -> Self {
        Self { name, model, change: Change::Shift(0.0) }
    }

    pub fn falls() -> [Self; 4] {
        [
            ("normal ÷ 2", Model::normal(), 2.0),
            ("t4 ÷ 2", Model::t4(), 2.0),
            ("t4 ÷ 3", Model::t4(), 3.0),
            ("garch ÷ 2", Model::garch(), 2.0),
        ]
        .map(|(name, model, divisor)| Self { name, model, change: Change::Scale(1.0 / divisor) })
    }

    /// An endless series that changes after [`CHANGE_AT`] losses.
    pub fn losses(self, seed: u64) -> impl Iterator<Item = f64> {
        let (mut process, mut chance) = (self.model.start(seed), generator(!seed));
        (0..).map(move |index| match self.change {
            _ if index < CHANGE_AT => process.draw(),
            Change::Scale(factor) => factor * process.draw(),
            Change::Shift(shift) => shift + process.draw(),
            Change::Model(model) => {
                process.model = model;
                process.draw()
            }
            Change::Jumps(size) => process.draw() + if chance.random_bool(0.05) { size } else { 0.0 },
            Change::Gains(factor) => {
                let loss = process.draw();
                if loss < 0.0 { factor * loss } else { loss }
            }
        })
    }
}
