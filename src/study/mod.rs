//! The seeded simulation study behind the published coverage, size, power and delay figures.

mod table;

pub use table::Table;
