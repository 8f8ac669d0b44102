//! Live tail-risk surveillance: rolling Value-at-Risk and Expected Shortfall with confidence bands,
//! and an online detector for breaks in Expected Shortfall.
//!
//! The [`engine`] does no I/O and reads no clock, so it embeds anywhere:
//!
//! ```
//! use tailwatch::{
//!     engine::{Engine, Rules},
//!     record::{Batch, Kind, Record},
//!     sim::Model,
//!     time::{Span, Time},
//! };
//!
//! // Daily returns whose volatility triples on day 1,200.
//! let mut batch = Batch::default();
//! for (day, noise) in (0..1300).zip(Model::t4().start(1)) {
//!     let value = noise * if day < 1200 { 0.01 } else { 0.03 };
//!     let time = Some(Time(0) + Span::DAY.times(day));
//!     batch.push(Record { series: "SPY", time, kind: Kind::Return, value, line: 0 });
//! }
//!
//! let (mut engine, mut events) = (Engine::new(Rules::default()), Vec::new());
//! engine.ingest(&batch, &mut events);
//! assert!(events.iter().any(|event| event.detail.name() == "es_break" && event.observation > 1200));
//!
//! let track = engine.roster().get("SPY").unwrap().track();
//! let monitor = &track.monitors()[0];
//! let (risk, bands) = (monitor.risk().unwrap(), track.bands(monitor).unwrap());
//! assert!(bands.es.lower < risk.es && risk.es < bands.es.upper);
//! ```

pub mod commands;
pub mod config;
pub mod daemon;
pub mod engine;
pub mod files;
mod positions_file;
pub mod publish;
pub mod record;
pub mod returns;
pub mod sim;
pub mod sources;
pub mod stats;
pub mod store;
pub mod study;
pub mod time;
