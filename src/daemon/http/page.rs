//! The live page, and the one answer from which it draws its tiles, banners and table.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed};

use axum::{
    Json,
    extract::{Path, State},
    http::header,
    response::{Html, IntoResponse},
};
use serde::Serialize;

use super::{Daemon, Failure, extract::Query, lanes::Lane, series};
use crate::{
    daemon::shared::Shared,
    engine::{BreadthEvidence, EventId, Fleet},
    publish::{
        html,
        listing::Search,
        status::Status,
        trouble_below::{self, BookNode, TroubleBelow},
        view::SeriesView,
    },
    sources::now,
    time::Time,
};

const USUAL_ROWS: usize = 50;
const MOST_ROWS: usize = 1000;
const WORRYING_LAG_SECONDS: f64 = 5.0;

pub async fn frame() -> Html<String> {
    Html(html::live_page())
}

pub async fn script(Path(path): Path<String>) -> Result<impl IntoResponse, Failure> {
    let source = html::module(&path).ok_or_else(|| Failure::not_found("script", &path))?;
    Ok(([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], source))
}

#[derive(Serialize)]
pub struct Overview {
    /// The daemon's clock, so that no age depends on the reader's.
    now: Time,
    total: usize,
    books: usize,
    counts: BTreeMap<Status, usize>,
    faults: Vec<String>,
    breadth: Vec<MarketFinding>,
    trouble_below: Vec<TroubleBelow>,
    matching: usize,
    series: Vec<SeriesView>,
}

/// A finding that tail losses have turned market-wide.
#[derive(Serialize)]
struct MarketFinding {
    /// Of the event that told of it.
    id: Option<EventId>,
    acknowledged: bool,
    #[serde(flatten)]
    evidence: BreadthEvidence,
}

pub async fn overview(State(shared): Daemon, Query(mut search): Query<Search>) -> Result<Json<Overview>, Failure> {
    // A lane of its own, so that someone who lists every series does not make the page late.
    static OVERVIEWS: Lane = Lane::new(2, 256, "overviews");
    search.limit = Some(search.limit.unwrap_or(USUAL_ROWS).min(MOST_ROWS));
    let work = move || {
        let (census, series) = series::find(&shared, &search);
        Json(Overview {
            now: now(),
            total: census.total,
            books: census.books,
            counts: Status::ALL.into_iter().zip(census.counts).collect(),
            faults: faults(&shared),
            breadth: breadth(&shared),
            trouble_below: trouble_below::find(&book_nodes(&shared)),
            matching: census.matching(),
            series,
        })
    };
    OVERVIEWS.run(work).await
}

/// The engine is held up for one book at a time.
fn book_nodes(shared: &Shared) -> Vec<BookNode> {
    let node = |index: usize| {
        let engine = &shared.ledger.lock().engine;
        engine.books().get(index).map(|book| BookNode::of(book, engine, now()))
    };
    (0..).map_while(node).flatten().collect()
}

fn breadth(shared: &Shared) -> Vec<MarketFinding> {
    let finding = |fleet: &Fleet| {
        let (evidence, (id, acknowledged)) = (fleet.finding(now())?.clone(), fleet.report().cloned().unzip());
        Some(MarketFinding { id, acknowledged: acknowledged == Some(true), evidence })
    };
    shared.ledger.lock().engine.fleets().iter().filter_map(finding).collect()
}

/// What is wrong beyond any one series, in sentences.
fn faults(shared: &Shared) -> Vec<String> {
    let down = shared.source_statuses().into_iter().filter(|(_, status)| !status.is_up());
    let mut faults: Vec<String> = down.map(|(name, _)| format!("The source {name} is down.")).collect();
    let missing: Vec<String> = shared.ledger.lock().engine.missing_series().map(str::to_owned).collect();
    // In a Kafka group, another instance may have the series.
    if !missing.is_empty() && !shared.is_sharded {
        faults.push(format!("No record has come for these critical series: {}.", missing.join(", ")));
    }
    for (name, _) in shared.webhooks.lock().iter().filter(|(_, status)| status.lock().is_failing) {
        faults.push(format!("The webhook {name} is failing, so its events are not being delivered."));
    }
    let lag = shared.health.lag_seconds();
    if !shared.health.can_write() {
        faults.push("The state cannot be written, so no input is taken. Is the disk full?".to_owned());
    } else if lag > WORRYING_LAG_SECONDS {
        faults.push(format!("The daemon is {lag:.0} seconds behind its input."));
    }
    if shared.health.config_refused.load(Relaxed) {
        faults.push("The latest config was refused, and an older one is in force.".to_owned());
    }
    for (path, fault) in shared.health.positions_files.lock().iter() {
        faults
            .extend(fault.iter().map(|fault| format!("Older positions are in force, as {path} was refused: {fault}.")));
    }
    faults
}
