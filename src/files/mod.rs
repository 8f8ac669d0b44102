//! Files of history, as people have them, read into one stream of records in order.
//!
//! This module finds the text or rows in a file and brings them into order. `record` decides what they mean.

mod archive;
mod growing;
mod merge;
mod open;
mod parquet;
mod parquet_columns;
mod reader;
mod sequence;
mod shared_file;
mod skips;
mod stamp;
mod workbook;

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
};

use anyhow::{Context, Result, anyhow};
pub use growing::GrowingHead;
use indicatif::ProgressBar;
pub use open::{is_same_file, is_stream, text};
use parking_lot::Mutex;
use rayon::prelude::*;
use reader::FileReader;
pub use reader::read_request;
pub use skips::refuse_many_skips;
pub use stamp::Stamp;

use crate::{
    cores::planned_cores,
    record::{Batch, Origin, PriceChecks, ReadOptions, Rejection, Room},
};

/// A record's line number holds its file's index from this bit up.
const FILE_SHIFT: u32 = 36;

/// So many batches for each core are decoded at once, and as many may wait for the sink.
const BATCHES_PER_CORE: usize = 4;
/// Each of those two sets also holds only about this much, since a wide table's records are many times its size.
const DECODED_BYTES: usize = 32 << 20;

/// Takes the records of files.
pub trait Sink {
    fn accept(&mut self, batch: Batch) -> Result<()>;

    /// The records turned out not to be in order. Forget them: all come again.
    fn restart(&mut self) -> Result<()>;

    /// Whether the records of different series must come in order of time too.
    fn needs_one_timeline(&self) -> bool {
        true
    }
}

impl Sink for Vec<Batch> {
    fn accept(&mut self, batch: Batch) -> Result<()> {
        self.push(batch);
        Ok(())
    }

    fn restart(&mut self) -> Result<()> {
        self.clear();
        Ok(())
    }
}

/// How a file was read.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Reading {
    pub notes: Vec<String>,
}

/// The file that a rejection came from, and the rejection with its line number within that file.
pub fn locate(paths: &[PathBuf], rejection: Rejection) -> (&Path, Rejection) {
    let path = &paths[(rejection.line >> FILE_SHIFT) as usize];
    (path, Rejection { line: rejection.line % (1 << FILE_SHIFT), ..rejection })
}

/// A way to bring records into order. All but the last give up on some files.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Sequence,
    Merge,
    Sort,
}

/// Streams the files if they are in order, and otherwise sorts them in memory. Pipes come as they are.
pub fn read(
    paths: &[PathBuf],
    options: &ReadOptions,
    sink: &mut impl Sink,
    progress: &ProgressBar,
) -> Result<Vec<Reading>> {
    anyhow::ensure!(paths.len() < 1 << 16, "there are more than 65,535 files");
    let can_reread = !paths.iter().any(|path| is_stream(path));
    let open_anew = |index: usize, at_once: usize| {
        // A pipe's rows do not wait for later ones.
        let at_once = if can_reread { at_once.max(1) } else { 1 };
        open_reader(&paths[index], options, (index as u64) << FILE_SHIFT, at_once, progress)
    };
    let mut opened = None;
    let ways: &[Way] = match paths {
        _ if !can_reread || sink.needs_one_timeline() => &[Way::Merge, Way::Sort],
        [_] => match opened.insert(open_anew(0, batches_at_once())?).begins_series_after_series()? {
            true => &[Way::Sequence, Way::Sort],
            false => &[Way::Merge, Way::Sequence, Way::Sort],
        },
        _ => &[Way::Sequence, Way::Merge, Way::Sort],
    };
    let opened = Mutex::new(opened);
    for way in ways {
        let open = |index: usize| {
            let files_at_once = if *way == Way::Sequence { 1 } else { paths.len() };
            let opened = opened.lock().take();
            opened.map_or_else(|| open_anew(index, batches_at_once() / files_at_once), Ok)
        };
        let decode = |send: &mut dyn FnMut(Batch) -> Result<()>| {
            let mut prices = PriceChecks::new(&Origin { options: options.clone(), series: None, is_history: true });
            let send = &mut |batch: Batch| {
                let mended = prices.check(&batch).map_err(|rejection| {
                    let (path, rejection) = locate(paths, rejection);
                    anyhow!("{}: {rejection}", path.display())
                })?;
                send(mended.unwrap_or(batch))
            };
            if *way == Way::Sequence {
                return sequence::stream(paths.len(), open, send);
            }
            let readers: Vec<_> = (0..paths.len()).into_par_iter().map(open).collect();
            let mut readers = readers.into_iter().collect::<Result<Vec<_>>>()?;
            if *way == Way::Sort {
                let files: Vec<_> = readers.par_iter_mut().map(FileReader::all_batches).collect();
                merge::sort(files.into_iter().collect::<Result<_>>()?, send)?;
                readers.iter_mut().for_each(FileReader::note_sorted);
            } else if !merge::stream(&mut readers, can_reread, send)? {
                return Ok(None);
            }
            Ok(Some(readers.iter().map(FileReader::reading).collect()))
        };
        if let Some(readings) = pass(decode, sink)? {
            return Ok(readings);
        }
        sink.restart()?;
        progress.reset();
    }
    unreachable!("sorting never gives up")
}

/// Decodes on one thread while the sink works on this one.
fn pass<T: Send>(
    decode: impl FnOnce(&mut dyn FnMut(Batch) -> Result<()>) -> Result<T> + Send,
    sink: &mut impl Sink,
) -> Result<T> {
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(batches_at_once());
        let ((give_back, given_back), mut waiting_bytes) = (mpsc::channel::<usize>(), 0);
        let mut send = move |batch: Batch| {
            waiting_bytes -= given_back.try_iter().sum::<usize>();
            while waiting_bytes > DECODED_BYTES {
                waiting_bytes -= given_back.recv()?;
            }
            waiting_bytes += batch.room().bytes();
            sender.send(batch).map_err(|_| anyhow!("stopped"))
        };
        let decoding = scope.spawn(move || decode(&mut send));
        receiver.into_iter().try_for_each(move |batch| {
            _ = give_back.send(batch.room().bytes());
            sink.accept(batch)
        })?;
        decoding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn batches_at_once() -> usize {
    BATCHES_PER_CORE * planned_cores()
}

/// How many batches like the last to decode at once, up to `most`. The first comes alone, to show their size.
fn batches_that_fit(last: Room, most: usize) -> usize {
    DECODED_BYTES.checked_div(last.bytes()).unwrap_or(1).clamp(1, most)
}

fn open_reader(
    path: &Path,
    options: &ReadOptions,
    line_base: u64,
    at_once: usize,
    progress: &ProgressBar,
) -> Result<FileReader> {
    FileReader::open(path, options, line_base, at_once, progress).with_context(|| path.display().to_string())
}

/// Fails as reading would on the file's first lines.
pub fn probe(path: &Path, options: &ReadOptions) -> Result<()> {
    anyhow::ensure!(!is_stream(path), "{} is not a regular file", path.display());
    open_reader(path, options, 0, 1, &ProgressBar::hidden())?.next_batch().map(drop)
}
