//! Reading series and books.

use axum::{
    Json,
    extract::{Path, State},
    response::{IntoResponse, Response},
};

use super::{Daemon, Failure, extract::Query, lanes::Lane, off_thread};
use crate::{
    daemon::shared::Shared,
    publish::{
        listing::{Census, Search},
        view::SeriesView,
    },
    sources::now,
};

/// The count of all series, and the page of them that `search` asks for.
pub fn find(shared: &Shared, search: &Search) -> (Census, Vec<SeriesView>) {
    let now = now();
    let parts = shared.read_series(|chunk| search.census(chunk.iter().map(|series| &**series), now));
    let mut census = parts.into_iter().fold(Census::default(), Census::merge);
    let found = search.page(&mut census).into_iter().filter_map(|name| shared.series(&name));
    (census, found.map(|series| SeriesView::of(&series, Some(now))).collect())
}

pub async fn list(State(shared): Daemon, Query(search): Query<Search>) -> Result<Response, Failure> {
    // A list of every series is several times the size of a scrape while it is made.
    static LISTS: Lane = Lane::new(1, 32, "lists of series");
    let work = move || {
        let (census, views) = find(&shared, &search);
        ([("total-count", census.matching().to_string())], Json(views)).into_response()
    };
    LISTS.run(work).await
}

pub async fn one(State(shared): Daemon, Path(name): Path<String>) -> Result<Json<SeriesView>, Failure> {
    off_thread(move || {
        let series = shared.series(&name).ok_or_else(|| Failure::not_found("series", &name))?;
        Ok(Json(SeriesView::of(&series, Some(now()))))
    })
    .await
}
