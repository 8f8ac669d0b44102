//! The whole state at one point of the log: a head, then a frame for each series.

use std::{
    fs::File,
    io::{self, BufReader, Write},
    path::Path,
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    JournalEnd, Ledger, StateDir,
    directory::FileKind,
    frame::{self, Frame},
    ledger::InputHistory,
};
use crate::engine::{Engine, SharedSeries, facts::EngineFacts};

#[derive(Serialize, Deserialize)]
struct Head {
    engine: EngineFacts,
    inputs: InputHistory,
    journal: JournalEnd,
    series: usize,
}

/// It is quick to take, since it shares the series with the engine.
pub struct Snapshot {
    number: u64,
    engine: EngineFacts,
    inputs: InputHistory,
    series: Vec<SharedSeries>,
}

impl Snapshot {
    /// `number` is that of the log that begins now.
    pub fn take(ledger: &Ledger, number: u64) -> Self {
        let series = ledger.engine.roster().all().to_vec();
        Self { number, engine: ledger.engine.facts(), inputs: ledger.inputs().clone(), series }
    }

    /// Writes it, removes what it makes needless, and returns its size.
    pub fn write(self, dir: &StateDir, journal: JournalEnd) -> io::Result<u64> {
        let Self { number, engine, inputs, series } = self;
        let mut size = 0;
        dir.replace(&FileKind::Snapshot.name(number), |file| {
            let mut buffer = frame::encode(&Head { engine, inputs, journal, series: series.len() });
            let mut unsynced = 0;
            for series in series {
                frame::write(&series.facts(), 0, &mut buffer);
                if buffer.len() >= 1 << 18 {
                    file.write_all(&buffer)?;
                    unsynced += buffer.len();
                    buffer.clear();
                }
                // The file is synced in small steps, because the log's syncs queue behind this file's.
                if unsynced >= 1 << 21 {
                    file.sync_data()?;
                    unsynced = 0;
                }
            }
            file.write_all(&buffer)?;
            size = file.metadata()?.len();
            Ok(())
        })?;
        if let [.., previous, _] = dir.numbers(FileKind::Snapshot)?[..] {
            dir.remove_before(FileKind::Snapshot, previous)?;
            dir.remove_before(FileKind::Log, previous)?;
        }
        Ok(size)
    }
}

pub(super) fn read(path: &Path) -> Result<(Ledger, JournalEnd)> {
    let (reader, head): (_, Head) = SnapshotReader::open(path)?;
    let mut restorer = Engine::restore(head.engine);
    reader.each_series(head.series, |frame| Ok(frame.decode().map(|facts| restorer.add(facts))?))?;
    let engine = restorer.finish();
    Ok((Ledger::with_inputs(engine, head.inputs), head.journal))
}

/// Checks a snapshot's checksums without loading its series.
pub(super) fn verify(path: &Path) -> Result<JournalEnd> {
    #[derive(Deserialize)]
    struct Outline {
        /// Format 1 has none.
        #[serde(default)]
        journal: JournalEnd,
        series: usize,
    }
    let (reader, Outline { journal, series }) = SnapshotReader::open(path)?;
    reader.each_series(series, |_| Ok(())).map(|()| journal)
}

/// Reads the frames of a snapshot of any format.
pub(super) struct SnapshotReader(BufReader<File>);

impl SnapshotReader {
    /// Also returns the head.
    pub fn open<H: DeserializeOwned>(path: &Path) -> Result<(Self, H)> {
        let (mut file, mut frame) = (BufReader::with_capacity(1 << 20, File::open(path)?), Frame::default());
        ensure!(frame.read(&mut file)?, "its head is damaged");
        Ok((Self(file), frame.decode()?))
    }

    pub fn each_series(mut self, count: usize, mut visit: impl FnMut(&Frame) -> Result<()>) -> Result<()> {
        let mut frame = Frame::default();
        for index in 1..=count {
            ensure!(frame.read(&mut self.0)?, "it is damaged at series {index} of {count}");
            visit(&frame)?;
        }
        ensure!(!frame.read(&mut self.0)?, "it has more than the {count} series that its head counts");
        Ok(())
    }
}
