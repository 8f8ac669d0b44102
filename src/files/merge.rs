//! Puts the records of several files into one order of time.

use anyhow::Result;
use rayon::prelude::*;

use super::reader::FileReader;
use crate::{
    record::{Batch, Record},
    time::Time,
};

const BATCH_RECORDS: usize = 16_384;

/// Merges files as they stream by. If `strict`, it gives up and returns `false` at the first record out of order.
pub fn stream(sources: &mut [FileReader], strict: bool, send: &mut dyn FnMut(Batch) -> Result<()>) -> Result<bool> {
    // For each file that has not ended: what it has given and is not yet sent, and the latest time in that.
    let mut waiting: Vec<(Vec<Batch>, Time)> = sources.iter().map(|_| (Vec::new(), Time::MIN)).collect();
    let mut open: Vec<usize> = (0..sources.len()).collect();
    while let Some((place, &index)) = open.iter().enumerate().min_by_key(|&(_, &index)| waiting[index].1) {
        let Some(batch) = sources[index].next_batch()? else {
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

/// Sorts whole files. One that runs newest first is turned round, so that its ties are too.
pub fn sort(mut files: Vec<Vec<Batch>>, send: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
    for batches in &mut files {
        let (mut previous, mut rising) = (None, 0i64);
        for time in batches.iter().flat_map(Batch::times).flatten() {
            rising += previous.replace(time).map_or(0, |previous| time.cmp(&previous) as i64);
        }
        if rising < 0 {
            batches.reverse();
            batches.iter_mut().for_each(|batch| *batch = reversed(batch));
        }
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
    mut files: Vec<&mut Vec<Batch>>,
    limit: Option<Time>,
    send: &mut dyn FnMut(Batch) -> Result<()>,
) -> Result<()> {
    let (mut out, mut due) = (Batch::default(), Vec::new());
    let taken: Vec<Vec<Batch>> = files.iter_mut().map(|file| std::mem::take(*file)).collect();
    let (all, mut number): (Vec<&Batch>, _) = (taken.iter().flatten().collect(), 0);
    for (file, batches) in files.into_iter().zip(&taken) {
        let (mut kept, mut latest) = (Batch::default(), Time::MIN);
        for batch in batches {
            batch.rejections().iter().for_each(|rejection| out.reject(rejection.clone()));
            for (record, row) in batch.records().zip(0u32..) {
                // A record without a time stays behind the one before it.
                latest = record.time.unwrap_or(latest);
                if limit.is_none_or(|limit| latest < limit) {
                    due.push((latest, record.series, number, row))
                } else {
                    kept.push(record)
                }
            }
            number += 1u32;
        }
        file.extend((!kept.is_empty()).then_some(kept));
    }
    due.par_sort_by_key(|entry| entry.0);
    for chunk in due.chunks(BATCH_RECORDS) {
        for &(_, series, number, row) in chunk {
            out.push(Record { series, ..all[number as usize].nameless(row as usize) });
        }
        let next = out.alike();
        send(std::mem::replace(&mut out, next))?;
    }
    send(out)
}
