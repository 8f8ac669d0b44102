//! What a replay tells a risk manager at its end.

use std::{
    collections::BTreeMap,
    io::{Result, Write},
};

use super::{
    book_summary,
    view::{LevelView, SeriesView},
    words::{self, count, printable},
};
use crate::{
    engine::{Detail, Event, Valuation},
    record::Reason,
    stats::backtest::{RECENT, Verdict},
};

/// How many skipped rows are quoted for each reason.
const QUOTED: usize = 5;
const LISTED_SHOCKS: usize = 5;

/// The rows that were skipped, by reason: how many, and the first few with their places.
#[derive(Debug, Default)]
pub struct Skipped(BTreeMap<Reason, (u64, Vec<String>)>);

impl Skipped {
    pub fn add(&mut self, reason: Reason, describe: impl FnOnce() -> String) {
        let (total, quoted) = self.0.entry(reason).or_default();
        *total += 1;
        if quoted.len() < QUOTED {
            quoted.push(describe());
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = (Reason, u64)> + Clone {
        self.0.iter().map(|(&reason, &(total, _))| (reason, total))
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (reason, (total, quoted)) in &self.0 {
            lines.push(format!("Skipped {} as {}:", count(*total), reason.name()));
            lines.extend(quoted.iter().map(|row| format!("  {row}")));
            lines.extend((*total > quoted.len() as u64).then(|| "  …".to_owned()));
        }
        lines
    }
}

pub fn write_series(
    out: &mut impl Write,
    view: &SeriesView,
    events: &[&Event],
    valuation: Option<Valuation>,
) -> Result<()> {
    let spacing = view.horizon().map_or(String::new(), |horizon| format!(" of {horizon}"));
    let last = view.last_time.map_or(String::new(), |time| format!(", to {}", time.brief()));
    writeln!(out, "\n{}: {} returns{spacing}{last}", printable(&view.series), count(view.observations))?;
    if view.levels.is_empty() {
        writeln!(
            out,
            "  Still warming: estimates need {} more returns, or a shorter --window.",
            view.observations_to_warm
        )?;
    }
    view.levels.iter().try_for_each(|level| write_level(out, view, level))?;
    for limit in &view.limits {
        let (measure, amount) = (words::measure(limit.measure), view.unit.show(limit.limit));
        writeln!(out, "  {measure} limit {amount}: {:.0}% used", 100.0 * limit.utilization)?;
    }
    view.doubts.iter().try_for_each(|&doubt| writeln!(out, "  IN DOUBT: {}", words::doubt(doubt)))?;
    valuation.into_iter().try_for_each(|valuation| book_summary::write(out, view, &valuation))?;
    write_events(out, events)
}

/// The times at which tail losses became market-wide and ceased to be, if they ever did.
pub fn write_breadth(out: &mut impl Write, events: &[Event]) -> Result<()> {
    let is_breadth = |event: &&Event| matches!(event.detail, Detail::Breadth(_) | Detail::BreadthCleared { .. });
    for (index, event) in events.iter().filter(is_breadth).enumerate() {
        let title = if index == 0 { "\nAcross all series\n" } else { "" };
        writeln!(out, "{title}  {}  {}", event.time.brief(), words::describe(event))?;
    }
    Ok(())
}

fn write_level(out: &mut impl Write, view: &SeriesView, level: &LevelView) -> Result<()> {
    let (name, confidence) = (words::level(level.level), 100.0 * view.confidence);
    let next = view.horizon().map_or("return".to_owned(), |horizon| horizon.to_string());
    let (var, es) = (view.unit.show(level.forecast_var), view.unit.show(level.forecast_es));
    writeln!(out, "  Forecast for the next {next}, {name}: ES {es}, VaR {var}")?;
    for (measure, figures) in
        [("VaR", [level.var, level.var_lower, level.var_upper]), ("ES ", [level.es, level.es_lower, level.es_upper])]
    {
        let [value, lower, upper] = figures.map(|figure| view.unit.show(figure));
        writeln!(out, "  {measure} {name}  {value}  ({confidence:.0}% band {lower} to {upper})")?;
    }
    if let Some(alarm) = &level.alarm {
        writeln!(
            out,
            "  ALARM ACTIVE since {}: ES since the change is {}",
            alarm.time.brief(),
            view.unit.show(alarm.es_since_break)
        )?;
    }
    let backtests = [
        ("Forecast's backtest", level.forecast_backtest, level.forecast_backtest_overall),
        ("Backtest", level.backtest, level.backtest_overall),
    ];
    for (title, recent, overall) in backtests {
        for (span, verdict) in [("last", recent), ("all", overall.filter(|verdict| verdict.forecasts > RECENT))] {
            if let Some(verdict) = verdict {
                writeln!(out, "  {title}, {span} {}: {}", count(verdict.forecasts), describe_backtest(&verdict))?;
            }
        }
    }
    if let Some((forecast, rolling)) = level.forecast_fz0.zip(level.fz0) {
        writeln!(out, "  FZ0 score, lower is better: forecast {forecast:.3}, rolling {rolling:.3}")?;
    }
    Ok(())
}

pub fn describe_backtest(verdict: &Verdict) -> String {
    let z2 = verdict.es_z2.map_or(String::new(), |z2| format!(", ES Z2 {z2:.2}"));
    format!(
        "{}, {} exceptions against {:.1} expected (Kupiec p {:.3}, Christoffersen p {:.3}{z2})",
        verdict.zone.name(),
        verdict.exceptions,
        verdict.expected,
        verdict.kupiec_p_value,
        verdict.christoffersen_p_value
    )
}

fn write_events(out: &mut impl Write, events: &[&Event]) -> Result<()> {
    let of_kinds = |kinds: &[&str]| -> Vec<&Event> {
        events.iter().copied().filter(|event| kinds.contains(&event.detail.name())).collect()
    };
    let worst = |kind: &str| {
        let size = |event: &Event| match &event.detail {
            Detail::TailShock(shock) => shock.loss.abs(),
            Detail::Gap { loss, .. } => loss.abs(),
            _ => 0.0,
        };
        let mut all = of_kinds(&[kind]);
        let total = all.len();
        all.sort_by(|left, right| size(right).total_cmp(&size(left)));
        all.truncate(LISTED_SHOCKS);
        all.sort_by_key(|event| event.time);
        (total, all)
    };
    let every = |kinds: &[&str]| (of_kinds(kinds).len(), of_kinds(kinds));
    let groups = [
        ("Breaks", every(&["es_break"])),
        ("Shocks", worst("tail_shock")),
        ("Gaps", worst("gap")),
        ("Limit events", every(&["limit_breach", "limit_cleared"])),
        ("Warnings", every(&["warning", "event_withdrawn", "forecast_backtest_red"])),
    ];
    for (title, (total, listed)) in groups {
        if total > 0 || title == "Breaks" {
            writeln!(out, "  {title}: {total}{}", if listed.len() < total { ", of which the largest" } else { "" })?;
        }
        listed
            .into_iter()
            .try_for_each(|event| writeln!(out, "    {}  {}", event.time.brief(), words::describe(event)))?;
    }
    Ok(())
}
