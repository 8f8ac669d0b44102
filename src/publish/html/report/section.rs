//! One series' section of a report: the conclusion in words, and then what it rests on.

use maud::{Markup, Render, html};

use super::{Report, Story, badge, book, events, figure::figure, plural, story::Class, summary::outcome, table};
use crate::{
    engine::{Detail, Event, LimitState},
    publish::{
        findings::Findings,
        view::{LevelView, SeriesView},
        words::{self, count, moment},
    },
    stats::backtest::{Verdict, Zone},
    time::Time,
};

/// `rows` is how many each of its charts may have.
pub fn series(report: &Report<'_>, story: &Story<'_>, rows: usize) -> Markup {
    let view = SeriesView::of(story.series, None);
    html! {
        header { h2 { (story.name()) } (outcome(story)) }
        p.muted {
            (plural(story.returns() as usize, "return")) ", " (horizon(story))
            @if let Some(range) = story.range() { ". " (span(range)) } "."
            @if view.observations > story.returns() {
                " The figures and backtests also rest on the " (count(view.observations - story.returns())) " before them."
            }
        }
        @if story.tests.is_empty() { (replayed(report, story, &view, rows)) }
        @for (index, (level, result)) in story.tests.iter().enumerate() {
            @match result {
                Ok(found) => {
                    p.conclusion { (found.conclusion()) }
                    (regimes(found))
                    (figure(story, &view, index, rows))
                    @for line in found.test_lines() { p.muted { (line) } }
                }
                Err(cause) => p.notice.blind { "Not tested at " (words::level(*level)) ": " (cause) },
            }
        }
    }
}

fn replayed(report: &Report<'_>, story: &Story<'_>, view: &SeriesView, rows: usize) -> Markup {
    let monitors = story.series.track().monitors();
    html! {
        p.conclusion { (conclusion(story, view)) }
        @for &doubt in &view.doubts { p.notice.blind { "At the end, " (words::doubt(doubt)) "." } }
        @for warming in &view.warming_levels {
            p.notice.blind {
                "The level " (words::level(warming.level)) " has no figures, and was not watched for breaks: it needs "
                (plural(warming.observations_to_warm, "more return")) " than this history has."
            }
        }
        @for (index, monitor) in monitors.iter().enumerate() {
            @if monitor.risk().is_some() || (index == 0 && view.levels.is_empty()) { (figure(story, view, index, rows)) }
        }
        @if !view.levels.is_empty() {
            h3 { "At the end" @if let Some(time) = view.last_time { small { (moment(time)) } } }
            (last_figures(view))
        }
        @if view.levels.iter().any(|level| level.backtest_overall.is_some()) {
            h3 { "Backtests" small { "losses beyond the VaR that stood before them" } }
            (table(
                &["Of", "Whole history", "#Exceptions", "#Expected", "#Kupiec p", "#Christoffersen p", "#ES Z2", "Last 250"],
                view.levels.iter().flat_map(backtests),
            ))
        }
        @if !view.limits.is_empty() { h3 { "Limits" } (limits(story, view)) }
        @if let Some(valuation) = (report.valuation)(story.name()) { (book::tables(report, view, &valuation)) }
        @if !story.events.is_empty() { (events::list("Events", &story.events)) }
    }
}

fn conclusion(story: &Story<'_>, view: &SeriesView) -> String {
    let [breaks, breaches, shocks] =
        [Class::Break, Class::Breach, Class::Shock].map(|class| plural(story.count(class), class.noun()));
    let mut text = match (view.levels.is_empty(), view.limits.is_empty()) {
        (true, _) => "The history is too short for any estimate.".to_owned(),
        (false, true) => format!("It had {breaks} and {shocks}."),
        (false, false) => format!("It had {breaks}, {breaches} and {shocks}."),
    };
    if let Some(worst) = story.worst_loss().filter(|worst| worst.loss > 0.0) {
        text += &format!(" Its worst loss was {}, on {}.", view.unit.show(worst.loss), moment(worst.time));
    }
    standing(story, view) + &text
}

/// The alarms and breaches that the counts of events would not show. They lead the conclusion.
fn standing(story: &Story<'_>, view: &SeriesView) -> String {
    let mut text = String::new();
    if let Some(alarm) = view.levels.iter().find_map(|level| level.alarm.as_ref()) {
        text += &format!("The alarm of {} was still open at the end. ", moment(alarm.time));
    } else if story.had_alarm() && story.count(Class::Break) == 0 {
        text += "An earlier alarm was still open at the start. ";
    }
    for limit in view.limits.iter().filter(|limit| limit.state == LimitState::Breached) {
        text += &format!("It was still over its {} limit at the end. ", words::measure(limit.measure));
    }
    if story.had_breach() && !story.ends_over_limit() && story.count(Class::Breach) == 0 {
        text += "It was over a limit at the start. ";
    }
    text
}

pub fn horizon(story: &Story<'_>) -> String {
    story.series.track().horizon().map_or("unknown horizon".to_owned(), |horizon| format!("{horizon} horizon"))
}

pub fn span((from, to): (Time, Time)) -> String {
    format!("From {} to {}", moment(from), moment(to))
}

fn last_figures(view: &SeriesView) -> Markup {
    let banded = |value, lower, upper| {
        let [value, lower, upper] = [value, lower, upper].map(|figure| view.unit.show(figure));
        html! { (value) small { (format!("{:.0}%", 100.0 * view.confidence)) " band " (lower) " – " (upper) } }
    };
    let row = |level: &LevelView| {
        vec![
            words::level(level.level).render(),
            view.unit.show(level.forecast_es).render(),
            view.unit.show(level.forecast_var).render(),
            banded(level.es, level.es_lower, level.es_upper),
            banded(level.var, level.var_lower, level.var_upper),
        ]
    };
    table(&["Level", "#Forecast ES", "#Forecast VaR", "#Rolling ES", "#Rolling VaR"], view.levels.iter().map(row))
}

pub fn backtest_badge(verdict: Option<Verdict>) -> Markup {
    let tone = |zone| match zone {
        Zone::Green => "good",
        Zone::Amber => "warn",
        Zone::Red => "bad",
    };
    html! { @if let Some(Verdict { zone, .. }) = verdict { (badge((tone(zone), zone.name()))) } }
}

fn backtests(level: &LevelView) -> impl Iterator<Item = Vec<Markup>> {
    let tests = [
        ("Forecast", level.forecast_backtest_overall, level.forecast_backtest),
        ("Rolling", level.backtest_overall, level.backtest),
    ];
    tests.into_iter().filter_map(|(name, overall, recent)| {
        let verdict = overall?;
        Some(vec![
            html! { (name) " " (words::level(level.level)) },
            backtest_badge(overall),
            html! { (count(verdict.exceptions)) " in " (count(verdict.forecasts)) },
            format!("{:.1}", verdict.expected).render(),
            format!("{:.3}", verdict.kupiec_p_value).render(),
            format!("{:.3}", verdict.christoffersen_p_value).render(),
            html! { @if let Some(z2) = verdict.es_z2 { (format!("{z2:.2}")) } },
            html! { @if let Some(recent) = recent { (recent.zone.name()) ", " (plural(recent.exceptions as usize, "exception")) } },
        ])
    })
}

fn limits(story: &Story<'_>, view: &SeriesView) -> Markup {
    let rows = view.limits.iter().map(|limit| {
        let is_breach =
            |event: &&&Event| matches!(&event.detail, Detail::LimitBreach(it) if it.measure == limit.measure);
        vec![
            words::measure(limit.measure).render(),
            view.unit.show(limit.limit).render(),
            count(story.events.iter().filter(is_breach).count() as u64).render(),
            format!("{:.0}%", 100.0 * limit.utilization.max(0.0)).render(),
        ]
    });
    table(&["On", "#Limit", "#Breaches", "#Used at the end"], rows)
}

fn regimes(found: &Findings) -> Markup {
    let rows = found.regimes.iter().map(|regime| {
        let [value, lower, upper] = [regime.value, regime.lower, regime.upper].map(|figure| found.unit.show(figure));
        let cells =
            [moment(regime.from), moment(regime.to), count(regime.n as u64), value, format!("{lower} – {upper}")];
        cells.iter().map(Render::render).collect()
    });
    table(&["Regime from", "To", "#Returns", &format!("#{}", found.subject()), "#Its band"], rows)
}
