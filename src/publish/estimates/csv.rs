//! Writes estimates as CSV. Joining the cells here halves the time that a general writer takes.

use std::io::{Result, Write};

use rayon::prelude::*;

use super::rows::Ordered;

/// A core formats this many pieces before any are written.
const PIECES_PER_CORE: usize = 8;
const USUAL_CELL_BYTES: usize = 22;

pub struct CsvWriter<W> {
    out: W,
    /// How many figures a row has.
    width: usize,
}

impl<W: Write> CsvWriter<W> {
    pub fn new(mut out: W, columns: &[&str]) -> Result<Self> {
        writeln!(out, "time,series,{}", columns.join(","))?;
        Ok(Self { out, width: columns.len() })
    }

    pub fn write(&mut self, Ordered { shards, places }: Ordered<'_>) -> Result<()> {
        let width = self.width;
        for some in places.chunks(Ordered::PIECE_ROWS * PIECES_PER_CORE * rayon::current_num_threads()) {
            let pieces = some.par_chunks(Ordered::PIECE_ROWS).map(|places| as_lines(Ordered { shards, places }, width));
            pieces.collect::<Vec<_>>().into_iter().try_for_each(|piece| self.out.write_all(&piece))?;
        }
        self.out.flush()
    }
}

fn as_lines(rows: Ordered<'_>, width: usize) -> Vec<u8> {
    let times: Vec<_> = rows.times().collect();
    let columns: Vec<Vec<f64>> = (0..width).map(|column| rows.figures(column).collect()).collect();
    let mut text = Vec::with_capacity(times.len() * (width + 2) * USUAL_CELL_BYTES);
    let mut above = vec![Cell::default(); 1 + width];
    for (row, (time, series)) in times.into_iter().zip(rows.names()).enumerate() {
        above[0].write(time.0 as u64, &mut text, |text| _ = write!(text, "{time},"));
        write_name(series, &mut text);
        for (above, figure) in above[1..].iter_mut().zip(columns.iter().map(|column| column[row])) {
            text.push(b',');
            above.write(figure.to_bits(), &mut text, |text| write_number(figure, text));
        }
        text.push(b'\n');
    }
    text
}

/// The bits of a column's latest value, and where it was written. Many cells repeat the one above.
#[derive(Clone, Default)]
struct Cell {
    bits: Option<u64>,
    written: std::ops::Range<usize>,
}

impl Cell {
    #[inline]
    fn write(&mut self, bits: u64, text: &mut Vec<u8>, format: impl FnOnce(&mut Vec<u8>)) {
        if self.bits.replace(bits) == Some(bits) {
            return text.extend_from_within(self.written.clone());
        }
        let start = text.len();
        format(text);
        self.written = start..text.len();
    }
}

/// In the fewest digits that read back exactly, and with no plus in an exponent.
#[inline]
fn write_number(number: f64, text: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let written = buffer.format(number).as_bytes();
    if number.abs() < 1e15 {
        text.extend_from_slice(written);
    } else {
        text.extend(written.iter().filter(|&&byte| byte != b'+'));
    }
}

/// A spreadsheet would run a cell that begins like a formula. An apostrophe stops that, and is itself escaped.
fn write_name(name: &str, text: &mut Vec<u8>) {
    let guard = if name.starts_with(['=', '+', '-', '@', '\t', '\r', '\'']) { "'" } else { "" };
    if name.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\r' | b'\n')) {
        _ = write!(text, "\"{guard}{}\"", name.replace('"', "\"\""));
    } else {
        text.extend(guard.bytes());
        text.extend_from_slice(name.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, seq::IndexedRandom};

    use super::*;

    #[test]
    fn cells_are_those_of_a_general_writer() {
        let mut random = crate::sim::generator(4);
        let edges = (-8..20).map(|power| 10f64.powi(power)).chain([0.0, -0.0, f64::NAN, f64::INFINITY]);
        let any: Vec<f64> = (0..5000)
            .flat_map(|_| {
                [f64::from_bits(random.random()), random.random::<f64>() * 10f64.powi(random.random_range(-9..19))]
            })
            .collect();
        for number in edges.chain(any) {
            let symbols = (0..3).map(|_| *['a', ' ', ',', '"', '\r', '\n', '#', 'é'].choose(&mut random).unwrap());
            let name: String = std::iter::once('S').chain(symbols).collect();
            let mut text = Vec::new();
            write_name(&name, &mut text);
            text.push(b',');
            write_number(number, &mut text);
            text.push(b'\n');
            let mut general = ::csv::Writer::from_writer(Vec::new());
            general.serialize((&name, number)).unwrap();
            assert_eq!(String::from_utf8(text), String::from_utf8(general.into_inner().unwrap()));
        }
    }
}
