//! The top of a report: its conclusion, and a row for each series.

use maud::{Markup, Render, html};

use super::{
    MOST_LISTED, MOST_SECTIONS, Report, Story, badge, plural,
    section::{backtest_badge, span},
    story::Class,
};
use crate::{
    publish::words::{self, Unit, count, moment},
    stats::backtest::Zone,
};

/// The tone and the name of a tile, and which series it counts.
type Tile = (&'static str, &'static str, fn(&Story<'_>) -> bool);

const IN_DOUBT: Tile = ("blind", "ended in doubt", |story| story.is_in_doubt());
const REPLAY_TILES: &[Tile] = &[
    ("bad", "ended in alarm", |story| story.ends_in_alarm()),
    ("bad", "ended over a limit", |story| story.ends_over_limit()),
    ("bad", "had an upward break", |story| story.had_alarm()),
    ("bad", "breached a limit", |story| story.had_breach()),
    ("warn", "had a shock", |story| story.count(Class::Shock) > 0),
    ("warn", "failed a backtest", has_red_backtest),
    IN_DOUBT,
    ("blind", "had a level not watched", |story| story.has_unwatched_level()),
    ("blind", "were too short", |story| !story.series.track().is_warm()),
];
const TEST_TILES: &[Tile] = &[
    ("bad", "changed", |story| story.has_changed()),
    ("good", "showed no change", |story| !story.has_changed() && story.findings().count() > 0),
    ("blind", "were not tested", |story| story.findings().count() == 0),
    IN_DOUBT,
];

fn has_red_backtest(story: &Story<'_>) -> bool {
    story.series.track().monitors().iter().any(|monitor| {
        let verdicts = [monitor.backtest(), monitor.forecast_backtest()].map(|test| test.overall(monitor.level()));
        verdicts.into_iter().flatten().any(|verdict| verdict.zone == Zone::Red)
    })
}

fn tile_counts(report: &Report<'_>) -> impl Iterator<Item = (&'static str, &'static str, usize)> {
    let tiles = if report.is_test() { TEST_TILES } else { REPLAY_TILES };
    tiles.iter().map(|&(tone, name, counts)| (tone, name, report.stories.iter().filter(|story| counts(story)).count()))
}

pub fn conclusion(report: &Report<'_>) -> Markup {
    let found = tile_counts(report).filter(|tile| tile.2 > 0).map(|(_, name, number)| {
        format!("{} {}", count(number as u64), if number == 1 { name.replace("were", "was") } else { name.to_owned() })
    });
    let found = Some(found.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty());
    html! {
        @if report.stories.len() > 1 {
            p.conclusion {
                "Of " (count(report.stories.len() as u64)) " series, "
                (found.as_deref().unwrap_or("none had an upward break, a limit breach or a shock")) "."
            }
        }
        @if report.ends_market_wide && !report.is_test() {
            p.notice.bad { "Tail losses were still market-wide at the end." }
        }
        p.muted { @if let Some(range) = report.range() { (span(range)) ". " } "All times are in UTC." }
    }
}

pub fn tiles(report: &Report<'_>) -> Markup {
    html! {
        div.tiles {
            @for (tone, name, number) in tile_counts(report) {
                div.tile.(if number > 0 { tone } else { "none" }) { b { (count(number as u64)) } (name) }
            }
        }
    }
}

/// What is still open at the end, and what happened over the whole history.
pub fn outcome(story: &Story<'_>) -> Markup {
    let state = story.series.track();
    let classes = [Class::Break, Class::Breach, Class::Warning, Class::Shock];
    let counts = classes.map(|class| (class, story.count(class))).into_iter().filter(|entry| entry.1 > 0);
    let counts = counts.map(|(class, number)| (class.badge().0, plural(number, class.noun())));
    let (in_alarm, over_limit) = (story.ends_in_alarm(), story.ends_over_limit());
    let standing = [
        (in_alarm, "bad", "Alarm still open"),
        (over_limit, "bad", "Still over limit"),
        (story.had_alarm() && !in_alarm && story.count(Class::Break) == 0, "bad", "Began in alarm"),
        (story.had_breach() && !over_limit && story.count(Class::Breach) == 0, "bad", "Began over limit"),
    ];
    let tested = story.findings().count();
    let more = [
        (story.has_changed(), "bad", "Changed"),
        (tested > 0 && !story.has_changed(), "good", "No change found"),
        (tested < story.tests.len(), "blind", if tested == 0 { "Not tested" } else { "A level not tested" }),
        (story.tests.is_empty() && !state.is_warm(), "blind", "Too short"),
        (story.has_unwatched_level(), "blind", "Level not watched"),
        (story.is_in_doubt(), "blind", "In doubt"),
    ];
    let if_true = |(holds, tone, text): (bool, &'static str, &str)| holds.then(|| (tone, text.to_owned()));
    let badges: Vec<_> =
        standing.into_iter().filter_map(if_true).chain(counts).chain(more.into_iter().filter_map(if_true)).collect();
    html! {
        span.badges {
            @if badges.is_empty() { (badge(("quiet", "No upward break"))) }
            @for one in badges { (badge(one)) }
        }
    }
}

fn row(report: &Report<'_>, story: &Story<'_>) -> Vec<Markup> {
    let state = story.series.track();
    let unit = Unit::of(state.kind(), state.settings());
    let index = state.monitors().iter().position(|monitor| monitor.risk().is_some()).unwrap_or(0);
    let (monitor, level) = (&state.monitors()[index], state.monitors()[index].level());
    let name = html! {
        (report.link(story.name())) @if story.series.is_book() { span.tag { "book" } }
        small { @if story.tests.is_empty() { (words::level(level)) " · " } (super::section::horizon(story)) }
    };
    let mut cells = vec![name, outcome(story), count(story.returns()).render()];
    if report.is_test() {
        cells.push(html! { @for (_, result) in &story.tests { p {
            @match result { Ok(found) => (found.conclusion()), Err(cause) => { "Not tested: " (cause) } }
        } } });
    } else {
        cells.extend([
            html! { @if let Some(worst) = story.worst_loss() { (unit.show(worst.loss)) small { (moment(worst.time)) } } },
            html! { @if let Some(forecast) = state.forecast(index) { (unit.show(forecast.es)) } },
            html! { @if let Some(risk) = monitor.risk() { (unit.show(risk.es)) } },
            backtest_badge(monitor.forecast_backtest().overall(level)),
            backtest_badge(monitor.backtest().overall(level)),
        ]);
    }
    cells
}

pub fn table(report: &Report<'_>) -> Markup {
    let (listed, unlisted) = report.stories.split_at(report.stories.len().min(MOST_LISTED));
    let mut headings = vec!["Series", "Result", "#Returns"];
    if report.is_test() {
        headings.push("Conclusion");
    } else {
        headings.extend([
            "#Worst loss",
            "#Last forecast ES",
            "#Last rolling ES",
            "Forecast backtest",
            "Rolling backtest",
        ]);
    }
    let troubled = |stories: &[Story<'_>]| count(stories.iter().filter(|story| story.is_troubled()).count() as u64);
    let trouble = if report.is_test() { "changed" } else { "had an upward break or a breach" };
    html! {
        section.card #summary {
            h3 { "Every series" small { "books first, then the worst first" } }
            @if report.stories.len() > MOST_SECTIONS {
                p.muted {
                    "The first " (MOST_SECTIONS) " are charted below. Of the others, "
                    (troubled(&report.stories[MOST_SECTIONS..])) " " (trouble) "."
                    @if !unlisted.is_empty() {
                        " The last " (count(unlisted.len() as u64)) " are left out of this table, and "
                        (troubled(unlisted)) " of those " (trouble) "."
                    }
                }
            }
            (super::table(&headings, listed.iter().map(|story| row(report, story))))
        }
    }
}
