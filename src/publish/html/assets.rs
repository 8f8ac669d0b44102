//! The scripts and styles, which are part of the binary. The build needs no bundler.

macro_rules! assets {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("assets/", $path)))),*] };
}

/// Each module comes after those that it imports.
const CHART_MODULES: &[(&str, &str)] = assets![
    "common/dom.js",
    "common/format.js",
    "chart/axes.js",
    "chart/frame.js",
    "chart/plot.js",
    "chart/readout.js",
    "chart/gestures.js",
    "chart/chart.js",
];

const LIVE_MODULES: &[(&str, &str)] = assets![
    "common/titled-table.js",
    "live/actions.js",
    "live/api.js",
    "live/book.js",
    "live/detail.js",
    "live/events.js",
    "live/figures.js",
    "live/history.js",
    "live/hold.js",
    "live/journal.js",
    "live/list.js",
    "live/main.js",
    "live/notices.js",
    "live/route.js",
    "live/status.js",
    "live/table.js",
    "live/what-if.js",
];

pub const COMMON_STYLE: &str = concat!(include_str!("assets/style.css"), include_str!("assets/chart/chart.css"));
pub const LIVE_STYLE: &str = concat!(
    include_str!("assets/live/live.css"),
    include_str!("assets/live/list.css"),
    include_str!("assets/live/detail.css")
);
pub const REPORT_STYLE: &str = include_str!("assets/report.css");

/// The module of the live page at that path.
pub fn module(path: &str) -> Option<&'static str> {
    CHART_MODULES.iter().chain(LIVE_MODULES).find(|module| module.0 == path).map(|module| module.1)
}

/// The chart's modules as one, for a report. They share a scope there, so their top-level names must differ.
pub fn report_script() -> String {
    let sources = CHART_MODULES.iter().map(|module| module.1).chain([include_str!("assets/report.js")]);
    sources.flat_map(|source| source.split_inclusive('\n')).filter(|line| !line.starts_with("import ")).collect()
}
