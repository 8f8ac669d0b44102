//! A report's list of events, with the evidence for each break in view so that it prints.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::{badge, plural, story::Class};
use crate::{
    engine::{BreakEvidence, Detail, Event},
    publish::words::{self, Unit, moment},
};

/// A list holds this many events, or more if it takes more to hold every upward break and breach, up to the second.
const USUAL_LISTED: usize = 30;
const MOST_LISTED: usize = 200;

/// The `most` that matter most, in their own order: breaks and breaches before shocks, and large shocks before small.
pub fn foremost<'a>(events: &[&'a Event], most: usize) -> Vec<&'a Event> {
    let size = |event: &Event| if let Detail::TailShock(shock) = &event.detail { shock.loss.abs() } else { 0.0 };
    let mut places: Vec<usize> = (0..events.len()).collect();
    // The bits of a size are in the same order as the size.
    places.sort_by_key(|&place| (Class::of(events[place]), Reverse(size(events[place]).to_bits())));
    places.truncate(most);
    places.sort_unstable();
    places.into_iter().map(|place| events[place]).collect()
}

pub fn list(title: &str, events: &[&Event]) -> Markup {
    let number = |events: &[&Event], class| events.iter().filter(|event| Class::of(event) == class).count();
    let major = number(events, Class::Break) + number(events, Class::Breach);
    let listed = foremost(events, (major + USUAL_LISTED / 2).clamp(USUAL_LISTED, MOST_LISTED));
    let left_out = Class::ALL.map(|class| (number(events, class) - number(&listed, class), class.noun()));
    let left_out: Vec<_> = left_out.iter().filter(|it| it.0 > 0).map(|&(number, noun)| plural(number, noun)).collect();
    html! {
        div.events {
            h3 { (title) small { "oldest first" } }
            ul { @for event in listed {
                li {
                    (badge(Class::of(event).badge()))
                    time { (moment(event.time)) }
                    div {
                        (words::describe(event))
                        @if let (Detail::EsBreak(found), Class::Break) = (&event.detail, Class::of(event)) {
                            (evidence(found, Unit::new(event.settings.kind, event.settings.returns)))
                        }
                    }
                }
            } }
            @if !left_out.is_empty() {
                p.muted { "Left out: " (left_out.join(", ")) ". With " code { "--format json" } ", the replay prints every event." }
            }
        }
    }
}

fn evidence(found: &BreakEvidence, unit: Unit) -> Markup {
    html! {
        p.caption.worst {
            (format!("The evidence reached {:.1}, against a threshold of {:.1}. ", found.statistic, found.threshold))
            "Worst losses from the change to the break: "
            @for (index, worst) in found.worst_losses.iter().enumerate() {
                @if index > 0 { ", " }
                span { b { (unit.show(worst.loss)) } " (" (moment(worst.time)) ")" }
            }
        }
    }
}
