//! `GET /api/v1/events`.

use axum::{
    extract::{Query, State},
    http::StatusCode,
    response::IntoResponse,
};
use serde::Deserialize;

use super::{Daemon, Failure, off_thread};
use crate::{
    engine::Detail,
    store::Filter,
    time::{End, Time},
};

const USUAL_LIMIT: usize = 10_000;
const MOST_LIMIT: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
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

pub async fn list(State(shared): Daemon, Query(wanted): Query<Wanted>) -> Result<impl IntoResponse, Failure> {
    let kinds: Vec<String> = wanted.kind.iter().flat_map(|kinds| kinds.split(',')).map(str::to_owned).collect();
    if let Some(unknown) = kinds.iter().find(|kind| !Detail::NAMES.contains(&kind.as_str())) {
        return Err(Failure::bad_request(format!(
            "{unknown:?} is no kind of event: the kinds are {}",
            Detail::NAMES.join(", ")
        )));
    }
    let filter = Filter {
        series: wanted.series,
        kinds,
        from: wanted.from,
        to: wanted.to.map(|end| end.0),
        cursor: wanted.cursor,
        newest_first: wanted.order == Some(Order::Newest),
        limit: wanted.limit.map_or(USUAL_LIMIT, usize::from).min(MOST_LIMIT),
        ..Filter::default()
    };
    let page = off_thread(move || shared.events(filter)).await;
    let page = page
        .map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, format!("the journal cannot be read: {error}")))?;
    let headers = [
        ("content-type", "application/x-ndjson".to_owned()),
        ("next-cursor", page.cursor.to_string()),
        ("more", page.is_full.to_string()),
    ];
    Ok((headers, page.lines))
}
