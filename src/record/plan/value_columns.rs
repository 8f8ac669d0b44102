//! Which columns hold the values, and of which series.

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashSet};

use super::{
    Content, Planner, UNDECODED, is_undecoded,
    names::{self, Meaning, Names},
};
use crate::record::{
    Kind, excerpt,
    table::{Layout, Row, ValueColumn},
};

/// Columns of values, each with its column of asks if it holds bids.
#[derive(Default)]
struct Choice {
    columns: Vec<(usize, Option<usize>)>,
    /// Each column is a series of its own.
    is_wide: bool,
}

impl Choice {
    fn of(columns: Vec<usize>) -> Self {
        Self { is_wide: columns.len() > 1, columns: columns.into_iter().map(|index| (index, None)).collect() }
    }
}

fn among(columns: &[usize], test: impl Fn(usize) -> bool) -> Vec<usize> {
    columns.iter().copied().filter(|&index| test(index)).collect()
}

impl Planner<'_> {
    pub(super) fn choose_values(&self, layout: &mut Layout) -> Result<()> {
        let Choice { columns, is_wide } = self.given_values(layout)?.map_or_else(|| self.usual_values(layout), Ok)?;
        let is_long = !layout.series.is_empty();
        let mut per_symbol = HashMap::<_, usize>::default();
        columns.iter().for_each(|&(index, _)| *per_symbol.entry(&self.columns[index].symbol).or_default() += 1);
        let (mut seen, first) = (HashSet::default(), columns[0].0);
        for (index, ask) in columns {
            let column = &self.columns[index];
            let series = match (&column.symbol, self.options.name.as_ref().or(self.origin.series.as_ref())) {
                (Some(symbol), _) if is_wide && per_symbol[&column.symbol] > 1 => format!("{symbol} {}", column.name),
                (Some(symbol), _) if is_wide => symbol.clone(),
                _ if column.name.is_empty() && is_wide => self.label(index),
                _ if is_wide || is_long => column.name.clone(),
                (_, Some(name)) => name.clone(),
                (_, None) => {
                    bail!("there is no series column: name the series with --name, or the column with --series-column")
                }
            };
            ensure!(!is_undecoded(&series), "a series name {UNDECODED}");
            ensure!(
                seen.insert(series.clone()),
                "two columns are named {}: rename one, or give --header",
                excerpt(&series)
            );
            let kind = self.kind(index, is_wide && !is_long && column.symbol.is_none())?;
            // Where tables stand side by side, each has its own times.
            let time = (first..index).rev().take(8).find(|&other| self.columns[other].content == Content::Times);
            let time = time
                .filter(|other| is_wide && !is_long && !layout.time.contains(other))
                .or(layout.values.last().and_then(|last| last.time));
            let (is_assumed, kind) = (kind.is_none(), kind.unwrap_or(Kind::Price));
            layout.values.push(ValueColumn {
                index,
                ask,
                time,
                series,
                kind,
                is_assumed,
                per_one: self.unit(index, kind)?.per_one(),
            });
        }
        let labels = layout.series.iter().flat_map(|&index| self.sample.cells(index));
        ensure!(!labels.into_iter().any(|(_, name)| is_undecoded(name)), "a series name {UNDECODED}");
        Ok(())
    }

    fn given_values(&self, layout: &Layout) -> Result<Option<Choice>> {
        let options = self.options;
        match (&options.bid, &options.ask, &options.column[..]) {
            (None, None, []) => Ok(None),
            (Some(bid), Some(ask), []) => {
                let columns: Vec<_> = self.find(bid)?.into_iter().zip(self.find(ask)?.into_iter().map(Some)).collect();
                Ok(Some(Choice { is_wide: columns.len() > 1, columns }))
            }
            (None, None, names) => {
                let mut found = names.iter().map(|name| self.find(name)).collect::<Result<Vec<_>>>()?.concat();
                found.sort_unstable();
                found.dedup();
                // A column picked from a table of symbols keeps its symbol.
                let is_wide = found.len() > 1
                    || options.name.is_none() && self.usual_values(layout).is_ok_and(|usual| usual.is_wide);
                Ok(Some(Choice { is_wide, ..Choice::of(found) }))
            }
            _ => bail!("give either --column, or both --bid and --ask"),
        }
    }

    fn usual_values(&self, layout: &Layout) -> Result<Choice> {
        let (free, is_long) = (self.unused(layout), !layout.series.is_empty());
        let numeric = among(&free, |index| self.may_hold_values(index));
        let named = self.named_values(&free, &numeric, is_long)?;
        if let Some(choice) = named.or_else(|| self.quotes(&numeric)).or_else(|| self.initialled_close(&numeric)) {
            return Ok(choice);
        }
        let words: HashMap<usize, _> =
            numeric.iter().map(|&index| (index, names::words(&self.columns[index].name, numeric.len() > 1))).collect();
        let with_word = |columns: &[usize], list: Names| among(columns, |index| list.has_any(&words[&index]));
        let is_amount = |index: usize| names::meaning(&self.columns[index].name, true) == Some(Meaning::Amount);
        let values = among(&numeric, |index| !is_amount(index));
        // Names such as `AAPL.Close` and `Close AAPL`, among the other parts of their bars.
        let parts = with_word(&values, names::BAR_PARTS).len() + numeric.len() - values.len();
        let closes = with_word(&values, names::CLOSE_WORDS);
        let adjusted = among(&values, |index| names::is_adjusted(&self.columns[index].name));
        let chosen = match values.len() {
            _ if !adjusted.is_empty() => adjusted,
            _ if !closes.is_empty() && 3 * parts >= numeric.len() => closes,
            count if count > 1 && 2 * with_word(&values, names::BAR_PARTS).len() > count => Vec::new(),
            1 => values,
            _ if !is_long && (!layout.time.is_empty() || self.options.kind.is_some()) => values,
            _ => Vec::new(),
        };
        // A stray field of a JSON object is too easily taken for a price.
        let is_stray = self.sample.delimiter == 0 && self.sample.rows.len() < 3 && self.options.kind.is_none();
        if chosen.is_empty() || is_stray {
            bail!(
                "no column is named price, return, pnl or close: choose one with --column. The columns are {}",
                self.listed(self.all())
            );
        }
        Ok(Choice::of(chosen))
    }

    fn may_hold_values(&self, index: usize) -> bool {
        let column = &self.columns[index];
        let is_numeric = match column.content {
            Content::Numbers | Content::WholeNumbers | Content::Nothing => true,
            // One bad cell must not lose a column for good.
            Content::Text => {
                self.sample.rows.len() < 3
                    || self
                        .sample
                        .cells(index)
                        .take(25)
                        .all(|(_, cell)| cell.starts_with(|first: char| first.is_ascii_digit() || first == '-'))
            }
            Content::Times | Content::TimesOfDay => false,
        };
        let is_nameless = self.sample.names.is_empty() && self.options.header.is_empty();
        is_numeric
            && (is_nameless && (self.columns.len() == 1 || !self.could_count_time(index))
                || (column.symbol.is_some() || !column.key.is_empty()) && !names::NOT_SERIES.has(&column.key))
            && !self.is_identifier(index)
            && !self.numbers_rows(index)
    }

    /// The columns whose whole names are those of values, such as `Close` or `pnl`.
    fn named_values(&self, free: &[usize], numeric: &[usize], is_long: bool) -> Result<Option<Choice>> {
        let key = |index: usize| self.columns[index].key.as_str();
        let kind_of = |index: usize| names::kind_of_key(key(index));
        let mut known = among(free, |index| kind_of(index).is_some() && (is_long || !self.is_symbol(index, numeric)));
        if known.is_empty() {
            return Ok(None);
        }
        let money = among(numeric, |index| {
            names::meaning(&self.columns[index].name, !is_long).is_some_and(Meaning::is_money)
                || known.contains(&index) && self.meaning(index).is_some_and(Meaning::is_money)
        });
        if let Some(kind) = self.options.kind {
            let of_kind = among(&known, |index| kind_of(index) == Some(kind));
            let by_words =
                among(numeric, |index| self.meaning(index) == Some(Meaning::Kind(kind)) && kind != Kind::Price);
            let others = if by_words.is_empty() && Meaning::Kind(kind).is_money() { money.clone() } else { by_words };
            if of_kind.is_empty() && !others.is_empty() {
                return Ok(Some(Choice::of(others)));
            }
            known = if of_kind.is_empty() { known } else { of_kind };
        }
        let exact = among(&known, |index| Kind::ALL.iter().any(|kind| names::key(kind.name()) == key(index)));
        if is_long && exact.len() > 1 && (self.is_trusted() || self.are_alternatives(&exact)) {
            return Ok(Some(Choice { is_wide: false, ..Choice::of(exact) }));
        }
        let best =
            self.first(names::CLOSES, |index| known.contains(&index)).or(exact.first().copied()).unwrap_or(known[0]);
        if let Some(&other) = money.first().filter(|_| !money.contains(&best) && self.options.kind.is_none()) {
            bail!(
                "either {} or {} could be meant: give --column {} or --column {}",
                self.label(other),
                self.label(best),
                self.argument(&[other]),
                self.argument(&[best])
            );
        }
        let is_adjusted = |index: usize| names::is_adjusted(&self.columns[index].name);
        let adjusted = numeric.iter().copied().find(|&index| kind_of(best) == Some(Kind::Price) && is_adjusted(index));
        let best = adjusted.filter(|_| !is_adjusted(best)).unwrap_or(best);
        Ok(Some(Choice::of(among(free, |index| key(index) == key(best) && is_adjusted(index) == is_adjusted(best)))))
    }

    /// Whether no row fills more than one of the columns, as in a table of series of several kinds.
    fn are_alternatives(&self, columns: &[usize]) -> bool {
        self.sample.rows.iter().all(|row| columns.iter().filter(|&&index| !row.text(index).is_empty()).count() <= 1)
    }

    /// The `c` of `o,h,l,c`. In capitals each is a symbol too, so then the whole set must be there.
    fn initialled_close(&self, numeric: &[usize]) -> Option<Choice> {
        let find = |name: &str| numeric.iter().copied().find(|&index| self.columns[index].name == name);
        let lower = find("c").filter(|_| find("o").or(find("h")).is_some());
        let upper = find("C").filter(|_| find("H").and(find("L")).is_some() && numeric.len() <= 5);
        lower.or(upper).map(|close| Choice::of(vec![close]))
    }

    /// Among symbols, NAV or LAST is one more.
    fn is_symbol(&self, index: usize, numeric: &[usize]) -> bool {
        let column = &self.columns[index];
        let is_capitals = |index: usize| !self.columns[index].name.contains(char::is_lowercase);
        let meaningful = || numeric.iter().filter(|&&other| other != index && self.meaning(other).is_some()).count();
        column.key.len() <= 4
            && column.key.is_ascii()
            && column.key != "pnl"
            && column.name.chars().all(char::is_alphabetic)
            && column.symbol.is_none()
            && is_capitals(index)
            && numeric.len() > 1
            && (meaningful() == 0
                || numeric.iter().all(|&other| is_capitals(other)) && 3 * meaningful() < numeric.len())
    }

    /// The best bid and ask, of one series or of each symbol of the header.
    fn quotes(&self, numeric: &[usize]) -> Option<Choice> {
        let side = |list| among(numeric, |index| names::is_quote(&self.columns[index].key, list));
        let (mut bids, asks) = (side(names::BIDS), side(names::ASKS));
        bids.dedup_by_key(|index| &self.columns[*index].symbol);
        let pair = |bid: usize| {
            let ask = asks.iter().find(|&&ask| self.columns[ask].symbol == self.columns[bid].symbol)?;
            Some((bid, Some(*ask)))
        };
        let columns: Vec<_> = bids.into_iter().map(pair).collect::<Option<_>>()?;
        (!columns.is_empty()).then_some(Choice { is_wide: columns.len() > 1, columns })
    }
}
