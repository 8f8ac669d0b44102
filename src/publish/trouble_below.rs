//! What is wrong in the books below each book, which its own figures may not show.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smol_str::SmolStr;

use super::status::{Status, Statuses};
use crate::{
    engine::{Book, Engine},
    time::Time,
};

const NAMED_BOOKS: usize = 5;

/// A book's own statuses, and the books that it holds directly.
pub struct BookNode {
    name: SmolStr,
    statuses: Statuses,
    children: Vec<SmolStr>,
}

impl BookNode {
    pub fn of(book: &Book, engine: &Engine, now: Time) -> Option<Self> {
        let series = engine.roster().get(book.name())?;
        let is_book = |name: &&String| engine.roster().get(name).is_some_and(|member| member.is_book());
        let children = book.positions().keys().filter(is_book).map(SmolStr::new).collect();
        Some(Self { name: series.name().clone(), statuses: Statuses::of(series, Some(now)), children })
    }
}

/// The books with one status that `book` holds, however indirectly.
#[derive(Serialize)]
pub struct TroubleBelow {
    book: SmolStr,
    status: Status,
    count: usize,
    /// The first few of them.
    names: Vec<SmolStr>,
}

/// In order of book, and then from the worst status down.
pub fn find(books: &[BookNode]) -> Vec<TroubleBelow> {
    let mut parents = BTreeMap::<_, Vec<_>>::new();
    for book in books {
        book.children.iter().for_each(|child| parents.entry(child).or_default().push(&book.name));
    }
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for book in books.iter().filter(|book| book.statuses.severity() > 0) {
        let (mut above, mut unvisited) = (BTreeSet::new(), vec![&book.name]);
        while let Some(name) = unvisited.pop() {
            unvisited.extend(parents.get(name).into_iter().flatten().filter(|&&parent| above.insert(parent)));
        }
        for status in book.statuses.iter().filter(|&status| status <= Status::NearLimit) {
            above.iter().for_each(|&holder| found.entry((holder, status)).or_default().push(&book.name));
        }
    }
    let describe = |((book, status), names): ((&SmolStr, _), Vec<&SmolStr>)| TroubleBelow {
        book: book.clone(),
        status,
        count: names.len(),
        names: names.into_iter().take(NAMED_BOOKS).cloned().collect(),
    };
    found.into_iter().map(describe).collect()
}
