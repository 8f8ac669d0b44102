//! Live input: bytes in, records and rejections out, with no looking ahead.

use serde::{Deserialize, Serialize};

use super::{
    Batch, Kind, Reason, Rejection,
    cells::{self, Cells},
    excerpt,
    json::JsonLines,
    layout::{Column, Layout, Wishes},
    lines::{Line, LineReader, Lines, Run},
    names,
    table::Table,
    times::Digits,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// By the first line that is a JSON record or a table's header.
    #[default]
    Auto,
    Json,
    Csv,
}

/// Decodes one stream of JSON lines or CSV. However the stream is cut into chunks, the result is the same.
#[derive(Debug)]
pub struct Decoder {
    lines: Lines,
    stream: Stream,
}

impl Decoder {
    pub fn new(format: Format) -> Self {
        let stream = Stream { format, series: None, kind: None, json: JsonLines::default(), table: None, fresh: false };
        Self { lines: Lines::new(b'\n'), stream }
    }

    /// Sets the series of a table that has no series column.
    pub fn named(mut self, series: &str) -> Self {
        self.stream.series = Some(series.to_owned());
        self
    }

    /// Sets what a table's values are, for a header such as `date,AAPL,MSFT` that does not say.
    pub fn holding(mut self, kind: Option<Kind>) -> Self {
        self.stream.kind = kind;
        self
    }

    /// Decodes every complete line, and keeps a partial last one.
    pub fn feed(&mut self, bytes: &[u8], batch: &mut Batch) {
        self.lines.feed(bytes, &mut self.stream, batch);
    }

    /// The end of the input: decodes a last line that has no newline.
    pub fn finish(&mut self, batch: &mut Batch) {
        self.lines.finish(|line| self.stream.take(line, batch));
    }

    /// The input broke off. A last line without a newline may be cut short, which shows in JSON and not in CSV.
    pub fn abandon(&mut self, batch: &mut Batch) {
        if self.stream.table.is_none() {
            return self.finish(batch);
        }
        let detail = "the input broke off in the middle of this line";
        self.lines.finish(|line| {
            batch.reject(line.map_or_else(|fault| fault, |line| Rejection::new(line.number, Reason::Malformed, detail)))
        });
    }

    /// How many of the bytes fed belong to the partial last line.
    pub fn pending_bytes(&self) -> usize {
        self.lines.partial_len
    }

    /// How many complete lines were fed, blank ones included.
    pub fn lines(&self) -> u64 {
        self.lines.count
    }

    /// Carries on as if `lines` lines had been fed, keeping the header and dropping any partial line.
    pub fn skip_to_line(&mut self, lines: u64) {
        self.lines = Lines::new(b'\n');
        self.lines.count = lines;
    }
}

#[derive(Debug)]
struct Stream {
    format: Format,
    series: Option<String>,
    kind: Option<Kind>,
    json: JsonLines,
    table: Option<Table>,
    /// No row of the table has been decoded yet.
    fresh: bool,
}

impl LineReader for Stream {
    #[inline(always)]
    fn take(&mut self, line: Result<Line<'_>, Rejection>, batch: &mut Batch) {
        if let Err(rejection) = line.and_then(|line| self.decode(line, batch)) {
            batch.reject(rejection);
        }
    }

    fn take_run(&mut self, text: &str, first_line: u64, batch: &mut Batch) -> Run {
        match &mut self.table {
            Some(table) if !self.fresh => table.decode_run(text, first_line, batch),
            _ => Run::default(),
        }
    }
}

impl Stream {
    #[inline(always)]
    fn decode(&mut self, line: Line<'_>, batch: &mut Batch) -> Result<(), Rejection> {
        let Some(table) = &mut self.table else {
            if self.format == Format::Json || self.format == Format::Auto && JsonLines::opens(line.text) {
                return self.json.decode(line, batch).inspect(|()| self.format = Format::Json);
            }
            return self.start_table(line).unwrap_or_else(|| Err(self.not_a_header(line)));
        };
        if self.fresh {
            let cells = Cells::of(line.text, table.delimiter).unwrap_or_default();
            table.times.digits =
                table.layout.time.and_then(|index| cells.get(index)).map_or(Digits::Epoch, |cell| Digits::of(cell));
        }
        match table.decode(line, batch) {
            Ok(()) => {
                self.fresh = false;
                Ok(())
            }
            Err(rejection) => self.start_table(line).unwrap_or(Err(rejection)),
        }
    }

    /// `None` if the line is no header. A header that cannot be used ends the table before it all the same.
    #[cold]
    fn start_table(&mut self, line: Line<'_>) -> Option<Result<(), Rejection>> {
        let delimiter = cells::delimiter_of(line.text);
        let cells = Cells::of(line.text, delimiter).ok()?;
        if !names::is_header(&cells) {
            return None;
        }
        let columns: Vec<_> = cells.into_iter().map(|name| Column { name, ..Column::default() }).collect();
        let wishes = Wishes { kind: self.kind, series: self.series.as_deref(), ..Wishes::default() };
        let layout = Layout::choose(&columns, wishes).map_err(|error| {
            Rejection::new(line.number, Reason::MissingField, format!("{error}: use a header like time,series,price"))
        });
        if layout.is_err() && columns.len() == 1 {
            return None;
        }
        self.table = None;
        self.fresh = true;
        Some(layout.map(|layout| self.table = Some(Table::new(delimiter, layout))))
    }

    fn not_a_header(&self, line: Line<'_>) -> Rejection {
        let neither = if self.format == Format::Auto { "neither a JSON object nor" } else { "not" };
        let detail = format!("{} is {neither} a CSV header like time,series,price", excerpt(line.text));
        Rejection::new(line.number, Reason::Malformed, detail)
    }
}
