//! From the text of a positions file to a tree of books.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use super::columns::{Columns, Row};
use crate::{
    engine::{BookPositions, FileEnding, Position},
    record::{Cells, DecimalMark, MAX_NAME_BYTES, excerpt, plan::names},
};

/// The header may come after this many lines of titles.
const MOST_TITLE_LINES: usize = 20;
const MAX_BOOKS: usize = 10_000;

#[derive(Default)]
pub struct Table {
    pub books: BookPositions,
    pub ending: FileEnding,
    pub last_line: usize,
    places: BTreeMap<String, Places>,
}

/// Where the file speaks of a book.
#[derive(Default)]
struct Places {
    first_line: usize,
    parent: Option<(String, usize)>,
    /// For each member, its first line and how many rows it has.
    members: BTreeMap<String, (usize, usize)>,
}

impl Table {
    pub fn read(text: &str, owners: &[String], decimal: Option<DecimalMark>) -> Result<Self> {
        let is_content = |(_, line): &(usize, &str)| !line.trim().is_empty() && !line.starts_with("# ");
        let mut lines = (1..).zip(text.lines()).filter(is_content).peekable();
        let &(first_line, _) = lines.peek().context("it is empty")?;
        let header = lines.by_ref().take(MOST_TITLE_LINES + 1).find_map(|(at, line)| Some((at, Columns::of(line)?)));
        let (header_line, columns) = header.with_context(|| {
            format!("line {first_line}: the header needs a column `series`, and a column `quantity` or `amount`")
        })?;
        ensure!(
            columns.book.is_some() || owners.len() == 1,
            "line {header_line}: several books read this file, so it needs a column `book`"
        );

        let mut table = Self { last_line: header_line, ..Self::default() };
        table.ending.has_line_break = text.ends_with('\n');
        let mut rows = Vec::new();
        while let Some((line, text)) = lines.next() {
            let is_unfinished = lines.peek().is_none() && !table.ending.has_line_break;
            let row =
                table.split(&columns, &rows, line, text, is_unfinished).with_context(|| format!("line {line}"))?;
            rows.extend(row);
        }
        ensure!(
            !rows.is_empty() || table.ending.has_end_row,
            "it has no rows after its header on line {header_line}. If every book is flat, add a row that says END"
        );
        let mark = decimal.map_or_else(|| decimal_mark(&columns, &rows), Ok)?;
        owners.iter().try_for_each(|owner| table.define(owner, header_line))?;
        for row in &rows {
            table.add(&columns, row, &owners[0], mark).with_context(|| format!("line {}", row.line))?;
        }
        refuse_mixtures(&columns, &rows, mark)?;
        table.link(owners);
        Ok(table)
    }

    pub fn line_of(&self, book: &str, member: Option<&str>) -> usize {
        let Some(places) = self.places.get(book) else { return self.last_line };
        member.and_then(|name| places.members.get(name)).map_or(places.first_line, |member| member.0)
    }

    pub fn count_rows(&self, book: &str, member: &str) -> usize {
        self.places.get(book).and_then(|places| places.members.get(member)).map_or(0, |member| member.1)
    }

    /// `None` for a line that states no position: empty cells, a total, or the END row.
    fn split(
        &mut self,
        columns: &Columns,
        above: &[Row],
        line: usize,
        text: &str,
        is_unfinished: bool,
    ) -> Result<Option<Row>> {
        let mut cells = Cells::default();
        cells
            .split(text, columns.delimiter)
            .ok()
            .context("a quoted cell is not closed, or has text after its quote")?;
        let row = Row { line, cells: (0..cells.len()).map(|index| cells.text(text, index).into_owned()).collect() };
        let Some(label) = row.cells.iter().find(|cell| !cell.is_empty()) else { return Ok(None) };
        ensure!(!self.ending.has_end_row, "the row comes after the END row");
        self.last_line = line;
        let lacks = |column: Option<usize>| column.is_some() && row.get(column).is_none();
        let is_full = !lacks(columns.series) && !lacks(columns.book) && columns.numbers(&row).next().is_some();
        if !is_full && row.get(columns.parent).is_none() {
            self.ending.has_end_row = ["end", "eof", "trailer"].contains(&&*names::key(label));
            let is_unnamed = lacks(columns.series) || lacks(columns.book);
            if self.ending.has_end_row || is_unnamed && is_total(columns, above, &row, label) {
                return Ok(None);
            }
        }
        let (count, width) = (row.cells.len(), columns.width);
        ensure!(
            count == width || count < width && !is_unfinished,
            "the row has {count} cells, but the header has {width}"
        );
        Ok(Some(row))
    }

    fn define(&mut self, book: &str, line: usize) -> Result<()> {
        if !self.books.contains_key(book) {
            ensure!(book.len() <= MAX_NAME_BYTES, "a book's name has at most {MAX_NAME_BYTES} bytes");
            ensure!(self.books.len() < MAX_BOOKS, "a file may define at most {MAX_BOOKS} books");
            self.books.insert(book.to_owned(), BTreeMap::new());
            self.places.insert(book.to_owned(), Places { first_line: line, ..Places::default() });
        }
        Ok(())
    }

    fn add(&mut self, columns: &Columns, row: &Row, owner: &str, mark: DecimalMark) -> Result<()> {
        let book = if columns.book.is_some() { row.get(columns.book).context("the book is empty")? } else { owner };
        let (parent, series) = (row.stated(columns.parent), row.get(columns.series));
        if let Some(name) = [Some(book), parent, series].into_iter().flatten().find(|name| name.contains('\u{fffd}')) {
            bail!("{} is not UTF-8: name the encoding, as in read = {{ encoding = \"windows-1252\" }}", excerpt(name));
        }
        [book].into_iter().chain(parent).try_for_each(|name| self.define(name, row.line))?;
        let (places, positions) =
            (self.places.entry(book.into()).or_default(), self.books.entry(book.into()).or_default());
        if let Some(parent) = parent {
            let (known, line) = places.parent.get_or_insert_with(|| (parent.to_owned(), row.line));
            ensure!(known == parent, "the parent of {book:?} is {parent:?} here, but {known:?} on line {line}");
        }
        let (first_line, count) = places.members.entry(series.unwrap_or_default().to_owned()).or_insert((row.line, 0));
        *count += 1;
        let ending = &mut self.ending;
        (ending.last_book, ending.last_series) = (book.to_owned(), series.unwrap_or_default().to_owned());
        (ending.rows, ending.last_position_rows) = (ending.rows + 1, *count);
        let Some(series) = series else {
            ensure!(parent.is_some() && columns.numbers(row).next().is_none(), "the series is empty");
            return Ok(());
        };
        let position = columns.position(row, mark)?;
        let sum = match positions.get(series) {
            Some(held) => add_up(held, position).with_context(|| {
                format!("{series:?} is held in another way on line {first_line}, so the rows cannot be added up")
            })?,
            None => position,
        };
        positions.insert(series.to_owned(), sum);
        Ok(())
    }

    /// Puts each book under its parent, and any that nothing holds under the file's only `[[book]]`.
    fn link(&mut self, owners: &[String]) {
        let hang = |books: &mut BookPositions, child: &str, parent: &str| {
            books.entry(parent.to_owned()).or_default().entry(child.to_owned()).or_insert(Position::Amount(1.0));
        };
        for (book, places) in &self.places {
            places.parent.iter().for_each(|(parent, _)| hang(&mut self.books, book, parent));
        }
        let [owner] = owners else { return };
        let mut placed: BTreeSet<String> =
            self.books.values().flat_map(|positions| positions.keys().cloned()).collect();
        // The books above the owner cannot also be below it.
        let mut above = vec![owner.clone()];
        let mut seen = BTreeSet::new();
        while let Some(book) = above.pop() {
            if seen.insert(book.clone()) {
                above.extend(self.books.iter().filter(|it| it.1.contains_key(&book)).map(|it| it.0.clone()));
            }
        }
        placed.extend(seen);
        for book in self.places.keys().filter(|book| !placed.contains(*book)) {
            hang(&mut self.books, book, owner);
        }
    }
}

/// Whether a row that lacks its book or its series is a sum. The word alone does not show that, since "TOTAL SA" and
/// "Total Return Swap" are positions. `label` is the row's first cell that is not empty.
fn is_total(columns: &Columns, above: &[Row], row: &Row, label: &str) -> bool {
    let says_only_total = |cell: &str| {
        let words = names::words(cell, false);
        names::TOTALS.has_any(&words) && words.iter().all(|it| names::TOTALS.has(it) || it == "grand" || it == "sub")
    };
    if let Some(series) = row.get(columns.series) {
        return says_only_total(series);
    }
    let words = names::words(label, false);
    let mut books = above.iter().rev().flat_map(|row| [row.get(columns.book), row.get(columns.parent)]).flatten();
    row.cells.iter().any(|cell| says_only_total(cell))
        || words.last().is_some_and(|word| names::TOTALS.has(word))
        || names::TOTALS.has_any(&words) && books.any(|book| label != book && label.ends_with(book))
}

/// Unlike a trade, a row that leaves out its multiplier or fx does not mean those of the rows before it.
fn add_up(held: &Position, more: Position) -> Option<Position> {
    let is_nothing = |position: &Position| match position {
        Position::Amount(amount) => *amount == 0.0,
        Position::Units(units) => units.quantity == 0.0,
    };
    match (held, &more) {
        _ if is_nothing(&more) => Some(held.clone()),
        _ if is_nothing(held) => Some(more),
        (Position::Units(old), Position::Units(new)) if (old.multiplier, &old.fx) != (new.multiplier, &new.fx) => None,
        _ => held.after(&more).ok(),
    }
}

/// Commas between cells rule out decimal commas. Between semicolons, `1.000` could be either number.
fn decimal_mark(columns: &Columns, rows: &[Row]) -> Result<DecimalMark> {
    let cells = || rows.iter().flat_map(|row| columns.numbers(row).map(|cell| (row.line, cell)));
    if columns.delimiter == b',' {
        return Ok(DecimalMark::Point);
    }
    if let Some(mark) = cells().find_map(|(_, cell)| DecimalMark::shown_by(cell)) {
        return Ok(mark);
    }
    match cells().find(|(_, cell)| DecimalMark::Point.parse(cell) != DecimalMark::Comma.parse(cell)) {
        Some((line, cell)) => bail!(
            "line {line}: {} may have thousands or a fraction: say which with read = {{ decimal = \"comma\" }} or \
             \"point\"",
            excerpt(cell)
        ),
        None => Ok(DecimalMark::Point),
    }
}

/// Rows of several days, or quantities in several currencies with no rate, would add up to a wrong number.
fn refuse_mixtures(columns: &Columns, rows: &[Row], mark: DecimalMark) -> Result<()> {
    fn first_change<'a>(rows: impl Iterator<Item = &'a Row>, column: Option<usize>) -> Option<String> {
        let mut cells = rows.filter_map(|row| Some((row.line, row.stated(column)?)));
        let (first_line, first) = cells.next()?;
        let (line, other) = cells.find(|(_, cell)| !cell.eq_ignore_ascii_case(first))?;
        Some(format!("line {line} has {} and line {first_line} has {}", excerpt(other), excerpt(first)))
    }
    if let Some(change) = first_change(rows.iter(), columns.as_of) {
        bail!("{change}, but a file holds the positions of one date");
    }
    let has_no_rate = |row: &&Row| matches!(columns.position(row, mark), Ok(Position::Units(units)) if units.fx.is_none() && units.quantity != 0.0);
    if let Some(change) = columns.currency.and_then(|_| first_change(rows.iter().filter(has_no_rate), columns.currency))
    {
        bail!("{change}, and neither has an fx: name the series of the foreign currency's rate in a column `fx`");
    }
    Ok(())
}
