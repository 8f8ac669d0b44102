//! Which settings each series gets, and which books exist.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{Overrides, Settings};
use crate::time::Time;

/// The amount held of each series: a weight or money, negative if short.
pub type Positions = BTreeMap<String, f64>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// Every one whose pattern matches applies, in order. One without a pattern matches all.
    pub overrides: Vec<Overrides>,
    pub books: BTreeMap<String, Positions>,
    pub max_series: usize,
    /// Losses before `from` are discarded, and records after `to` are ignored.
    pub from: Time,
    pub to: Time,
}

impl Default for Rules {
    fn default() -> Self {
        Self { overrides: Vec::new(), books: BTreeMap::new(), max_series: 250_000, from: Time::MIN, to: Time::MAX }
    }
}

/// Finds a series' settings, and shares one copy among all the series that match the same rules.
#[derive(Debug)]
pub struct Resolver {
    rules: Rules,
    exact: HashMap<String, Vec<usize>>,
    wild: Vec<(usize, WildMatch)>,
    known: HashMap<Vec<usize>, Arc<Settings>>,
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
        Self { rules, exact, wild, known: HashMap::default() }
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn settings(&mut self, series: &str) -> Arc<Settings> {
        let mut matching = self.exact.get(series).cloned().unwrap_or_default();
        matching.extend(self.wild.iter().filter(|(_, pattern)| pattern.matches(series)).map(|(index, _)| index));
        matching.sort_unstable();
        let combine = |matching: &Vec<usize>| {
            let mut settings = Settings::default();
            matching.iter().for_each(|&index| settings.apply(&self.rules.overrides[index]));
            (settings.sampling.from, settings.sampling.to) = (self.rules.from, self.rules.to);
            Arc::new(settings)
        };
        self.known.entry(matching).or_insert_with_key(combine).clone()
    }
}
