//! The live page and the reports. The page is a frame that its script fills from the JSON API. A report's words are
//! written here, so that it reads without a script, and its charts are drawn by the page's own.

mod assets;
pub mod report;

pub use assets::module;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub fn document(title: &str, style: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(assets::COMMON_STYLE)) (PreEscaped(style)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

pub fn live_page() -> String {
    let body = html! {
        div #banners { p #offline role="alert" hidden {} div #faults role="alert" {} }
        header #top { h1 { "tailwatch" } span #updated .muted { "Loading…" } span #session {} }
        noscript { p.empty { "This page needs JavaScript. The same figures are at api/v1/series." } }
        nav #tiles .tiles aria-label="Series by status" {}
        main {
            div #overview {
                section #list .card aria-label="Series" {
                    header {
                        nav #views .tabs aria-label="View" {}
                        input #search type="search" placeholder="Find a series" aria-label="Find a series" autocomplete="off";
                        nav #pager aria-label="Pages" {}
                    }
                    div #rows {}
                    span #held {}
                }
                div #latest .card {}
            }
            div #detail {}
        }
        dialog #dialog {}
        script type="module" src="assets/live/main.js" {}
    };
    document("tailwatch", assets::LIVE_STYLE, body)
}
