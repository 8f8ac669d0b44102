//! The whole state at one point of the log: a head, then a frame for each series.

use std::{
    fs::File,
    io::{self, BufReader, Write},
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{
    Folder, Ledger,
    folder::Part,
    frame::{self, Frame},
    ledger::Memory,
};
use crate::engine::{self, Engine, SharedSeries};

#[derive(Serialize, Deserialize)]
struct Head {
    engine: engine::Frame,
    memory: Memory,
    series: usize,
}

/// Quick to take, since it shares the series with the engine.
pub struct Snapshot {
    number: u64,
    head: Head,
    series: Vec<SharedSeries>,
}

impl Snapshot {
    /// `number` is that of the log that begins now.
    pub fn take(ledger: &Ledger, number: u64) -> Self {
        let series = ledger.engine.roster().all().to_vec();
        Self {
            number,
            head: Head { engine: ledger.engine.frame(), memory: ledger.memory.clone(), series: series.len() },
            series,
        }
    }

    /// Writes it, removes what it makes needless, and returns its size.
    pub fn write(self, folder: &Folder) -> io::Result<u64> {
        let mut size = 0;
        folder.replace(&folder.file(Part::Snapshot, self.number), |file| {
            let (mut buffer, mut unsynced) = (Vec::new(), 0);
            frame::write(&self.head, 0, &mut buffer);
            for series in self.series {
                frame::write(&series, 0, &mut buffer);
                if buffer.len() >= 1 << 18 {
                    file.write_all(&buffer)?;
                    unsynced += buffer.len();
                    buffer.clear();
                }
                // In small steps, because the log's syncs queue behind this file's.
                if unsynced >= 1 << 21 {
                    file.sync_data()?;
                    unsynced = 0;
                }
            }
            file.write_all(&buffer)?;
            size = file.metadata()?.len();
            Ok(())
        })?;
        if let [.., previous, _] = folder.numbers(Part::Snapshot)?[..] {
            folder.remove_before(Part::Snapshot, previous)?;
            folder.remove_before(Part::Log, previous)?;
        }
        Ok(size)
    }
}

/// The state, and the snapshot's size.
pub fn read(folder: &Folder, number: u64) -> Result<(Ledger, u64)> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(folder.file(Part::Snapshot, number))?);
    let mut frame = Frame::default();
    ensure!(frame.read(&mut file)?, "its head is damaged");
    let head: Head = frame.decode()?;
    let mut engine = Engine::from_frame(head.engine);
    for index in 1..=head.series {
        ensure!(frame.read(&mut file)?, "it is damaged at series {index} of {}", head.series);
        engine.adopt(frame.decode()?);
    }
    Ok((Ledger::with_memory(engine, head.memory), file.get_ref().metadata()?.len()))
}
