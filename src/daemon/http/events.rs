//! `GET /api/v1/events`, and one event by its id.

use axum::{
    extract::{Path, State},
    response::IntoResponse,
};
use serde::Deserialize;

use super::{Daemon, Failure, extract::Query, lanes::Lane};
use crate::{
    daemon::shared::Shared,
    store::{Filter, Page, check_kind},
    time::{End, Time},
};

const DEFAULT_LIMIT: usize = 10_000;
const MAX_LIMIT: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventQuery {
    series: Option<String>,
    /// Separated by commas.
    #[serde(alias = "event")]
    kind: Option<String>,
    from: Option<Time>,
    to: Option<End>,
    cursor: Option<u64>,
    order: Option<Order>,
    limit: Option<std::num::NonZeroUsize>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    Oldest,
    Newest,
}

pub async fn list(State(shared): Daemon, Query(query): Query<EventQuery>) -> Result<impl IntoResponse, Failure> {
    let filter = Filter {
        series: query.series,
        kinds: kinds(query.kind)?,
        from: query.from,
        to: query.to.map(|end| end.0),
        cursor: query.cursor,
        newest_first: query.order == Some(Order::Newest),
        limit: query.limit.map_or(DEFAULT_LIMIT, usize::from).min(MAX_LIMIT),
        ..Filter::default()
    };
    let page = search(&shared, filter).await?;
    let headers = [
        ("content-type", "application/x-ndjson".to_owned()),
        ("next-cursor", page.cursor.to_string()),
        ("more", page.is_full.to_string()),
    ];
    Ok((headers, page.lines))
}

pub async fn one(State(shared): Daemon, Path(id): Path<String>) -> Result<impl IntoResponse, Failure> {
    Ok(([("content-type", "application/json")], find(&shared, &id).await?))
}

/// The JSON of the newest event with that id.
pub async fn find(shared: &Shared, id: &str) -> Result<Vec<u8>, Failure> {
    let filter = Filter { id: Some(id.to_owned()), newest_first: true, limit: 1, ..Filter::default() };
    let page = search(shared, filter).await?;
    page.is_full.then_some(page.lines).ok_or_else(|| Failure::not_found("event", id))
}

pub async fn search(shared: &Shared, filter: Filter) -> Result<Page, Failure> {
    static SEARCHES: Lane = Lane::new(2, 64, "queries of the journal");
    let journal = shared.journal.clone();
    let page = SEARCHES.run(move || journal.search(filter)).await?;
    page.map_err(|error| Failure::internal(format!("the journal cannot be read: {error}")))
}

/// The kinds of event in a list that is separated by commas.
pub fn kinds(list: Option<String>) -> Result<Vec<String>, Failure> {
    let checked = |kind: &str| check_kind(kind).map(|()| kind.to_owned()).map_err(Failure::bad_request);
    list.iter().flat_map(|list| list.split(',')).map(checked).collect()
}
