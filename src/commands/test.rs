//! `tailwatch test`.

use std::io::{self, BufWriter, Write};

use anyhow::{Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;
use smol_str::SmolStr;

use super::{
    Format,
    history::{HistoryArgs, Watcher, progress_bar},
};
use crate::{
    engine::{Overrides, RiskState, TimedLoss},
    publish::{findings::Findings, words::printable},
    stats::retro::{Measure, Options, Tail},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tailwatch test SPY.csv --level 0.95 --from 2007-01-03 --to 2010-12-20
  tailwatch test SPY.csv --measure var --tail gain --format json")]
pub struct Test {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    history: HistoryArgs,
}

#[derive(Default)]
struct Losses(HashMap<SmolStr, Vec<TimedLoss>>);

impl Watcher for Losses {
    fn observed(&mut self, track: &RiskState) {
        self.0.entry(track.name().clone()).or_default().extend(track.history().last());
    }
}

impl Test {
    pub fn run(self) -> Result<()> {
        let mut replayed = self.history.replay(&self.history.rules(Overrides::default())?, || Ok(Losses::default()))?;
        replayed.input_notes().iter().for_each(|note| eprintln!("{note}"));
        let tracks = replayed.engine.roster().all().iter().map(|series| series.track());
        let past = |track: &RiskState| replayed.seen.watcher.0.get(track.name()).map_or(&[][..], Vec::as_slice);
        let cases: Vec<_> =
            tracks.flat_map(|track| track.settings().levels.iter().map(move |&level| (track, level))).collect();

        let progress = progress_bar(1000 * cases.len() as u64, "Testing");
        let test = |&(track, level): &(&RiskState, _)| {
            let mut shown = 0;
            let mut advance =
                |done: f64| progress.inc((1e3 * done) as u64 - std::mem::replace(&mut shown, (1e3 * done) as u64));
            Findings::of(track, past(track), level, self.options, &mut advance)
                .map_err(|refusal| format!("{}: {refusal}", printable(track.name())))
        };
        let outcomes: Vec<_> = cases.par_iter().map(test).collect();
        progress.finish_and_clear();
        let refusals: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err().cloned()).collect();
        let findings: Vec<Findings> = outcomes.into_iter().flatten().collect();
        if findings.is_empty() {
            bail!(refusals.join("\n"));
        }
        refusals.iter().for_each(|refusal| eprintln!("Not tested: {refusal}"));

        // The report is about the tests, so the online detector's events would only confuse it.
        replayed.seen.events.clear();
        let is_charted = self.options.measure != Measure::Moment && self.options.tail == Tail::Loss;
        replayed.write_report("tailwatch test", |detail| {
            let mut own = findings.iter().filter(|found| found.series == detail.view.series);
            detail.findings = own.clone().flat_map(Findings::lines).collect();
            detail.regimes = own.next().filter(|_| is_charted).map_or(Vec::new(), |found| found.regimes.clone());
        })?;
        let mut out = BufWriter::new(io::stdout().lock());
        for found in &findings {
            match self.history.format {
                Format::Json => writeln!(out, "{}", serde_json::to_string(found)?)?,
                Format::Text => writeln!(out, "\n{}: {}", printable(&found.series), found.lines().join("\n  "))?,
            }
        }
        Ok(out.flush()?)
    }
}
