//! What a report adds for a book: its positions, its stress results and its worst periods.

use maud::{Markup, Render, html};

use super::{Report, badge, table};
use crate::{
    engine::{Holding, Valuation},
    publish::{
        view::SeriesView,
        words::{self, Unit, count, moment},
    },
};

const LISTED_HOLDINGS: usize = 100;
const NAMED_PARTS: usize = 3;

pub fn tables(report: &Report<'_>, view: &SeriesView, valuation: &Valuation) -> Markup {
    let show = |value: Option<f64>| value.map_or("–".to_owned(), |value| view.unit.show(value)).render();
    let stress = valuation
        .stress
        .iter()
        .map(|it| vec![it.scenario.render(), show(it.loss), show(it.es), it.without_data.join(", ").render()]);
    let worst = valuation.worst_periods.iter().map(|period| {
        let parts = html! {
            @for (index, part) in period.parts.iter().take(NAMED_PARTS).enumerate() {
                @if index > 0 { ", " } (report.link(&part.series)) " " (view.unit.show(part.loss))
            }
        };
        vec![html! { time { (moment(period.time)) } }, show(Some(period.loss)), parts]
    });
    html! {
        @if let Some(share) = view.unpriced_share.filter(|&share| share > 0.0) {
            p.notice.blind {
                (words::significant(100.0 * share, 2))
                "% of this book is unpriced: its figures leave that risk out, or rest on old prices."
            }
        }
        (holdings(report, view, "Positions", &valuation.holdings))
        @if !valuation.instruments.is_empty() { (holdings(report, view, "Instruments", &valuation.instruments)) }
        @if !valuation.stress.is_empty() {
            h3 { "Stress" small { "on the last positions" } }
            (table(&["Scenario", "#Loss", "#ES within it", "Without data"], stress))
        }
        @if !valuation.worst_periods.is_empty() {
            h3 { "Worst periods" small { "in the last window, on the last positions" } }
            (table(&["Period", "#Loss", "Largest parts"], worst))
        }
    }
}

/// The largest contributors first, and then those that cannot be priced.
fn holdings(report: &Report<'_>, view: &SeriesView, title: &str, all: &[Holding]) -> Markup {
    let mut ranked: Vec<_> = all.iter().collect();
    let size = |holding: &Holding| holding.es_contributions[0].map_or(-1.0, f64::abs);
    ranked.sort_by(|left, right| size(right).total_cmp(&size(left)));
    let (listed, unlisted) = ranked.split_at(ranked.len().min(LISTED_HOLDINGS));
    let show = |value: Option<f64>| value.map_or("–".to_owned(), |value| view.unit.show(value)).render();
    let rows = listed.iter().map(|holding| {
        let name = html! {
            (report.link(&holding.series)) @if holding.book { span.tag { "book" } }
            @if holding.unpriced > 0.005 { " " (badge(("blind", format!("{:.0}% unpriced", 100.0 * holding.unpriced)))) }
        };
        let amount = if holding.book { format!("× {}", holding.amount) } else { Unit::Amount.show(holding.amount) };
        let parts = [holding.forecast_es_contributions[0], holding.es_contributions[0], holding.standalone_es];
        [name, amount.render()].into_iter().chain(parts.map(show)).collect()
    });
    html! {
        h3 { (title) small { "at the end, at " (words::level(view.configured_levels[0])) } }
        (table(&["Position", "#Amount", "#Part of forecast ES", "#Part of rolling ES", "#ES alone"], rows))
        @if !unlisted.is_empty() {
            p.muted {
                "Left out: " (count(unlisted.len() as u64)) " with smaller parts, of which "
                (count(unlisted.iter().filter(|holding| holding.unpriced > 0.0).count() as u64)) " are unpriced in part or whole."
            }
        }
    }
}
