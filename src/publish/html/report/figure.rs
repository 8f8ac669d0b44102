//! The data of one chart, which the report's script draws.

use maud::{Markup, PreEscaped, html};
use serde::Serialize;
use serde_json::json;

use super::{Story, story::Class};
use crate::{
    engine::{Detail, Event},
    publish::{
        view::SeriesView,
        words::{self, count},
    },
    stats::{
        Level,
        retro::{Measure, Tail},
    },
    time::Time,
};

/// A chart marks at most this many events, the ones that matter most first.
const MOST_MARKS: usize = 500;

#[derive(Serialize)]
struct Mark {
    kind: &'static str,
    time: Time,
    since: Option<Time>,
    value: Option<f64>,
    text: String,
}

impl Mark {
    /// The live page chooses its marks by the same rules, in `live/history.js`.
    fn of(event: &Event, level: Level) -> Option<Self> {
        let (kind, since, value) = match &event.detail {
            Detail::EsBreak(found) if found.level == level => {
                (if Class::of(event) == Class::Break { "rise" } else { "fall" }, Some(found.change_time), None)
            }
            Detail::LimitBreach(reading) if reading.level == level => ("breach", None, Some(reading.value)),
            Detail::TailShock(shock) => ("shock", None, Some(shock.loss)),
            _ => return None,
        };
        Some(Self { kind, time: event.time, since, value, text: words::describe(event) })
    }
}

/// The chart at the level with that index, in at most `rows` rows.
pub fn figure(story: &Story<'_>, view: &SeriesView, level_index: usize, rows: usize) -> Markup {
    let Some(mut recorder) = story.recorder.cloned() else { return html! {} };
    recorder.thin_to(rows);
    let mut history = recorder.columns(story.series.track(), level_index);
    let found = story.tests.get(level_index).and_then(|tested| tested.1.as_ref().ok());
    if found.is_some() {
        // The rolling figures would only blur the regimes, which are the test's answer.
        history = history.without_estimates();
    }
    let is_drawn =
        |options: crate::stats::retro::Options| options.measure != Measure::Moment && options.tail == Tail::Loss;
    let regimes = found.filter(|found| is_drawn(found.options)).map_or(&[][..], |found| &found.regimes);
    let limits = if level_index == 0 && found.is_none() { &view.limits[..] } else { &[] };
    let withdrawn = story.events.iter().filter_map(|event| match &event.detail {
        Detail::EventWithdrawn { withdrawn_id } => Some(withdrawn_id),
        _ => None,
    });
    let withdrawn: Vec<_> = withdrawn.collect();
    let is_marked = |event: &&Event| !withdrawn.contains(&&event.id) && Mark::of(event, history.level).is_some();
    let marked: Vec<&Event> = story.events.iter().copied().filter(is_marked).collect();
    let marks: Vec<_> =
        super::events::foremost(&marked, MOST_MARKS).into_iter().filter_map(|it| Mark::of(it, history.level)).collect();
    let data = json!({ "history": history, "marks": marks, "limits": limits, "regimes": regimes });
    html! {
        figure {
            @if found.is_none() { h3 { "Losses and risk at " (words::level(history.level)) } }
            div.chart { noscript { "The chart needs JavaScript." } }
            // With no `<` in it, no text can end the element.
            script type="application/json" { (PreEscaped(data.to_string().replace('<', "\\u003c"))) }
            p.caption {
                @if let Some(length) = recorder.run_length() {
                    "Of each " (count(length)) " periods, only the worst loss and the best gain are drawn. "
                }
                @if marks.len() < marked.len() { (count((marked.len() - marks.len()) as u64)) " lesser events are not marked. " }
                span.screen-only { "Drag to zoom, and step with the arrow keys." }
            }
        }
    }
}
