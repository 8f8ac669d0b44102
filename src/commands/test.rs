//! `tailwatch test`.

use std::io::{self, BufWriter, Write};

use anyhow::{Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;

use super::{
    Format,
    history::{HistoryArgs, progress_bar},
    test_options::TestOptions,
};
use crate::{
    engine::RiskState,
    publish::{findings::Findings, html::report::Tested, words::printable},
    stats::retro::Options,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tailwatch test SPY.csv --level 0.95 --from 2007-01-03 --to 2010-12-20
  tailwatch test SPY.csv --measure var --tail gain --format json")]
pub struct Test {
    #[command(flatten)]
    options: TestOptions,
    #[command(flatten)]
    history: HistoryArgs,
}

impl Test {
    pub fn run(self) -> Result<()> {
        let options = Options::from(self.options);
        let mut replayed = self.history.replay_losses()?;
        let tracks = replayed.engine.roster().all().iter().map(|series| series.track());
        let past = |track: &RiskState| replayed.seen.watcher.of(track.name());
        let cases: Vec<_> =
            tracks.flat_map(|track| track.settings().levels.iter().map(move |&level| (track, level))).collect();

        let progress = progress_bar(1000 * cases.len() as u64, "Testing");
        let test = |&(track, level): &(&RiskState, _)| {
            let mut shown = 0;
            let mut advance =
                |done: f64| progress.inc((1e3 * done) as u64 - std::mem::replace(&mut shown, (1e3 * done) as u64));
            let found = Findings::of(track, past(track), level, options, &mut advance);
            (level, found.map_err(|refusal| refusal.to_string()))
        };
        let outcomes: Vec<Tested> = cases.par_iter().map(test).collect();
        progress.finish_and_clear();
        let (mut findings, mut refusals, mut by_series) = (Vec::new(), Vec::new(), HashMap::<_, Vec<_>>::default());
        for ((track, _), outcome) in cases.iter().zip(&outcomes) {
            by_series.entry(track.name().as_str()).or_default().push(outcome);
            match &outcome.1 {
                Ok(found) => findings.push(found),
                Err(refusal) => refusals.push(format!("{}: {refusal}", printable(track.name()))),
            }
        }
        if findings.is_empty() {
            bail!(refusals.join("\n"));
        }
        refusals.iter().for_each(|refusal| eprintln!("Not tested: {refusal}"));

        // The report is about the tests, so the online detector's events would only confuse it.
        replayed.seen.events.clear();
        replayed.write_report(by_series)?;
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
