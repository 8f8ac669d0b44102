//! The moves of all of a book's inputs, and the same added up by the book's periods.
//!
//! Most members of a book trade on the same days. Those share their [`Dates`], so that all the work on the calendar is
//! done once for them, and only their losses are read one by one.

use std::borrow::Cow;

use super::{
    calendar::Period,
    members::{Grid, Members, has_forgotten},
};
use crate::{
    engine::{Move, Series},
    time::{Span, Time},
};

/// An input is compared with at most this many of the dates before it, so that unlike inputs cost no more than linearly.
const MOST_COMPARED: usize = 32;
/// Reading this many times is quicker than finding out that another member has the same.
const FEW_MOVES: usize = 8;

/// The periods of some inputs' moves, ascending.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Dates {
    /// `is_gap` says that the move came across a pause.
    pub moves: Vec<Period>,
    /// The period of the move before these, if there is one.
    pub earlier: Option<Time>,
    /// The inputs have had earlier moves than they keep.
    has_forgotten: bool,
}

#[derive(Debug, Default)]
pub struct Columns {
    pub dates: Vec<Dates>,
    /// For each input, the index of its dates and where its changes end.
    inputs: Vec<(usize, usize)>,
    /// In a form that adds up over time.
    changes: Vec<f64>,
}

/// A member whose times have been read, which serves for any other that has the same.
struct Pattern<'a> {
    member: &'a Series,
    dates: usize,
    open_periods: Vec<Period>,
}

impl Members<'_> {
    /// Each input's moves after that period.
    pub fn columns(&self, after: Time) -> Columns {
        let (mut columns, mut patterns, grid) = (Columns::default(), Vec::<Pattern<'_>>::new(), self.grid);
        let (mut dates, mut open) = (Dates::default(), Vec::new());
        if after == Time::MIN {
            columns.changes.reserve(self.series.iter().flatten().map(|it| it.risk.history().most_moves() + 2).sum());
        }
        for &member in &self.series {
            let Some(member) = member else {
                columns.add(&Dates::default());
                continue;
            };
            open.clear();
            open.extend(grid.changes(member, member.open_moves_newest_first()));
            let open_periods = || open.iter().map(|change| change.period);
            let is_alike = |it: &&Pattern<'_>| {
                grid.dates_alike(member, it.member) && open_periods().eq(it.open_periods.iter().copied())
            };
            if let Some(&Pattern { dates, .. }) = patterns.iter().rev().take(MOST_COMPARED).find(is_alike) {
                let start = columns.changes.len();
                let closed = columns.dates[dates].moves.len() - open.len();
                member.risk.history().append_moves(closed, &mut columns.changes);
                member.sampling().make_additive(member.risk.kind(), &mut columns.changes[start..]);
                columns.changes.extend(open.iter().rev().map(|change| change.change));
                columns.inputs.push((dates, columns.changes.len()));
                continue;
            }
            let start = columns.changes.len();
            dates.moves.clear();
            dates.earlier = None;
            for change in open.iter().copied().chain(grid.changes(member, member.risk.history().moves_newest_first())) {
                if change.period.name <= after {
                    dates.earlier = Some(change.period.name);
                    break;
                }
                dates.moves.push(change.period);
                columns.changes.push(change.change);
            }
            dates.moves.reverse();
            columns.changes[start..].reverse();
            dates.has_forgotten = dates.earlier.is_none() && has_forgotten(member);
            let index = columns.add(&dates);
            if dates.moves.len() > FEW_MOVES + open.len() {
                patterns.push(Pattern { member, dates: index, open_periods: open_periods().collect() });
            }
        }
        columns
    }
}

impl Columns {
    /// Each input's moves from one period to another, of those that it keeps for the scenarios.
    pub fn stressed(series: &[Option<&Series>], grid: Grid<'_>, from: Time, to: Time) -> Self {
        let mut columns = Self::default();
        for member in series {
            let mut dates = Dates::default();
            if let Some(member) = member {
                let kept = member.risk.stressed().iter().map(|it| Move { time: it.time, loss: it.loss, is_gap: false });
                for change in grid.changes(member, kept).filter(|it| (from..=to).contains(&it.period.name)) {
                    dates.moves.push(change.period);
                    columns.changes.push(change.change);
                }
            }
            columns.add(&dates);
        }
        columns
    }

    /// Adds the input whose changes were the last to be added, and returns the index of its dates.
    fn add(&mut self, dates: &Dates) -> usize {
        let recent = self.dates.len().saturating_sub(MOST_COMPARED)..self.dates.len();
        let index = recent.rev().find(|&index| self.dates[index] == *dates).unwrap_or_else(|| {
            self.dates.push(dates.clone());
            self.dates.len() - 1
        });
        self.inputs.push((index, self.changes.len()));
        index
    }

    /// For each input, the index of its dates.
    pub fn dates_of_inputs(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().map(|input| input.0)
    }

    /// One for each of its dates.
    pub fn changes(&self, input: usize) -> &[f64] {
        let (dates, end) = self.inputs[input];
        &self.changes[end - self.dates[dates].moves.len()..end]
    }

    pub fn drop_through(&mut self, period: Time) {
        for dates in &mut self.dates {
            let count = dates.moves.partition_point(|it| it.name <= period);
            dates.earlier = dates.moves.drain(..count).next_back().map(|it| it.name).or(dates.earlier);
        }
    }

    /// The first period from which every input remembers all of its moves.
    pub fn complete_from(&self) -> Time {
        let first = |dates: &Dates| Some(dates.moves.first().filter(|_| dates.has_forgotten)?.name);
        self.dates.iter().filter_map(first).max().map_or(Time::MIN, |period| period + Span(1))
    }

    /// Every period in which any input has a move, ascending.
    pub fn rows(&self) -> Vec<Time> {
        let mut rows: Vec<Time> = Vec::new();
        for dates in &self.dates {
            let (known, mut at) = (rows.len(), 0);
            for &Period { name, .. } in &dates.moves {
                while at < known && rows[at] < name {
                    at += 1;
                }
                if (at == known || rows[at] != name) && rows[known..].last() != Some(&name) {
                    rows.push(name);
                }
            }
            if rows.len() > known {
                rows.sort();
                rows.dedup();
            }
        }
        rows
    }

    /// A move belongs to the first of `periods` that is not before it. In a period that is a gap, every move is one.
    pub fn by_period(&self, periods: &[Period]) -> ByPeriod<'_> {
        let places_of = |dates: &Dates| {
            let mut index = 0;
            let place = |own: &Period| {
                index += periods[index..].iter().take_while(|period| period.name < own.name).count();
                Some(index + periods.len() * usize::from(periods.get(index)?.is_gap || own.is_gap))
            };
            dates.moves.iter().map_while(place).collect::<Vec<_>>()
        };
        let places: Vec<_> = self.dates.iter().map(places_of).collect();
        let has_gaps = places.iter().flatten().any(|&place| place >= periods.len());
        let len = periods.len() * (1 + usize::from(has_gaps));
        let places = places.into_iter().map(|it| (!it.iter().copied().eq(0..len)).then_some(it)).collect();
        ByPeriod { columns: self, len, places }
    }
}

pub struct ByPeriod<'a> {
    columns: &'a Columns,
    len: usize,
    /// For each of the dates, where each move goes. `None` if each is in its place already.
    places: Vec<Option<Vec<usize>>>,
}

impl<'a> ByPeriod<'a> {
    /// An input's change within the trading of each period. If there are any pauses, its change across each follows.
    pub fn changes(&self, input: usize) -> Cow<'a, [f64]> {
        let changes = self.columns.changes(input);
        let Some(places) = &self.places[self.columns.inputs[input].0] else { return changes[..self.len].into() };
        let mut sums = vec![0.0; self.len];
        places.iter().zip(changes).for_each(|(&place, change)| sums[place] += change);
        sums.into()
    }
}
