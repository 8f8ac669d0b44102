//! The retrospective tests, on a live series' window.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};

use super::{Daemon, Failure, extract::Query, lanes::Lane};
use crate::{publish::findings::Findings, stats::retro::Options};

static TESTS: Lane = Lane::new(1, 8, "tests");
/// A test's time and memory grow with the window, and it cannot be stopped once it has begun.
const MAX_RETURNS: usize = 100_000;

/// Answers with one result for each of the series' levels.
pub async fn test(
    State(shared): Daemon,
    Path(name): Path<String>,
    Query(options): Query<Options>,
) -> Result<Json<Vec<Findings>>, Failure> {
    let run = move || {
        let series = shared.series(&name).ok_or_else(|| Failure::not_found("series", &name))?;
        let (track, settings) = (series.track(), series.track().settings());
        let past = track.history().timed(settings.window.min(MAX_RETURNS + 1));
        if past.len() > MAX_RETURNS {
            let cause = format!(
                "the daemon tests at most {MAX_RETURNS} returns, and this window holds more: run `tailwatch test` on a file"
            );
            return Err(Failure(StatusCode::UNPROCESSABLE_ENTITY, cause));
        }
        // A pool of its own keeps the test to one core.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
        let pool = pool.map_err(|error| Failure(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
        let test = |&level| Findings::of(track, &past, level, options, &mut |_| {});
        let found = pool.install(|| settings.levels.iter().map(test).collect::<Result<_, _>>());
        found.map(Json).map_err(|refusal| Failure(StatusCode::UNPROCESSABLE_ENTITY, refusal.to_string()))
    };
    TESTS.run(run).await?
}
