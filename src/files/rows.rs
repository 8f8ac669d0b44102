//! Takes a file's lines as JSON records, or as the rows of its table.

use anyhow::{Result, anyhow, bail};

use super::{
    FileOptions,
    grid::{self, Grid},
    plan::plan,
};
use crate::record::{
    Batch, MAX_LINE_BYTES, Reason, Rejection,
    cells::Cells,
    excerpt,
    json::JsonLines,
    lines::{Line, LineReader, Run},
    table::Table,
    times::{Digits, TimeNotation},
};

pub struct NumberedRows {
    pub rows: Rows,
    /// The file's index, above its line numbers in every record.
    pub line_base: u64,
}

pub enum Rows {
    Json(JsonLines),
    Table(Box<TableRows>),
}

pub struct TableRows {
    table: Table,
    header: Vec<String>,
    first_line: u64,
    /// Whether the user chose one of several tables, so that the next header is just its end.
    chosen: bool,
    /// The last line that was no row, which is a title if a header follows it.
    stray_line: u64,
    outcome: Option<Result<()>>,
}

impl Rows {
    pub fn choose(
        lines: &[Line<'_>],
        series: String,
        options: &FileOptions,
        whole: bool,
    ) -> Result<(Self, Vec<String>)> {
        let Some(first) = lines.first() else {
            bail!(if whole {
                "the file is empty".to_owned()
            } else {
                format!("line 1 is longer than {MAX_LINE_BYTES} bytes")
            })
        };
        if first.text.contains('\0') {
            bail!("this is not UTF-8 text: if it is UTF-16 without a byte-order mark, give --encoding utf-16le");
        }
        if first.text.trim_start().starts_with("[{") || ["[", "{"].contains(&first.text.trim()) {
            bail!(
                "line {}: this is one JSON document: write one record on each line, as `jq -c '.[]'` does",
                first.number
            );
        }
        if 2 * lines.iter().take(20).filter(|line| JsonLines::opens(line.text)).count() >= lines.len().min(20) {
            let digits = options.time_unit.map_or(Digits::Epoch, Digits::Counted);
            let times = TimeNotation { digits, order: options.date_order, zone: options.zone.clone() };
            return Ok((Self::Json(JsonLines::new(times, series)), vec!["JSON lines".to_owned()]));
        }
        let grid = Grid::find(lines, options.table.map_or(1, usize::from))?;
        if options.table.is_none() {
            refuse_stacked(lines, &grid)?;
        }
        let (table, notes) = plan(&grid, &series, options)?;
        let Grid { header, first_line, .. } = grid;
        let rows =
            TableRows { table, header, first_line, chosen: options.table.is_some(), stray_line: 0, outcome: None };
        Ok((Self::Table(rows.into()), notes))
    }
}

impl NumberedRows {
    /// Call after each batch. Says whether the chosen table is over, and fails if the batch belies the plan.
    pub fn have_ended(&mut self, batch: &Batch) -> Result<bool> {
        let Rows::Table(rows) = &mut self.rows else { return Ok(false) };
        let have_ended = rows.outcome.take().transpose()?.is_some();
        rows.check_assumed_prices(batch, self.line_base).map(|()| have_ended)
    }

    pub fn empty_cells(&self) -> u64 {
        if let Rows::Table(rows) = &self.rows { rows.table.empty_cells } else { 0 }
    }
}

impl LineReader for NumberedRows {
    fn take_run(&mut self, text: &str, first_line: u64, batch: &mut Batch) -> Run {
        match &mut self.rows {
            Rows::Table(rows) if first_line >= rows.first_line => {
                rows.table.decode_run(text, self.line_base + first_line, batch)
            }
            _ => Run::default(),
        }
    }

    #[inline(always)]
    fn take(&mut self, line: Result<Line<'_>, Rejection>, batch: &mut Batch) {
        let line_base = self.line_base;
        let outcome = match (&mut self.rows, line) {
            (_, Err(rejection)) => Err(Rejection { line: line_base + rejection.line, ..rejection }),
            (Rows::Json(json), Ok(line)) => json.decode(Line { number: line_base + line.number, ..line }, batch),
            (Rows::Table(rows), Ok(line)) if line.number < rows.first_line => Ok(()),
            (Rows::Table(rows), Ok(line)) => rows
                .table
                .decode(Line { number: line_base + line.number, ..line }, batch)
                .or_else(|rejection| rows.examine(line, rejection)),
        };
        if let Err(rejection) = outcome {
            batch.reject(rejection);
        }
    }
}

/// Says so before any doubt about the first table's values, since it may not be the table that is wanted.
fn refuse_stacked(lines: &[Line<'_>], grid: &Grid) -> Result<()> {
    let last_row = grid.rows.last().map_or(u64::MAX, |row| row.line);
    let mut after = lines.iter().filter(|line| line.number > last_row).take(5);
    let cells = |line: &Line<'_>| Cells::of(line.text, grid.delimiter).unwrap_or_default();
    match (after.next(), after.find(|line| cells(line) == grid.header)) {
        (Some(title), Some(header)) if cells(title).len() == 1 => Err(stacked(header.number)),
        _ => Ok(()),
    }
}

fn stacked(line: u64) -> anyhow::Error {
    anyhow!("line {line}: another table begins here: choose one with --table 1, --table 2 and so on")
}

impl TableRows {
    /// A line that is no row may be a repeated header, the start of another table, or a note.
    #[cold]
    fn examine(&mut self, line: Line<'_>, rejection: Rejection) -> Result<(), Rejection> {
        let cells = Cells::of(line.text, self.table.delimiter).unwrap_or_default();
        let (repeated, titled) = (cells == self.header, self.stray_line + 1 == line.number);
        let is_header = grid::is_heading(&cells, 2)
            && (cells.len() >= self.header.len().max(3) || crate::record::names::is_header(&cells));
        if repeated && !titled && !self.chosen {
            return Ok(());
        }
        if (repeated || is_header) && line.number > self.first_line + 1 {
            self.outcome = Some(if self.chosen { Ok(()) } else { Err(stacked(line.number)) });
            self.first_line = u64::MAX;
            return Ok(());
        }
        if cells.len() > 1 || self.table.layout.width == 1 || cells.iter().any(|cell| grid::is_written_time(cell)) {
            return Err(rejection);
        }
        self.stray_line = line.number;
        let detail = format!("{} is no row of the table", excerpt(line.text));
        if self.chosen || line.text.starts_with('#') {
            Ok(())
        } else {
            Err(Rejection::new(rejection.line, Reason::Malformed, detail))
        }
    }

    fn check_assumed_prices(&self, batch: &Batch, line_base: u64) -> Result<()> {
        let assumed = self.table.layout.values.iter().any(|column| column.assumed);
        match assumed.then(|| batch.records().find(|record| record.value <= 0.0)).flatten() {
            Some(record) => bail!(
                "line {}: {} of {} is not above zero, so the values may not be prices: give --kind price, return or pnl",
                record.line - line_base,
                record.value,
                excerpt(record.series)
            ),
            None => Ok(()),
        }
    }
}
