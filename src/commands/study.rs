//! `tailwatch study`.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, ensure};

use super::Format;
use crate::study::{Effort, coverage, power, scorecard};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tailwatch study detector --effort 0.1\n  tailwatch study --plots docs/images")]
pub struct Study {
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
        ensure!((0.005..=100.0).contains(&self.effort), "--effort must be from 0.005 to 100");
        let effort = Effort { share: self.effort, seed: self.seed };
        let tables = |part| match part {
            Part::Detector => scorecard::tables(effort),
            Part::Bands => coverage::tables(effort),
            Part::Tests => power::tables(effort),
        };
        for table in self.parts.into_iter().flat_map(tables) {
            let text = if self.format == Format::Json { serde_json::to_string(&table)? } else { table.to_string() };
            writeln!(std::io::stdout(), "{text}")?;
            if let Some((folder, plot)) = self.plots.as_ref().zip(table.plot()) {
                let path = folder.join(table.title.to_lowercase().replace(' ', "-") + ".svg");
                std::fs::write(&path, plot).with_context(|| path.display().to_string())?;
            }
        }
        Ok(())
    }
}
