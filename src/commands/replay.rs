//! `tailwatch replay`.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    num::NonZeroU64,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};

use super::{
    Format,
    history::{HistoryArgs, Replayed, UNWRITTEN_ESTIMATES, Watcher, refuse_conflicts},
};
use crate::{
    engine::{Engine, Event, Overrides, RiskState},
    publish::{Estimates, Selection, end_of_day::EndOfDay, event_line, summary, view::SeriesView},
    time::Time,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tailwatch replay SPY.csv --column Close --estimates estimates.csv
  tailwatch replay trades.csv.gz --bar 5m --level 0.99 --report report.html
  tailwatch replay SPY.csv --since 2008-09-01 --to 2008-12-31
  tailwatch replay desk_pnl.csv --kind pnl --format json
  tailwatch replay closes.csv --config firm.toml --summary today.json")]
pub struct Replay {
    /// How many returns the estimates rest on [default: 1000]
    #[arg(long, value_name = "N")]
    window: Option<usize>,
    /// Observations of a series per false upward break [default: 10000]
    #[arg(long, value_name = "N")]
    budget: Option<f64>,
    /// Write VaR and ES, with bands, at every observation: as Parquet if the name ends in .parquet, and otherwise as CSV
    #[arg(long, value_name = "OUT.csv")]
    estimates: Option<PathBuf>,
    /// Keep only every Nth row of each series' estimates, and the last
    #[arg(long, value_name = "N", default_value = "1", requires = "estimates")]
    every: NonZeroU64,
    /// Leave the bands out of the estimates, which is several times quicker
    #[arg(long, requires = "estimates")]
    no_bands: bool,
    /// Report events, estimates and charts from this date or time on, with the history before it as their warm-up
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Write the last figures of every book and series, as the API gives them
    #[arg(long, value_name = "OUT.json")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    history: HistoryArgs,
}

struct Output {
    estimates: Option<Estimates>,
    since: Time,
    failure: Option<io::Error>,
    /// Events are printed as they come, where nothing can make the replay begin again or need them later.
    streams_events: bool,
}

impl Watcher for Output {
    #[inline]
    fn observed(&mut self, track: &RiskState) {
        if let Some(Err(error)) = self.estimates.as_mut().map(|estimates| estimates.observe(track)) {
            (self.estimates, self.failure) = (None, Some(error));
        }
    }

    fn needs_losses_in_order(&self) -> bool {
        false
    }

    fn estimates(&mut self) -> Option<&mut Estimates> {
        self.estimates.as_mut()
    }

    fn abandon(&mut self) {
        self.estimates = None;
    }

    fn since(&self) -> Time {
        self.since
    }

    fn after_batch(&mut self, events: &mut Vec<Event>) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err).context(UNWRITTEN_ESTIMATES)?;
        if self.streams_events { print_events(&std::mem::take(events)) } else { Ok(()) }
    }
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let history = &self.history;
        let rules = history.rules(Overrides { window: self.window, budget: self.budget, ..Overrides::default() })?;
        refuse_conflicts(&rules)?;
        history.check_outputs(&[&self.estimates, &self.summary])?;
        let since = self.since.unwrap_or(Time::MIN);
        ensure!(since <= rules.to, "--since is after --to");
        let is_json = history.format == Format::Json;
        let streams_events = is_json && history.report.is_none() && history.has_stream();
        let selection = Selection { since, every: self.every.get(), has_bands: !self.no_bands };
        let mut replayed = history.replay(&rules, || {
            let create = |path: &PathBuf| {
                let is_parquet = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("parquet"));
                let begin = if is_parquet { Estimates::parquet } else { Estimates::csv };
                File::create(path)
                    .map(BufWriter::new)
                    .and_then(|file| begin(file, selection))
                    .with_context(|| path.display().to_string())
            };
            Ok(Output {
                estimates: self.estimates.as_ref().map(create).transpose()?,
                since,
                failure: None,
                streams_events,
            })
        })?;

        let output = &mut replayed.seen.watcher;
        let series = replayed.engine.roster().all().iter().map(|series| series.track());
        output.failure =
            output.failure.take().or(output.estimates.take().and_then(|estimates| estimates.finish(series).err()));
        output.after_batch(&mut Vec::new())?;
        replayed.notes.extend(self.note_on_period(&replayed.engine)?);
        replayed.write_report(Default::default())?;
        if let Some(path) = &self.summary {
            let json = serde_json::to_string(&EndOfDay::of(&replayed.engine))?;
            std::fs::write(path, json + "\n").with_context(|| path.display().to_string())?;
        }
        if is_json {
            replayed.input_notes().iter().for_each(|note| eprintln!("{note}"));
            print_events(&replayed.seen.events)?;
        } else {
            print_summary(&replayed)?;
        }
        // Freeing each of many series would only delay the exit.
        std::mem::forget(replayed);
        Ok(())
    }

    fn note_on_period(&self, engine: &Engine) -> Result<Option<String>> {
        let mut tracks = engine.roster().all().iter().map(|series| series.track());
        if let Some(since) = self.since {
            let date = since.brief();
            ensure!(
                tracks.any(|track| track.history().newest_time() >= Some(since)),
                "no return is from {date} or later"
            );
            return Ok(Some(format!(
                "Events are those since {date}. Counts of returns and backtests include the history before it."
            )));
        }
        let from = self.history.from.filter(|_| tracks.any(|track| track.count() < track.settings().window as u64));
        Ok(from.map(|from| {
            format!(
                "--from discards the history that would fill the window. To report on this period with that history, give --since {} in its place.",
                from.brief()
            )
        }))
    }
}

fn print_events(events: &[Event]) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    events.iter().try_for_each(|event| writeln!(out, "{}", event_line(event)))?;
    Ok(out.flush()?)
}

fn print_summary(replayed: &Replayed<'_, Output>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    replayed.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    let events = replayed.events_by_series();
    let mut all: Vec<_> = replayed.engine.roster().all().iter().collect();
    all.sort_by_key(|series| (!series.is_book(), series.track().name()));
    for series in all {
        let name = series.track().name().as_str();
        let own = events.get(name).map_or(&[][..], Vec::as_slice);
        summary::write_series(&mut out, &SeriesView::of(series, None), own, replayed.valuation(name))?;
    }
    summary::write_breadth(&mut out, &replayed.seen.events)?;
    let skipped = replayed.seen.skipped.lines();
    writeln!(out, "\n{}", if skipped.is_empty() { "No rows were skipped.".to_owned() } else { skipped.join("\n") })?;
    Ok(out.flush()?)
}
