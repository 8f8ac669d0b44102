//! What an operator can change.

use axum::{
    extract::{Path, State},
    http::StatusCode,
};
use serde::Deserialize;

use super::{
    Daemon, Failure, events,
    extract::{DistinctPositions, JsonBody, Operator, Query},
};
use crate::{
    daemon::shared::Shared,
    engine::{Act, Command, EventId, Input, Measure, RaisedLimit},
    record::{Kind, excerpt, parse_time},
    returns::{Ratio, Split},
    sources::{Work, now},
    time::Time,
};

/// A note or a reason goes into the journal, so it is bounded.
const LONGEST_NOTE: usize = 4096;

type Outcome = Result<StatusCode, Failure>;

/// A time in any notation that a record may have.
#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct RecordTime(Time);

impl TryFrom<serde_json::Value> for RecordTime {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        // A query turns the plus of an offset into a space.
        let with_plus = || text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
        let time = parse_time(&text).or_else(|| parse_time(&with_plus()?));
        time.map(Self).ok_or_else(|| format!("{} is not a date, an RFC 3339 time or an epoch", excerpt(&text)))
    }
}

#[derive(Deserialize)]
pub struct When {
    time: RecordTime,
}

pub async fn void(
    State(shared): Daemon,
    operator: Operator,
    Path(series): Path<String>,
    Query(When { time }): Query<When>,
) -> Outcome {
    apply(&shared, operator, None, Command::Void { series, time: time.0 }).await
}

#[derive(Deserialize)]
pub struct Amendment {
    time: RecordTime,
    price: Option<f64>,
    r#return: Option<f64>,
    pnl: Option<f64>,
    cumulative_pnl: Option<f64>,
    #[serde(default)]
    withdraw: bool,
    reason: Option<String>,
}

pub async fn amend(
    State(shared): Daemon,
    operator: Operator,
    Path(series): Path<String>,
    JsonBody(body): JsonBody<Amendment>,
) -> Outcome {
    let values = [body.price, body.r#return, body.pnl, body.cumulative_pnl];
    let given: Vec<_> = Kind::ALL.into_iter().zip(values).filter_map(|(kind, value)| Some((kind, value?))).collect();
    let command = match (&given[..], body.withdraw, body.time.0) {
        (&[(kind, value)], false, time) => Command::Amend { series, time, kind, value },
        ([], true, time) => Command::Void { series, time },
        _ => {
            return Err(Failure::bad_request(
                "give one of price, return, pnl and cumulative_pnl, or \"withdraw\": true",
            ));
        }
    };
    apply(&shared, operator, body.reason, command).await
}

#[derive(Deserialize)]
pub struct Declaration {
    date: RecordTime,
    ratio: Ratio,
    reason: Option<String>,
}

pub async fn split(
    State(shared): Daemon,
    operator: Operator,
    Path(series): Path<String>,
    JsonBody(Declaration { date, ratio, reason }): JsonBody<Declaration>,
) -> Outcome {
    apply(&shared, operator, reason, Command::DeclareSplit { series, split: Split { date: date.0, ratio } }).await
}

#[derive(Deserialize)]
pub struct Raise {
    measure: Measure,
    limit: f64,
    until: RecordTime,
    reason: Option<String>,
}

pub async fn raise_limit(
    State(shared): Daemon,
    operator: Operator,
    Path(series): Path<String>,
    JsonBody(Raise { measure, limit, until, reason }): JsonBody<Raise>,
) -> Outcome {
    let raised = RaisedLimit { limit, until: until.0 };
    apply(&shared, operator, reason, Command::RaiseLimit { series, measure, raised }).await
}

#[derive(Deserialize)]
pub struct Acknowledgement {
    #[serde(default)]
    note: String,
    #[serde(default)]
    close: bool,
}

pub async fn acknowledge(
    State(shared): Daemon,
    operator: Operator,
    Path(id): Path<String>,
    JsonBody(Acknowledgement { note, close }): JsonBody<Acknowledgement>,
) -> Outcome {
    #[derive(Deserialize)]
    struct Journalled {
        series: String,
    }
    check_length("note", &note)?;
    // An alarm that a warm start found has no event in the journal, and the engine knows it all the same.
    let series = match events::find(&shared, &id).await {
        Ok(line) => serde_json::from_slice(&line).ok().map(|event: Journalled| event.series),
        Err(Failure(StatusCode::NOT_FOUND, _)) => None,
        Err(failure) => return Err(failure),
    };
    apply(&shared, operator, None, Command::Acknowledge { event: EventId(id), series, note, close }).await
}

pub async fn remove(State(shared): Daemon, operator: Operator, Path(series): Path<String>) -> Outcome {
    apply(&shared, operator, None, Command::Remove { series }).await
}

pub async fn set_positions(
    State(shared): Daemon,
    operator: Operator,
    Path(book): Path<String>,
    JsonBody(DistinctPositions(positions)): JsonBody<DistinctPositions>,
) -> Outcome {
    apply(&shared, operator, None, Command::SetPositions { book, positions }).await
}

fn check_length(name: &str, text: &str) -> Result<(), Failure> {
    let fault = || Failure::bad_request(format!("the {name} is longer than {LONGEST_NOTE} bytes"));
    (text.len() <= LONGEST_NOTE).then_some(()).ok_or_else(fault)
}

/// `reason` is the body's, which goes before the query's.
async fn apply(shared: &Shared, operator: Operator, reason: Option<String>, command: Command) -> Outcome {
    let act = Act { time: now(), actor: Some(operator.name), reason: reason.or(operator.reason) };
    check_length("reason", act.reason.as_deref().unwrap_or_default())?;
    shared.queue.ask(Work::Apply { entry: Input::Command(command, act).into(), source: "http".into() }).await??;
    Ok(StatusCode::NO_CONTENT)
}
