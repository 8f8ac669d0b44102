//! `GET /api/v1/events/stream`: events as they are committed, as server-sent events.

use std::io;

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::{Daemon, Failure, events, extract::Query};
use crate::{
    daemon::shared::Shared,
    store::{Filter, Page},
};

const MOST_STREAMS: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    series: Option<String>,
    #[serde(alias = "event")]
    kind: Option<String>,
    /// The id of the last event that the client has had.
    after: Option<String>,
    /// A `Next-Cursor` of `/api/v1/events`.
    cursor: Option<u64>,
}

pub async fn stream(
    State(shared): Daemon,
    Query(wanted): Query<Wanted>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    static PLACES: Semaphore = Semaphore::const_new(MOST_STREAMS);
    let place = PLACES.try_acquire().map_err(|_| {
        Failure(StatusCode::SERVICE_UNAVAILABLE, format!("{MOST_STREAMS} event streams are open already: try again"))
    })?;
    let filter = Filter { series: wanted.series, kinds: events::kinds(wanted.kind)?, ..Filter::default() };
    if wanted.after.is_some() && wanted.cursor.is_some() {
        return Err(Failure::bad_request("give `after` or `cursor`, not both"));
    }
    // A browser reconnects to the same address and adds the header, so the header wins.
    let last_id = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let count = shared.journal.count();
    let cursor = match last_id.filter(|id| !id.is_empty()).or(wanted.after) {
        Some(id) => cursor_after(&shared, id).await?,
        None => wanted.cursor.unwrap_or(count),
    };
    if wanted.cursor.is_some_and(|cursor| cursor > count) {
        return Err(Failure::bad_request(format!("the cursor is past the journal's end, which is {count}")));
    }

    let pages = shared.journal.follow(cursor).map_ok(move |page| {
        let _held_while_streaming = &place;
        stream::iter(messages(&page, &filter).into_iter().map(io::Result::Ok))
    });
    // The comment makes proxies pass the response's head on at once.
    let opening = stream::iter([Ok(Event::default().comment("tailwatch"))]);
    let messages = opening.chain(pages.try_flatten()).take_until(shared.stop.clone().cancelled_owned());
    Ok(([("x-accel-buffering", "no")], Sse::new(messages).keep_alive(KeepAlive::default())))
}

/// Should an id have been given twice, resuming after its first use repeats events and loses none.
async fn cursor_after(shared: &Shared, id: String) -> Result<u64, Failure> {
    let page = events::search(shared, Filter { id: Some(id.clone()), limit: 1, ..Filter::default() }).await?;
    let unknown = || {
        let cause = format!("the journal has no event {id:?}, so some may have been missed: start with cursor=0");
        Failure(StatusCode::NOT_FOUND, cause)
    };
    page.is_full.then_some(page.cursor).ok_or_else(unknown)
}

fn messages(page: &Page, filter: &Filter) -> Vec<Event> {
    let missed =
        (page.missed > 0).then(|| Event::default().event("missed").data(format!(r#"{{"missed":{}}}"#, page.missed)));
    let wanted = page.events().filter(|(_, line)| filter.matches(line.as_bytes()));
    missed.into_iter().chain(wanted.map(|(id, line)| Event::default().id(id).data(line))).collect()
}
