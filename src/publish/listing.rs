//! Finding, counting and ordering series, in one pass that is cheap enough for all of them every second.

use std::cmp::Ordering;

use serde::{Deserialize, Deserializer, de::Error};
use smol_str::SmolStr;

use super::status::{Status, Statuses};
use crate::{
    engine::{Measure, Monitor, Series},
    time::Time,
};

const MOST_NAMES: usize = 1000;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// Part of the name, in either case.
    #[serde(deserialize_with = "folded")]
    search: String,
    /// Exact names, as a JSON array.
    #[serde(deserialize_with = "json_names")]
    names: Option<foldhash::HashSet<SmolStr>>,
    status: Option<Status>,
    sort: Sort,
    order: Order,
    offset: usize,
    pub limit: Option<usize>,
}

/// Names run from A to Z, and anything else from the worst down.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Sort {
    /// By status, and then by how far ES rose, or by the evidence for a break.
    #[default]
    Worst,
    /// As `Worst`, but by nothing that moves with each record, so that rows stay where they are.
    Status,
    Name,
    /// Of the open period, or else of the latest.
    Loss,
    ForecastEs,
    Es,
    Var,
    CusumRatio,
    Limit,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    #[default]
    Usual,
    Reversed,
}

fn folded<'de, D: Deserializer<'de>>(source: D) -> Result<String, D::Error> {
    Ok(String::deserialize(source)?.trim().to_lowercase())
}

fn json_names<'de, D: Deserializer<'de>>(source: D) -> Result<Option<foldhash::HashSet<SmolStr>>, D::Error> {
    let names: Option<Vec<SmolStr>> = serde_json::from_str(&String::deserialize(source)?).ok();
    let refusal = || D::Error::custom(format!("give a JSON array of up to {MOST_NAMES} names, like [\"SPY\",\"TLT\"]"));
    Ok(Some(names.filter(|names| names.len() <= MOST_NAMES).ok_or_else(refusal)?.into_iter().collect()))
}

/// A series that a search has found, with what it is ordered by.
#[derive(Debug)]
struct Found {
    name: SmolStr,
    /// Its name is the very text that was searched for.
    is_exact: bool,
    /// The larger comes first. One without the figure comes last in either order.
    key: Option<(u16, f64)>,
}

/// What a search makes of some series.
#[derive(Debug, Default)]
pub struct Census {
    pub total: usize,
    pub books: usize,
    /// How many of them all have each status, whatever the search.
    pub counts: [usize; Status::ALL.len()],
    found: Vec<Found>,
}

impl Census {
    pub fn merge(mut self, other: Self) -> Self {
        (self.total, self.books) = (self.total + other.total, self.books + other.books);
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.found.extend(other.found);
        self
    }

    pub fn matching(&self) -> usize {
        self.found.len()
    }
}

impl Search {
    pub fn census<'a>(&self, all: impl Iterator<Item = &'a Series>, now: Time) -> Census {
        let mut census = Census::default();
        for series in all {
            let (name, statuses) = (series.track().name(), Statuses::of(series, Some(now)));
            census.total += 1;
            census.books += usize::from(series.is_book());
            statuses.iter().for_each(|status| census.counts[status as usize] += 1);
            if self.status.is_none_or(|status| statuses.has(status))
                && self.names.as_ref().is_none_or(|names| names.contains(name))
                && (self.search.is_empty() || name.to_lowercase().contains(&self.search))
            {
                let is_exact = !self.search.is_empty() && name.to_lowercase() == self.search;
                census.found.push(Found { name: name.clone(), is_exact, key: self.key(series, statuses, now) });
            }
        }
        census
    }

    fn key(&self, series: &Series, statuses: Statuses, now: Time) -> Option<(u16, f64)> {
        let state = series.track();
        let warm = state.monitors().iter().position(|monitor| monitor.risk().is_some());
        let alarms = state.monitors().iter().filter_map(|monitor| monitor.alarm(now));
        let growth = alarms.map(|alarm| alarm.evidence.growth()).reduce(f64::max);
        let figure = match self.sort {
            Sort::Worst => {
                let evidence = || state.monitors().iter().map(Monitor::cusum_ratio).fold(0.0, f64::max);
                return Some((statuses.severity(), growth.unwrap_or_else(evidence)));
            }
            Sort::Status => {
                let importance = 2 * u16::from(series.is_book()) + u16::from(state.settings().critical);
                return Some((4 * statuses.severity() + importance, growth.unwrap_or(0.0)));
            }
            Sort::Name => 0.0,
            Sort::Loss => {
                Some(series.open_loss()).filter(|&loss| loss != 0.0).or(state.last_loss().map(|it| it.loss))?
            }
            Sort::ForecastEs => state.forecast(warm?)?.es,
            Sort::Es => state.monitors()[warm?].risk()?.es,
            Sort::Var => state.monitors()[warm?].risk()?.var,
            Sort::CusumRatio => state.monitors()[warm?].cusum_ratio(),
            Sort::Limit => {
                let used = |measure| state.limit(measure).and_then(|limit| Some(state.limited_value(measure)? / limit));
                Measure::ALL.into_iter().filter_map(used).reduce(f64::max)?
            }
        };
        Some((0, figure))
    }

    /// The names on the page that was asked for. Only the series up to its end are put in order.
    pub fn page(&self, census: &mut Census) -> Vec<SmolStr> {
        let found = &mut census.found;
        let end = self.offset.saturating_add(self.limit.unwrap_or(usize::MAX)).min(found.len());
        if end < found.len() {
            found.select_nth_unstable_by(end, |left, right| self.compare(left, right));
        }
        found[..end].sort_unstable_by(|left, right| self.compare(left, right));
        found[..end].iter().skip(self.offset).map(|one| one.name.clone()).collect()
    }

    fn compare(&self, left: &Found, right: &Found) -> Ordering {
        let (first, second) = (left.key.unwrap_or_default(), right.key.unwrap_or_default());
        let usual = second.0.cmp(&first.0).then(second.1.total_cmp(&first.1)).then_with(|| left.name.cmp(&right.name));
        let foremost = (right.is_exact, right.key.is_some()).cmp(&(left.is_exact, left.key.is_some()));
        foremost.then(if self.order == Order::Reversed { usual.reverse() } else { usual })
    }
}
