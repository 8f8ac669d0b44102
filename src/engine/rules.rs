//! Which settings each series gets, and which books and scenarios exist.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{BookPositions, Overrides, PositionsSource, Scenario, Settings};
use crate::{
    returns::Bar,
    time::{Span, Time},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// Every one whose pattern matches applies, in order. One without a pattern matches all.
    pub overrides: Vec<Overrides>,
    pub books: BookPositions,
    #[serde(default)]
    pub scenarios: Vec<Scenario>,
    pub max_series: usize,
    /// Losses before `from` are discarded, and records after `to` are ignored.
    pub from: Time,
    pub to: Time,
    /// By the first book that names each positions file.
    #[serde(default)]
    pub positions_sources: BTreeMap<String, PositionsSource>,
}

impl Default for Rules {
    fn default() -> Self {
        let (overrides, books, scenarios, positions_sources) = Default::default();
        Self { overrides, books, scenarios, max_series: 250_000, from: Time::MIN, to: Time::MAX, positions_sources }
    }
}

/// The name of the series that watches the records of `series` in bars of another length.
pub fn companion_name(series: &str, bar: Span) -> String {
    format!("{series}@{}", bar.to_string().replace(' ', ""))
}

/// The rules that match a series. For a companion, those of its source, then its own and the length of its bar.
type Matches = (Vec<usize>, Option<(Vec<usize>, i64)>);

/// Finds a series' settings, and shares one copy among all the series that match the same rules.
#[derive(Debug, Clone)]
pub struct Resolver {
    rules: Arc<Rules>,
    exact: HashMap<String, Vec<usize>>,
    wild: Vec<(usize, WildMatch)>,
    known: HashMap<Matches, Arc<Settings>>,
}

impl Resolver {
    pub fn new(rules: Rules) -> Self {
        let (mut exact, mut wild) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for (index, overrides) in rules.overrides.iter().enumerate() {
            match overrides.pattern.as_deref().unwrap_or("*") {
                pattern if pattern.contains(['*', '?']) => wild.push((index, WildMatch::new(pattern))),
                name => exact.entry(name.to_owned()).or_default().push(index),
            }
        }
        Self { rules: rules.into(), exact, wild, known: HashMap::default() }
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    pub fn settings(&mut self, series: &str) -> Arc<Settings> {
        self.combine((self.matching(series), None))
    }

    /// A companion has its source's settings but for the limits, and then those of the patterns that hold an `@`.
    pub fn companion_settings(&mut self, source: &str, bar: Span) -> Arc<Settings> {
        let mut own = self.matching(&companion_name(source, bar));
        own.retain(|&index| self.rules.overrides[index].pattern.as_ref().is_some_and(|it| it.contains('@')));
        self.combine((self.matching(source), Some((own, bar.0))))
    }

    /// The names that a rule gives in full and marks as critical.
    pub fn critical_names(&self) -> impl Iterator<Item = &str> {
        let is_critical = |name: &&str| {
            self.matching(name).into_iter().rev().find_map(|index| self.rules.overrides[index].critical) == Some(true)
        };
        self.exact.keys().map(String::as_str).filter(is_critical)
    }

    fn matching(&self, series: &str) -> Vec<usize> {
        let mut matching = self.exact.get(series).cloned().unwrap_or_default();
        matching.extend(self.wild.iter().filter(|(_, pattern)| pattern.matches(series)).map(|(index, _)| index));
        matching.sort_unstable();
        matching
    }

    fn combine(&mut self, matches: Matches) -> Arc<Settings> {
        let combine = |(matching, companion): &Matches| {
            let mut settings = Settings::default();
            matching.iter().for_each(|&index| settings.apply(&self.rules.overrides[index]));
            if let Some((own, bar)) = companion {
                settings.remove_limits();
                own.iter().for_each(|&index| settings.apply(&self.rules.overrides[index]));
                (settings.sampling.bar, settings.also_watch) = (Some(Bar::Every(Span(*bar))), Some(Vec::new()));
            }
            (settings.sampling.from, settings.sampling.to) = (self.rules.from, self.rules.to);
            settings.stress_windows = self.rules.scenarios.iter().filter_map(Scenario::window).collect();
            Arc::new(settings)
        };
        self.known.entry(matches).or_insert_with_key(combine).clone()
    }
}
