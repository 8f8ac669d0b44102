//! A replay or a test as one file that needs nothing else.

use maud::html;

use super::{Detail, detail, document, overview::table};
use crate::publish::view::SeriesView;

pub struct Report<'a> {
    pub title: &'a str,
    /// How the input was read, and what was skipped.
    pub notes: &'a [String],
    /// Every series, worst first.
    pub views: &'a [SeriesView],
    /// Of the first few of `views`.
    pub details: &'a [Detail<'a>],
}

pub fn report(Report { title, notes, views, details }: Report<'_>) -> String {
    let body = html! {
        header { h1 { (title) } }
        main.report {
            @if views.len() > 1 {
                section.card {
                    (table(views, |index| (index < details.len()).then(|| format!("#series-{index}"))))
                    @if details.len() < views.len() { p.muted { "The worst " (details.len()) " are charted below." } }
                }
            }
            @for (index, one) in details.iter().enumerate() { div #{ "series-" (index) } { (detail(one)) } }
            section.card { h2 { "Input" } pre { (notes.join("\n")) } }
        }
    };
    document(title, body)
}
