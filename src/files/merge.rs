//! Puts the records of several files into one order of time.

use anyhow::Result;

use crate::{
    record::{Batch, Record},
    time::Time,
};

const BATCH_RECORDS: usize = 4096;

/// Gives a file's batches, and then `None`.
pub type Source<'a> = Box<dyn FnMut() -> Result<Option<Batch>> + Send + 'a>;

/// Each record with the time that orders it. One without a time stays behind the record before it.
fn keyed<'a>(records: impl Iterator<Item = Record<'a>>, latest: &mut Time) -> impl Iterator<Item = (Time, Record<'a>)> {
    records.map(|record| {
        *latest = record.time.unwrap_or(*latest);
        (*latest, record)
    })
}

/// Merges files as they stream by. If `strict`, it gives up and returns `false` at the first record out of order.
pub fn stream(mut sources: Vec<Source<'_>>, strict: bool, send: &mut impl FnMut(Batch) -> Result<()>) -> Result<bool> {
    // For each file that has not ended: what it has given and is not yet sent, and the latest time in that.
    let mut waiting: Vec<(Vec<Batch>, Time)> = sources.iter().map(|_| (Vec::new(), Time::MIN)).collect();
    let mut open: Vec<usize> = (0..sources.len()).collect();
    while let Some((place, &index)) = open.iter().enumerate().min_by_key(|&(_, &index)| waiting[index].1) {
        let Some(batch) = sources[index]()? else {
            open.remove(place);
            continue;
        };
        let (batches, latest) = &mut waiting[index];
        for time in batch.times().flatten() {
            if strict && time < *latest {
                return Ok(false);
            }
            *latest = time.max(*latest);
        }
        if sources.len() == 1 {
            send(batch)?;
            continue;
        }
        batches.push(batch);
        // Waiting for a few batches from each file keeps the cost of a round in step with what it sends.
        if waiting.iter().map(|file| file.0.len()).sum::<usize>() >= 2 * sources.len() {
            let safe = open.iter().map(|&index| waiting[index].1).min().unwrap_or(Time::MAX);
            send_before(waiting.iter_mut().map(|file| &mut file.0).collect(), Some(safe), send)?;
        }
    }
    send_before(waiting.iter_mut().map(|file| &mut file.0).collect(), None, send)?;
    Ok(true)
}

/// Reads every file whole and sorts. A file that runs newest first is turned round, so that its ties are too.
pub fn sort(sources: Vec<Source<'_>>, send: &mut impl FnMut(Batch) -> Result<()>) -> Result<()> {
    let mut files = Vec::new();
    for mut source in sources {
        let mut batches = std::iter::from_fn(|| source().transpose()).collect::<Result<Vec<_>>>()?;
        let (mut previous, mut rising) = (None, 0i64);
        for time in batches.iter().flat_map(Batch::times).flatten() {
            rising += previous.replace(time).map_or(0, |previous| time.cmp(&previous) as i64);
        }
        if rising < 0 {
            batches.reverse();
            batches.iter_mut().for_each(|batch| *batch = reversed(batch));
        }
        files.push(batches);
    }
    send_before(files.iter_mut().collect(), None, send)
}

/// The lines in reverse, each with its own records still in order.
fn reversed(batch: &Batch) -> Batch {
    let (mut turned, records) = (batch.alike(), batch.records().collect::<Vec<_>>());
    records.chunk_by(|left, right| left.line == right.line).rev().flatten().for_each(|&record| turned.push(record));
    batch.rejections().iter().for_each(|rejection| turned.reject(rejection.clone()));
    turned
}

/// Sends, in order, every record before `limit`, and leaves the others in their files.
fn send_before(
    files: Vec<&mut Vec<Batch>>,
    limit: Option<Time>,
    send: &mut impl FnMut(Batch) -> Result<()>,
) -> Result<()> {
    let (mut out, mut due, mut taken) = (Batch::default(), Vec::new(), Vec::new());
    let mut files = files;
    files.iter_mut().for_each(|file| taken.push(std::mem::take(*file)));
    for (file, batches) in files.into_iter().zip(&taken) {
        let mut kept = Batch::default();
        batches.iter().flat_map(Batch::rejections).for_each(|rejection| out.reject(rejection.clone()));
        for (time, record) in keyed(batches.iter().flat_map(Batch::records), &mut Time::MIN.clone()) {
            if limit.is_none_or(|limit| time < limit) { due.push((time, record)) } else { kept.push(record) }
        }
        file.extend((!kept.is_empty()).then_some(kept));
    }
    due.sort_by_key(|entry| entry.0);
    for chunk in due.chunks(BATCH_RECORDS) {
        chunk.iter().for_each(|entry| out.push(entry.1));
        let next = out.alike();
        send(std::mem::replace(&mut out, next))?;
    }
    send(out)
}
