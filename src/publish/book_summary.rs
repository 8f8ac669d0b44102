//! What a replay tells of a book, beyond what it tells of any series.

use std::io::{Result, Write};

use super::{
    view::SeriesView,
    words::{self, moment, printable},
};
use crate::engine::{Holding, StressResult, Valuation};

const WORST_LISTED: usize = 5;
const NAMES_LISTED: usize = 5;

pub fn write(out: &mut impl Write, view: &SeriesView, valuation: &Valuation) -> Result<()> {
    let show = |figure: f64| view.unit.show(figure);
    let unpriced = 100.0 * view.unpriced_share.unwrap_or_default();
    writeln!(out, "  Unpriced: {unpriced:.1}% of its risk. Contributions to ES:")?;
    write_holdings(out, view, &valuation.holdings)?;
    if !valuation.instruments.is_empty() {
        writeln!(out, "  By instrument:")?;
        write_holdings(out, view, &valuation.instruments)?;
    }
    if let Some(diversification) = valuation.diversification {
        writeln!(out, "  Diversification: ES is {} less than its positions' own together", show(diversification))?;
    }
    for risk in &valuation.ten_periods {
        writeln!(
            out,
            "  Over ten periods, {}: ES {}, VaR {}",
            words::level(risk.level),
            show(risk.es),
            show(risk.var)
        )?;
    }
    if let Some(change) = valuation.es_change {
        let [then, trades, markets] = [change.es_then, change.from_trades, change.from_markets].map(show);
        writeln!(
            out,
            "  ES was {then} on {}: trades moved it by {trades} and markets by {markets}",
            moment(change.since)
        )?;
    }
    if !valuation.worst_periods.is_empty() {
        writeln!(out, "  Worst periods in the window, on today's positions:")?;
    }
    for period in valuation.worst_periods.iter().take(WORST_LISTED) {
        let parts =
            period.parts.iter().take(NAMES_LISTED).map(|it| format!("{} {}", printable(&it.series), show(it.loss)));
        writeln!(
            out,
            "    {}  {:>12}  ({})",
            moment(period.time),
            show(period.loss),
            parts.collect::<Vec<_>>().join(", ")
        )?;
    }
    valuation.stress.iter().try_for_each(|stress| writeln!(out, "  {}", describe_stress(stress, show)))
}

fn write_holdings(out: &mut impl Write, view: &SeriesView, holdings: &[Holding]) -> Result<()> {
    let show = |figure: Option<f64>| figure.map_or("unpriced".to_owned(), |figure| view.unit.show(figure));
    for holding in holdings {
        let [part, forecast, alone, without, amount] = [
            holding.es_contributions[0],
            holding.forecast_es_contributions[0],
            holding.standalone_es,
            holding.incremental_es,
            Some(holding.amount),
        ]
        .map(show);
        let (name, held) = (printable(&holding.series), if holding.book { "weight" } else { "held" });
        writeln!(
            out,
            "    {name:<12} {part:>12}  (forecast {forecast}, alone {alone}, adds {without}, {held} {amount})"
        )?;
    }
    Ok(())
}

fn describe_stress(stress: &StressResult, show: impl Fn(f64) -> String) -> String {
    let mut text = format!("Stress {}: ", printable(&stress.scenario));
    text += &stress.loss.map_or("no data".to_owned(), |loss| format!("loss {}", show(loss)));
    if let Some(es) = stress.es {
        text += &format!(" over {} periods, ES within it {}", stress.periods, show(es));
    }
    if !stress.without_data.is_empty() {
        let names: Vec<String> = stress.without_data.iter().take(NAMES_LISTED).map(|name| printable(name)).collect();
        let more = if stress.without_data.len() > names.len() { ", …" } else { "" };
        text += &format!(". No data for {}{more}", names.join(", "));
    }
    text
}
