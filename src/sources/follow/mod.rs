//! A file that another program appends to, rotates or truncates.

mod rotation;
mod tail;

use std::{
    fs::File,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde::Deserialize;
use tail::{CHUNK_BYTES, Tail};
use tokio::{task::block_in_place, time::sleep};

use super::{Connection, Inlet, Secrets, Source, SourceConfig};
use crate::record::{Batch, Decoder, Format, Kind, Origin, ReadOptions};

const POLL: Duration = Duration::from_millis(20);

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

impl SourceConfig for Follow {
    fn table(&self) -> &'static str {
        "follow"
    }

    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn build(&self) -> Result<Vec<Source>> {
        Ok(vec![self.clone().into_source(&self.name, Secrets::default())])
    }
}

impl Connection for Follow {
    async fn run(&mut self, inlet: &Inlet) -> Result<()> {
        self.follow(inlet).await.with_context(|| self.path.display().to_string())
    }
}

impl Follow {
    async fn follow(&self, inlet: &Inlet) -> Result<()> {
        let options = ReadOptions { kind: self.read.kind.or(self.kind), ..self.read.clone() };
        let series = Some(self.series.as_ref().unwrap_or(&self.name).clone());
        let decoder = Decoder::reading(Format::Auto, Origin { options, series, is_history: false }).decoding_lines()?;
        let mut sent = inlet.cursor().await?;
        let mut tail = block_in_place(|| Tail::resume(&self.path, decoder, sent, inlet))?;
        let (mut grew, mut is_up) = (Instant::now(), false);
        loop {
            // Reading may have resumed in a rotated file, which does not show that the feed is back.
            if !is_up && block_in_place(|| File::open(&self.path)).is_ok() {
                is_up = true;
                inlet.set_up(true);
            }
            let mut batch = Batch::default();
            let read = block_in_place(|| tail.read(&mut batch))?;
            if read > 0 {
                grew = Instant::now();
            }
            let has_successor = read == 0 && block_in_place(|| tail.move_on(grew.elapsed(), &mut batch))?;
            inlet.set_behind(read == CHUNK_BYTES || has_successor);
            if !batch.is_empty() || sent != Some(tail.cursor()) {
                sent = Some(tail.cursor());
                inlet.send(batch, sent).await;
            } else if read == 0 {
                sleep(POLL).await;
            }
        }
    }
}
