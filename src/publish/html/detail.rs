//! One series in depth.

use maud::{Markup, html};

use super::{
    badge,
    events::{evidence, timeline},
    overview::status,
    plot::plot,
};
use crate::{
    engine::{Event, State, Valuation},
    publish::{
        chart::Point,
        findings::Regime,
        summary::describe_backtest,
        view::{LevelView, SeriesView},
        words::{self, count, moment},
    },
    stats::backtest::Zone,
};

const LISTED_EVENTS: usize = 100;
const LISTED_HOLDINGS: usize = 25;

pub struct Detail<'a> {
    pub view: &'a SeriesView,
    pub points: &'a [Point],
    /// Oldest first.
    pub events: Vec<&'a Event>,
    pub valuation: Option<Valuation>,
    /// What a retrospective test found, in words and as regimes.
    pub findings: Vec<String>,
    pub regimes: Vec<Regime>,
}

pub fn detail(detail: &Detail<'_>) -> Markup {
    let Detail { view, points, events, valuation, findings, regimes } = detail;
    html! {
        section.card.detail data-shown=(view.series) {
            h2 { (words::printable(&view.series)) " " (status(view)) }
            p.muted {
                (count(view.observations)) " returns, window " (count(view.window as u64))
                @if let Some(time) = view.last_time { ", latest " (moment(time)) " UTC" }
            }
            @if view.state == State::Stale { p.notice.blind { "This series has no fresh data. The figures below are the last known, not current." } }
            @if view.levels.is_empty() { p.notice.warming { "Warming up: estimates and alarms begin after " (view.observations_to_warm) " more returns." } }
            @for level in &view.levels { (figures(view, level)) }
            @if !points.is_empty() { (plot(view, points, events, regimes)) }
            @for finding in findings { p { (finding) } }
            @if let Some(valuation) = valuation { (holdings(view, valuation)) }
            @for level in &view.levels {
                @if let Some(verdict) = &level.backtest {
                    @let tone = match verdict.zone { Zone::Green => "good", Zone::Amber => "warn", Zone::Red => "bad" };
                    p.muted { (badge(tone, "Backtest")) "Last " (verdict.forecasts) " at " (words::level(level.level)) ": " (describe_backtest(verdict)) }
                }
            }
            (timeline(events.iter().rev().take(LISTED_EVENTS).copied(), false))
            @if events.len() > LISTED_EVENTS { p.muted { "The latest " (LISTED_EVENTS) " of " (count(events.len() as u64)) " events." } }
        }
    }
}

fn figures(view: &SeriesView, level: &LevelView) -> Markup {
    let (name, show) = (words::level(level.level), |value| view.unit.show(value));
    let figure = |measure: &str, value, lower, upper| {
        html! { div { (measure) " " (name) b { (show(value)) } small { (format!("{:.0}%", 100.0 * view.confidence)) " band " (show(lower)) " – " (show(upper)) } } }
    };
    html! {
        div.figures {
            (figure("ES", level.es, level.es_lower, level.es_upper))
            (figure("VaR", level.var, level.var_lower, level.var_upper))
            @if let Some(alarm) = &level.alarm {
                div.bad { "ES since the break" b { (show(alarm.es_since_break)) } small { "was " (show(alarm.evidence.es_before)) } }
            }
            @for limit in view.limits.iter().filter(|_| view.levels[0].level == level.level) {
                div { (words::measure(limit.measure)) " limit" b { (show(limit.limit)) } small { (format!("{:.0}%", 100.0 * limit.utilization)) " used" } }
            }
        }
        @if let Some(alarm) = &level.alarm {
            details.notice.bad #{ "alarm-" (alarm.id) } {
                summary { (words::describe_break(&alarm.evidence, view.unit)) ". Why?" }
                (evidence(&alarm.evidence, view.unit, None))
            }
        }
    }
}

fn holdings(view: &SeriesView, valuation: &Valuation) -> Markup {
    let mut largest: Vec<_> = valuation.holdings.iter().collect();
    let size = |holding: &&crate::engine::Holding| holding.es_contributions[0].map_or(f64::MAX, f64::abs);
    largest.sort_by(|left, right| size(right).total_cmp(&size(left)));
    html! {
        @if view.unpriced_share.unwrap_or_default() > 0.0 {
            p.notice.blind { (format!("{:.1}%", 100.0 * view.unpriced_share.unwrap_or_default())) " of this book is unpriced: its figures leave that risk out, or rest on stale prices." }
        }
        table {
            thead { tr { th { "Position" } th.number { "Amount" } th.number { "Part of ES" } th {} } }
            tbody {
                @for holding in largest.iter().take(LISTED_HOLDINGS) {
                    tr {
                        th { (words::printable(&holding.series)) }
                        td.number { (words::significant(holding.amount, 4)) }
                        td.number { @if let Some(part) = holding.es_contributions[0] { (view.unit.show(part)) } }
                        td { @if holding.unpriced > 0.0 { (badge("blind", format!("{:.0}% unpriced", 100.0 * holding.unpriced))) } }
                    }
                }
            }
        }
        @if largest.len() > LISTED_HOLDINGS { p.muted { "The largest " (LISTED_HOLDINGS) " of " (count(largest.len() as u64)) " positions." } }
    }
}
