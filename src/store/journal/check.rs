//! Checks the journal's files against their index and against a snapshot, and changes nothing.

use std::{collections::BTreeSet, io};

use serde::de::IgnoredAny;

use super::{Index, JournalEnd, Segment, lines};
use crate::store::{
    StateDir,
    directory::{Contents, FileKind, INDEX_FILE},
    frame,
};

/// What is sound in a journal.
#[derive(Default)]
pub struct CheckedJournal {
    pub(super) index: Index,
    pub(super) open: Vec<u8>,
    /// The stored index is missing, or no longer describes the files.
    pub(super) needs_index: bool,
    /// The length of an unfinished or damaged end, whose events the log still has.
    pub torn_bytes: usize,
}

impl CheckedJournal {
    pub fn empty() -> Self {
        Self { needs_index: true, ..Self::default() }
    }

    /// The count of events that have aged out.
    pub fn oldest(&self) -> u64 {
        self.index.oldest()
    }
}

/// `saved` is where the journal ended at the snapshot, and `visit_later` gets each line after that.
pub fn check(
    dir: &StateDir,
    contents: Contents,
    saved: JournalEnd,
    losses: &mut Vec<String>,
    mut visit_later: impl FnMut(&[u8]),
) -> io::Result<CheckedJournal> {
    let earlier_losses = losses.len();
    let mut stored: Option<Index> = None;
    if contents == Contents::Current {
        stored = dir.read(INDEX_FILE)?.and_then(|bytes| frame::decode(&bytes));
        losses.extend(stored.is_none().then(|| format!("{INDEX_FILE} is missing or damaged")));
    }
    let mut starts = BTreeSet::from_iter(dir.numbers(FileKind::Events)?);
    if let Some(stored) = &stored {
        starts.retain(|&first| first >= stored.oldest());
        starts.extend(stored.full.iter().map(|segment| segment.first).chain([stored.open_from]));
    }
    let starts = Vec::from_iter(starts);
    let read = |first| dir.read(&FileKind::Events.name(first)).map(Option::unwrap_or_default);
    let mut visit = |first: u64, text: &[u8]| {
        lines(text).skip(saved.events.saturating_sub(first) as usize).for_each(&mut visit_later);
    };

    let mut index = Index { full: Vec::new(), open_from: starts.last().copied().unwrap_or(0) };
    for &[first, next] in starts.array_windows() {
        let text = read(first)?;
        let found = Segment::of(first, (lines(&text).count() as u64).min(next - first), &text);
        let is_sound = match &stored {
            Some(stored) => (stored.full.binary_search_by_key(&first, |listed| listed.first))
                .is_ok_and(|at| (stored.full[at].bytes, stored.full[at].checksum) == (found.bytes, found.checksum)),
            None => found.events == next - first && lines(&text).all(is_json),
        };
        losses.extend((!is_sound).then(|| damaged(first)));
        visit(first, &text);
        index.full.push(found);
    }

    let (first, mut open) = (index.open_from, read(index.open_from)?);
    let synced_events = saved.events.saturating_sub(first) as usize;
    let synced_bytes: usize = lines(&open).take(synced_events).map(<[u8]>::len).sum();
    let synced = &open[..synced_bytes];
    let is_sound = lines(synced).count() == synced_events
        && match saved.checksum {
            Some(checksum) => synced_events == 0 || checksum == crc32fast::hash(synced),
            None => lines(synced).all(is_json),
        };
    let sound_bytes: usize = lines(&open[synced_bytes..]).take_while(|line| is_json(line)).map(<[u8]>::len).sum();
    let torn_bytes = open.len() - synced_bytes - sound_bytes;
    visit(first, &open[..if is_sound { synced_bytes + sound_bytes } else { open.len() }]);
    if is_sound {
        open.truncate(synced_bytes + sound_bytes);
    } else {
        // The file is closed as it is. Queries pass over its damaged lines, and later events keep their numbers.
        losses.push(damaged(first));
        let found = Segment::of(first, lines(&open).count() as u64, &std::mem::take(&mut open));
        index.open_from = saved.events.max(first + found.events);
        index.full.push(found);
    }
    Ok(CheckedJournal { index, open, needs_index: stored.is_none() || losses.len() > earlier_losses, torn_bytes })
}

fn damaged(first: u64) -> String {
    format!("the journal's file {} is missing, cut short or damaged", FileKind::Events.name(first))
}

fn is_json(line: &[u8]) -> bool {
    str::from_utf8(line).is_ok_and(|line| serde_json::from_str::<IgnoredAny>(line).is_ok())
}
