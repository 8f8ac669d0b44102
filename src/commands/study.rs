//! `tailwatch study`.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Format, history::HistoryArgs, markets::Market};
use crate::study::{Effort, Table, coverage, markets::MarketScore, power, scorecard};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(after_help = "Examples:
  tailwatch study markets prices.csv
  tailwatch study detector --effort 0.1
  tailwatch study --plots docs/images")]
pub struct Study {
    #[command(subcommand)]
    on_files: Option<OnFiles>,
    #[arg(default_values = ["detector", "bands", "tests"])]
    parts: Vec<Part>,
    /// The share of the full number of runs, which take a few minutes
    #[arg(long, default_value_t = 1.0)]
    effort: f64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Also draw the tables that are curves, as SVG files in this folder
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(clap::Subcommand)]
enum OnFiles {
    /// Score the alarm on price files: how many of their crises it catches, and how soon
    Markets(Box<HistoryArgs>),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// False alarms and delays
    Detector,
    /// Coverage and width
    Bands,
    /// Size and power of the retrospective tests
    Tests,
}

impl Study {
    pub fn run(self) -> Result<()> {
        if let Some(OnFiles::Markets(history)) = self.on_files {
            let replayed = history.replay_losses()?;
            replayed.write_report(Default::default())?;
            let mut score = MarketScore::default();
            Market::all_in(&replayed)?.iter().for_each(|market| score.add(&market.episodes, &market.rises));
            return print(&score.table(), history.format);
        }
        ensure!((0.005..=100.0).contains(&self.effort), "--effort must be from 0.005 to 100");
        let effort = Effort { share: self.effort, seed: self.seed };
        let tables = |part| match part {
            Part::Detector => scorecard::tables(effort),
            Part::Bands => coverage::tables(effort),
            Part::Tests => power::tables(effort),
        };
        for table in self.parts.into_iter().flat_map(tables) {
            print(&table, self.format)?;
            if let Some((folder, plot)) = self.plots.as_ref().zip(table.plot()) {
                let path = folder.join(table.title.to_lowercase().replace(' ', "-") + ".svg");
                std::fs::write(&path, plot).with_context(|| path.display().to_string())?;
            }
        }
        Ok(())
    }
}

fn print(table: &Table, format: Format) -> Result<()> {
    let text = if format == Format::Json { serde_json::to_string(table)? } else { table.to_string() };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
