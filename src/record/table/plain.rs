//! Runs of plain rows, as programs write them: one time, one value, and neither quotes nor padding.
//!
//! Such a row's end and all its cells are found at once. The first row that is any different ends the run.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::Table;
use crate::record::{
    Batch, DecimalMark, Record,
    lines::Run,
    parse_number,
    times::{LastTime, TimeNotation},
};

const BLOCK: usize = 64;
/// A plain row has at most this many cells.
const WIDEST: usize = 32;

/// Where each cell of a row begins, and where one more would.
type Edges = [usize; WIDEST + 1];

impl Table {
    pub fn decode_run(&mut self, text: &str, first_line: u64, batch: &mut Batch) -> Run {
        dispatch!(Level::new(), simd => self.decode_plain_rows(simd, text, first_line, batch))
    }

    #[inline(always)]
    fn decode_plain_rows(&mut self, simd: impl Simd, text: &str, first_line: u64, batch: &mut Batch) -> Run {
        let (layout, mut run, mut edges) = (&self.layout, Run::default(), [0; WIDEST + 1]);
        let ([column], Some(time_index), None) = (&layout.values[..], layout.time, layout.clock) else { return run };
        let is_plain = self.delimiter != b' '
            && self.decimal == DecimalMark::Point
            && !column.percent
            && self.missing_numbers.is_empty();
        if !is_plain || !(1..=WIDEST).contains(&layout.width) {
            return run;
        }
        let (bytes, delimiter, divisor, value_index) = (text.as_bytes(), self.delimiter, self.divisor, column.index);
        while let Some(next) = find_edges(simd, bytes, run.bytes, delimiter, layout.width, &mut edges) {
            let cell = |index: usize| edges[index]..edges[index + 1] - 1;
            let Some(value) = parse_number(&bytes[cell(value_index)]) else { break };
            let series = layout.series.map_or(column.series.as_str(), |index| &text[cell(index)]);
            let is_repeated = self.last_time.written_as(&bytes[cell(time_index)]).is_some();
            if !is_bare(series) || !is_repeated && !read_bare(&mut self.last_time, &text[cell(time_index)], &self.times)
            {
                break;
            }
            let (time, line) = (self.last_time.time, first_line + run.lines);
            batch.push(Record { series, time, kind: column.kind, value: value / divisor, line });
            run = Run { bytes: next, lines: run.lines + 1 };
        }
        run
    }
}

#[inline(never)]
fn read_bare(last: &mut LastTime, text: &str, notation: &TimeNotation) -> bool {
    is_bare(text) && last.read(text, notation).is_some()
}

/// Cuts the row at `start` if it has `width` cells and no quote, and returns where the next begins.
#[inline(always)]
fn find_edges(
    simd: impl Simd,
    bytes: &[u8],
    start: usize,
    delimiter: u8,
    width: usize,
    edges: &mut Edges,
) -> Option<usize> {
    let mut cells = 1;
    edges[0] = start;
    for at in (start..start + 4 * BLOCK).step_by(BLOCK) {
        let block = u8x64::from_slice(simd, bytes.get(at..at + BLOCK)?);
        let line_ends = block.simd_eq(b'\n').to_bitmask();
        let in_row = line_ends.wrapping_sub(1) & !line_ends;
        let mut cuts = block.simd_eq(delimiter).to_bitmask() & in_row;
        // A byte-order mark begins with 0xef.
        if (block.simd_eq(b'"') | block.simd_eq(0xef)).to_bitmask() & in_row != 0 {
            return None;
        }
        while cuts != 0 {
            *edges.get_mut(cells)? = at + cuts.trailing_zeros() as usize + 1;
            (cells, cuts) = (cells + 1, cuts & (cuts - 1));
        }
        if line_ends != 0 {
            let end = at + line_ends.trailing_zeros() as usize;
            edges[width] = end + usize::from(end == start || bytes[end - 1] != b'\r');
            return (cells == width).then_some(end + 1);
        }
    }
    None
}

#[inline(always)]
fn is_bare(cell: &str) -> bool {
    cell.bytes().next() > Some(b' ') && cell.bytes().next_back() > Some(b' ')
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, seq::IndexedRandom};

    use crate::record::{Batch, Decoder, Format};

    /// A run needs many bytes in view, so a stream that comes line by line has none.
    #[test]
    fn runs_give_what_single_lines_give() {
        let mut random = crate::sim::generator(9);
        let long = "L".repeat(230);
        let odd = [
            "",
            " A",
            "A ",
            "\"A\"",
            "\"A,B\"",
            "\u{feff}A",
            "é",
            "1e3",
            "5%",
            "NaN",
            "1e40",
            "A\r",
            "\0",
            "\n",
            "1,2",
            &long,
        ];
        for header in ["time,series,return", "series;note;price;date", "date\tclose", "pnl|time|series"] {
            let delimiter = header.matches([',', ';', '\t', '|']).next().unwrap();
            let mut text = format!("{header}\n");
            for row in 0..4000 {
                let cell = |name| match name {
                    _ if random.random_ratio(1, 25) => (*odd.choose(&mut random).unwrap()).to_owned(),
                    "time" => (1_600_000_000 + row / 3).to_string(),
                    "date" => format!("2020-03-{:02}", 1 + row / 140),
                    "series" | "note" => format!("S{}", row % 12),
                    _ => format!("{:.*}", row % 9, random.random_range(-90.0..90.0)),
                };
                text += &header.split(delimiter).map(cell).collect::<Vec<_>>().join(delimiter);
                text += ["\n", "\r\n"][row % 2];
            }
            let decode = |pieces: &mut dyn Iterator<Item = &str>| {
                let (mut decoder, mut batch) = (Decoder::new(Format::Csv).named("ONE"), Batch::default());
                pieces.for_each(|piece| decoder.feed(piece.as_bytes(), &mut batch));
                batch
            };
            let whole = decode(&mut std::iter::once(&text[..]));
            assert!(whole.records().len() > 3000 && whole.rejections().len() > 50, "{header}");
            assert!(whole == decode(&mut text.split_inclusive('\n')), "{header}");
        }
    }
}
