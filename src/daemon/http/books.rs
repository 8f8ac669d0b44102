//! Reading books, and trying trades on them.

use axum::{
    Json,
    extract::{Path, State},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};

use super::{
    Daemon, Failure,
    extract::{DistinctPositions, JsonBody},
    lanes::Lane,
};
use crate::{
    engine::Exposure,
    publish::book_view::{BookSummary, BookView},
    sources::now,
};

/// Valuing a large book takes a matrix of its members' losses, so few are valued at once.
static VALUATIONS: Lane = Lane::new(2, 64, "valuations of books");

pub async fn tree(State(shared): Daemon) -> Result<Response, Failure> {
    let list = move || {
        let (now, exposures) = (Some(now()), shared.exposures());
        Json(exposures.iter().map(|exposure| BookSummary::of(exposure, now)).collect::<Vec<_>>()).into_response()
    };
    VALUATIONS.run(list).await
}

pub async fn one(State(shared): Daemon, Path(name): Path<String>) -> Result<Response, Failure> {
    let value = move || {
        let exposure = shared.ledger.lock().engine.exposure(&name).ok_or_else(|| Failure::not_found("book", &name))?;
        Ok(Json(BookView::of(&exposure, Some(now()))).into_response())
    };
    VALUATIONS.run(value).await?
}

#[derive(Deserialize)]
pub struct Question {
    trades: Option<DistinctPositions>,
    positions: Option<DistinctPositions>,
}

#[derive(Serialize)]
struct Comparison {
    before: BookView,
    after: BookView,
}

#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    book: Option<Comparison>,
    /// The books that hold it, nearest first.
    above: Vec<Comparison>,
}

pub async fn what_if(
    State(shared): Daemon,
    Path(name): Path<String>,
    JsonBody(question): JsonBody<Question>,
) -> Result<Response, Failure> {
    let answer = move || {
        let mut what_if = {
            let engine = &shared.ledger.lock().engine;
            let positions = match question {
                Question { trades: Some(trades), positions: None } => engine.positions_after(&name, &trades.0)?,
                Question { trades: None, positions: Some(positions) } => positions.0,
                _ => return Err(Failure::bad_request("give either \"trades\" or \"positions\"")),
            };
            engine.what_if(&name, positions)?
        };
        let now = now();
        let after = what_if.after(now)?;
        let view = |exposure: &Exposure| BookView::of(exposure, Some(now));
        let compare = |(before, after)| Comparison { before: view(before), after: view(after) };
        let mut books = what_if.before.iter().zip(&after).map(compare);
        Ok(Json(Answer { book: books.next(), above: books.collect() }).into_response())
    };
    VALUATIONS.run(answer).await?
}
