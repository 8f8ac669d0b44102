//! A sheet of a workbook, written out as CSV that says what the sheet shows.

use std::io::Cursor;

use anyhow::{Context, Result, bail};
use calamine::{Data, Range, Reader, SheetVisible, Sheets};

use crate::record::{DecimalMark, ReadOptions, excerpt, is_number};

pub struct Workbook<'a>(Sheets<Cursor<&'a [u8]>>);

impl<'a> Workbook<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let sheets = calamine::open_workbook_auto_from_rs(Cursor::new(bytes));
        sheets.map(Self).context("the workbook is damaged or locked with a password")
    }

    pub fn names(&self) -> Vec<String> {
        self.0.sheet_names()
    }

    /// The visible sheets that could be meant. A sheet of notes or a chart has no column of numbers.
    pub fn likely_sheets(&mut self, options: &ReadOptions) -> Vec<usize> {
        let names = self.names();
        let is_visible = |&index: &usize| self.0.sheets_metadata()[index].visible == SheetVisible::Visible;
        let mut likely: Vec<usize> = (0..names.len()).filter(is_visible).collect();
        let is_numeric = |cell: &Data| {
            matches!(cell, Data::Int(_) | Data::Float(_))
                || matches!(cell, Data::String(text) if text.starts_with(|first: char| first.is_ascii_digit()))
        };
        let has_table = |cells: Range<Data>| cells.rows().filter(|row| row.iter().any(is_numeric)).nth(2).is_some();
        if likely.len() > 1 && options.sheet.is_none() {
            likely.retain(|&index| self.0.worksheet_range(&names[index]).is_ok_and(has_table));
        }
        likely
    }

    /// Each row keeps its number as its line's.
    pub fn as_csv(&mut self, name: &str, options: &ReadOptions) -> Result<Vec<u8>> {
        let mut cells = self.0.worksheet_range(name)?;
        let mark = options.decimal.map_or_else(|| mark_of_text(&cells), Ok)?;
        self.mark_uncalculated(name, &mut cells, options)?;
        self.repeat_merged_labels(name, &mut cells)?;
        // Only `.xlsx` gives up its formats.
        let styles = self.0.worksheet_style(name).unwrap_or_default();
        let (top, left) = cells.start().unwrap_or_default();
        let mut writer = csv::Writer::from_writer(vec![b'\n'; top as usize]);
        for (row, row_cells) in (top..).zip(cells.rows()) {
            writer.write_record((left..).zip(row_cells).map(|(column, cell)| {
                let format = styles.get((row, column)).and_then(|style| style.number_format.as_ref());
                cell_text(cell, format.map_or("", |format| &format.format_code), mark)
            }))?;
        }
        Ok(writer.into_inner()?)
    }

    /// A program that writes a formula often leaves out its result, which must not pass for an empty cell.
    fn mark_uncalculated(&mut self, name: &str, cells: &mut Range<Data>, options: &ReadOptions) -> Result<()> {
        // The results can be read even where the formulas of an old workbook cannot.
        let formulas = self.0.worksheet_formula(name).unwrap_or_default();
        let (top, left) = formulas.start().unwrap_or_default();
        for (row, column, _) in formulas.used_cells() {
            let place = (top + row as u32, left + column as u32);
            match cells.get_value(place) {
                None | Some(Data::Empty) if options.column.is_empty() => bail!(
                    "line {}: the formula in column {} has no result: open the workbook in a spreadsheet and save it, \
                     or choose columns without formulas with --column",
                    place.0 + 1,
                    place.1 + 1
                ),
                Some(Data::Empty) => cells.set_value(place, Data::String("a formula without a result".into())),
                _ => {}
            }
        }
        Ok(())
    }

    /// A name or date that is merged over several rows is that of each. An amount would then count several times.
    fn repeat_merged_labels(&mut self, name: &str, cells: &mut Range<Data>) -> Result<()> {
        let merged = match &mut self.0 {
            Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(name)?,
            Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(name)?,
            _ => Vec::new(),
        };
        let (bottom, _) = cells.end().unwrap_or_default();
        for area in merged.iter().filter(|area| area.start.1 == area.end.1) {
            let is_label = |cell: &&Data| match cell {
                Data::String(text) => !is_number(text),
                other => matches!(other, Data::DateTime(_) | Data::DateTimeIso(_)),
            };
            if let Some(label) = cells.get_value(area.start).filter(is_label).cloned() {
                (area.start.0..=area.end.0.min(bottom))
                    .for_each(|row| cells.set_value((row, area.start.1), label.clone()));
            }
        }
        Ok(())
    }
}

/// The decimal mark of the numbers that are kept as text. Cells that are stored as numbers say nothing of it.
fn mark_of_text(cells: &Range<Data>) -> Result<DecimalMark> {
    let mut texts = cells.used_cells().filter_map(|(row, _, cell)| match cell {
        Data::String(text) if text.contains(['.', ',']) => Some((row, text)),
        _ => None,
    });
    if let Some(mark) = texts.clone().find_map(|(_, text)| DecimalMark::shown_by(text)) {
        return Ok(mark);
    }
    match texts.find(|(_, text)| DecimalMark::Point.parse(text) != DecimalMark::Comma.parse(text)) {
        Some((row, text)) => {
            let line = cells.start().unwrap_or_default().0 as usize + row + 1;
            bail!("line {line}: {} is kept as text, and {}", excerpt(text), DecimalMark::DOUBT)
        }
        None => Ok(DecimalMark::Point),
    }
}

fn cell_text(cell: &Data, format: &str, mark: DecimalMark) -> String {
    match cell {
        Data::Float(number) => number_text(*number, format, mark),
        Data::Int(number) => number_text(*number as f64, format, mark),
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            let (date, clock) =
                (format!("{year:04}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}.{milli:03}"));
            match time.as_f64() {
                days if days < 1.0 => clock,
                days if days.fract() == 0.0 => date,
                _ => format!("{date} {clock}"),
            }
        }
        other => other.to_string().replace(['\n', '\r'], " "),
    }
}

/// A percentage keeps its sign, so that a header that says percent too does not divide it again.
fn number_text(number: f64, format: &str, mark: DecimalMark) -> String {
    // In a format, a percent sign multiplies by 100, unless it is quoted or escaped. After `_` it is only a gap.
    let format = format.replace("_%", "");
    let is_scaled = format.replace("\\%", "").split('"').step_by(2).any(|part| part.contains('%'));
    // Moving the point in the text keeps the digits as they are.
    let shown: f64 = if is_scaled { format!("{number}e2").parse().unwrap_or(number) } else { number };
    let mut text = shown.to_string();
    // A fourth decimal keeps 34.559 from looking like thousands.
    text.extend(text.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3).then_some('0'));
    text.extend(format.contains('%').then_some('%'));
    if mark == DecimalMark::Comma { text.replace('.', ",") } else { text }
}
