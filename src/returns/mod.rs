//! From one series' records to its losses: ordering, periods and marks, trading hours, gaps and suspect records.

mod calendar;
pub mod facts;
mod guard;
mod pace;
mod periods;
mod sampler;
mod sampling;
mod split;
mod step;

pub use calendar::{DailyTime, Hours, Session};
pub use facts::Tick;
pub use pace::{is_daily, is_intraday, standard_length};
pub use periods::Calendar;
pub use sampler::Sampler;
pub use sampling::{Bar, ReturnKind, Sampling, Side};
pub use split::{Ratio, Split};
pub use step::{Gap, Jump, Loss, Notice, OpenLoss, Step};

#[cfg(test)]
mod tests;
