//! Reads a config's `[[history]]`: all of it at the start, and at a reload whatever may have something new.

use anyhow::Result;
use indicatif::ProgressBar;

use crate::{
    config::{Config, History},
    engine::Scenario,
    files::{self, Stamp},
    record::Batch,
};

/// A history, and its files as they stood just before it was read.
type Version = (History, Vec<Option<Stamp>>);

#[derive(Default)]
pub struct Histories {
    versions: Vec<Version>,
    scenarios: Vec<Scenario>,
    /// The records that the engine has yet to be given.
    pub unapplied: Vec<(History, Vec<Batch>)>,
}

impl Histories {
    /// Reads the histories of `config` that differ from these.
    pub fn read_changed(&self, config: &Config) -> Result<Self> {
        let version = |history: &History| (history.clone(), history.files.iter().map(|it| Stamp::at(it)).collect());
        let versions: Vec<Version> = config.history.iter().map(version).collect();
        // The series may have forgotten the returns that a new window asks for.
        let is_known = |window| self.scenarios.iter().any(|old| old.window() == Some(window));
        let has_new_window = !config.scenario.iter().filter_map(Scenario::window).all(is_known);
        let due = versions.iter().filter(|version| has_new_window || !self.versions.contains(version));
        let unapplied = due.map(|(history, _)| Ok((history.clone(), read(history)?))).collect::<Result<_>>()?;
        Ok(Self { versions, scenarios: config.scenario.clone(), unapplied })
    }
}

fn read(history: &History) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    files::read(&history.files, &history.read, &mut batches, &ProgressBar::hidden())?;
    let is_timed = batches.iter().flat_map(Batch::times).all(|time| time.is_some());
    anyhow::ensure!(is_timed, "history needs a time on every row, or its overlap with the feed could not be known");
    Ok(batches)
}
