//! Writing the report of a `replay` or a `test`.

use anyhow::{Context, Result};

use super::history::Replayed;
use crate::publish::{
    html::{self, Detail, Report},
    view::{self, SeriesView, Trouble},
};

const CHARTED_SERIES: usize = 100;

impl<W> Replayed<'_, W> {
    /// Writes the report, if one was asked for. `annotate` adds what the command has found out about a series.
    pub fn write_report(&self, title: &str, annotate: impl Fn(&mut Detail<'_>)) -> Result<()> {
        let Some(path) = &self.seen.args.report else { return Ok(()) };
        let roster = self.engine.roster();
        let mut ranked: Vec<_> =
            roster.all().iter().map(|series| (Trouble::of(series, None), series.track().name().clone())).collect();
        view::rank(&mut ranked);
        let views: Vec<_> =
            ranked.iter().filter_map(|(_, name)| Some(SeriesView::of(roster.get(name)?, None))).collect();
        let mut events = self.events_by_series();
        let detail = |index: usize| {
            let view = &views[index];
            let name = view.series.as_str();
            let points = self.seen.recording.points(name);
            let events = events.remove(name).unwrap_or_default();
            let mut detail = Detail {
                view,
                points,
                events,
                valuation: self.valuation(name),
                findings: Vec::new(),
                regimes: Vec::new(),
            };
            annotate(&mut detail);
            detail
        };
        let details: Vec<_> = (0..views.len().min(CHARTED_SERIES)).map(detail).collect();
        let page = html::report(Report { title, notes: &self.input_notes(), views: &views, details: &details });
        std::fs::write(path, page).with_context(|| path.display().to_string())
    }
}
