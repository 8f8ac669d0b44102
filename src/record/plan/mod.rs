//! Decides how to read a table from a sample of its rows, and says so in words.
//!
//! Files and live input are planned alike. What the sample leaves open is never guessed: planning stops with the cause
//! and the option that settles it.

mod header;
mod kinds;
pub(crate) mod names;
pub(crate) mod sample;
mod series_columns;
mod statements;
mod time_columns;
mod time_notation;
mod value_checks;
mod value_columns;

use anyhow::{Result, anyhow, bail, ensure};
use names::{Meaning, Names};
use sample::{Sample, is_written_time};

use super::{
    DecimalMark, Kind, Origin, ReadOptions, calendar, excerpt,
    number::is_number,
    parse_number,
    table::{Layout, Table},
    times::LastTime,
    values::ValueNotation,
};

/// A table's decoder, and notes on what it assumes.
#[derive(Debug, Clone)]
pub(crate) struct Plan {
    pub table: Table,
    pub width: usize,
    pub notes: Vec<String>,
}

/// What most cells of a column hold.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Content {
    Nothing,
    Times,
    TimesOfDay,
    WholeNumbers,
    Numbers,
    Text,
}

#[derive(Debug)]
struct Column {
    name: String,
    key: String,
    /// The series that the column belongs to, from another row of the header.
    symbol: Option<String>,
    content: Content,
}

struct Planner<'a> {
    sample: &'a Sample,
    origin: &'a Origin,
    options: &'a ReadOptions,
    columns: Vec<Column>,
    /// The header is that of the documented records, such as `time,series,price`.
    is_records: bool,
}

pub(crate) fn plan(sample: &Sample, origin: &Origin) -> Result<Plan> {
    let planner = Planner::new(sample, origin);
    let is_garbled = planner.columns.iter().any(|column| is_undecoded(&column.name));
    planner.plan().map_err(|error| match error.to_string() {
        cause if is_garbled && !cause.contains(UNDECODED) => anyhow!("the header {UNDECODED}. As it is, {cause}"),
        _ => error,
    })
}

/// Whether a column may hold labels that no name explains, which takes many rows to judge.
pub(crate) fn has_unknown_labels(sample: &Sample, origin: &Origin) -> bool {
    let columns = Planner::new(sample, origin).columns;
    columns.iter().any(|column| column.content == Content::Text && !names::SERIES.has(&column.key))
}

const UNDECODED: &str = "is not UTF-8 text: give its encoding, such as --encoding windows-1252, gbk or shift_jis";

fn is_undecoded(text: &str) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER)
}

impl<'a> Planner<'a> {
    fn new(sample: &'a Sample, origin: &'a Origin) -> Self {
        let options = &origin.options;
        let filled = sample.rows.iter().map(|row| row.cells.len()).max().unwrap_or_default();
        let (names, width) = match (&options.header, &sample.names) {
            (given, own) if !given.is_empty() => {
                (given, given.len().max(if own.is_empty() { filled } else { own.len() }))
            }
            (_, own) => (own, if own.is_empty() { filled } else { own.len() }),
        };
        let column = |index: usize| {
            let name = names.get(index).cloned().unwrap_or_default();
            let symbol = sample.symbols.get(index).filter(|symbol| !symbol.is_empty() && options.header.is_empty());
            Column { key: names::key(&name), name, symbol: symbol.cloned(), content: content(sample, index) }
        };
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        let is_value = |name: &str| Kind::ALL.iter().any(|kind| kind.name() == name) || name == "bid" || name == "ask";
        let is_records = names.iter().any(|name| is_value(name))
            && (has("time") && has("series")
                || names.iter().all(|name| is_value(name) || name == "time" || name == "series"));
        Self { sample, origin, options, columns: (0..width).map(column).collect(), is_records }
    }

    /// A program that sends records live knows what they are, and must not be stopped for their look.
    fn is_trusted(&self) -> bool {
        self.is_records && !self.origin.is_history
    }

    fn plan(&self) -> Result<Plan> {
        let mut layout = Layout { time: self.time_columns()?, ..Layout::default() };
        self.refuse_nameless(&layout)?;
        self.choose_series(&mut layout)?;
        self.choose_values(&mut layout)?;
        self.refuse_unused_times(&layout)?;
        self.watch_identifiers(&mut layout);

        let mut notes = self.describe(&layout);
        let mut table = Table {
            times: self.time_notation(&layout, &mut notes)?,
            values: self.value_notation(&layout)?,
            layout: layout.into(),
            needs_time: self.origin.is_history,
            needs_value: !self.origin.is_history || self.is_records,
            is_records: self.is_records,
            unproven: None,
            empty_cells: 0,
            last_time: LastTime::default(),
        };
        notes.extend((table.values.decimal == Some(DecimalMark::Comma)).then(|| "the decimal mark is a comma".into()));
        if !self.is_trusted() {
            self.refuse_unheeded_statements(&table)?;
            self.refuse_mixed_series(&table)?;
            self.check_values(&table)?;
            table.unproven = self.unproven(&table);
        }
        Ok(Plan { table, width: self.columns.len(), notes })
    }

    fn refuse_nameless(&self, layout: &Layout) -> Result<()> {
        let (width, options) = (self.columns.len(), self.options);
        let others = self.unused(layout).into_iter().filter(|&index| !self.could_count_time(index));
        let is_plain = width == 1 || others.count() == 1 || !options.column.is_empty() || options.bid.is_some();
        ensure!(
            is_plain || !self.sample.names.is_empty() || !options.header.is_empty(),
            "line {}: there is no header, so the {width} columns could be anything: name them with --header, such as \
             --header time,open,high,low,close",
            self.sample.first_line
        );
        Ok(())
    }

    fn value_notation(&self, layout: &Layout) -> Result<ValueNotation> {
        let options = self.options;
        let (divisor, addend) = (options.divide_by.unwrap_or(1.0), options.add.unwrap_or(0.0));
        ensure!(divisor.is_normal(), "--divide-by must be a number other than zero");
        ensure!(addend.is_finite(), "--add must be a finite number");
        // The values themselves are the best evidence, and then the other numbers beside them.
        let own: Vec<usize> = layout.values.iter().map(|value| value.index).collect();
        let others: Vec<usize> = self.all().filter(|index| !layout.time.contains(index)).collect();
        let shown = |columns: &[usize]| {
            let cells = columns.iter().flat_map(|&index| self.sample.cells(index));
            let marks =
                cells.filter(|(_, cell)| cell.contains(['.', ','])).filter_map(|(_, cell)| DecimalMark::shown_by(cell));
            let (commas, points): (Vec<_>, Vec<_>) = marks.take(100).partition(|&mark| mark == DecimalMark::Comma);
            if commas.len() > points.len() { commas.first().copied() } else { points.first().copied() }
        };
        // Three decimals are usual in a price, but not in an amount of money.
        let is_money = Meaning::Kind(layout.values[0].kind).is_money() && !self.is_trusted();
        let may_group = self.sample.delimiter == b';' || is_money && self.sample.delimiter == b'\t';
        Ok(ValueNotation {
            decimal: options.decimal.or_else(|| shown(&own)).or_else(|| shown(&others)),
            point_may_group: may_group && self.columns.len() > 1,
            divisor,
            addend,
            missing_numbers: options.missing.iter().filter_map(parse_number).collect(),
            missing_words: options.missing.clone(),
            stops_at_odd_values: self.origin.is_history,
            doubts_sentinels: options.missing.is_empty() && !self.is_trusted(),
        })
    }

    fn describe(&self, layout: &Layout) -> Vec<String> {
        let joined =
            |columns: &[usize]| columns.iter().map(|&index| self.label(index)).collect::<Vec<_>>().join(" and ");
        let first = &layout.values[0];
        let from = match (layout.values.len(), first.ask) {
            (1, Some(ask)) => format!("the mid of {}", joined(&[first.index, ask])),
            (1, None) => self.label(first.index),
            (count, _) => format!("{count} columns"),
        };
        let unit = match first.per_one as u32 {
            1 => "",
            100 => ", in percent",
            _ => ", in basis points",
        };
        let assumed = if first.is_assumed { " (assumed, as all are positive; see --kind)" } else { "" };
        let mut notes = vec![format!("{} from {from}{unit}{assumed}", first.kind.name())];
        notes.push(match &layout.time[..] {
            [] => "no times, so rows are numbered in minutes from 1970".to_owned(),
            _ if layout.values.iter().any(|value| value.time.is_some()) => "time from the column before each".into(),
            time => format!("time from {}", joined(time)),
        });
        notes.extend((!layout.series.is_empty()).then(|| format!("series from {}", joined(&layout.series))));
        // The other parts of a bar are expected to go unused.
        let is_unexpected = |index: &usize| {
            let Column { key, content, .. } = &self.columns[*index];
            let is_bar_part = names::CLOSES.has(key) || names::BAR_PARTS.has(key);
            !key.is_empty()
                && *content != Content::Nothing
                && !is_bar_part
                && self.meaning(*index) != Some(Meaning::Amount)
        };
        let unused: Vec<usize> = self.unused(layout).into_iter().filter(is_unexpected).collect();
        notes.extend((!unused.is_empty()).then(|| format!("not used: {}", self.listed(unused.into_iter()))));
        notes
    }

    fn all(&self) -> std::ops::Range<usize> {
        0..self.columns.len()
    }

    fn unused(&self, layout: &Layout) -> Vec<usize> {
        let used = layout.columns();
        self.all().filter(|index| !used.contains(index)).collect()
    }

    fn meaning(&self, index: usize) -> Option<Meaning> {
        names::meaning(&self.columns[index].name, false)
    }

    /// The `allowed` column whose name comes first in the list.
    fn first(&self, list: Names, allowed: impl Fn(usize) -> bool) -> Option<usize> {
        let named = self.all().filter(|&index| list.has(&self.columns[index].key) && allowed(index));
        named.min_by_key(|&index| list.iter().position(|key| key == self.columns[index].key))
    }

    /// The columns of that name, written exactly or else loosely, or the one at that position.
    fn find(&self, name: &str) -> Result<Vec<usize>> {
        let (key, position) = (names::key(name), name.parse::<usize>().ok());
        let tests: [&dyn Fn(&usize) -> bool; 4] = [
            &|&index| self.columns[index].name == name,
            &|&index| !key.is_empty() && self.columns[index].key == key,
            &|&index| {
                self.columns[index].symbol.as_deref() == Some(name) && self.columns[index].content != Content::Times
            },
            &|&index| Some(index + 1) == position,
        ];
        match tests.into_iter().map(|test| self.all().filter(test).collect::<Vec<_>>()).find(|found| !found.is_empty())
        {
            Some(found) => Ok(found),
            None => bail!("there is no column {}. The columns are {}", excerpt(name), self.listed(self.all())),
        }
    }

    /// One column, several separated by commas, or `none`.
    fn find_parts(&self, names: &str) -> Result<Vec<usize>> {
        match self.columns.iter().position(|column| column.name == names) {
            Some(index) => Ok(vec![index]),
            None if names == "none" => Ok(Vec::new()),
            None => names.split(',').map(|name| Ok(self.find(name.trim())?[0])).collect(),
        }
    }

    fn distinct(&self, index: usize) -> usize {
        self.sample.cells(index).map(|(_, cell)| cell).collect::<foldhash::HashSet<_>>().len()
    }

    /// A column as a message names it.
    fn label(&self, index: usize) -> String {
        match self.columns[index].name.as_str() {
            "" => format!("column {}", index + 1),
            name => excerpt(name),
        }
    }

    /// Columns as an option names them.
    fn argument(&self, columns: &[usize]) -> String {
        let name = |&index: &usize| match self.columns[index].name.as_str() {
            "" => (index + 1).to_string(),
            name => name.to_owned(),
        };
        format!("{:?}", columns.iter().map(name).collect::<Vec<_>>().join(","))
    }

    fn listed(&self, columns: impl Iterator<Item = usize>) -> String {
        let mut shown: Vec<String> = columns.take(13).map(|index| self.label(index)).collect();
        if let Some(last) = shown.get_mut(12) {
            *last = "…".to_owned();
        }
        shown.join(", ")
    }
}

fn content(sample: &Sample, column: usize) -> Content {
    let cells: Vec<&str> = sample.cells(column).take(25).map(|(_, cell)| cell).collect();
    let mostly = |test: fn(&str) -> bool| 2 * cells.iter().filter(|cell| test(cell)).count() > cells.len();
    let is_whole = |cell: &&str| cell.strip_suffix(".0").unwrap_or(cell).bytes().all(|byte| byte.is_ascii_digit());
    match () {
        () if cells.is_empty() => Content::Nothing,
        () if cells.iter().all(is_whole) => Content::WholeNumbers,
        () if mostly(is_written_time) => Content::Times,
        () if mostly(is_number) => Content::Numbers,
        () if mostly(calendar::is_time_of_day) => Content::TimesOfDay,
        () => Content::Text,
    }
}
