//! `tailwatch calibrate`, which developers run after changing a method.

use std::io::{Write, stdout};

use anyhow::Result;

use super::{history::HistoryArgs, markets::Market};
use crate::study::calibration::{Calibration, design};

#[derive(clap::Subcommand)]
pub enum Calibrate {
    /// Simulate src/stats/simulated/bands.txt
    Bands,
    /// Simulate src/stats/simulated/tests.txt
    Tests,
    /// Simulate src/stats/simulated/thresholds.txt
    Thresholds,
    /// Search for the constants in src/stats/detector/design.rs, on simulated series and these daily prices
    Design {
        #[arg(long, default_value_t = 20)]
        generations: usize,
        #[command(flatten)]
        history: Box<HistoryArgs>,
    },
}

impl Calibrate {
    pub fn run(self) -> Result<()> {
        let table = match self {
            Self::Bands => Calibration::Bands,
            Self::Tests => Calibration::Tests,
            Self::Thresholds => Calibration::Thresholds,
            Self::Design { generations, history } => {
                let replayed = history.replay_losses()?;
                replayed.write_report(Default::default())?;
                let markets: Vec<_> =
                    Market::all_in(&replayed)?.into_iter().map(|it| (it.losses, it.episodes)).collect();
                for (design, cost) in design::search(&markets).take(generations + 1) {
                    writeln!(stdout(), "{cost:.4} {design:.3?}")?;
                }
                return Ok(());
            }
        };
        Ok(stdout().write_all(table.table().as_bytes())?)
    }
}
