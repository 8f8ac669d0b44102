//! All the figures at the end of a replay, as one JSON document.

use serde::Serialize;

use super::{book_view::BookView, view::SeriesView};
use crate::{
    engine::{BreadthEvidence, Engine},
    time::Time,
};

/// Each series and book is as the API gives it.
#[derive(Debug, Serialize)]
pub struct EndOfDay {
    /// The time of the latest record.
    time: Option<Time>,
    books: Vec<BookView>,
    series: Vec<SeriesView>,
    /// The market-wide findings that stand, at most one for each horizon.
    breadth: Vec<BreadthEvidence>,
}

impl EndOfDay {
    pub fn of(engine: &Engine) -> Self {
        let instruments = engine.roster().all().iter().filter(|series| !series.is_book());
        let mut series: Vec<_> = instruments.map(|series| SeriesView::of(series, None)).collect();
        series.sort_by(|left, right| left.series.cmp(&right.series));
        let exposures = engine.books().iter().filter_map(|book| engine.exposure(book.name()));
        Self {
            time: series.iter().filter_map(|view| view.last_time).max(),
            books: exposures.map(|exposure| BookView::of(&exposure, None)).collect(),
            series,
            breadth: engine.fleets().iter().filter_map(|fleet| fleet.finding(Time::MAX).cloned()).collect(),
        }
    }
}
