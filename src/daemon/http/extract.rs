//! What handlers take from a request. Each extractor refuses a name that it does not know, since a client that sent
//! `dry_run=true` or `at=2020-01-15` must not believe that it was obeyed.

use std::fmt;

use axum::{
    body::Body,
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, request::Parts},
};
use futures_util::StreamExt;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error, MapAccess, Visitor},
};
use tokio::{sync::Semaphore, time::timeout};

use super::Failure;
use crate::{daemon::listener::CLIENT_TIMEOUT, engine::Positions, record::excerpt};

/// A body of this size is always taken, so that large requests cannot keep small ones out.
pub const SMALL_BODY_BYTES: usize = 16 << 10;
const JSON_BODY_BYTES: usize = 2 << 20;
/// The bytes that the JSON bodies of all requests may hold while they arrive.
static BODY_ROOM: Semaphore = Semaphore::const_new(64 << 20);

/// The parameters of the query.
pub struct Query<T>(pub T);

/// A body of JSON, whatever its content type says, because `curl -d` calls it a form.
pub struct JsonBody<T>(pub T);

/// Who makes a request that changes something, and why.
#[derive(Clone)]
pub struct Operator {
    pub name: String,
    pub reason: Option<String>,
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        parse_form(parts.uri.query().unwrap_or_default().as_bytes()).map(Self)
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        parse_json(&read_body(request.into_body(), JSON_BODY_BYTES).await?).map(Self)
    }
}

impl<S: Sync> FromRequestParts<S> for Operator {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        parts.extensions.remove().ok_or_else(|| Failure::internal("this route does not ask who is calling"))
    }
}

/// Reads a query, or the body of an HTML form.
pub fn parse_form<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Failure> {
    let parsed = serde_urlencoded::from_bytes(bytes).map(|Strict(value)| value);
    parsed.map_err(|error| Failure::bad_request(format!("the parameters are refused: {error}")))
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Failure> {
    let parsed = serde_json::from_slice(bytes).map(|Strict(value)| value);
    parsed.map_err(|error| Failure::bad_request(format!("the JSON body is refused: {error}")))
}

pub async fn read_body(body: Body, limit: usize) -> Result<Vec<u8>, Failure> {
    let reading = async {
        let (mut bytes, mut chunks, mut room) = (Vec::new(), body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| Failure::bad_request(format!("the body broke off: {error}")))?;
            if bytes.len() + chunk.len() > limit {
                return Err(Failure(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {limit} bytes")));
            } else if bytes.len() + chunk.len() > SMALL_BODY_BYTES {
                room.push(BODY_ROOM.try_acquire_many(chunk.len() as u32).map_err(|_| Failure::busy("large requests"))?);
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    };
    timeout(CLIENT_TIMEOUT, reading)
        .await
        .map_err(|_| Failure(StatusCode::REQUEST_TIMEOUT, "the body stalled".into()))?
}

/// Positions that name no series twice, since a plain map would keep only the last of the two.
#[derive(Default)]
pub struct DistinctPositions(pub Positions);

impl<'de> Deserialize<'de> for DistinctPositions {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for DistinctPositions {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a map from series to positions")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((series, position)) = map.next_entry::<String, _>()? {
            if self.0.contains_key(&series) {
                return Err(A::Error::custom(format!("{} is given twice", excerpt(&series))));
            }
            self.0.insert(series, position);
        }
        Ok(self)
    }
}

/// Fails on any key that `T` would skip, and names the place of any other fault. Serde hides the skipped keys of
/// flattened fields and untagged enums, so those still need `deny_unknown_fields`.
struct Strict<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Strict<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let mut unknown = None;
        let mut note = |path: serde_ignored::Path<'_>| _ = unknown.get_or_insert_with(|| path.to_string());
        let value = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(source, &mut note));
        match unknown {
            Some(key) => Err(D::Error::custom(format!("{} is not known here", excerpt(&key)))),
            None => value.map(Self).map_err(D::Error::custom),
        }
    }
}
