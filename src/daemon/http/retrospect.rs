//! The retrospective tests, on a live series' window.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use tokio::sync::Semaphore;

use super::{Daemon, Failure, off_thread};
use crate::{publish::findings::Findings, stats::retro::Options};

/// One test at a time, so that tests never take the turns of scrapes.
static TURN: Semaphore = Semaphore::const_new(1);

/// One result for each of the series' levels.
pub async fn test(
    State(shared): Daemon,
    Path(name): Path<String>,
    Query(options): Query<Options>,
) -> Result<Json<Vec<Findings>>, Failure> {
    let turn = TURN.acquire().await;
    off_thread(move || {
        let _held_to_the_end = turn;
        let series = shared.series(&name).ok_or_else(|| Failure::not_found("series", &name))?;
        let (track, settings) = (series.track(), series.track().settings());
        let past = track.history().timed(settings.window);
        // A pool of its own keeps the test to one core.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
        let pool = pool.map_err(|error| Failure(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
        let test = |&level| Findings::of(track, &past, level, options, &mut |_| {});
        let found = pool.install(|| settings.levels.iter().map(test).collect::<Result<_, _>>());
        found.map(Json).map_err(|refusal| Failure(StatusCode::UNPROCESSABLE_ENTITY, refusal.to_string()))
    })
    .await
}
