//! A model's true VaR and ES, from one long run.

use super::Effort;
use crate::{
    sim::Model,
    stats::{Level, Risk},
};

/// Its error is small beside that of any sample studied.
pub fn truth(model: Model, level: Level) -> Risk {
    let draw = |seed| model.start(seed).take(250_000).collect::<Vec<f64>>();
    let mut losses = Effort { share: 1.0, seed: 0 }.repeat(16, "truth", draw).concat();
    Risk::of(&mut losses, level).expect("the run is not empty")
}
