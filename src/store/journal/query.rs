//! Searching the journal.

use std::{borrow::Cow, io, ops::Range, sync::Arc};

use memchr::memmem::Finder;
use serde::Deserialize;

use super::{Index, Journal, lines};
use crate::{
    engine::Detail,
    store::{StateDir, directory::FileKind},
    time::Time,
};

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub id: Option<String>,
    pub series: Option<String>,
    /// Any of these kinds, or all if there are none.
    pub kinds: Vec<String>,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// Where the previous page ended.
    pub cursor: Option<u64>,
    pub newest_first: bool,
    /// The page is full at this many events. Zero is no limit.
    pub limit: usize,
    /// The page is also full once it has this many bytes.
    pub byte_limit: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Page {
    pub lines: Vec<u8>,
    /// Where the next page begins.
    pub cursor: u64,
    pub is_full: bool,
    /// Going forward from a cursor, how many events the journal no longer had.
    pub missed: u64,
}

impl Page {
    /// Each event's id and its line, without the line feed.
    pub fn events(&self) -> impl Iterator<Item = (&str, &str)> {
        lines(&self.lines).filter_map(|line| Some((Heading::of(line)?.id, str::from_utf8(line).ok()?.trim_end())))
    }
}

/// The part of an event that a filter looks at.
#[derive(Deserialize)]
struct Heading<'a> {
    id: &'a str,
    event: &'a str,
    #[serde(borrow, default)]
    series: Cow<'a, str>,
    time: Time,
}

impl<'a> Heading<'a> {
    fn of(line: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(line).ok()
    }
}

/// Refuses a kind of event that does not exist, since a filter on it would find nothing and say nothing.
pub fn check_kind(kind: &str) -> Result<(), String> {
    let unknown = || format!("{kind:?} is no kind of event: the kinds are {}", Detail::NAMES.join(", "));
    Detail::NAMES.contains(&kind).then_some(()).ok_or_else(unknown)
}

impl Filter {
    /// Whether this line of the journal is a wanted event.
    pub fn matches(&self, line: &[u8]) -> bool {
        Heading::of(line).is_some_and(|Heading { id, event, series, time }| {
            self.id.as_ref().is_none_or(|wanted| wanted == id)
                && self.series.as_ref().is_none_or(|wanted| *wanted == series)
                && (self.kinds.is_empty() || self.kinds.iter().any(|kind| kind == event))
                && (self.from.unwrap_or(Time::MIN)..=self.to.unwrap_or(Time::MAX)).contains(&time)
        })
    }

    /// Finds text that every wanted line holds, which spares parsing most of the others.
    fn hint(&self) -> Finder<'static> {
        let only_kind = self.kinds.first().filter(|_| self.kinds.len() == 1);
        let wanted = self.id.as_ref().or(self.series.as_ref()).or(only_kind);
        Finder::new(&wanted.map_or(String::new(), |text| serde_json::json!(text).to_string())).into_owned()
    }
}

impl Journal {
    /// A query to run later, so that the journal need not be held while files are read.
    pub fn query(&self, filter: Filter) -> impl FnOnce() -> io::Result<Page> + use<> {
        let count = self.count();
        let wanted = match filter.newest_first {
            true => 0..filter.cursor.unwrap_or(count),
            false => filter.cursor.unwrap_or(0)..count,
        };
        let recent_from = wanted.start.clamp(self.index.open_from, count);
        let start = self.line_starts.get((recent_from - self.index.open_from) as usize);
        let recent = start.map_or(Vec::new(), |&start| self.open[start..].to_vec());
        let query =
            Query { filter, wanted, dir: self.dir.clone(), index: self.index.clone(), recent, recent_from, count };
        move || query.run()
    }
}

struct Query {
    filter: Filter,
    /// The numbers of the events to look at.
    wanted: Range<u64>,
    dir: Option<Arc<StateDir>>,
    index: Arc<Index>,
    /// The wanted lines of the file that is being written, and the number of the first.
    recent: Vec<u8>,
    recent_from: u64,
    count: u64,
}

impl Query {
    fn run(self) -> io::Result<Page> {
        let Self { filter, wanted, .. } = &self;
        let full = self.index.full.iter().map(|full| (full.first..full.first + full.events, full.text.as_deref()));
        let mut segments: Vec<_> = full
            .chain([(self.recent_from..self.count, Some(&self.recent[..]))])
            .filter(|(numbers, _)| numbers.start < wanted.end && wanted.start < numbers.end)
            .collect();
        if filter.newest_first {
            segments.reverse();
        }
        let mut page = Page { cursor: if filter.newest_first { 0 } else { self.count }, ..Page::default() };
        let (mut found, mut seen, hint) = (0, 0, filter.hint());
        'search: for (numbers, in_memory) in segments {
            let text = match (in_memory, &self.dir) {
                (None, Some(dir)) => dir.read(&FileKind::Events.name(numbers.start))?.unwrap_or_default().into(),
                _ => Cow::from(in_memory.unwrap_or_default()),
            };
            let mut lines: Vec<_> = lines(&text).zip(numbers).filter(|(_, number)| wanted.contains(number)).collect();
            if filter.newest_first {
                lines.reverse();
            }
            for (line, number) in lines {
                seen += 1;
                if hint.find(line).is_some() && filter.matches(line) {
                    page.lines.extend_from_slice(line);
                    found += 1;
                    if found == filter.limit || filter.byte_limit.is_some_and(|limit| page.lines.len() >= limit) {
                        (page.cursor, page.is_full) = (number + u64::from(!filter.newest_first), true);
                        break 'search;
                    }
                }
            }
        }
        if let (Some(cursor), false) = (filter.cursor, filter.newest_first) {
            page.missed = page.cursor.saturating_sub(cursor + seen);
        }
        Ok(page)
    }
}
