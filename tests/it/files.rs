//! Files as people have them.

use std::io::Write;

use tailwatch::sim::Model;

use crate::support::*;

const SHORT: [&str; 4] = ["--window", "10", "--level", "0.9"];

/// The times and figures, without the series' name.
#[track_caller]
fn numbers(file: &str, options: &[&str]) -> Vec<Vec<String>> {
    let rows = Scratch::new().estimates(&[&[file], &SHORT[..], options].concat());
    assert!(!rows.is_empty(), "{file} gave no estimates");
    rows.into_iter().map(|row| [&row[..1], &row[3..7]].concat()).collect()
}

/// Picks a row's time and price out of its cells, by hand.
type Cleaner = fn(&[&str]) -> (String, String);

fn american(date: &str) -> String {
    format!("{}-{}-{}", &date[6..10], &date[..2], &date[3..5])
}

#[test]
fn vendor_files_give_the_numbers_of_their_clean_equivalents() {
    let cases: [(&str, &str, usize, &[&str], Cleaner); 10] = [
        ("bitstamp_utf16", ",", 1, &[], |row| (row[0][..10].into(), row[4].into())),
        ("fred_empty", ",", 1, &[], |row| (row[0].into(), row[1].into())),
        ("german_ariva_dax", ";", 1, &[], |row| (row[0].into(), row[4].replace('.', "").replace(',', "."))),
        ("histdata_m1", ";", 0, &["--header", "time,open,high,low,close"], |row| {
            (format!("2018-01-01T{}:{}:00Z", &row[0][9..11], &row[0][11..13]), row[4].into())
        }),
        ("investing_com", "\",\"", 1, &[], |row| (american(&row[0][1..]), row[1].replace(',', ""))),
        ("metatrader5_h1", "\t", 1, &[], |row| (format!("{}T{}Z", row[0].replace('.', "-"), row[1]), row[5].into())),
        ("nasdaq_com", ", ", 1, &[], |row| (american(row[0]), row[1][1..].into())),
        ("stooq_en", ",", 1, &[], |row| (row[0].into(), row[4].into())),
        ("yahoo_classic_null", ",", 1, &[], |row| (row[0].into(), row[5].replace("null", ""))),
        ("yfinance_3row_header", ",", 3, &[], |row| (row[0].into(), row[1].into())),
    ];
    for (name, delimiter, header_rows, options, clean) in cases {
        let Some(file) = shared_data(&format!("vendor/{name}.csv")) else { return };
        let bytes = std::fs::read(&file).unwrap();
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mut rows: Vec<_> =
            text.lines().skip(header_rows).map(|line| clean(&line.split(delimiter).collect::<Vec<_>>())).collect();
        rows.sort();
        let line =
            |(time, price): &(String, String)| format!("{{\"series\":\"a\",\"time\":\"{time}\",\"price\":{price}}}\n");
        let scratch = Scratch::new();
        let clean =
            scratch.write("clean.jsonl", rows.iter().filter(|row| !row.1.is_empty()).map(line).collect::<String>());
        assert_eq!(numbers(&file, options), numbers(&clean, &[]), "{name}");
    }
}

#[test]
fn headerless_klines_and_a_column_of_monthly_returns_are_read_once_told_how() {
    let (Some(klines), Some(monthly)) =
        (shared_data("vendor/binance_klines_ms.csv"), shared_data("daily/goyal_welch_monthly.csv"))
    else {
        return;
    };
    assert_holds(&fails(&["replay", &klines]), &["no header", "--header"]);
    assert_holds(&succeeds(&["replay", &klines, "--column", "5"]), &["9 returns of 1m, to 2021-11-27T00:09:00Z"]);
    assert_holds(&fails(&["replay", &monthly]), &["--kind"]);
    assert_holds(
        &succeeds(&["replay", &monthly, "--column", "ltr", "--kind", "return"]),
        &["ltr: 1,164 returns", "to 2022-12-01"],
    );
}

#[test]
fn stacked_percentages_with_sentinels_are_refused_one_doubt_at_a_time() {
    let Some(french) = shared_data("vendor/french_49_industry.csv") else { return };
    let mut args = vec!["replay", &french, "--kind", "return", "--column", "Soda", "--column", "Agric"];
    for (doubt, answer) in
        [("--table", "--table=2"), ("--unit percent", "--unit=percent"), ("--missing=-99.99", "--missing=-99.99")]
    {
        assert_holds(&fails(&args), &[doubt]);
        args.push(answer);
    }
    let text = std::fs::read_to_string(&french).unwrap();
    let second = text
        .lines()
        .skip_while(|line| !line.contains("Equal Weighted"))
        .skip(2)
        .take_while(|line| !line.trim().is_empty());
    let percentages: Vec<f64> = second.map(|line| line.split(',').nth(1).unwrap().trim().parse().unwrap()).collect();
    let worst =
        percentages[percentages.len() - 10..].iter().fold(f64::MIN, |worst, percentage| worst.max(-percentage / 100.0));
    let rows = Scratch::new().estimates(&[&args[1..], &SHORT[..]].concat());
    let es: f64 = rows.iter().rfind(|row| row[1] == "Agric").unwrap()[4].parse().unwrap();
    assert!((es - worst).abs() < 1e-12, "{es} against {worst}");
}

/// Each row from its day of January 2021 and its price.
fn table(header: &str, row: impl Fn(usize, String) -> String) -> String {
    let price = |(noise, day): (f64, usize)| row(day, format!("{:.2}", 1500.0 + 40.0 * noise)) + "\n";
    format!("{header}\n{}", Model::normal().start(1).zip(1..=28).map(price).collect::<String>())
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_numbers() {
    let scratch = Scratch::new();
    let plain = table("Date,Close", |day, price| format!("2021-01-{day:02},{price}"));
    let expected = numbers(&scratch.write("plain.csv", &plain), &[]);
    let variants = [
        plain.replace('\n', "\r"),
        plain.replace('\n', ",,\r\n\r\n"),
        plain.replace(',', " "),
        format!("Report of 2021-02-01\nSymbol,SPY\nRows,28\n\n{plain}\nSource: a vendor\n"),
        format!("sep=;\n{}", plain.replace(',', ";").replace('.', ",")),
        plain.replace("2021-01-15", "Date,Close\n2021-01-15"),
        plain.replace("Date,Close\n", ""),
        table("\"Date\",\"Close\"", |day, price| format!("\"{day}\",\"2021-01-{day:02}\",{price}")),
        table(",Date,Open,Close,Volume", |day, price| format!("{day},20210{},1,{price},1000", 100 + day)),
        table("Date|Price", |day, price| format!("{day}-Jan-21|${},{}", &price[..1], &price[1..])),
        table("Date\tLast", |day, price| format!("{}\t{price}", 44_196 + day)),
        table("Tag;Wert", |day, price| format!("{day:02}.01.2021;{}.{} €", &price[..1], price[1..].replace('.', ","))),
        table("timestamp,symbol,price", |day, price| {
            format!("{},\"A, B\",{price}", (1_609_372_800 + 86_400 * day) * 1000)
        }),
    ];
    for variant in variants {
        assert_eq!(numbers(&scratch.write("variant.csv", &variant), &[]), expected, "{variant}");
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(plain.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    assert_eq!(numbers(&scratch.write("a.csv.gz", &gzip), &[]), expected);
    assert_holds(&fails(&["replay", &scratch.write("cut.csv.gz", &gzip[..gzip.len() - 20])]), &["cut.csv.gz"]);
}

#[test]
fn what_a_file_leaves_open_is_refused_with_the_option_that_settles_it() {
    let date = |day: usize| format!("2021-01-{day:02}");
    let cases: [(String, &[&str]); 8] = [
        (table("time,price", |day, price| format!("{},{price}", 44_196 + day)), &["--time-unit", "days"]),
        (
            table("Date,Close", |day, price| format!("{:02}/{:02}/2021,{price}", 1 + day / 12, 1 + day % 12)),
            &["--date-order", "mdy"],
        ),
        (table("Date;Close", |day, price| format!("{};1,{}", date(day), &price[1..4])), &["--decimal", "point"]),
        (
            table("Date,Open,High,Low,Volume", |day, price| format!("{},{price},2,1,5", date(day))),
            &["--column", "Open"],
        ),
        (table("Date,A,B", |day, _| format!("{},0.01,-0.0{day}", date(day))), &["--kind", "return"]),
        (table("Date,Return", |day, _| format!("{},{}.25", date(day), day as i32 % 5 - 2)), &["--unit", "percent"]),
        (table("Date,Returns", |day, _| format!("{},{}", date(day), 100 + day)), &["--kind", "price"]),
        (
            table("Date,Desk,PnL", |day, price| format!("{},{},{price}", date(1 + day / 2), ["a", "b"][day % 2])),
            &["--series-column", "Desk"],
        ),
    ];
    for (content, answer) in cases {
        let scratch = Scratch::new();
        let file = scratch.write("doubtful.csv", content);
        assert_holds(&fails(&["replay", &file]), &["doubtful.csv", answer[0]]);
        numbers(&file, answer);
    }
}

#[test]
fn a_bad_row_is_reported_with_its_line_and_costs_no_other() {
    let cell = |day, price| match day {
        1 => "oops".to_owned(),
        9 => "\"unclosed".to_owned(),
        12 => "1".repeat(2 << 20),
        _ => price,
    };
    let scratch = Scratch::new();
    let file =
        scratch.write("bad.csv", table("Date,Close", |day, price| format!("2021-01-{day:02},{}", cell(day, price))));
    assert_holds(
        &succeeds(&["replay", &file]),
        &["24 returns", "line 2: bad: the price \"oops\"", "line 10", "line 13: the line is longer"],
    );
}
