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

mod commands;
mod config;
mod cores;
mod daemon;
pub mod engine;
mod files;
mod groups;
mod positions_file;
mod publish;
pub mod record;
mod returns;
pub mod sim;
mod sources;
pub mod stats;
mod store;
mod study;
pub mod time;

pub use commands::run_command_line;
pub use returns::{Bar, DailyTime, Hours, Ratio, ReturnKind, Sampling, Side, Split};

/// What the project's own tests reach for. It may change at any time.
#[doc(hidden)]
pub mod internals {
    pub use crate::{
        config::{Config, Purpose, Server, Tls},
        files::read as read_files,
        publish::{chart, event_line, view::SeriesView},
        record::{
            decoder::{Decoder, Format},
            mapping::Mapping,
            options::{Origin, ReadOptions},
        },
        store::{Filter, Ledger, SharedJournal, Snapshot, StateDir, Store, format1, recover},
        study::{Effort, calibration, coverage, power, scorecard},
    };
}
