//! What made a report, so that it can be made again.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::{Value, json};

use super::{Report, Story, section::span};
use crate::{
    publish::words::{self, count},
    record::Kind,
};

/// A group of series with the same settings is named by this many of them.
const NAMED: usize = 3;

pub fn origin(report: &Report<'_>) -> Markup {
    let mut groups = BTreeMap::<String, Vec<&str>>::new();
    report.stories.iter().for_each(|story| groups.entry(settings(story)).or_default().push(story.name()));
    html! {
        section.card #origin {
            h3 { "What made this report" }
            dl.origin {
                dt { "Version" } dd { "tailwatch " (env!("CARGO_PKG_VERSION")) }
                dt { "Command" } dd { code { (report.command) } }
                @if let Some(range) = report.range() { dt { "Range" } dd { (span(range)) } }
                dt { "Input" } dd { (report.notes.join("\n")) }
                @for (settings, names) in &groups {
                    dt { "Settings" }
                    dd {
                        b { (names[..names.len().min(NAMED)].join(", ")) }
                        @if names.len() > NAMED { " and " (count((names.len() - NAMED) as u64)) " more" }
                        ": " (settings)
                    }
                }
            }
        }
    }
}

/// Each is called by its name in a config.
fn settings(story: &Story<'_>) -> String {
    let (kind, settings) = (story.series.track().kind(), story.series.track().settings());
    let name = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let levels: Vec<_> = settings.levels.iter().map(|&level| words::level(level)).collect();
    let mut parts = vec![format!("kind {}", name(json!(kind))), format!("levels {}", levels.join(" and "))];
    let mut values = vec![
        ("side", json!(settings.sampling.side)),
        ("band", json!(settings.band)),
        ("confidence", settings.confidence.get().into()),
    ];
    if kind == Kind::Price {
        values.push(("returns", json!(settings.sampling.returns)));
    }
    match story.findings().next() {
        Some(found) => values.extend([
            ("measure", json!(found.options.measure)),
            ("tail", json!(found.options.tail)),
            ("estimator", json!(found.options.estimator)),
            ("significance", found.options.significance.into()),
        ]),
        None => values.extend([
            ("window", settings.window.into()),
            ("budget", (settings.budget as u64).into()),
            ("fall_budget", (settings.fall_budget as u64).into()),
            ("clear_after", settings.clear_after.into()),
            ("shock_multiple", settings.shock_multiple.into()),
        ]),
    }
    parts.extend(values.into_iter().map(|(key, value)| format!("{key} {}", name(value))));
    parts.join(", ")
}
