//! `tailwatch check`.

use std::{io::Write, path::PathBuf};

use anyhow::Result;

use crate::{
    config::{Config, Purpose},
    engine::{Resolver, Settings},
    publish::words::{count, printable, significant},
    record::Kind,
    time::Span,
};

/// A long config lists only this many of its patterns.
const LISTED_PATTERNS: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailwatch check --config desk.toml --series 10000")]
pub struct Check {
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// How many series to work out the false breaks for
    #[arg(long, value_name = "N", default_value_t = 1000)]
    series: u64,
    /// Do not read the positions files, whose last sound version a daemon keeps
    #[arg(long)]
    skip_positions: bool,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let config = Config::load(Some(&self.config), Purpose::Daemon)?;
        let config = if self.skip_positions { config } else { config.with_positions()? };
        let mut out = std::io::stdout().lock();
        let (rules, books, feeds) = (config.series.len(), config.rules().books.len(), config.sources().len());
        writeln!(out, "{} is valid. Series rules: {rules}, books: {books}, feeds: {feeds}.", self.config.display())?;
        writeln!(out, "False upward breaks to expect per day, at most:")?;
        writeln!(out, "  defaults: {}", self.false_breaks(&config.default_settings()))?;
        let mut resolver = Resolver::new(config.rules());
        for pattern in config.series.iter().filter_map(|overrides| overrides.pattern.as_ref()).take(LISTED_PATTERNS) {
            writeln!(out, "  {}: {}", printable(pattern), self.false_breaks(&resolver.settings(pattern)))?;
        }
        Ok(())
    }

    fn false_breaks(&self, settings: &Settings) -> String {
        let sampling = &settings.sampling;
        let spacing = sampling.bar_length(Kind::Price).unwrap_or(Span::MINUTE);
        let open =
            sampling.hours.as_ref().filter(|_| spacing < Span::DAY).map_or(Span::DAY, |hours| hours.session_length());
        let per_observation = settings.levels.len() as f64 / settings.budget;
        let each = per_observation * open.seconds() / spacing.seconds();
        let [each, fleet, daily] =
            [each, each * self.series as f64, per_observation * self.series as f64].map(|rate| significant(rate, 2));
        format!(
            "{each} per series at one return every {spacing}, or {fleet} for {} series ({daily} on daily data)",
            count(self.series)
        )
    }
}
