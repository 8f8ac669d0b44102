//! `POST /api/v1/ticks`.

use std::sync::Arc;

use axum::{
    Extension, Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
};
use futures_util::StreamExt;
use serde::Deserialize;
use tokio::{sync::Semaphore, time::timeout};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::{Daemon, Failure, extract::Query};
use crate::{
    daemon::{listener::PATIENCE, shared::Shared},
    record::{Batch, Decoder, Format, Kind},
    sources::{Inlet, LISTED_REJECTIONS, Work},
    store::{Entry, Key, Receipt},
};

/// All requests together may hold this many bytes of body.
const BYTES_IN_FLIGHT: usize = 1 << 30;
/// A table can give a record for every two bytes, and each record repeats its name.
const MOST_DECODED_BYTES: usize = 1 << 30;
const PIECE_BYTES: usize = 1 << 16;

#[derive(Clone)]
pub struct Intake {
    inlet: Inlet,
    room: Arc<Semaphore>,
}

impl Intake {
    pub fn new(shared: &Shared) -> Self {
        let inlet = shared.inlet("http");
        inlet.status.lock().up = Some(true);
        Self { inlet, room: Arc::new(Semaphore::new(BYTES_IN_FLIGHT)) }
    }
}

/// For a table whose header does not say.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hints {
    series: Option<String>,
    kind: Option<Kind>,
}

/// A request is applied whole or not at all, so that it can always be sent again.
pub async fn take(
    State(shared): Daemon,
    Extension(Intake { inlet, room }): Extension<Intake>,
    Query(hints): Query<Hints>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Receipt>, Failure> {
    if shared.is_sharded {
        return Err(Failure(
            StatusCode::CONFLICT,
            "an instance of a Kafka group takes records from its topic alone".into(),
        ));
    }
    let limit = shared.access.read().max_body_bytes;
    let too_large = || {
        Failure(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is larger than {limit} bytes, so nothing was applied: send it in parts"),
        )
    };
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if header(header::CONTENT_LENGTH)
        .and_then(|length| length.parse::<usize>().ok())
        .is_some_and(|length| length > limit)
    {
        return Err(too_large());
    }
    let format = match header(header::CONTENT_TYPE).unwrap_or_default() {
        kind if kind.contains("json") => Format::Json,
        kind if kind.contains("csv") => Format::Csv,
        _ => Format::Auto,
    };
    let mut decoder =
        hints.series.iter().fold(Decoder::new(format).holding(hints.kind), |decoder, series| decoder.named(series));

    let (mut batch, mut digest, mut chunks) = (Batch::default(), Xxh3Default::new(), body.into_data_stream());
    let mut held = room.try_acquire_many(0).map_err(|_| busy())?;
    while let Some(chunk) = timeout(PATIENCE, chunks.next())
        .await
        .map_err(|_| Failure(StatusCode::REQUEST_TIMEOUT, "the body stalled".into()))?
    {
        let chunk = chunk
            .map_err(|error| Failure::bad_request(format!("the body broke off, so nothing was applied: {error}")))?;
        digest.update(&chunk);
        for piece in chunk.chunks(PIECE_BYTES) {
            held.merge(room.try_acquire_many(piece.len() as u32).map_err(|_| busy())?);
            if held.num_permits() > limit || batch.bytes() > MOST_DECODED_BYTES {
                return Err(too_large());
            }
            decoder.feed(piece, &mut batch);
            batch.condense(LISTED_REJECTIONS);
            tokio::task::consume_budget().await;
        }
    }
    decoder.finish(&mut batch);

    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    let key = key.map(|key| Key { key: xxh3_128(key.as_bytes()), body: digest.digest() });
    let work = Work::Apply { entry: Entry { key, ..inlet.entry(batch, true) }, source: inlet.name.clone() };
    Ok(Json(inlet.queue.ask(work).await??))
}

fn busy() -> Failure {
    Failure(
        StatusCode::SERVICE_UNAVAILABLE,
        "too many large requests are under way, so nothing was applied: try again".into(),
    )
}
