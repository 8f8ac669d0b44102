//! What an operator can change.

use axum::{
    body::Bytes,
    extract::{Path, Query, State},
    http::StatusCode,
};
use serde::Deserialize;

use super::{Daemon, Failure};
use crate::{
    daemon::shared::Shared,
    engine::{Command, Input},
    sources::{Work, now},
    time::Time,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct When {
    time: Time,
}

pub async fn void(
    State(shared): Daemon,
    Path(series): Path<String>,
    Query(When { time }): Query<When>,
) -> Result<StatusCode, Failure> {
    obey(&shared, Command::Void { series, time }).await
}

pub async fn remove(State(shared): Daemon, Path(series): Path<String>) -> Result<StatusCode, Failure> {
    obey(&shared, Command::Remove { series }).await
}

pub async fn set_positions(
    State(shared): Daemon,
    Path(book): Path<String>,
    body: Bytes,
) -> Result<StatusCode, Failure> {
    let malformed =
        |error| Failure::bad_request(format!("send the amounts as JSON, like {{\"SPY\": 1000000}}: {error}"));
    obey(&shared, Command::SetPositions { book, positions: serde_json::from_slice(&body).map_err(malformed)? }).await
}

async fn obey(shared: &Shared, command: Command) -> Result<StatusCode, Failure> {
    shared.queue.ask(Work::Apply { entry: Input::Command(command, now()).into(), source: "http".into() }).await??;
    Ok(StatusCode::NO_CONTENT)
}
