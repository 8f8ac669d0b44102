//! What Prometheus and an orchestrator ask for.

use std::{convert::Infallible, io::Write};

use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use flate2::{Compression, write::GzEncoder};

use super::{Daemon, off_thread};
use crate::daemon::{listener::Peer, scrape};

pub async fn metrics(State(shared): Daemon, Extension(peer): Extension<Peer>, headers: HeaderMap) -> impl IntoResponse {
    let accepted = headers.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    // Over loopback, compressing costs more than it saves.
    let compress = accepted.split(',').any(|coding| coding.trim() == "gzip") && !peer.address.ip().is_loopback();
    let pieces: Vec<Vec<u8>> = off_thread(move || {
        let pieces = scrape::render(&shared).into_iter().map(String::into_bytes);
        if compress { vec![gzip(pieces).expect("writing to memory does not fail")] } else { pieces.collect() }
    })
    .await;
    let length = pieces.iter().map(Vec::len).sum::<usize>().to_string();
    let headers = [
        (header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8".to_owned()),
        (header::CONTENT_LENGTH, length),
    ];
    let body = Body::from_stream(futures_util::stream::iter(pieces.into_iter().map(Ok::<_, Infallible>)));
    (headers, compress.then_some([(header::CONTENT_ENCODING, "gzip")]), body)
}

fn gzip(mut pieces: impl Iterator<Item = Vec<u8>>) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    pieces.try_for_each(|piece| encoder.write_all(&piece))?;
    encoder.finish()
}

pub async fn ready(State(shared): Daemon) -> (StatusCode, &'static str) {
    if shared.stop.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else if shared.health.can_write() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the state cannot be written\n")
    }
}
