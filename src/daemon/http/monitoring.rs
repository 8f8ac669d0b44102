//! What Prometheus and an orchestrator ask for.

use std::{
    io::Write,
    sync::{Arc, Weak},
};

use axum::{
    Extension,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use flate2::{Compression, write::GzEncoder};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use super::{Daemon, lanes, unread::Answer};
use crate::daemon::{listener::Peer, scrape, shared::Shared};

/// Renders `/metrics` once for all the requests that are waiting. However many there are, each waits for at most two
/// renderings, and gets one that began after it arrived.
struct Scrapes {
    compress: bool,
    turn: Semaphore,
    next: Mutex<Weak<OnceCell<Arc<Answer>>>>,
}

static PLAIN: Scrapes = Scrapes::new(false);
static COMPRESSED: Scrapes = Scrapes::new(true);

impl Scrapes {
    const fn new(compress: bool) -> Self {
        Self { compress, turn: Semaphore::const_new(1), next: Mutex::new(Weak::new()) }
    }

    async fn answer(&'static self, shared: Arc<Shared>) -> Arc<Answer> {
        let rendering = {
            let mut next = self.next.lock();
            let rendering = next.upgrade().unwrap_or_default();
            *next = Arc::downgrade(&rendering);
            rendering
        };
        let render = move || {
            *self.next.lock() = Weak::new();
            let pieces = scrape::render(&shared).into_iter().map(Bytes::from);
            Answer::new(if self.compress {
                vec![gzip(pieces).expect("memory can be written")]
            } else {
                pieces.collect()
            })
        };
        rendering.get_or_init(|| lanes::in_turn(&self.turn, render)).await.clone()
    }
}

pub async fn metrics(State(shared): Daemon, Extension(peer): Extension<Peer>, headers: HeaderMap) -> impl IntoResponse {
    let accepted = headers.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    // Over loopback, compressing costs more than it saves.
    let compress = accepted.split(',').any(|coding| coding.trim() == "gzip") && !peer.address.ip().is_loopback();
    let answer = if compress { &COMPRESSED } else { &PLAIN }.answer(shared).await;
    let content_type = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    (content_type, compress.then_some([(header::CONTENT_ENCODING, "gzip")]), answer.send())
}

fn gzip(mut pieces: impl Iterator<Item = Bytes>) -> std::io::Result<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    pieces.try_for_each(|piece| encoder.write_all(&piece))?;
    encoder.finish().map(Bytes::from)
}

pub async fn healthy() -> &'static str {
    "healthy\n"
}

pub async fn ready(State(shared): Daemon) -> (StatusCode, &'static str) {
    if shared.stop.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else if shared.source_statuses().iter().any(|(_, status)| status.restoring) {
        (StatusCode::SERVICE_UNAVAILABLE, "the series of its Kafka partitions are not restored yet\n")
    } else if shared.health.can_write() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the state cannot be written\n")
    }
}
