//! What a title, a header or another column states about the times and values, and the reading would pass over.

use anyhow::{Result, bail};
use foldhash::HashMap;
use jiff::tz::{self, TimeZone};

use super::{Content, Planner, names};
use crate::{
    record::{
        Kind, TimeNotation, excerpt, number,
        table::{Layout, Row, Table, ValueColumn, joined},
    },
    time::Span,
};

/// Each of these is used for more than one zone, or loosely for summer and winter alike, so none is applied unasked.
const ZONE_WORDS: [&str; 22] = [
    "ET", "EST", "EDT", "Eastern", "CT", "CST", "CDT", "PT", "PST", "PDT", "CET", "CEST", "MEZ", "EET", "BST", "MSK",
    "IST", "HKT", "SGT", "JST", "KST", "AEST",
];

fn names_zone(text: &str) -> bool {
    let is_zone = |word: &str| {
        let offset = word.strip_prefix("UTC").or(word.strip_prefix("GMT"));
        ZONE_WORDS.contains(&word)
            || offset.is_some_and(|offset| offset.contains(|digit| ('1'..='9').contains(&digit)))
            || word.contains('/') && !word.contains("UTC") && TimeZone::get(word).is_ok()
    };
    text.split([' ', '(', ')', '[', ']', ',']).any(|word| is_zone(word) || word.split('_').any(is_zone))
}

/// Neither `99% VaR` nor `on a net basis` states a unit.
fn names_unit(text: &str) -> bool {
    let text = text.to_lowercase().replace("basis point", "bps ").replace("basis", "").replace("per cent", "%");
    let has_no_digit = |word: &&str| !word.contains(|symbol: char| symbol.is_ascii_digit());
    text.split(' ').filter(has_no_digit).any(|word| names::unit(word, Kind::Return).is_some())
}

impl Planner<'_> {
    pub(super) fn refuse_unheeded_statements(&self, table: &Table) -> Result<()> {
        let layout = &table.layout;
        let ignored = self.options.ignore.iter().map(|name| self.find(name)).collect::<Result<Vec<_>>>()?.concat();
        let mut others = self.unused(layout);
        others.retain(|index| !ignored.contains(index));
        self.refuse_stated_zone(table, &others)?;
        layout.values.iter().try_for_each(|column| self.check_notation(layout, column))?;
        others.into_iter().try_for_each(|index| self.refuse_qualifier(layout, index))
    }

    /// The titles, and what stands under a column's name.
    fn remarks(&self, index: usize) -> impl Iterator<Item = &str> {
        let under = self.sample.subheadings.iter().filter_map(move |row| row.cells.get(index));
        self.sample.titles.iter().chain(under).map(String::as_str)
    }

    fn refuse_stated_zone(&self, table: &Table, others: &[usize]) -> Result<()> {
        let columns = &table.layout.time;
        let elsewhere = TimeNotation { zone: Some(TimeZone::fixed(tz::offset(1))), ..table.times.clone() };
        let depends_on_zone = self.sample.rows.iter().take(25).map(|row| joined(row, columns, " ")).any(|text| {
            let time = table.times.parse(&text, None);
            time.is_some_and(|time| time.floor(Span::DAY) != time) && time != elsewhere.parse(&text, None)
        });
        if self.options.zone.is_some() || !depends_on_zone {
            return Ok(());
        }
        let is_of_zones = |index: &usize| {
            names::ZONES.has(&self.columns[*index].key) && self.sample.cells(*index).any(|(_, cell)| names_zone(cell))
        };
        if let Some(index) = others.iter().copied().find(is_of_zones) {
            bail!(
                "{} gives the zone of the times: give --time-column {} if it holds names such as Asia/Tokyo, or --zone",
                self.label(index),
                self.argument(&[&columns[..], &[index]].concat())
            );
        }
        let mut texts =
            columns.iter().flat_map(|&index| self.remarks(index).chain([self.columns[index].name.as_str()]));
        if let Some(text) = texts.find(|text| names_zone(text)) {
            bail!(
                "{} names a zone: give that of the times, such as --zone America/New_York or --zone UTC",
                excerpt(text)
            );
        }
        Ok(())
    }

    fn check_notation(&self, layout: &Layout, column: &ValueColumn) -> Result<()> {
        let name = self.label(column.index);
        if column.kind == Kind::Return
            && let Some(text) = self.remarks(column.index).find(|text| names_unit(text))
            && !self.has_unit(column)
        {
            bail!("{} may be the unit of {name}: give --unit percent, --unit bps or --unit fraction", excerpt(text));
        }
        if let Some(change) = self.change_within_series(layout, column.index, number::currency) {
            bail!("{name} {change}: write each series in one currency");
        }
        Ok(())
    }

    /// An unused column may say that the values are not all of one sort.
    fn refuse_qualifier(&self, layout: &Layout, index: usize) -> Result<()> {
        let (key, value) = (&self.columns[index].key, &layout.values[0]);
        let is_money = matches!(value.kind, Kind::Pnl | Kind::CumulativePnl);
        let labels = || {
            let cells = self.sample.cells(index).filter(move |_| self.columns[index].content == Content::Text);
            cells.map(|(line, cell)| (line, names::key(cell)))
        };
        let holds_only = |test: fn(&str) -> bool| labels().next().is_some() && labels().all(|(_, label)| test(&label));
        let is_unsigned = || self.sample.cells(value.index).all(|(_, cell)| !cell.contains(['-', '−', '(']));
        let is_currency = names::CURRENCIES.has(key)
            && value.kind != Kind::Return
            && number::currency(&self.columns[value.index].name).is_none();
        let is_side = value.kind == Kind::Price && holds_only(|label| names::BIDS.has(label) || names::ASKS.has(label));
        let is_sign = names::SIGNS.has(key) || names::LOSSES.has(key) || holds_only(|label| names::SIGNS.has(label));

        let problem = if (is_currency || is_side)
            && let Some(change) = self.change_within_series(layout, index, |cell| Some(cell))
        {
            format!("{change}: give --series-column {}", self.argument(&[&layout.series[..], &[index]].concat()))
        } else if is_money && is_sign && is_unsigned() {
            format!(
                "may hold the losses or signs of {}: write losses there as negative numbers",
                self.label(value.index)
            )
        } else if is_money
            && let Some((line, _)) = labels().find(|(_, label)| names::TOTALS.has(label))
            && labels().filter(|(_, label)| names::TOTALS.has(label)).count() < self.sample.rows.len()
        {
            format!("marks line {line} as a total: remove such rows")
        } else {
            return Ok(());
        };
        bail!("{} {problem}, or give --ignore {} if it has no bearing", self.label(index), self.argument(&[index]))
    }

    /// Says where the `part` of a column's cells first differs between two rows of one series.
    fn change_within_series(&self, layout: &Layout, index: usize, part: fn(&str) -> Option<&str>) -> Option<String> {
        let mut firsts = HashMap::default();
        self.sample.rows.iter().find_map(|row| {
            let cell = row.text(index);
            let this = part(&cell).filter(|part| !number::is_missing(part))?;
            let first: &String = firsts.entry(joined(row, &layout.series, "/")).or_insert_with(|| this.to_owned());
            (first != this).then(|| {
                format!("changes from {} to {} within a series, on line {}", excerpt(first), excerpt(this), row.line)
            })
        })
    }
}
