//! Runs of plain rows, as programs write them: one time, one value, and neither quotes nor padding.
//!
//! Such a row's end and all its cells are found at once. The first row that is any different ends the run.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::record::{
    Batch, DecimalMark, Record,
    lines::Run,
    parse_number,
    table::Table,
    times::{LastTime, TimeNotation},
};
use crate::time::Time;

const BLOCK: usize = 64;
/// A plain row has at most this many cells.
const WIDEST: usize = 32;

/// Where each cell of a row begins, and where one more would.
type Edges = [usize; WIDEST + 1];

/// Decodes the plain rows that begin `text`, which should each have `width` cells.
pub fn decode(table: &mut Table, delimiter: u8, width: usize, text: &str, first_line: u64, batch: &mut Batch) -> Run {
    let (layout, values) = (&table.layout, &table.values);
    let is_plain = matches!(&layout.values[..], [only] if only.ask.is_none() && only.per_one == 1.0)
        && layout.time.len() == 1
        && layout.series.len() <= 1
        && layout.constants.is_empty()
        && table.times.zone.is_none()
        && values.decimal.map_or(!values.point_may_group, |mark| mark == DecimalMark::Point)
        && values.missing_numbers.is_empty()
        && delimiter != b' '
        && (1..=WIDEST).contains(&width);
    if !is_plain {
        return Run::default();
    }
    dispatch!(Level::new(), simd => decode_rows(simd, table, delimiter, width, text, first_line, batch))
}

#[inline(always)]
fn decode_rows(
    simd: impl Simd,
    table: &mut Table,
    delimiter: u8,
    width: usize,
    text: &str,
    first_line: u64,
    batch: &mut Batch,
) -> Run {
    let Table { layout, values, times, last_time, .. } = table;
    let (column, time_index, series_index) = (&layout.values[0], layout.time[0], layout.series.first().copied());
    let (bytes, mut run, mut edges) = (text.as_bytes(), Run::default(), [0; WIDEST + 1]);
    let mut last: Option<(&str, Time)> = None;
    while let Some(next) = find_edges(simd, bytes, run.bytes, delimiter, width, &mut edges) {
        let cell = |index: usize| edges[index]..edges[index + 1] - 1;
        let Some(written) = parse_number(&bytes[cell(column.index)]) else { break };
        let value = values.rescaled(written);
        if values.is_doubted(written, column.kind) || column.is_assumed && value <= 0.0 {
            break;
        }
        let series = series_index.map_or(column.series.as_str(), |index| &text[cell(index)]);
        if !is_bare(series) {
            break;
        }
        let time_text = &text[cell(time_index)];
        if last.is_none_or(|last| last.0 != time_text) {
            let Some(time) = read_bare(time_text, last, last_time, times) else { break };
            last = Some((time_text, time));
        }
        let time = last.map(|last| last.1);
        batch.push(Record { series, time, kind: column.kind, value, line: first_line + run.lines });
        run = Run { bytes: next, lines: run.lines + 1 };
    }
    last.into_iter().for_each(|(text, time)| _ = last_time.remember(text, time));
    run
}

/// The time after `last`, which is the latest of this run, or else after the one `before` the run.
#[inline(never)]
fn read_bare(text: &str, last: Option<(&str, Time)>, before: &LastTime, notation: &TimeNotation) -> Option<Time> {
    match last {
        _ if !is_bare(text) => None,
        Some((_, previous)) => notation.parse(text, Some(previous)),
        None => before.written_as(text.as_bytes()).or_else(|| notation.parse(text, before.time)),
    }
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

#[inline]
fn is_bare(cell: &str) -> bool {
    cell.bytes().next() > Some(b' ') && cell.bytes().next_back() > Some(b' ')
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, seq::IndexedRandom};

    use crate::record::{Batch, Decoder, Format, Origin};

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
                let (mut decoder, mut batch) = (Decoder::reading(Format::Csv, Origin::named("ONE")), Batch::default());
                pieces.for_each(|piece| decoder.feed(piece.as_bytes(), &mut batch));
                batch
            };
            let whole = decode(&mut std::iter::once(&text[..]));
            assert!(whole.records().len() > 3000 && whole.rejections().len() > 50, "{header}");
            assert!(whole == decode(&mut text.split_inclusive('\n')), "{header}");
        }
    }
}
