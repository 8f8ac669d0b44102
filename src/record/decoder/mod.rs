//! Bytes in, records and rejections out: the one reader of files, requests, followed files and streams.

mod ahead;

pub use ahead::DecodedAhead;
use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    Batch, Fault, MAX_LINE_BYTES, Origin, PriceChecks, Reason, Rejection,
    cells::{self, Cells},
    excerpt,
    head::{HeadText, find_table, refuse_other_formats},
    json::JsonLines,
    lines::{Line, LineReader, Lines, Run},
    plan::{
        names,
        sample::{Sample, SampleRow, stacked_tables},
    },
    table::Table,
    text_table::{Other, TextTable},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// By the first lines, which are JSON objects or a table.
    #[default]
    Auto,
    Json,
    Csv,
}

/// Decodes one stream of JSON lines or CSV. However the stream is cut into chunks, the result is the same.
///
/// After [`Self::look_ahead`], a doubt about how to read the input stops it, and [`Self::review`] says why. A stream
/// that cannot be seen ahead is judged by its header and first row, and a doubt costs the row that raised it.
#[derive(Debug)]
pub struct Decoder {
    lines: Lines,
    rows: Rows,
    notes: Vec<String>,
    prices: PriceChecks,
}

#[derive(Debug)]
struct Rows {
    origin: Origin,
    format: Format,
    state: State,
    /// The format and state come from lines seen ahead.
    is_judged: bool,
    /// Another header has come since, so the start of the input no longer describes it.
    has_moved_on: bool,
    /// The first line that cast doubt on the reading.
    stop: Option<anyhow::Error>,
    /// What the first line's number is counted on from.
    line_base: u64,
}

#[derive(Debug, Clone)]
enum State {
    Unknown,
    Json(Box<JsonLines>),
    /// A header, and no row yet that settles how to read the table.
    Header(Sample),
    Table(Box<TextTable>),
    /// The table that was asked for is over.
    Ended(Box<TextTable>),
}

impl Decoder {
    pub fn new(format: Format) -> Self {
        Self::reading(format, Origin::default())
    }

    pub fn reading(format: Format, origin: Origin) -> Self {
        let prices = PriceChecks::new(&origin);
        let state = if format == Format::Json { State::Json(Box::default()) } else { State::Unknown };
        let rows = Rows { origin, format, state, is_judged: false, has_moved_on: false, stop: None, line_base: 0 };
        Self { lines: Lines::default(), rows, notes: Vec::new(), prices }
    }

    /// Decodes each line from the encoding that the options name, for input whose bytes must be counted as they are.
    pub fn decoding_lines(mut self) -> Result<Self> {
        self.lines.encoding = self.rows.origin.options.text_encoding()?;
        ensure!(
            self.lines.encoding.is_none_or(|it| it.is_ascii_compatible()),
            "a growing file cannot be in that encoding: write it as UTF-8"
        );
        Ok(self)
    }

    /// Numbers the lines on from `base`, so that those of several files can be told apart.
    pub fn numbered_from(mut self, base: u64) -> Self {
        self.rows.line_base = base;
        self.lines.skip_to(base);
        self
    }

    /// Decides how to read the input from its `head`, which is then still to be fed. It may be called again as more
    /// comes into view. Unless the head `is_whole`, its last line may be unfinished.
    pub fn look_ahead(&mut self, head: &[u8], is_whole: bool) -> Result<()> {
        if self.rows.has_moved_on && self.lines.count() > 0 {
            return Ok(());
        }
        let proven = self.table().filter(|_| self.rows.is_judged).map(|table| table.layout.values.clone());
        let (is_history, rows) = (self.rows.origin.is_history, &mut self.rows);
        let has_only_returns = !head.contains(&b'\n') && head.trim_ascii_end().contains(&b'\r');
        self.lines.terminator = if has_only_returns { b'\r' } else { b'\n' };
        let text = HeadText::of(head, is_whole, &self.lines);
        let lines = text.lines();
        let Some(first) = lines.first() else {
            ensure!(!is_history || is_whole, "line 1 is longer than {MAX_LINE_BYTES} bytes");
            ensure!(!is_history, "the file is empty");
            return Ok(());
        };
        refuse_other_formats(first, rows.format)?;
        let objects = lines.iter().take(20).filter(|line| JsonLines::opens(line.text)).count();
        let is_json = 2 * objects >= lines.len().min(20) || objects > 0 && !is_history;
        (rows.state, self.notes) = if rows.format == Format::Json || rows.format == Format::Auto && is_json {
            let (json, notes) = JsonLines::plan(&lines, &rows.origin)?;
            (State::Json(json.into()), notes)
        } else {
            let sample = find_table(&lines, &rows.origin)?;
            // A file that takes another's place may leave the header out.
            if let State::Table(table) = &mut rows.state
                && table.has_header()
                && sample.as_ref().is_none_or(|sample| sample.names.is_empty())
            {
                table.first_line = 0;
                return Ok(());
            }
            let Some(sample) = sample else {
                ensure!(!is_history, "no line holds a number or a date");
                return Ok(());
            };
            let (mut table, mut notes) = TextTable::plan(&sample, &rows.origin)?;
            let above =
                lines.partition_point(|line| line.number < sample.first_line).saturating_sub(sample.header_lines);
            notes.extend((above > 0).then(|| format!("{above} lines above the table passed over")));
            table.first_line += rows.line_base;
            (State::Table(table.into()), notes)
        };
        // Live rows cannot be taken back once later ones show the mistake. A rotated file carries on the one before.
        if let Some(Table { unproven: Some(doubt), layout, .. }) = self.table()
            && !is_history
            && proven.as_ref() != Some(&layout.values)
        {
            bail!("{doubt}");
        }
        (self.rows.is_judged, self.rows.has_moved_on) = (true, false);
        Ok(())
    }

    /// Decodes every complete line, and keeps a partial last one.
    pub fn feed(&mut self, bytes: &[u8], batch: &mut Batch) {
        self.lines.feed(bytes, &mut Decoding(&mut self.rows, batch));
    }

    /// The end of the input: decodes a last line that has no newline.
    pub fn finish(&mut self, batch: &mut Batch) {
        self.lines.finish(&mut Decoding(&mut self.rows, batch));
    }

    /// The input broke off. A last line without a newline may be cut short, which shows in JSON and not in CSV.
    pub fn abandon(&mut self, batch: &mut Batch) {
        match self.rows.state {
            State::Unknown | State::Json(_) => self.finish(batch),
            _ => self.lines.finish(&mut Abandoning(batch)),
        }
    }

    /// Fails if what was decoded since the last review casts doubt on the reading. The batch must then not be used.
    pub fn review(&mut self, batch: &Batch) -> Result<()> {
        self.rows.stop.take().map_or(Ok(()), Err)?;
        // Files are checked once they are in order, and records that name their series are taken at their word.
        if !self.rows.origin.is_history
            && self.table().is_some_and(|table| !table.is_records || table.layout.series.is_empty())
        {
            self.prices.check(batch).map_err(|rejection| anyhow!("{rejection}"))?;
        }
        Ok(())
    }

    /// Whether the rest of the input is of no interest.
    pub fn has_ended(&self) -> bool {
        matches!(self.rows.state, State::Ended(_))
    }

    /// How the input was read, and what was passed over.
    pub fn notes(&self) -> Vec<String> {
        let subtotals = match &self.rows.state {
            State::Table(text) | State::Ended(text) if text.subtotals > 0 => {
                Some(format!("{} rows of totals passed over", text.subtotals))
            }
            _ => None,
        };
        self.notes.iter().cloned().chain(subtotals).chain(self.table().and_then(Table::note_on_empty_cells)).collect()
    }

    fn table(&self) -> Option<&Table> {
        match &self.rows.state {
            State::Json(json) => json.table(),
            State::Table(text) | State::Ended(text) => Some(&text.table),
            State::Unknown | State::Header(_) => None,
        }
    }

    /// How many of the bytes fed belong to a row that is not complete yet.
    pub fn pending_bytes(&self) -> usize {
        self.lines.pending_bytes()
    }

    /// How many lines came before those bytes, blank ones included.
    pub fn lines(&self) -> u64 {
        self.lines.count()
    }

    /// Carries on as if `lines` lines had been fed, keeping the header and dropping any partial line.
    pub fn skip_to_line(&mut self, lines: u64) {
        self.lines.skip_to(lines);
        self.rows.stop = None;
    }
}

struct Abandoning<'a>(&'a mut Batch);

impl LineReader for Abandoning<'_> {
    fn take(&mut self, line: Result<Line<'_>, Rejection>) {
        let cut = |line: Line<'_>| {
            Rejection::new(line.number, Reason::Malformed, "the input broke off in the middle of this line")
        };
        self.0.reject(line.map_or_else(|rejection| rejection, cut));
    }
}

struct Decoding<'a>(&'a mut Rows, &'a mut Batch);

impl LineReader for Decoding<'_> {
    #[inline]
    fn take(&mut self, line: Result<Line<'_>, Rejection>) {
        let Self(rows, batch) = self;
        match line.map_err(Fault::Skip).and_then(|line| rows.decode(line, batch)) {
            Ok(()) => {}
            Err(Fault::Stop(Rejection { line, detail, .. })) if rows.is_judged => {
                rows.stop.get_or_insert_with(|| anyhow!("line {}: {detail}", line - rows.line_base));
            }
            Err(Fault::Skip(rejection) | Fault::Stop(rejection)) => batch.reject(rejection),
        }
    }

    fn take_run(&mut self, text: &str, first_line: u64) -> Run {
        match &mut self.0.state {
            State::Table(table) => table.decode_run(text, first_line, self.1),
            _ => Run::default(),
        }
    }
}

impl Rows {
    #[inline]
    fn decode(&mut self, line: Line<'_>, batch: &mut Batch) -> Result<(), Fault> {
        match &mut self.state {
            State::Json(json) => json.decode(line, &self.origin, batch),
            State::Table(table) if line.number < table.first_line => self.above_table(line),
            State::Table(table) => table.decode(line, batch).or_else(|fault| self.no_row(line, fault)),
            State::Ended(_) => Ok(()),
            State::Unknown | State::Header(_) => self.begin(line, batch),
        }
    }

    /// A live sender is told of a line above the header that holds a number, since it may have been meant as a row.
    fn above_table(&self, line: Line<'_>) -> Result<(), Fault> {
        let cells = Cells::of(line.text, cells::delimiter_of(line.text)).unwrap_or_default();
        let is_title = self.origin.is_history || self.origin.options.table.is_some() || is_title(&cells);
        if is_title { Ok(()) } else { Err(self.not_a_header(line).into()) }
    }

    #[cold]
    fn no_row(&mut self, line: Line<'_>, fault: Fault) -> Result<(), Fault> {
        let State::Table(table) = &mut self.state else { return Err(fault) };
        match table.examine(line, fault, &self.origin) {
            Other::Nothing => {}
            Other::Fault(_) if !self.origin.is_history && self.take_header(line) => self.has_moved_on = true,
            Other::Fault(fault) => return Err(fault),
            Other::Header => {
                if self.origin.options.table.is_none() {
                    self.stop.get_or_insert(stacked_tables(line.number - self.line_base));
                }
                if let State::Table(table) = std::mem::replace(&mut self.state, State::Unknown) {
                    self.state = State::Ended(table);
                }
            }
        }
        Ok(())
    }

    /// Without a look ahead, the first record or row that can be read decides.
    #[cold]
    fn begin(&mut self, line: Line<'_>, batch: &mut Batch) -> Result<(), Fault> {
        if matches!(self.state, State::Unknown) && self.format == Format::Auto && JsonLines::opens(line.text) {
            let mut json = Box::<JsonLines>::default();
            return json.decode(line, &self.origin, batch).inspect(|()| self.state = State::Json(json));
        }
        if self.take_header(line) {
            return Ok(());
        }
        let State::Header(sample) = &mut self.state else { return Err(self.not_a_header(line).into()) };
        sample.rows =
            vec![SampleRow { line: line.number, cells: Cells::of(line.text, sample.delimiter).unwrap_or_default() }];
        let unsettled = |error: anyhow::Error| Rejection::new(line.number, Reason::MissingField, error.to_string());
        let mut table = TextTable::plan(sample, &self.origin).map_err(unsettled)?.0;
        table.decode(line, batch).inspect(|()| self.state = State::Table(table.into()))
    }

    /// A header ends the table before it, whether or not it can be used.
    fn take_header(&mut self, line: Line<'_>) -> bool {
        let delimiter = cells::delimiter_of(line.text);
        let names = Cells::of(line.text, delimiter).unwrap_or_default();
        let is_lone_value = || self.origin.series.is_some() && names::kind_of_key(&names::key(&names[0])).is_some();
        let is_header = names::is_header(&names) && (names.len() > 1 || is_lone_value());
        if is_header {
            self.state = State::Header(Sample { delimiter, header: names.clone(), names, ..Sample::default() });
        }
        is_header
    }

    fn not_a_header(&self, line: Line<'_>) -> Rejection {
        let neither = if self.format == Format::Auto { "neither a JSON object nor" } else { "not" };
        let detail = format!("{} is {neither} a CSV header like time,series,price", excerpt(line.text));
        Rejection::new(line.number, Reason::Malformed, detail)
    }
}

fn is_title(cells: &[String]) -> bool {
    names::is_header(cells) || !cells.iter().any(|cell| cell.contains('.') && super::parse_number(cell).is_some())
}
