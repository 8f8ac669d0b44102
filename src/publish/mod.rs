//! The engine's state and events, put into the forms that people and programs read.

mod book_summary;
pub mod book_view;
pub mod chart;
pub mod end_of_day;
mod estimates;
pub mod exposition;
pub mod findings;
pub mod html;
pub mod listing;
pub mod metrics;
pub mod status;
pub mod summary;
pub mod trouble_below;
pub mod view;
pub mod words;

pub use estimates::{Estimates, Rows, Selection};
use serde::Serialize;

use crate::engine::Event;

/// An event as one line of JSON, the same in a replay, the log, the journal and a topic.
pub fn event_line(event: &Event) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        event: &'a Event,
        message: String,
    }
    serde_json::to_string(&Line { event, message: words::describe(event) }).expect("an event's maps have text keys")
}
