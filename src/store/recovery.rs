//! Opens a state directory, and brings the state back to the last input that reached it.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Folder, Journal, Ledger, Log, Snapshot, folder::Part, log, snapshot};
use crate::engine::{Engine, Event, Rules};

const REMEDY: &str = "restore the directory from a backup, or move it aside to start empty";

pub struct Recovered {
    pub ledger: Ledger,
    pub log: Log,
    pub journal: Journal,
    /// Events that had not reached the journal.
    pub unjournalled: Vec<Event>,
    pub snapshot_bytes: u64,
}

pub fn recover(folder: &Arc<Folder>, journal_megabytes: usize) -> Result<Recovered> {
    if !folder.is_established() {
        if folder.numbers(Part::Snapshot)?.is_empty() && folder.numbers(Part::Events)?.is_empty() {
            folder.open_file(Part::Log, 0)?;
            Snapshot::take(&Ledger::new(Engine::new(Rules::default())), 0).write(folder)?;
            tracing::info!(state_dir = %folder.path().display(), "there is no earlier state, so every series starts afresh");
        }
        folder.establish()?;
    }
    let mut damaged = Vec::new();
    let mut snapshots = folder.numbers(Part::Snapshot)?;
    let (first, (mut ledger, snapshot_bytes)) = loop {
        let Some(number) = snapshots.pop() else { bail!("no snapshot in it can be read: {REMEDY}") };
        match snapshot::read(folder, number) {
            Ok(read) => break (number, read),
            Err(error) => {
                let path = folder.file(Part::Snapshot, number);
                tracing::warn!(file = %path.display(), "a snapshot is unusable, so the one before it is tried: {error:#}");
                damaged.push((number, path));
            }
        }
    };

    let journal = Journal::open(folder.clone(), ledger.memory.events, journal_megabytes)?;
    let newest = folder.numbers(Part::Log)?.into_iter().chain(damaged.iter().map(|it| it.0)).fold(first, u64::max);
    let (mut unjournalled, mut len) = (Vec::new(), 0);
    for number in first..=newest {
        let path = folder.file(Part::Log, number);
        let replayed = log::replay(folder, number, number == newest, |entry| {
            let journalled = journal.count().saturating_sub(ledger.memory.events);
            unjournalled.extend(ledger.apply(&entry).events.into_iter().skip(journalled as usize));
        });
        let torn;
        (len, torn) = replayed.map_err(|error| anyhow::anyhow!("{}: {error:#}: {REMEDY}", path.display()))?;
        if torn > 0 {
            tracing::warn!(file = %path.display(), bytes = torn, "an unfinished write at the end of the log was cut off");
        }
    }
    ledger.memory.events = journal.count() + unjournalled.len() as u64;
    for (_, path) in damaged {
        std::fs::rename(&path, folder.path().join("damaged-snapshot"))
            .context("cannot set a damaged snapshot aside")?;
    }
    Ok(Recovered { ledger, log: Log::open(folder.clone(), newest, len)?, journal, unjournalled, snapshot_bytes })
}
