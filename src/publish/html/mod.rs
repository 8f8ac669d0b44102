//! The live page and the reports. Both are rendered here, from the same parts, and every name is escaped on the way.

mod detail;
mod events;
mod overview;
mod plot;
mod report;

pub use detail::{Detail, detail};
use maud::{DOCTYPE, Markup, PreEscaped, html};
pub use overview::{Overview, overview};
pub use report::{Report, report};

pub const SCRIPT: &str = include_str!("live.js");
const STYLE: &str = include_str!("style.css");

fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

/// The frame of the live page, which its script fills with [`overview`] and [`detail`].
pub fn live_page() -> String {
    let body = html! {
        header {
            h1 { "tailwatch" }
            input #search type="search" placeholder="Find a series" aria-label="Find a series" autocomplete="off";
            span #updated .muted {}
        }
        p #offline role="alert" hidden { "The daemon does not answer. Everything below is out of date." }
        main .live { div #overview {} div #detail {} }
        script src="live.js" {}
    };
    document("tailwatch", body)
}

fn badge(tone: &str, text: impl maud::Render) -> Markup {
    html! { span.badge.(tone) { (text) } }
}
