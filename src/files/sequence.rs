//! Reads files one after another, which is enough if each series' own records then come in order of time.

use anyhow::Result;
use rayon::prelude::*;

use super::{Reading, merge, reader::FileReader};
use crate::{
    record::{Batch, SeriesMap},
    time::Time,
};

/// Gives up, and returns `None`, at the first record that is older than one of its series before it.
pub fn stream(
    files: usize,
    open: impl Fn(usize) -> Result<FileReader> + Sync,
    send: &mut dyn FnMut(Batch) -> Result<()>,
) -> Result<Option<Vec<Reading>>> {
    let (mut readings, mut latest, at_once) = (Vec::new(), Latest::default(), 4 * rayon::current_num_threads());
    for first in (0..files).step_by(at_once) {
        let begun: Vec<_> =
            (first..files.min(first + at_once)).into_par_iter().map(|index| begin(open(index)?)).collect();
        for file in begun {
            let (ready, mut reader) = file?;
            for batch in ready.into_iter().map(Ok).chain(std::iter::from_fn(|| reader.next_batch().transpose())) {
                let batch = batch?;
                if !latest.are_followed_by(&batch) {
                    return Ok(None);
                }
                send(batch)?;
            }
            readings.push(reader.reading());
        }
    }
    Ok(Some(readings))
}

/// Sorts a small file if need be, while other threads do the same with others.
fn begin(mut reader: FileReader) -> Result<(Vec<Batch>, FileReader)> {
    if !reader.is_small() {
        return Ok((Vec::new(), reader));
    }
    let (batches, mut latest) = (reader.all_batches()?, Latest::default());
    if batches.iter().all(|batch| latest.are_followed_by(batch)) {
        return Ok((batches, reader));
    }
    let mut sorted = Vec::new();
    merge::sort(vec![batches], &mut |batch| {
        sorted.push(batch);
        Ok(())
    })?;
    reader.note_sorted();
    Ok((sorted, reader))
}

/// The time of each series' latest record.
#[derive(Default)]
struct Latest(SeriesMap<Option<Time>>);

impl Latest {
    fn are_followed_by(&mut self, batch: &Batch) -> bool {
        batch.runs().all(|(name, run)| {
            let (_, latest) = self.0.entry(name, || None);
            run.map(|index| batch.nameless(index).time).all(|time| time >= std::mem::replace(latest, time))
        })
    }
}
