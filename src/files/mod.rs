//! Files of history, as people have them, read into one stream of records in order of time.
//!
//! A file's layout and notation are judged from its first lines. What those leave open is never guessed: reading stops
//! with the cause and the option that settles it.

mod doubts;
mod grid;
mod merge;
mod notation;
mod open;
mod options;
mod plan;
mod reader;

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
};

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
pub use open::is_stream;
pub use options::{FileOptions, Unit};
use reader::FileReader;

use crate::record::{Batch, Rejection};

/// A record's line number holds its file's index from this bit up.
const FILE_SHIFT: u32 = 36;

/// Takes the records of files.
pub trait Sink {
    fn accept(&mut self, batch: Batch) -> Result<()>;

    /// The records turned out not to be in order. Forget them: all come again, sorted.
    fn restart(&mut self) -> Result<()>;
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

/// Streams the files if they are in order, and otherwise sorts them in memory. Pipes come as they are.
pub fn read(
    paths: &[PathBuf],
    options: &FileOptions,
    sink: &mut impl Sink,
    progress: &ProgressBar,
) -> Result<Vec<Reading>> {
    anyhow::ensure!(paths.len() < 1 << 16, "there are more than 65,535 files");
    let can_reread = !paths.iter().any(|path| is_stream(path));
    if let Some(readings) =
        pass(paths, options, sink, progress, |sources, mut send| merge::stream(sources, can_reread, &mut send))?
    {
        return Ok(readings);
    }
    sink.restart()?;
    progress.reset();
    let sorted =
        pass(paths, options, sink, progress, |sources, mut send| merge::sort(sources, &mut send).map(|()| true))?;
    let mut readings = sorted.unwrap_or_default();
    readings.iter_mut().for_each(|reading| reading.notes.push("rows sorted by time".to_owned()));
    Ok(readings)
}

/// Decodes on one thread while the sink works on this one. `None` if `order` gave up.
fn pass(
    paths: &[PathBuf],
    options: &FileOptions,
    sink: &mut impl Sink,
    progress: &ProgressBar,
    order: impl FnOnce(Vec<merge::Source<'_>>, &mut dyn FnMut(Batch) -> Result<()>) -> Result<bool> + Send,
) -> Result<Option<Vec<Reading>>> {
    let named = |path: &Path| path.display().to_string();
    let open = |(index, path): (u64, &PathBuf)| {
        FileReader::open(path, options, index << FILE_SHIFT, progress).with_context(|| named(path))
    };
    let mut readers = (0..).zip(paths).map(open).collect::<Result<Vec<_>>>()?;
    let sources = readers.iter_mut().zip(paths).map(|(reader, path)| -> merge::Source<'_> {
        Box::new(move || reader.next_batch().with_context(|| named(path)))
    });
    let sources = sources.collect();
    let complete = std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(4);
        let decoding =
            scope.spawn(move || order(sources, &mut |batch| sender.send(batch).map_err(|_| anyhow!("stopped"))));
        receiver.into_iter().try_for_each(|batch| sink.accept(batch))?;
        decoding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    Ok(complete.then(|| readers.iter().map(FileReader::reading).collect()))
}

/// Fails as reading would on the file's first lines.
pub fn probe(path: &Path, options: &FileOptions) -> Result<()> {
    anyhow::ensure!(!is_stream(path), "{} is not a regular file", path.display());
    FileReader::open(path, options, 0, &ProgressBar::hidden()).map(drop).with_context(|| path.display().to_string())
}
