//! The statistics. Everything here works in losses (positive when money is lost), does no I/O and reads no clock.

pub(crate) mod arithmetic;
pub mod backtest;
pub mod bands;
pub mod breadth;
pub mod detector;
pub mod estimate;
mod extremes;
pub mod forecast;
pub mod level;
pub mod prefix;
pub mod retro;
pub mod ring;
pub mod shape;
pub mod simulated;
pub mod window;

pub use estimate::Risk;
pub use level::Level;
