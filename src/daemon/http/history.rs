//! `GET /api/v1/series/NAME/history`: the kept losses of a series, with its estimates at each.

use std::num::NonZeroUsize;

use axum::{
    Json,
    extract::{Path, State},
    response::{IntoResponse, Response},
};
use serde::Deserialize;

use super::{Daemon, Failure, extract::Query, lanes::Lane};
use crate::{publish::chart::kept_history, stats::Level, time::End};

const USUAL_LIMIT: usize = 20_000;
const MOST_LIMIT: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    level: Option<Level>,
    to: Option<End>,
    limit: Option<NonZeroUsize>,
}

pub async fn kept(
    State(shared): Daemon,
    Path(name): Path<String>,
    Query(Wanted { level, to, limit }): Query<Wanted>,
) -> Result<Response, Failure> {
    static HISTORIES: Lane = Lane::new(2, 64, "histories");
    let work = move || {
        let series = shared.series(&name).ok_or_else(|| Failure::not_found("series", &name))?;
        let levels = &series.track().settings().levels;
        let level = level.unwrap_or(levels[0]);
        let unwatched = || Failure::bad_request(format!("{name:?} is not watched at level {level}"));
        let index = levels.iter().position(|&watched| watched == level).ok_or_else(unwatched)?;
        let limit = limit.map_or(USUAL_LIMIT, usize::from).min(MOST_LIMIT);
        Ok(Json(kept_history(series.track(), index, to.map(|end| end.0), limit)).into_response())
    };
    HISTORIES.run(work).await?
}
