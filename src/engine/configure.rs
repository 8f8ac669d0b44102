//! Puts new rules into force, and says beforehand what that would lose.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{
    Book, Context, Detail, Engine, Overrides, Resolver, Rules, Series, Settings,
    books::Books,
    every_series,
    facts::{BookFacts, Role},
};
use crate::{record::Kind, time::Time};

/// The journal names at most this many changes of one config.
const LISTED_CHANGES: usize = 1000;

impl Resolver {
    pub(super) fn settings_for(&mut self, name: &str, role: &Role) -> Arc<Settings> {
        match role {
            Role::Companion(source, bar) => self.companion_settings(source, *bar),
            Role::Fed | Role::Book => self.settings(name),
        }
    }
}

impl Engine {
    /// What putting `rules` into force would lose for good, each in words.
    pub fn discards(&self, rules: &Rules) -> Vec<String> {
        let mut resolver = Resolver::new(rules.clone());
        let mut lost = Vec::new();
        for series in self.table.all().iter().filter(|series| !series.is_book()) {
            let (name, count) = (series.name(), series.risk.count());
            let settings = resolver.settings_for(name, series.role());
            if rules.books.contains_key(&**name) {
                lost.push(format!("the {count} returns of {name:?}, whose name a book would take"));
            } else if count > 0
                && settings.sampling != *series.sampling()
                && let Err(cause) = series.past_under(&settings)
            {
                lost.push(format!("the {count} returns of {name:?}, because {cause}"));
            }
        }
        for book in self.books.all.iter().filter(|book| !rules.books.contains_key(book.name())) {
            let is_as_configured = self.rules().books.get(book.name()) == Some(book.positions());
            if !is_as_configured {
                lost.push(format!("the book {:?}, whose positions were set through the API", book.name()));
            }
        }
        lost
    }

    pub(super) fn configure(&mut self, rules: &Rules, now: Time, context: &mut Context<'_>) {
        let old = std::mem::replace(&mut self.resolver, Resolver::new(rules.clone())).rules().clone();
        let changes = changes(&old, rules);
        if std::mem::replace(&mut self.is_configured, true) && !changes.is_empty() {
            context.observer.event(every_series().event(now, Detail::ConfigChanged { changes }));
        }
        let is_gone = |series: &Series| series.is_book() != rules.books.contains_key(&**series.name());
        let mut gone: Vec<_> = self.table.all().iter().filter(|it| is_gone(it)).map(|it| it.name().clone()).collect();
        for position in 0..self.table.all().len() {
            let series = &self.table.all()[position];
            let settings = self.resolver.settings_for(series.name(), series.role());
            if settings == *series.risk.settings() || is_gone(series) {
                continue;
            }
            let (is_resampled, revision) = (settings.sampling != *series.sampling(), series.risk.revision);
            let series = self.table.edit(position);
            let is_unwanted = |bar: &_| settings.also_watch.as_ref().is_some_and(|bars| !bars.contains(bar));
            gone.extend(series.companions.extract_if(.., |it| is_unwanted(&it.0)).map(|it| it.1));
            series.apply_settings(settings, now, context);
            if is_resampled || series.is_book() && series.risk.revision != revision {
                self.books.revise_readers_of(series.name());
                self.books.index_of(series.name()).into_iter().for_each(|index| self.books.all[index].revise());
            }
        }
        gone.iter().for_each(|name| self.remove(name, false, now, context));
        self.configure_books(&old, now, context);
    }

    fn configure_books(&mut self, old: &Rules, now: Time, context: &mut Context<'_>) {
        let rules = self.resolver.rules().clone();
        let mut existing: BTreeMap<String, Book> =
            self.books.all.drain(..).map(|it| (it.name().to_owned(), it)).collect();
        let (mut books, mut changes) = (Vec::new(), Vec::new());
        for (index, (name, positions)) in rules.books.iter().enumerate() {
            books.push(existing.remove(name).unwrap_or_else(|| {
                let settings = self.resolver.settings(name);
                self.table.insert(Series::new(name, Kind::Pnl, Role::Book, settings).into());
                Book::restore(BookFacts { name: name.into(), positions: positions.clone(), ..BookFacts::default() })
            }));
            // Positions set by a command stand until the config's own change.
            if old.books.get(name).is_some_and(|old| old != positions) {
                changes.push((index, Arc::new(positions.clone())));
            }
        }
        self.books = Books::of(books);
        let all: Vec<usize> = (0..self.books.all.len()).collect();
        self.trade(changes, &all, now, context);
    }
}

/// What differs between two sets of rules, but for positions, which have events of their own.
fn changes(old: &Rules, new: &Rules) -> Vec<String> {
    let (old, new) = (settings_by_name(old), settings_by_name(new));
    let show = |value: Option<&Value>| value.map_or("unset".to_owned(), Value::to_string);
    let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
    let changed = names.filter(|name| old.get(*name) != new.get(*name));
    let describe = |name: &String| format!("{name}: {} to {}", show(old.get(name)), show(new.get(name)));
    changed.take(LISTED_CHANGES).map(describe).collect()
}

fn settings_by_name(rules: &Rules) -> BTreeMap<String, Value> {
    let mut settings = BTreeMap::from([("max_series".to_owned(), rules.max_series.into())]);
    for overrides in &rules.overrides {
        let table = overrides.pattern.as_ref().map_or("defaults".to_owned(), |pattern| format!("series {pattern:?}"));
        let keys = serde_json::to_value(Overrides { pattern: None, ..overrides.clone() }).unwrap_or_default();
        let set = keys.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        settings.extend(set.map(|(key, value)| (format!("{table} {key}"), value.clone())));
    }
    settings.extend(rules.books.keys().map(|name| (format!("book {name:?}"), "defined".into())));
    let scenarios = rules.scenarios.iter().map(|it| (format!("scenario {:?}", it.name), serde_json::json!(it)));
    settings.extend(scenarios);
    settings
}
