//! A replay or a test, summed up in one file that needs nothing else.

mod book;
mod events;
mod figure;
mod origin;
mod section;
mod story;
mod summary;

use maud::{Markup, PreEscaped, Render, html};
pub use story::{Story, Tested};

use super::{assets, document};
use crate::{
    engine::{Event, Valuation},
    publish::words::count,
    time::Time,
};

/// Only this many series get a section with charts, and only this many a row in the summary.
const MOST_SECTIONS: usize = 100;
const MOST_LISTED: usize = 2000;
/// All the charts of a report share this many rows, of about 100 bytes each.
const CHART_ROWS: usize = 100_000;
/// A book, or a series in trouble, gets this many times the rows of another.
const TROUBLE_WEIGHT: usize = 8;

pub struct Report<'a> {
    pub stories: Vec<Story<'a>>,
    /// The events that are about no one series.
    pub market_events: Vec<&'a Event>,
    /// Whether a market-wide finding is open at the end, whenever it began.
    pub ends_market_wide: bool,
    pub valuation: &'a dyn Fn(&str) -> Option<Valuation>,
    /// The names of the files, the command line, and how the input was read.
    pub files: Vec<String>,
    pub command: String,
    pub notes: Vec<String>,
}

impl Report<'_> {
    fn is_test(&self) -> bool {
        self.stories.iter().any(|story| !story.tests.is_empty())
    }

    fn range(&self) -> Option<(Time, Time)> {
        self.stories.iter().filter_map(Story::range).reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
    }

    pub fn into_html(mut self) -> String {
        self.stories.sort_by_cached_key(Story::rank);
        let subject = match &self.files[..] {
            [first, others @ ..] if others.len() > 2 => format!("{first} and {} more files", others.len()),
            files => files.join(", "),
        };
        let title = format!("{} {subject}", if self.is_test() { "Tests for a change in" } else { "Replay of" });
        let charted = &self.stories[..self.stories.len().min(MOST_SECTIONS)];
        let weight = |story: &Story<'_>| if story.series.is_book() || story.is_troubled() { TROUBLE_WEIGHT } else { 1 };
        let charts = |story: &Story<'_>| story.series.track().monitors().len();
        let weights: usize = charted.iter().map(|story| weight(story) * charts(story)).sum();
        let body = html! {
            main {
                header { h1 { (title) } (summary::conclusion(&self)) }
                @if self.stories.len() > 1 { (summary::tiles(&self)) }
                @if !self.market_events.is_empty() {
                    section.card { (events::list("Across the market", &self.market_events)) }
                }
                @if self.stories.len() > 1 { (summary::table(&self)) }
                @for (index, story) in charted.iter().enumerate() {
                    section.card #(anchor(index)) {
                        (section::series(&self, story, CHART_ROWS * weight(story) / weights))
                    }
                }
                (origin::origin(&self))
            }
            script type="module" { (PreEscaped(assets::report_script())) }
        };
        document(&title, assets::REPORT_STYLE, body)
    }

    /// A series' name, which is a link if the series has a section.
    fn link(&self, name: &str) -> Markup {
        let index = self.stories.iter().take(MOST_SECTIONS).position(|story| story.name() == name);
        html! {
            @if let Some(index) = index { a.name href={ "#" (anchor(index)) } { (name) } } @else { span.name { (name) } }
        }
    }
}

fn anchor(index: usize) -> String {
    format!("series-{index}")
}

fn badge((tone, text): (&str, impl Render)) -> Markup {
    html! { span.badge.(tone) { (text) } }
}

/// A heading that starts with `#` stands over numbers.
fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Markup>>) -> Markup {
    html! {
        div.scrolls { table {
            thead { tr { @for text in headings { th.number[text.starts_with('#')] { (text.trim_start_matches('#')) } } } }
            tbody { @for row in rows {
                tr { @for (cell, heading) in row.iter().zip(headings) { td.number[heading.starts_with('#')] { (cell) } } }
            } }
        } }
    }
}

fn plural(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") || noun.ends_with("ss") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number as u64))
}
