//! The alarm on real markets, and `tailwatch study markets`.

use tailwatch::sim::Model;

use crate::support::*;

/// The note, and the episodes, the percentage caught and the percentage in time of each kind.
fn score(files: &[String]) -> (String, Vec<Vec<f64>>) {
    let files: Vec<_> = files.iter().map(String::as_str).collect();
    let table = &json_lines(&succeeds(&[&["study", "markets", "--format", "json"], &files[..]].concat()))[0];
    let rows: Vec<Vec<String>> = serde_json::from_value(table["rows"].clone()).unwrap();
    let figures = |row: &Vec<String>| row[1..].iter().map(|cell| cell.trim_end_matches('%').parse().unwrap()).collect();
    (table["note"].as_str().unwrap().to_owned(), rows.iter().map(figures).collect())
}

#[test]
fn nine_in_ten_real_episodes_are_caught_and_three_in_four_in_time() {
    let kinds = ["bond_etfs", "commodity_etfs", "crypto", "equity_etfs", "fx", "us_stocks"];
    let Some(files) =
        kinds.map(|kind| shared_data(&format!("markets/{kind}.csv.gz"))).into_iter().collect::<Option<Vec<_>>>()
    else {
        return;
    };
    let (note, rows) = score(&files);
    let rises: f64 = note.split(" per 10,000").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!(note.starts_with("103 series") && rises <= 5.0, "{note}");
    // The counts of episodes are those of an independent calculation in pandas.
    assert_eq!([rows[0][0], rows[1][0]], [182.0, 199.0]);
    assert!(rows.iter().all(|row| row[1] >= 90.0 && row[2] >= 75.0), "{rows:?}");
}

#[test]
fn intraday_markets_raise_few_alarms() {
    for (file, most) in [("btcusdc_1m_2023-03_depeg.csv", 4), ("fx_1h.csv.gz", 28), ("us_stocks_1h.csv.gz", 30)] {
        let Some(path) = shared_data(&format!("intraday/{file}")) else { return };
        let events = json_lines(&succeeds(&["replay", "--format", "json", &path]));
        let rises = events.iter().filter(|event| event["event"] == "es_break" && event["direction"] == "up").count();
        assert!((1..=most).contains(&rises), "{file}: {rises}");
    }
}

#[test]
fn a_users_own_file_is_scored_and_a_short_one_is_refused() {
    let scratch = Scratch::new();
    let prices = |len: usize| {
        let (mut price, mut text) = (100.0, "date,close\n".to_owned());
        let days = jiff::civil::date(2010, 1, 1).series(jiff::Span::new().days(1));
        for ((index, loss), day) in Model::normal().start(1).take(len).enumerate().zip(days) {
            price *= (-loss * if (1300..1400).contains(&index) { 0.05 } else { 0.01 }).exp();
            text += &format!("{day},{price}\n");
        }
        scratch.write("own.csv", text)
    };
    let (note, rows) = score(&[prices(1500)]);
    assert_holds(&note, &["1 series", "Upward breaks: 1,"]);
    assert_eq!([&rows[0][..2], &rows[1][..2]], [[1.0, 100.0]; 2]);
    assert_holds(&fails(&["study", "markets", &prices(1000)]), &["no series has more than 1400 returns"]);
}
