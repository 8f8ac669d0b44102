//! Coverage-guided fuzzing of the parsers of records, files and state, which `fuzz/run.sh` starts.
//!
//! An input's first byte chooses the parser. Whatever a parser accepts then goes through the engine, and must give no
//! panic and no figure that is not a number.

#![no_main]

use std::path::Path;

use indicatif::ProgressBar;
use tailwatch::{
    engine::{Engine, Input, Rules, facts::SeriesFacts},
    internals::{Decoder, Format, Origin, ReadOptions, SeriesView, event_line, format1, read_files},
    record::Batch,
    time::Time,
};

const RULES: &str = r#"{
    "overrides": [{"window": 10, "levels": [0.9], "reference": 100, "es_limit": 1, "loss_limit": 0.1}],
    "books": {"book": {"A": 2, "B": {"quantity": -1, "fx": "A"}}},
    "max_series": 20, "from": "1700-01-01", "to": "2200-01-01"
}"#;

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    let (mut engine, mut events) = (new_engine(), Vec::new());
    let batches = match input {
        [b'r', bytes @ ..] => vec![decode(bytes)],
        [b'f', bytes @ ..] => read_file(bytes),
        [version @ (b'1' | b'2'), bytes @ ..] => {
            let facts = if *version == b'1' { format1::decode_series(bytes).ok() } else { rmp_serde::from_slice(bytes).ok() };
            engine.apply(&Input::Adopt(facts.into_iter().collect(), Time(0)), &mut events).unwrap();
            vec![decode(table(40..44).as_bytes())]
        }
        _ => return,
    };
    batches.iter().for_each(|batch| engine.ingest(batch, &mut events));
    engine.finish(&mut events);
    events.iter().for_each(|event| drop(event_line(event)));
    let is_state = input[0].is_ascii_digit();
    for series in engine.roster().all() {
        let levels = SeriesView::of(series, None).levels;
        // State with a sound checksum may hold any number.
        assert!(is_state || levels.iter().all(|level| level.var <= level.es && level.forecast_var <= level.forecast_es));
    }
    engine.exposure("book").inspect(|book| drop(book.valuation()));
});

fn new_engine() -> Engine {
    Engine::new(serde_json::from_str::<Rules>(RULES).unwrap())
}

fn decode(bytes: &[u8]) -> Batch {
    let (mut decoder, mut batch) = (Decoder::reading(Format::Auto, Origin::named("A")), Batch::default());
    decoder.feed(bytes, &mut batch);
    decoder.finish(&mut batch);
    batch
}

fn read_file(bytes: &[u8]) -> Vec<Batch> {
    let (folder, mut batches) = (tempfile::tempdir().unwrap(), Vec::new());
    let path = folder.path().join("A.csv");
    std::fs::write(&path, bytes).unwrap();
    _ = read_files(&[path], &ReadOptions::default(), &mut batches, &ProgressBar::hidden());
    batches
}

/// Daily prices of two series.
fn table(days: std::ops::Range<i64>) -> String {
    let row = |day: i64, name: &str| format!("{},{name},{}\n", 1_599_955_200 + 86_400 * day, 100 + day * day % 7);
    days.fold("time,series,price\n".to_owned(), |text, day| text + &row(day, "A") + &row(day, "B"))
}

/// Gives each parser of text and of today's state a sound input to start from.
fn write_seeds() {
    let mut engine = new_engine();
    engine.ingest(&decode(table(0..30).as_bytes()), &mut Vec::new());
    let facts = engine.roster().get("A").unwrap().facts();
    let json =
        (1..20).map(|day| format!("{{\"series\":\"A\",\"time\":\"2020-01-{day:02}T10:00:00Z\",\"pnl\":{day}.5}}\n"));
    let wide = (1..20).fold("Title\n\nDate;A;B\n".to_owned(), |text, day| {
        text + &format!("{day:02}.01.2020;1.20{},5;5{day:02}\n", day % 7)
    });
    let texts = [table(0..30), json.collect(), wide];
    let states = [SeriesFacts { cache: None, ..facts.clone() }, facts]
        .map(|facts| (b'2', rmp_serde::to_vec_named(&facts).unwrap()));
    let seeds = texts.iter().flat_map(|text| [b'r', b'f'].map(|parser| (parser, text.clone().into_bytes())));
    for (index, (parser, bytes)) in seeds.chain(states).enumerate() {
        std::fs::write(Path::new("corpus").join(format!("seed-{index}")), [&[parser][..], &bytes].concat()).unwrap();
    }
}
