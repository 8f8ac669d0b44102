//! Reading series and books.

use axum::{
    Json,
    extract::{Path, State},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use smol_str::SmolStr;

use super::{Daemon, Failure, extract::Query, lanes::Lane, off_thread};
use crate::{
    daemon::shared::Shared,
    publish::view::{self, SeriesView, Trouble},
    sources::now,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Part of the name, in either case.
    #[serde(default)]
    search: String,
    pub limit: Option<usize>,
}

/// The series that a search finds, worst first.
pub struct Ranking {
    /// Of all series.
    pub troubles: Vec<(Trouble, SmolStr)>,
    pub matching: usize,
    pub views: Vec<SeriesView>,
}

pub fn ranking(shared: &Shared, Search { search, limit }: Search) -> Ranking {
    let (now, search) = (Some(now()), search.trim().to_lowercase());
    let parts = shared.read_series(|chunk| {
        chunk.iter().map(|series| (Trouble::of(series, now), series.track().name().clone())).collect::<Vec<_>>()
    });
    let mut troubles = parts.concat();
    view::rank(&mut troubles);
    let names: Vec<_> = troubles
        .iter()
        .map(|entry| &entry.1)
        .filter(|name| search.is_empty() || name.to_lowercase().contains(&search))
        .collect();
    let shown = names.iter().take(limit.unwrap_or(usize::MAX)).filter_map(|name| shared.series(name));
    let views = shown.map(|series| SeriesView::of(&series, now)).collect();
    Ranking { matching: names.len(), views, troubles }
}

pub async fn list(State(shared): Daemon, Query(search): Query<Search>) -> Result<Response, Failure> {
    // A list of every series is several times the size of a scrape while it is made.
    static LISTS: Lane = Lane::new(1, 32, "lists of series");
    LISTS.run(move || Json(ranking(&shared, search).views).into_response()).await
}

pub async fn one(State(shared): Daemon, Path(name): Path<String>) -> Result<Json<SeriesView>, Failure> {
    off_thread(move || {
        let series = shared.series(&name).ok_or_else(|| Failure::not_found("series", &name))?;
        Ok(Json(SeriesView::of(&series, Some(now()))))
    })
    .await
}
