//! `POST /api/v1/ticks`.

use std::sync::Arc;

use axum::{
    Extension, Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
};
use futures_util::StreamExt;
use tokio::{sync::Semaphore, task::block_in_place, time::timeout};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{Daemon, Failure, extract::Query};
use crate::{
    daemon::{listener::CLIENT_TIMEOUT, shared::Shared},
    files,
    record::{Batch, Format, Origin, ReadOptions},
    sources::{Inlet, LISTED_REJECTIONS, Work},
    store::{Entry, Key, Receipt},
};

/// All requests together may take this much memory, for their bodies and their records.
const BYTES_IN_FLIGHT: usize = 1 << 30;
/// A table can give a record for every two bytes, and each record repeats its name.
const MOST_DECODED_BYTES: usize = 384 << 20;
/// Records take room in their batch, and again in the log's buffer.
const COPIES_OF_RECORDS: usize = 2;

#[derive(Clone)]
pub struct Intake {
    inlet: Inlet,
    room: Arc<Semaphore>,
}

impl Intake {
    pub fn new(shared: &Shared) -> Self {
        let inlet = shared.inlet("http");
        inlet.status.lock().connected = Some(true);
        Self { inlet, room: Arc::new(Semaphore::new(BYTES_IN_FLIGHT)) }
    }
}

/// `series` names the series of rows that name none. All other parameters are options for reading.
fn origin(parameters: Vec<(String, String)>) -> Result<Origin, Failure> {
    let (mut series, options): (Vec<_>, Vec<_>) = parameters.into_iter().partition(|(key, _)| key == "series");
    let options = ReadOptions::from_parameters(options)
        .map_err(|error| Failure::bad_request(format!("in the query: {error}")))?;
    Ok(Origin { series: series.pop().map(|(_, name)| name).or(options.name.clone()), options, is_history: false })
}

/// The order and the escaping of the parameters make no difference.
fn query_digest(mut parameters: Vec<(String, String)>) -> u64 {
    parameters.sort_by(|left, right| left.0.cmp(&right.0));
    xxh3_64(serde_urlencoded::to_string(parameters).unwrap_or_default().as_bytes())
}

/// A request is applied whole or not at all, so that it can always be sent again.
pub async fn take(
    State(shared): Daemon,
    Extension(Intake { inlet, room }): Extension<Intake>,
    Query(parameters): Query<Vec<(String, String)>>,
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
    let query = Some(query_digest(parameters.clone()));
    let origin = origin(parameters)?;

    let (mut bytes, mut chunks) = (Vec::new(), body.into_data_stream());
    let mut held = room.try_acquire_many(0).map_err(|_| busy())?;
    while let Some(chunk) = timeout(CLIENT_TIMEOUT, chunks.next())
        .await
        .map_err(|_| Failure(StatusCode::REQUEST_TIMEOUT, "the body stalled".into()))?
    {
        let chunk = chunk
            .map_err(|error| Failure::bad_request(format!("the body broke off, so nothing was applied: {error}")))?;
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        held.merge(room.try_acquire_many(chunk.len() as u32).map_err(|_| busy())?);
        bytes.extend_from_slice(&chunk);
    }

    let (mut counted, mut lack) = (0, None);
    let admit = |batch: &mut Batch| {
        batch.condense(LISTED_REJECTIONS);
        let more = COPIES_OF_RECORDS * (batch.bytes() - std::mem::replace(&mut counted, batch.bytes()));
        match room.try_acquire_many(more as u32) {
            _ if counted > MOST_DECODED_BYTES || held.num_permits() + more > BYTES_IN_FLIGHT => {
                lack = Some(too_many_records())
            }
            Ok(permits) => held.merge(permits),
            Err(_) => lack = Some(busy()),
        }
        anyhow::ensure!(lack.is_none(), "there is no room");
        Ok(())
    };
    let batch = block_in_place(|| files::read_request(&bytes, format, origin, admit));
    let batch = batch.map_err(|error| lack.unwrap_or_else(|| unsettled(&error)))?;
    let digest = xxh3_64(&bytes);
    drop(bytes);

    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    let key = key.map(|key| Key { key: xxh3_128(key.as_bytes()), body: digest, query });
    let work = Work::Apply { entry: Entry { key, ..inlet.entry(batch, true) }, source: inlet.name.clone() };
    Ok(Json(inlet.queue.ask(work).await??))
}

fn unsettled(error: &anyhow::Error) -> Failure {
    let cause = format!(
        "nothing was applied: {error:#}. In a request, write an option such as --date-order dmy as ?date_order=dmy"
    );
    Failure(StatusCode::UNPROCESSABLE_ENTITY, cause)
}

fn too_many_records() -> Failure {
    let cause = "the records take too much memory, so nothing was applied: send them in parts".to_owned();
    Failure(StatusCode::PAYLOAD_TOO_LARGE, cause)
}

fn busy() -> Failure {
    Failure(
        StatusCode::SERVICE_UNAVAILABLE,
        "too many large requests are under way, so nothing was applied: try again".into(),
    )
}
