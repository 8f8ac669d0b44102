//! Events as a list, in which a break opens to its evidence.

use maud::{Markup, html};

use super::badge;
use crate::{
    engine::{BreakEvidence, Detail, Event},
    publish::words::{self, Unit, moment},
    stats::detector::Direction,
};

pub fn timeline<'a>(events: impl Iterator<Item = &'a Event>, named: bool) -> Markup {
    html! {
        ul.events {
            @for event in events {
                @let line = html! {
                    time { (moment(event.time)) }
                    (label(&event.detail))
                    @if named { a href="#" data-series=(event.series) { (words::printable(&event.series)) } " " }
                    (words::describe(event))
                };
                li {
                    @if let Detail::EsBreak(found) = &event.detail {
                        details #{ (if named { "all-" } else { "own-" }) (event.id) } {
                            summary { (line) }
                            (evidence(found, Unit::new(event.settings.kind, event.settings.returns), Some(event.settings.budget)))
                        }
                    } @else { (line) }
                }
            }
        }
    }
}

fn label(detail: &Detail) -> Markup {
    match detail {
        Detail::EsBreak(found) if found.direction == Direction::Up => badge("bad", "ES break"),
        Detail::EsBreak(_) => badge("good", "ES fall"),
        Detail::LimitBreach(_) => badge("bad", "Limit"),
        Detail::LimitWarning(_) => badge("warn", "Limit"),
        Detail::TailShock(_) => badge("warn", "Shock"),
        Detail::Warning { .. } => badge("warn", "Data"),
        Detail::SeriesStale { .. } => badge("blind", "Stale"),
        Detail::EsBreakCleared { .. } | Detail::LimitCleared(_) => badge("quiet", "Cleared"),
        _ => badge("quiet", "Note"),
    }
}

pub fn evidence(found: &BreakEvidence, unit: Unit, budget: Option<f64>) -> Markup {
    html! {
        div.evidence {
            p {
                "The change most likely began at " (moment(found.change_time)) " UTC. The evidence since then reached "
                (format!("{:.1}", found.statistic)) ", against a threshold of " (format!("{:.1}", found.threshold)) "."
                @if let Some(budget) = budget.filter(|_| found.direction == Direction::Up) {
                    " A series whose risk has not changed gets that far at most once in " (words::count(budget as u64)) " observations."
                }
            }
            p {
                "Worst losses since the change: "
                @for (index, worst) in found.worst_losses.iter().enumerate() {
                    @if index > 0 { ", " }
                    b { (unit.show(worst.loss)) } " " span.muted { "(" (moment(worst.time)) ")" }
                }
            }
        }
    }
}
