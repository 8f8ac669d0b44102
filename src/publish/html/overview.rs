//! Every series in one table, worst first.

use maud::{Markup, html};
use smol_str::SmolStr;

use super::{badge, events::timeline};
use crate::{
    engine::{Event, LimitState, StaleCause, State},
    publish::{
        view::{SeriesView, Trouble},
        words::{self, count},
    },
};

pub struct Overview<'a> {
    /// Of every series, whether it is shown or not.
    pub troubles: &'a [(Trouble, SmolStr)],
    pub shown: &'a [SeriesView],
    pub matching: usize,
    /// What is wrong with the daemon itself.
    pub faults: &'a [String],
    pub events: &'a [Event],
}

pub fn overview(Overview { troubles, shown, matching, faults, events }: Overview<'_>) -> String {
    let page = html! {
        @for fault in faults { p.fault role="alert" { (fault) } }
        (tiles(troubles))
        section.card {
            @if troubles.is_empty() {
                p.muted { "No series yet. Post records to /api/v1/ticks, and they will appear here." }
            } @else {
                (table(shown, |_| None))
                @if matching == 0 { p.muted { "No series has that in its name." } }
                @if matching > shown.len() { p.muted { "The worst " (shown.len()) " of " (count(matching as u64)) ". Search to find any other." } }
            }
        }
        @if !events.is_empty() { section.card { h2 { "Latest events" } (timeline(events.iter(), true)) } }
    };
    page.into_string()
}

pub fn tiles(troubles: &[(Trouble, SmolStr)]) -> Markup {
    let tile = |name: &str, tone: &str, test: fn(&Trouble) -> bool| {
        let number = troubles.iter().filter(|entry| test(&entry.0)).count();
        html! { div.tile.(if number > 0 { tone } else { "" }) { b { (count(number as u64)) } (name) } }
    };
    html! {
        div.tiles {
            (tile("series", "", |_| true))
            (tile("in alarm", "bad", |trouble| trouble.alarmed))
            (tile("over a limit", "bad", |trouble| trouble.breached))
            (tile("just shocked", "warn", |trouble| trouble.shocked))
            (tile("stale", "blind", |trouble| trouble.stale))
        }
    }
}

/// `link` gives the address of a row's section, where the page is not the live one.
pub fn table(views: &[SeriesView], link: impl Fn(usize) -> Option<String>) -> Markup {
    html! {
        table.series {
            thead { tr { th { "Series" } th { "Status" } th.number { "VaR" } th.number { "ES" } th.number { "ES band" } th { "CUSUM" } th { "Limit" } } }
            tbody {
                @for (index, view) in views.iter().enumerate() {
                    tr.(view.state.name()) data-series=(view.series) {
                        th { a href=(link(index).unwrap_or("#".to_owned())) { (words::printable(&view.series)) } @if view.book { " " small { "book" } } }
                        td { (status(view)) }
                        @if let Some(level) = view.levels.first() {
                            td.number { (view.unit.show(level.var)) }
                            td.number { b { (view.unit.show(level.es)) } }
                            td.number.muted { (view.unit.show(level.es_lower)) " – " (view.unit.show(level.es_upper)) }
                            td { (gauge(level.cusum_ratio)) }
                            td { @if let Some(used) = view.limits.iter().map(|limit| limit.utilization).reduce(f64::max) { (gauge(used)) } }
                        } @else {
                            td.muted colspan="5" { "No figures for another " (view.observations_to_warm) " returns" }
                        }
                    }
                }
            }
        }
    }
}

pub fn status(view: &SeriesView) -> Markup {
    let limit = view.limits.iter().map(|limit| limit.state).max();
    let alarmed = view.levels.iter().any(|level| level.alarm.is_some());
    html! {
        @if alarmed { (badge("bad", "ES break")) }
        @if limit == Some(LimitState::Breached) { (badge("bad", "Over limit")) }
        @if limit == Some(LimitState::Warning) { (badge("warn", "Near limit")) }
        @if view.recent_shock { (badge("warn", "Shock")) }
        @match view.state {
            State::Stale => (badge("blind", if view.stale_cause == Some(StaleCause::Frozen) { "Frozen" } else { "Stale" })),
            State::Warming => (badge("warming", "Warming")),
            State::Closed => (badge("quiet", "Closed")),
            State::Live if !alarmed && !view.recent_shock && limit <= Some(LimitState::Within) => (badge("good", "Calm")),
            State::Live => {}
        }
    }
}

fn gauge(share: f64) -> Markup {
    let tone = if share > 1.0 {
        "bad"
    } else if share > 0.75 {
        "warn"
    } else {
        ""
    };
    html! {
        span.gauge.(tone) { span style={ "width:" (format!("{:.0}%", 100.0 * share.clamp(0.0, 1.0))) } {} }
        small { (format!("{:.0}%", 100.0 * share)) }
    }
}
