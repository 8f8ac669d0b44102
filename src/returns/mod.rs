//! From one series' records to its losses: ordering, bars, trading hours, gaps and suspect prices.

mod bars;
mod calendar;
mod guard;
mod pace;
mod sampler;
mod sampling;
mod split;

pub use calendar::{DailyReset, Hours, Session};
pub use guard::Jump;
pub use sampler::{Gap, Loss, Sampler, Step};
pub use sampling::{Bar, ReturnKind, Sampling, Side};
pub use split::{Split, split_like};

#[cfg(test)]
mod tests;
