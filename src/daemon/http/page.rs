//! The live page and its parts.

use std::sync::atomic::Ordering::Relaxed;

use axum::{
    extract::State,
    http::header,
    response::{Html, IntoResponse},
};
use serde::Deserialize;

use super::{
    Daemon,
    extract::Query,
    off_thread,
    series::{Ranking, Search, ranking},
};
use crate::{
    daemon::shared::Shared,
    engine::Event,
    publish::{
        chart,
        html::{self, Detail, Overview},
        view::SeriesView,
    },
    sources::now,
    store::Filter,
};

const ROWS: usize = 50;
const EVENTS: usize = 12;
/// The page looks this far back in the journal, so that a long one costs it nothing.
const EVENTS_SEARCHED: u64 = 20_000;
const WORRYING_LAG_SECONDS: f64 = 5.0;

pub async fn frame() -> Html<String> {
    Html(html::live_page())
}

pub async fn script() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], html::SCRIPT)
}

pub async fn overview(State(shared): Daemon, Query(mut search): Query<Search>) -> Html<String> {
    search.limit = Some(ROWS);
    off_thread(move || {
        let Ranking { troubles, matching, views } = ranking(&shared, search);
        let (faults, events) = (faults(&shared), latest_events(&shared, None));
        Html(html::overview(Overview {
            troubles: &troubles,
            shown: &views,
            matching,
            faults: &faults,
            events: &events,
        }))
    })
    .await
}

#[derive(Deserialize)]
pub struct Chosen {
    series: String,
}

pub async fn detail(State(shared): Daemon, Query(Chosen { series: name }): Query<Chosen>) -> Html<String> {
    off_thread(move || {
        let Some(series) = shared.series(&name) else { return Html(String::new()) };
        let (track, events) = (series.track(), latest_events(&shared, Some(&name)));
        let monitor = track.monitors().iter().find(|monitor| monitor.risk().is_some()).unwrap_or(&track.monitors()[0]);
        let detail = Detail {
            view: &SeriesView::of(&series, Some(now())),
            points: &chart::recent(track, monitor),
            events: events.iter().rev().collect(),
            valuation: {
                let it = shared.ledger.lock().engine.exposure(&name);
                it.map(|it| (*it.valuation()).clone())
            },
            findings: Vec::new(),
            regimes: Vec::new(),
        };
        Html(html::detail(&detail).into_string())
    })
    .await
}

/// Newest first.
fn latest_events(shared: &Shared, series: Option<&str>) -> Vec<Event> {
    let filter = Filter {
        series: series.map(str::to_owned),
        newest_first: true,
        limit: EVENTS,
        among_latest: Some(EVENTS_SEARCHED),
        ..Filter::default()
    };
    let lines = shared.events(filter).unwrap_or_default().lines;
    lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

fn faults(shared: &Shared) -> Vec<String> {
    let down = shared.source_statuses().into_iter().filter(|(_, status)| status.up == Some(false));
    let mut faults: Vec<String> = down.map(|(name, _)| format!("The source {name} is down.")).collect();
    let lag = shared.health.lag_seconds();
    if !shared.health.can_write() {
        faults.push("The state cannot be written, so no input is taken. Is the disk full?".to_owned());
    } else if lag > WORRYING_LAG_SECONDS {
        faults.push(format!("The daemon is {lag:.0} seconds behind its input."));
    }
    if shared.health.config_refused.load(Relaxed) {
        faults.push("The latest config was refused, and an older one is in force.".to_owned());
    }
    faults
}
