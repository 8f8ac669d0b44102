//! The HTTP interface.

mod commands;
mod event_stream;
mod events;
mod failure;
mod guard;
mod monitoring;
mod page;
mod retrospect;
mod series;
mod ticks;

use std::sync::Arc;

use axum::{
    Extension, Router, middleware,
    routing::{get, post, put},
};
use failure::Failure;
use tower_http::decompression::RequestDecompressionLayer;

use super::shared::Shared;

type Daemon = axum::extract::State<Arc<Shared>>;

pub fn router(shared: Arc<Shared>) -> Router {
    let ticks = post(ticks::take).layer(Extension(ticks::Intake::new(&shared)));
    Router::new()
        .route("/", get(page::frame))
        .route("/live.js", get(page::script))
        .route("/page/overview", get(page::overview))
        .route("/page/detail", get(page::detail))
        .route("/metrics", get(monitoring::metrics))
        .route("/-/healthy", get("healthy\n"))
        .route("/-/ready", get(monitoring::ready))
        .route("/api/v1/ticks", ticks)
        .route("/api/v1/events", get(events::list))
        .route("/api/v1/events/stream", get(event_stream::stream))
        .route("/api/v1/events/{id}", get(events::one))
        .route("/api/v1/series", get(series::list))
        .route("/api/v1/series/{name}", get(series::one).delete(commands::remove))
        .route("/api/v1/series/{name}/void", post(commands::void))
        .route("/api/v1/series/{name}/test", get(retrospect::test))
        .route("/api/v1/books/{name}", get(series::book))
        .route("/api/v1/books/{name}/positions", put(commands::set_positions))
        .layer(RequestDecompressionLayer::new())
        .layer(middleware::from_fn_with_state(shared.clone(), guard::check))
        .with_state(shared)
}

/// Runs heavy reading off the threads that take input, a few requests at a time.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static TURNS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(8);
    let turn = TURNS.acquire().await;
    let task = tokio::task::spawn_blocking(move || (work(), turn).0);
    task.await.expect("a panic ends the process, and the runtime outlives its requests")
}
