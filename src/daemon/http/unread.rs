//! Bounds the memory of answers that clients have not read yet.
//!
//! Past the limit the oldest answer is dropped, and its connection ends early. Refusing new requests instead would
//! let a client that never reads keep Prometheus out.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::header,
    response::{IntoResponse, Response},
};
use parking_lot::{Mutex, RwLock};

use super::Failure;

const MAX_UNREAD_BYTES: usize = 256 << 20;
/// The latest answers stay whatever their size, so that two Prometheus servers can scrape the largest fleet.
const ALWAYS_KEPT: usize = 3;
/// A connection is handed copies of this size, so that it never holds on to the whole answer.
const CHUNK_BYTES: usize = 1 << 16;

/// Oldest first.
static UNREAD: Mutex<VecDeque<Weak<Answer>>> = Mutex::new(VecDeque::new());

/// A large body, which several connections may share.
pub struct Answer {
    len: usize,
    /// `None` once it has been dropped.
    pieces: RwLock<Option<Vec<Bytes>>>,
}

impl Answer {
    pub fn new(pieces: Vec<Bytes>) -> Arc<Self> {
        let answer = Arc::new(Self { len: pieces.iter().map(Bytes::len).sum(), pieces: Some(pieces).into() });
        let mut unread = UNREAD.lock();
        let mut kept: VecDeque<_> = unread.iter().filter_map(Weak::upgrade).chain([answer.clone()]).collect();
        while kept.len() > ALWAYS_KEPT && kept.iter().map(|answer| answer.len).sum::<usize>() > MAX_UNREAD_BYTES {
            kept.pop_front().into_iter().for_each(|oldest| *oldest.pieces.write() = None);
            metrics::counter!("tailwatch_unread_answers_dropped_total").increment(1);
        }
        *unread = kept.iter().map(Arc::downgrade).collect();
        answer
    }

    pub fn send(self: Arc<Self>) -> impl IntoResponse {
        let (length, mut piece, mut offset) = ([(header::CONTENT_LENGTH, self.len)], 0, 0);
        let chunks = std::iter::from_fn(move || {
            let pieces = self.pieces.read();
            let Some(pieces) = &*pieces else { return Some(Err("the client did not read its answer in time")) };
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            while let Some(rest) = pieces.get(piece).map(|bytes| &bytes[offset..]).filter(|_| chunk.len() < CHUNK_BYTES)
            {
                let taken = rest.len().min(CHUNK_BYTES - chunk.len());
                chunk.extend_from_slice(&rest[..taken]);
                (piece, offset) = if taken == rest.len() { (piece + 1, 0) } else { (piece, offset + taken) };
            }
            (!chunk.is_empty()).then_some(Ok(chunk))
        });
        (length, Body::from_stream(futures_util::stream::iter(chunks)))
    }
}

/// Puts any route's large body under the limit. A stream is made as it is read, and needs none.
pub async fn bound(response: Response) -> Result<Response, Failure> {
    if response.body().size_hint().exact().is_none_or(|len| len <= CHUNK_BYTES as u64) {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(Failure::internal)?;
    Ok((head, Answer::new(vec![bytes]).send()).into_response())
}
