//! The HTTP interface.

mod books;
mod commands;
mod event_stream;
mod events;
mod extract;
mod failure;
mod guard;
mod history;
mod lanes;
mod monitoring;
mod page;
mod retrospect;
mod routing;
mod series;
mod sign_in;
mod ticks;
mod unread;

use std::sync::Arc;

use axum::{Extension, Router, http::Uri, middleware};
use failure::Failure;
use lanes::off_thread;
use routing::{delete, get, post, put};
use tower_http::decompression::RequestDecompressionLayer;

use super::shared::Shared;

type Daemon = axum::extract::State<Arc<Shared>>;

pub fn router(shared: Arc<Shared>) -> Router {
    let ticks = post(ticks::take).layer(Extension(ticks::Intake::new(&shared)));
    Router::new()
        .route("/", get(page::frame))
        .route("/assets/{*path}", get(page::script))
        .route("/api/v1/overview", get(page::overview))
        .route("/", post(sign_in::submit))
        .route("/sign-in", get(sign_in::form).merge(post(sign_in::submit)))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/api/v1/session", get(sign_in::permissions))
        .route("/metrics", get(monitoring::metrics))
        .route("/-/healthy", get(monitoring::healthy))
        .route("/-/ready", get(monitoring::ready))
        .route("/api/v1/ticks", ticks)
        .route("/api/v1/events", get(events::list))
        .route("/api/v1/events/stream", get(event_stream::stream))
        .route("/api/v1/events/{id}", get(events::one))
        .route("/api/v1/events/{id}/acknowledge", post(commands::acknowledge))
        .route("/api/v1/series", get(series::list))
        .route("/api/v1/series/{name}", get(series::one).merge(delete(commands::remove)))
        .route("/api/v1/series/{name}/amend", post(commands::amend))
        .route("/api/v1/series/{name}/split", post(commands::split))
        .route("/api/v1/series/{name}/limit", post(commands::raise_limit))
        .route("/api/v1/series/{name}/void", post(commands::void))
        .route("/api/v1/series/{name}/history", get(history::kept))
        .route("/api/v1/series/{name}/test", get(retrospect::test))
        .route("/api/v1/books", get(books::tree))
        .route("/api/v1/books/{name}", get(books::one))
        .route("/api/v1/books/{name}/what-if", post(books::what_if))
        .route("/api/v1/books/{name}/positions", put(commands::set_positions))
        .fallback(async |uri: Uri| Failure::not_found("route", uri.path()))
        .layer(RequestDecompressionLayer::new())
        .layer(middleware::map_response(unread::bound))
        .layer(middleware::from_fn_with_state(shared.clone(), guard::check))
        .with_state(shared)
}
