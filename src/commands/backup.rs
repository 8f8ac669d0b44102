//! `tailwatch backup`.

use std::{io::Write, path::PathBuf};

use anyhow::Result;

use crate::{
    config::{Config, Purpose},
    store,
};

#[derive(clap::Args)]
#[command(after_help = "Example:
  tailwatch backup --state-dir /var/lib/tailwatch /backups/monday
  tailwatch run --config desk.toml --state-dir /backups/monday    Carries on from it")]
pub struct Backup {
    /// A new or empty directory for the copy
    #[arg(value_name = "TARGET")]
    target: PathBuf,
    /// The daemon's config, if it names the state directory
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the daemon keeps its state [default: tailwatch-state]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        let server = Config::load(self.config.as_deref(), Purpose::Analysis)?.server;
        let source = self.state_dir.or(server.state_dir).unwrap_or(store::DEFAULT_DIR.into());
        let bytes = store::back_up(&source, &self.target)?;
        let (source, target, megabytes) = (source.display(), self.target.display(), bytes as f64 / 1e6);
        Ok(writeln!(std::io::stdout(), "Copied {source} to {target} ({megabytes:.1} MB), and verified the copy.")?)
    }
}
