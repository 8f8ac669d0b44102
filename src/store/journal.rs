//! The journal of events: JSON lines in files of about a megabyte, each named for the count of events before it.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    sync::Arc,
};

use serde::{Deserialize, de::IgnoredAny};

use super::{Folder, folder::Part};
use crate::time::Time;

const SEGMENT_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Journal {
    /// Without one, only the latest events are kept, in memory.
    folder: Option<Arc<Folder>>,
    most_segments: usize,
    /// The newest file's content, of which `written` bytes have reached it.
    current: Vec<u8>,
    written: usize,
    file: Option<File>,
    /// The count of events before `current`, and after it.
    first: u64,
    count: u64,
    /// In memory, no event from this one on is dropped.
    needed_from: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub series: Option<String>,
    /// Any of these kinds, or all if there are none.
    pub kinds: Vec<String>,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// Where the previous page ended.
    pub cursor: Option<u64>,
    pub newest_first: bool,
    pub limit: usize,
    /// Looks no further back than this many events of any kind.
    pub among_latest: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Page {
    pub lines: Vec<u8>,
    /// Where the next page begins.
    pub cursor: u64,
    pub is_full: bool,
}

impl Journal {
    /// The first `durable` events were synced. After them it ends at the first torn line, since the log has the rest.
    pub(super) fn open(folder: Arc<Folder>, durable: u64, megabytes: usize) -> io::Result<Self> {
        let first = folder.numbers(Part::Events)?.last().copied().unwrap_or(durable);
        let file = folder.open_file(Part::Events, first)?;
        let mut current = fs::read(folder.file(Part::Events, first))?;
        let is_sound = |&(line, number): &(&[u8], u64)| {
            line.ends_with(b"\n") && (number < durable || serde_json::from_slice::<IgnoredAny>(line).is_ok())
        };
        let sound = current.split_inclusive(|&byte| byte == b'\n').zip(first..).take_while(is_sound);
        let (written, count) = sound.fold((0, first), |(len, count), (line, _)| (len + line.len(), count + 1));
        current.truncate(written);
        file.set_len(written as u64)?;
        let mut journal = Self {
            folder: Some(folder),
            most_segments: megabytes,
            current,
            written,
            file: Some(file),
            first,
            count,
            needed_from: None,
        };
        if count < durable {
            tracing::warn!("the journal lacks {} events that it once had", durable - count);
            journal.count = durable;
            journal.begin_segment()?;
        }
        Ok(journal)
    }

    /// How many events there have ever been.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// For a follower that has yet to see the events from this one on.
    pub fn keep_from(&mut self, number: u64) {
        self.needed_from = Some(number);
    }

    /// Adds a line, which queries see at once.
    pub fn push(&mut self, line: &str) {
        self.current.extend_from_slice(line.as_bytes());
        self.current.push(b'\n');
        self.count += 1;
    }

    /// What fails to be written stays, for the next call.
    pub fn write(&mut self) -> io::Result<()> {
        if let Some(file) = &self.file {
            file.write_all_at(&self.current[self.written..], self.written as u64)?;
            self.written = self.current.len();
            if self.written >= SEGMENT_BYTES {
                self.begin_segment()?;
            }
        } else if self.current.len() >= 8 * SEGMENT_BYTES {
            let cut = memchr::memrchr(b'\n', &self.current[..self.current.len() / 2]).map_or(0, |end| end + 1);
            let first = self.first + memchr::memchr_iter(b'\n', &self.current[..cut]).count() as u64;
            if self.needed_from.is_none_or(|needed| needed >= first) {
                self.current.drain(..cut);
                self.first = first;
            }
        }
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.write()?;
        self.file.as_ref().map_or(Ok(()), File::sync_data)
    }

    fn begin_segment(&mut self) -> io::Result<()> {
        let (Some(folder), Some(file)) = (&self.folder, &self.file) else { return Ok(()) };
        file.sync_data()?;
        self.file = Some(folder.open_file(Part::Events, self.count)?);
        (self.first, self.written, self.current) = (self.count, 0, Vec::new());
        let numbers = folder.numbers(Part::Events)?;
        folder.remove_before(Part::Events, numbers[numbers.len().saturating_sub(self.most_segments + 1)])
    }

    /// A query to run later, so that the journal need not be held while files are read.
    pub fn query(&self, filter: Filter) -> impl FnOnce() -> io::Result<Page> + use<> {
        let (folder, current, first, count) = (self.folder.clone(), self.current.clone(), self.first, self.count);
        move || {
            let mut starts = folder.as_ref().map_or(Ok(Vec::new()), |folder| folder.numbers(Part::Events))?;
            starts.retain(|&start| start < first);
            starts.extend([first, count]);
            let oldest = filter.among_latest.map_or(0, |latest| count.saturating_sub(latest));
            let wanted = if filter.newest_first {
                oldest..filter.cursor.unwrap_or(count)
            } else {
                filter.cursor.unwrap_or(oldest)..count
            };
            let mut segments: Vec<_> =
                starts.windows(2).filter(|span| span[0] < wanted.end && wanted.start < span[1]).collect();
            if filter.newest_first {
                segments.reverse();
            }
            let mut page = Page { cursor: if filter.newest_first { 0 } else { count }, ..Page::default() };
            let (mut found, hint) = (0, filter.hint());
            for span in segments {
                let stored = match &folder {
                    Some(folder) if span[0] != first => match fs::read(folder.file(Part::Events, span[0])) {
                        Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                        other => Some(other?),
                    },
                    _ => None,
                };
                let (text, mut start) = (stored.as_ref().unwrap_or(&current), 0);
                let line = |end: usize| &text[std::mem::replace(&mut start, end + 1)..=end];
                let mut lines: Vec<_> = memchr::memchr_iter(b'\n', text).map(line).zip(span[0]..).collect();
                if filter.newest_first {
                    lines.reverse();
                }
                for (line, number) in lines {
                    if wanted.contains(&number) && hint.find(line).is_some() && filter.passes(line) {
                        page.lines.extend_from_slice(line);
                        found += 1;
                        if found == filter.limit {
                            return Ok(Page {
                                cursor: number + u64::from(!filter.newest_first),
                                is_full: true,
                                ..page
                            });
                        }
                    }
                }
            }
            Ok(page)
        }
    }
}

impl Filter {
    /// Text that every wanted line holds, which spares parsing most of the others.
    fn hint(&self) -> memchr::memmem::Finder<'static> {
        let wanted = self.series.as_ref().or(self.kinds.first().filter(|_| self.kinds.len() == 1));
        memchr::memmem::Finder::new(&wanted.map_or(String::new(), |text| serde_json::json!(text).to_string()))
            .into_owned()
    }

    fn passes(&self, line: &[u8]) -> bool {
        #[derive(Deserialize)]
        struct Heading {
            event: String,
            series: String,
            time: Time,
        }
        serde_json::from_slice(line).is_ok_and(|Heading { event, series, time }| {
            self.series.as_ref().is_none_or(|wanted| *wanted == series)
                && (self.kinds.is_empty() || self.kinds.contains(&event))
                && (self.from.unwrap_or(Time::MIN)..=self.to.unwrap_or(Time::MAX)).contains(&time)
        })
    }
}
