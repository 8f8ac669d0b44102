//! Decodes several chunks of a file at once, with the result of decoding one after another.
//!
//! Each chunk goes to a copy of the decoder, which first reads the few lines before it. What the copy makes of the chunk
//! is used only if it then stood exactly as the decoder does on getting there, which it nearly always does.

use rayon::prelude::*;

use super::{Decoder, Rows, State};
use crate::record::{Batch, PriceChecks, lines::Lines, table::Carried};

/// A copy reads at least this many bytes of whole lines before its chunk.
const RUN_UP_BYTES: usize = 1 << 10;

/// A chunk that a copy has decoded.
pub struct DecodedAhead {
    began_at: Standing,
    copy: Decoder,
    batch: Batch,
}

/// All in a decoder that earlier lines can change, and that bears on later ones.
#[derive(PartialEq)]
struct Standing {
    lines: Lines,
    carried: Carried,
    follows_stray_line: bool,
}

impl Decoder {
    /// For each chunk of `bytes`, which are the next to be fed, what [`Self::catch_up`] may use in its place.
    /// The records go into batches that `room` makes.
    pub fn decode_ahead(
        &self,
        bytes: &[u8],
        chunk_bytes: usize,
        room: impl Fn() -> Batch + Sync,
    ) -> Vec<Option<DecodedAhead>> {
        if self.standing().is_none() {
            return Vec::new();
        }
        let terminator = self.lines.terminator;
        let count = |bytes: &[u8]| memchr::memchr_iter(terminator, bytes).count() as u64;
        let lines: Vec<u64> = bytes.chunks(chunk_bytes).map(count).collect();
        let decode = |(index, chunk): (usize, &[u8])| {
            let (mut copy, before) = (self.copy(), &bytes[..index * chunk_bytes]);
            if index > 0 {
                let whole_lines = &before[..memchr::memrchr(terminator, before)?.saturating_sub(RUN_UP_BYTES)];
                let run_up = &before[memchr::memrchr(terminator, whole_lines)? + 1..];
                copy.lines.pass_over(lines[..index].iter().sum::<u64>() - count(run_up));
                copy.feed(run_up, &mut Batch::default());
            }
            copy.rows.stop = None;
            copy.rows.state.counts().into_iter().flatten().for_each(|count| *count = 0);
            let (began_at, mut batch) = (copy.standing()?, room());
            copy.feed(chunk, &mut batch);
            Some(DecodedAhead { began_at, copy, batch })
        };
        bytes.par_chunks(chunk_bytes).with_max_len(1).enumerate().map(decode).collect()
    }

    /// The records of the next chunk, as if it had been fed. `None` if it has still to be.
    pub fn catch_up(&mut self, DecodedAhead { began_at, mut copy, batch }: DecodedAhead) -> Option<Batch> {
        if self.standing()? != began_at {
            return None;
        }
        let counts = copy.rows.state.counts().into_iter().zip(self.rows.state.counts());
        counts.filter_map(|(theirs, own)| theirs.zip(own)).for_each(|(theirs, own)| *theirs += *own);
        (self.lines, self.rows) = (copy.lines, copy.rows);
        Some(batch)
    }

    fn copy(&self) -> Self {
        let Rows { origin, state, .. } = &self.rows;
        let rows = Rows { origin: origin.clone(), state: state.clone(), stop: None, ..self.rows };
        Self { lines: self.lines.clone(), rows, notes: Vec::new(), prices: PriceChecks::new(origin) }
    }

    /// `None` if there is more to it than that, as in live input, where a new header may come.
    fn standing(&self) -> Option<Standing> {
        let (carried, follows_stray_line) = match &self.rows.state {
            _ if !self.rows.origin.is_history || self.rows.stop.is_some() => return None,
            State::Table(text) => (text.table.carried(), text.stray_line == self.lines.count()),
            State::Json(json) => (json.carried()?, false),
            State::Unknown | State::Header(_) | State::Ended(_) => return None,
        };
        Some(Standing { lines: self.lines.clone(), carried, follows_stray_line })
    }
}

impl State {
    /// Of the empty cells and the subtotals that it has passed over.
    fn counts(&mut self) -> [Option<&mut u64>; 2] {
        match self {
            Self::Table(text) | Self::Ended(text) => [Some(&mut text.table.empty_cells), Some(&mut text.subtotals)],
            Self::Json(json) => [json.table_mut().map(|table| &mut table.empty_cells), None],
            Self::Unknown | Self::Header(_) => [None, None],
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, seq::IndexedRandom};

    use crate::record::{Batch, Decoder, Format, Origin, ReadOptions};

    #[test]
    fn decoding_ahead_gives_what_feeding_gives() {
        let mut random = crate::sim::generator(5);
        let zone = jiff::tz::TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").ok();
        let odd =
            ["", "# note", "Title", "time,A,B", "Total,1,2", "x,\"1", "2\",3", "\"2020-11-01\n\",1,2", "{\"a\":1.5}"];
        let (mut used, mut unused) = (0, 0);
        for round in 0..30 {
            let mut text = ["time,A,B\n", ""][round % 2].to_owned();
            // The hour from one o'clock comes twice, and only the rows before tell which of the two a row is in.
            for row in 0..1500 {
                let time = format!("2020-11-01 0{}:{:02}:{:02}", [0, 1, 1, 2][row / 375], row % 375 / 7, row % 375 % 7);
                let [first, second] = [(); 2].map(|()| match random.random_range(0..400) {
                    0..10 => "null".to_owned(),
                    10 if row > 700 => "\"1,100.5\"".to_owned(),
                    _ => format!("{:.2}", random.random_range(100.0..101.0)),
                });
                text += &match round % 2 {
                    0 => format!("{time},{first},{second}\n"),
                    _ => format!("{{\"time\":\"{time}\",\"A\":{first},\"B\":{second}}}\n"),
                };
                if row > 300 && random.random_ratio(round as u32, 600) {
                    text += &format!("{}\n", odd.choose(&mut random).unwrap());
                }
            }
            let options = ReadOptions { zone: zone.clone(), ..ReadOptions::default() };
            let origin = Origin { options, series: None, is_history: true };
            let [mut fed, mut ahead] = [(); 2].map(|()| Decoder::reading(Format::Auto, origin.clone()));
            for decoder in [&mut fed, &mut ahead] {
                decoder.look_ahead(&text.as_bytes()[..8000], false).unwrap();
            }
            let size = random.random_range(700..3000);
            for block in text.as_bytes().chunks(8 * size) {
                let mut decoded = ahead.decode_ahead(block, size, Batch::default).into_iter();
                for chunk in block.chunks(size) {
                    let mut expected = Batch::default();
                    fed.feed(chunk, &mut expected);
                    match decoded.next().flatten().and_then(|decoded| ahead.catch_up(decoded)) {
                        Some(batch) => {
                            assert!(batch == expected, "round {round}");
                            used += 1;
                        }
                        None => {
                            ahead.feed(chunk, &mut Batch::default());
                            unused += 1;
                        }
                    }
                    let [fed, ahead] = [&mut fed, &mut ahead]
                        .map(|decoder| (decoder.review(&expected).map_err(|it| it.to_string()), decoder.notes()));
                    assert_eq!(fed, ahead);
                }
            }
        }
        assert!(used > 500 && unused > 50, "{used} {unused}");
    }
}
