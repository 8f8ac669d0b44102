//! What an operator can do to a running engine.

use super::{
    Arrival, Book, Command, Detail, Engine, Observer, Positions, Refusal, Resolver, Rules, Series, books::Books,
};
use crate::{
    record::{Kind, MAX_MAGNITUDE, MAX_NAME_BYTES},
    time::Time,
};

pub const MAX_POSITIONS: usize = 50_000;

impl Engine {
    pub(super) fn obey(&mut self, command: &Command, now: Time, observer: &mut impl Observer) -> Result<(), Refusal> {
        match command {
            Command::Configure(rules) => self.configure(rules, now, observer),
            Command::Void { series, time } => {
                let position = self.find_member(series, "void the member's observation")?;
                if !self.roster.edit(position).track.void(*time, now, observer) {
                    return Err(Refusal::NotFound(format!("{series:?} keeps no observation at exactly {time}")));
                }
                self.books.outdate_holders_of(series);
            }
            Command::Remove { series } => {
                self.find_member(series, "take it out of the config")?;
                self.remove(series, false, now, observer);
            }
            Command::SetPositions { book, positions } => {
                if !self.is_book(book) {
                    return Err(Refusal::NotFound(format!("there is no book {book:?}: books are named in the config")));
                }
                if let Some(fault) = self.resolver.position_faults(positions).into_iter().next() {
                    return Err(Refusal::Invalid(fault));
                }
                let trade = |old: &Book| if old.name() == book { Book::new(book, positions) } else { old.clone() };
                self.books = Books::new(self.books.all().iter().map(trade).collect());
                self.announce_positions(book, positions, now, observer);
            }
        }
        self.books.refresh(Some(now), &mut self.roster, Arrival::at(now), observer);
        Ok(())
    }

    fn is_book(&self, name: &str) -> bool {
        self.roster.get(name).is_some_and(|series| series.is_book())
    }

    fn find_member(&self, series: &str, instead: &str) -> Result<usize, Refusal> {
        if self.is_book(series) {
            return Err(Refusal::Invalid(format!("{series:?} is a book: {instead}")));
        }
        self.roster.position(series).ok_or_else(|| Refusal::NotFound(format!("there is no series {series:?}")))
    }

    pub(super) fn remove(&mut self, name: &str, expired: bool, now: Time, observer: &mut impl Observer) {
        if let Some(series) = self.roster.remove(name) {
            observer.event(series.track().event(now, Detail::SeriesRemoved { expired }));
            self.books.outdate_holders_of(name);
        }
    }

    fn announce_positions(&self, book: &str, positions: &Positions, now: Time, observer: &mut impl Observer) {
        if let Some(series) = self.roster.get(book) {
            observer.event(series.track().event(now, Detail::PositionsChanged { positions: positions.clone() }));
        }
    }

    pub(super) fn configure(&mut self, rules: &Rules, now: Time, observer: &mut impl Observer) {
        let old_books = std::mem::replace(&mut self.resolver, Resolver::new(rules.clone())).rules().books.clone();
        for gone in old_books.keys().filter(|name| !rules.books.contains_key(*name)) {
            self.remove(gone, false, now, observer);
        }
        for position in 0..self.roster.all().len() {
            let track = self.roster.all()[position].track();
            let settings = self.resolver.settings(track.name());
            if settings != *track.settings() {
                if settings.sampling != track.settings().sampling {
                    self.books.outdate_holders_of(track.name());
                }
                self.roster.edit(position).reconfigure(settings, now, observer);
            }
        }
        let mut books = Vec::new();
        for (name, positions) in &rules.books {
            // Positions set by a command stand until the config's own change.
            let kept =
                self.books.all().iter().find(|book| book.name() == name && old_books.get(name) == Some(positions));
            books.push(kept.cloned().unwrap_or_else(|| Book::new(name, positions)));
            if !old_books.contains_key(name) {
                self.roster.insert(Series::book(name, self.resolver.settings(name)).into());
            } else if kept.is_none() {
                self.announce_positions(name, positions, now, observer);
            }
        }
        self.books = Books::new(books);
    }
}

impl Resolver {
    /// Why a book cannot hold these positions.
    pub fn position_faults(&mut self, positions: &Positions) -> Vec<String> {
        if !(1..=MAX_POSITIONS).contains(&positions.len()) {
            return vec![format!("a book holds from 1 to {MAX_POSITIONS} positions")];
        }
        let mut faults = Vec::new();
        let mut first_bar = None;
        for (name, amount) in positions {
            if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
                faults.push(format!("a member's name has from 1 to {MAX_NAME_BYTES} bytes"));
            } else if !(0.0..=MAX_MAGNITUDE).contains(&amount.abs()) {
                faults.push(format!("the position in {name:?} is {amount}, not a finite amount"));
            } else if self.rules().books.contains_key(name) {
                faults.push(format!("{name:?} is a book, and books do not nest: list its members"));
            }
            let bar = self.settings(name).sampling.bar_length(Kind::Price);
            let (first, its_bar) = *first_bar.get_or_insert((name, bar));
            if bar != its_bar {
                faults.push(format!("{name:?} and {first:?} have different bars, so their returns cannot be added"));
            }
        }
        faults
    }
}
