//! What an operator can change.

use axum::{
    extract::{Path, State},
    http::StatusCode,
};
use serde::Deserialize;

use super::{
    Daemon, Failure,
    extract::{JsonBody, Operator, Query},
};
use crate::{
    daemon::shared::Shared,
    engine::{Command, Input, Positions},
    sources::{Work, now},
    time::Time,
};

#[derive(Deserialize)]
pub struct When {
    time: Time,
}

pub async fn void(
    State(shared): Daemon,
    operator: Operator,
    Path(series): Path<String>,
    Query(When { time }): Query<When>,
) -> Result<StatusCode, Failure> {
    apply_command(&shared, operator, Command::Void { series, time }).await
}

pub async fn remove(
    State(shared): Daemon,
    operator: Operator,
    Path(series): Path<String>,
) -> Result<StatusCode, Failure> {
    apply_command(&shared, operator, Command::Remove { series }).await
}

pub async fn set_positions(
    State(shared): Daemon,
    operator: Operator,
    Path(book): Path<String>,
    JsonBody(positions): JsonBody<Positions>,
) -> Result<StatusCode, Failure> {
    apply_command(&shared, operator, Command::SetPositions { book, positions }).await
}

async fn apply_command(shared: &Shared, operator: Operator, command: Command) -> Result<StatusCode, Failure> {
    shared.queue.ask(Work::Apply { entry: Input::Command(command, now()).into(), source: "http".into() }).await??;
    tracing::info!(actor = operator.name, reason = operator.reason, "an operator's command was applied");
    Ok(StatusCode::NO_CONTENT)
}
