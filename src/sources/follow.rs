//! A file that another program appends to, rotates or truncates.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio::{task::block_in_place, time::sleep};
use xxhash_rust::xxh3::xxh3_64;

use super::{Inlet, Secrets, keep_connected};
use crate::{
    files::GrowingHead,
    record::{Batch, Decoder, Format, Kind, MAX_LINE_BYTES, Origin, ReadOptions},
    store::Cursor,
};

const POLL: Duration = Duration::from_millis(20);
/// A writer may add to a rotated file until it reopens the path.
const ROTATION_GRACE: Duration = Duration::from_secs(1);
const CHUNK_BYTES: usize = 1 << 16;
const CHECKED_BYTES: u64 = 256;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    pub name: String,
    pub path: PathBuf,
    /// For a table that has no series column. It defaults to `name`.
    series: Option<String>,
    kind: Option<Kind>,
    #[serde(default)]
    read: ReadOptions,
}

impl Follow {
    pub async fn run(self, inlet: Inlet) {
        keep_connected(&inlet, &Secrets::default(), || async {
            self.follow(&inlet).await.with_context(|| self.path.display().to_string())
        })
        .await;
    }

    async fn follow(&self, inlet: &Inlet) -> Result<()> {
        let options = ReadOptions { kind: self.read.kind.or(self.kind), ..self.read.clone() };
        let series = Some(self.series.as_ref().unwrap_or(&self.name).clone());
        let decoder = Decoder::reading(Format::Auto, Origin { options, series, is_history: false }).decoding_lines()?;
        let cursor = inlet.cursor().await?;
        let mut tail = block_in_place(|| Tail::resume(&self.path, decoder, cursor))?;
        inlet.set_up(true);
        let mut grew = Instant::now();
        loop {
            let mut batch = Batch::default();
            let read = block_in_place(|| tail.read(&mut batch))?;
            inlet.set_behind(read == CHUNK_BYTES);
            if read > 0 {
                grew = Instant::now();
            } else if let Some(next) = block_in_place(|| tail.successor(&self.path, grew.elapsed()))? {
                tail.restart(next, &mut batch)?;
            } else if batch.is_empty() {
                sleep(POLL).await;
                continue;
            }
            inlet.send(batch, Some(tail.cursor)).await;
        }
    }
}

struct Tail {
    file: File,
    decoder: Decoder,
    head: GrowingHead,
    /// After the last whole line.
    cursor: Cursor,
}

impl Tail {
    fn resume(path: &Path, decoder: Decoder, stored: Option<Cursor>) -> Result<Self> {
        let fits = |file: &File| stored.is_some_and(|cursor| check(file, cursor.offset).ok() == Some(cursor.check));
        // The file may have been rotated while the daemon was down.
        let folder = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let same =
            |entry: &fs::DirEntry| entry.metadata().ok().map(|it| it.ino()) == stored.map(|cursor| cursor.identity);
        let rotated = fs::read_dir(folder)?.flatten().find(same).and_then(|entry| File::open(entry.path()).ok());
        let file = rotated.filter(fits).map_or_else(|| File::open(path), Ok)?;
        let cursor = stored.filter(|_| fits(&file)).unwrap_or(Cursor { check: xxh3_64(b""), ..Cursor::default() });
        let mut tail = Self {
            cursor: Cursor { identity: file.metadata()?.ino(), ..cursor },
            file,
            decoder,
            head: GrowingHead::default(),
        };

        let mut header = vec![0; cursor.offset.min(MAX_LINE_BYTES as u64) as usize];
        tail.file.read_exact_at(&mut header, 0)?;
        tail.head.look_ahead(&tail.file, &mut tail.decoder)?;
        tail.decoder.feed(&header, &mut Batch::default());
        tail.decoder.skip_to_line(cursor.lines);
        Ok(tail)
    }

    /// Decodes what has been added, and returns its length.
    fn read(&mut self, batch: &mut Batch) -> Result<usize> {
        let (mut chunk, start) = ([0; CHUNK_BYTES], self.cursor.offset + self.decoder.pending_bytes() as u64);
        let read = self.file.read_at(&mut chunk, start)?;
        if self.file.metadata()?.len() < start || check(&self.file, self.cursor.offset).ok() != Some(self.cursor.check)
        {
            tracing::info!("a followed file was truncated, and is read from its start");
            self.restart(self.file.try_clone()?, batch)?;
            return self.read(batch);
        }
        if read > 0 {
            self.head.look_ahead(&self.file, &mut self.decoder)?;
        }
        self.decoder.feed(&chunk[..read], batch);
        GrowingHead::review(&mut self.decoder, batch)?;
        let offset = start + read as u64 - self.decoder.pending_bytes() as u64;
        if offset != self.cursor.offset {
            let check = check(&self.file, offset).unwrap_or_default();
            self.cursor = Cursor { offset, lines: self.decoder.lines(), check, ..self.cursor };
        }
        Ok(read)
    }

    /// The file that has taken this one's place, once this one has been `quiet` for long enough.
    fn successor(&self, path: &Path, quiet: Duration) -> Result<Option<File>> {
        match File::open(path) {
            Ok(file) => {
                let metadata = file.metadata()?;
                Ok((metadata.ino() != self.cursor.identity && metadata.len() > 0 && quiet > ROTATION_GRACE)
                    .then_some(file))
            }
            Err(error) => {
                ensure!(quiet < 10 * ROTATION_GRACE, error);
                Ok(None)
            }
        }
    }

    /// A file that begins with all that was read is a rewritten copy, and is not read twice.
    fn restart(&mut self, file: File, batch: &mut Batch) -> io::Result<()> {
        let identity = file.metadata()?.ino();
        if identity == self.cursor.identity || check(&file, self.cursor.offset).ok() != Some(self.cursor.check) {
            self.decoder.abandon(batch);
            self.head = GrowingHead::default();
            self.cursor = Cursor { check: xxh3_64(b""), ..Cursor::default() };
        }
        self.decoder.skip_to_line(self.cursor.lines);
        (self.file, self.cursor.identity) = (file, identity);
        Ok(())
    }
}

fn check(file: &File, offset: u64) -> io::Result<u64> {
    let mut bytes = vec![0; offset.min(CHECKED_BYTES) as usize];
    file.read_exact_at(&mut bytes, offset.saturating_sub(CHECKED_BYTES))?;
    Ok(xxh3_64(&bytes))
}
