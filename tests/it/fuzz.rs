//! Seeded mutations of sound input, which must never crash a parser or give a figure that is not finite.
//!
//! `TAILWATCH_FUZZ_ROUNDS=200000 cargo test fuzz` runs them for longer.

use std::{collections::HashSet, path::Path};

use indicatif::ProgressBar;
use rand::{RngExt, seq::IndexedRandom};
use tailwatch::{
    engine::{Engine, Overrides, Rules},
    internals::{
        Config, Decoder, Format, Mapping, Origin, Purpose, ReadOptions, SeriesView, chart, event_line, read_files,
    },
    record::Batch,
    sim::{Generator, generator},
    stats::Level,
};

use crate::support::*;

const TOKENS: [&str; 26] = [
    ",",
    ";",
    "\t",
    "\"",
    "\n",
    "\r",
    " ",
    "-",
    ".",
    "e30",
    "e-320",
    "0",
    "99999999999999999999",
    "NaN",
    "null",
    "{",
    "[",
    "\\",
    "%",
    "\u{feff}",
    "é",
    "2261-12-31",
    "1678-01-01",
    "time,price\n",
    "/",
    ":",
];

pub fn mutations(seeds: &[Vec<u8>], mut visit: impl FnMut(&[u8], &mut Generator)) {
    let rounds = std::env::var("TAILWATCH_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let mut random = generator(round);
        let mut bytes = seeds.choose(&mut random).unwrap().clone();
        for _ in 0..random.random_range(1..12) {
            let reach = *[60, usize::MAX].choose(&mut random).unwrap();
            let start = random.random_range(0..=bytes.len().min(reach));
            let end = (start + *[0, 0, 1, 1, 4, 30, 2000].choose(&mut random).unwrap()).min(bytes.len());
            let inserted = match random.random_range(0..4) {
                0 => vec![random.random()],
                1 => bytes[start..end].repeat(2),
                _ => TOKENS.choose(&mut random).unwrap().as_bytes().to_vec(),
            };
            bytes.splice(start..end, inserted);
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| visit(&bytes, &mut random)));
        assert!(outcome.is_ok(), "round {round}: {:?}", String::from_utf8_lossy(&bytes));
    }
}

fn tables() -> Vec<Vec<u8>> {
    let table = |header: &str, row: fn(usize, usize) -> String| {
        (1..29).fold(header.to_owned(), |text, day| text + &row(day, day * day % 11) + "\n").into_bytes()
    };
    vec![
        table("", |day, value| {
            format!("{{\"series\":\"A\",\"time\":\"2020-01-{day:02}T10:00:00Z\",\"price\":1{value}.5}}")
        }),
        table("time,series,return\n", |day, value| format!("{},\"A\",-0.{value}", 1_600_000_000 + 60 * day)),
        table("time,series,cumulative_pnl\n", |day, value| format!("{},A,{value}e28", 1_600_000_000 + 9000 * day)),
        table("Title\n\nDate;A;B\n", |day, value| format!("{day:02}.01.2020;1.20{value},5;5{value:02}")),
        table("Price,Close,Open\nTicker,S,S\nDate,,\n", |day, value| format!("Jan {day} 2020,$1{value},1")),
        table("<DATE>\t<TIME>\t<CLOSE>\n", |day, value| format!("2020.01.01\t01:{day:02} PM\t1.1{value}")),
    ]
}

fn run_engine(batches: &[Batch]) {
    let short = Overrides {
        window: Some(10),
        levels: Some(vec![Level::new(0.9).unwrap()]),
        es_limit: Some(1.0),
        ..Default::default()
    };
    let books = [("book".to_owned(), [("A".to_owned(), 2.0.into()), ("B".to_owned(), (-1.0).into())].into())].into();
    let (mut engine, mut events) =
        (Engine::new(Rules { overrides: vec![short], books, ..Rules::default() }), Vec::new());
    batches.iter().for_each(|batch| engine.ingest(batch, &mut events));
    engine.finish(&mut events);
    for event in &events {
        assert_eq!(&serde_json::from_str::<tailwatch::engine::Event>(&event_line(event)).unwrap(), event);
    }
    engine.exposure(engine.books()[0].name()).inspect(|book| drop(book.valuation()));
    for series in engine.roster().all() {
        let (view, track) = (SeriesView::of(series, None), series.track());
        for level in &view.levels {
            assert!(
                [level.var_lower, level.var, level.es, level.es_upper, f64::MAX].is_sorted()
                    && level.cusum_ratio.is_finite(),
                "{level:?}"
            );
        }
        chart::kept_history(track, 0, None, 300);
    }
}

#[test]
fn live_records_decode_alike_however_they_are_cut() {
    mutations(&tables(), |bytes, random| {
        let [whole, cut] = [bytes.len().max(1), random.random_range(1..40)].map(|size| {
            let (mut decoder, mut batch) = (Decoder::reading(Format::Auto, Origin::named("A")), Batch::default());
            bytes.chunks(size).for_each(|chunk| decoder.feed(chunk, &mut batch));
            decoder.finish(&mut batch);
            batch
        });
        assert_eq!(whole, cut);
        run_engine(&[whole]);
    });
}

#[test]
fn a_price_whose_ratio_to_the_last_overflows_still_gives_a_finite_shock() {
    let mut batch = Batch::default();
    Decoder::reading(Format::Csv, Origin::named("A"))
        .feed(b"time,price\n60,1e-320\n120,10\n180,10\n240,1e-320\n", &mut batch);
    let (mut engine, mut events) = (Engine::new(Rules::default()), Vec::new());
    engine.ingest(&batch, &mut events);
    let losses: Vec<_> =
        events.iter().map(|event| json_lines(&event_line(event))[0]["loss"].as_f64().map(f64::round)).collect();
    assert_eq!(losses, [Some(-739.0), Some(739.0)]);
}

#[test]
fn a_few_damaged_bytes_seldom_cost_a_file_its_other_rows() {
    let (scratch, mut tried, mut kept) = (Scratch::new(), 0, 0);
    let read = |bytes: &[u8], table: usize| {
        let (options, mut batches) =
            (ReadOptions { table: std::num::NonZero::new(table), ..ReadOptions::default() }, Vec::new());
        read_files(&[scratch.write("A.csv", bytes).into()], &options, &mut batches, &ProgressBar::hidden())
            .map(|_| batches)
    };
    let contents = |batches: &[Batch]| -> HashSet<_> {
        batches.iter().flat_map(Batch::records).map(|record| (record.time, record.value.to_bits())).collect()
    };
    let sound: HashSet<_> = tables().iter().flat_map(|table| contents(&read(table, 0).unwrap())).collect();
    mutations(&tables(), |bytes, random| {
        tried += 1;
        if let Ok(batches) = read(bytes, random.random_range(0..9) / 4) {
            kept += usize::from(contents(&batches).intersection(&sound).count() >= 14);
            run_engine(&batches);
        }
    });
    assert!(5 * kept > tried, "{kept} of {tried} files kept half their rows");
}

#[test]
fn vendor_messages_and_configs_are_read_or_refused() {
    let mapping: Mapping = toml::from_str("series = 'e[].t[].s'\nvalue = 'e[].t[].p.0'\ntime = 'at'").unwrap();
    mutations(&[br#"{"at":1600000000,"e":[{"t":[{"s":"A","p":["1.5"]},{"s":"B","p":[2]}]}]}"#.to_vec()], |bytes, _| {
        let mut batch = Batch::default();
        mapping.decode(bytes, 1, &mut batch);
        run_engine(&[batch]);
    });
    let configs = ["config/desk.toml", "config/tailwatch.toml", "config/feeds/kraken.toml"]
        .map(|file| own_text(file).into_bytes());
    mutations(&configs, |bytes, _| {
        if let Ok(config) = Config::parse(&String::from_utf8_lossy(bytes), Path::new("a.toml"), Purpose::Analysis) {
            Engine::new(config.rules());
        }
    });
}
