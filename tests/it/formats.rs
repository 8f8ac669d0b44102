//! Files that are not plain text.

use std::{io::Write, sync::Arc};

use parquet::{
    data_type::{ByteArrayType, DoubleType, Int32Type, Int64Type},
    file::{reader::SerializedFileReader, writer::SerializedFileWriter},
    record::RowAccessor,
    schema::parser::parse_message_type,
};
use tailwatch::{internals::Mapping, record::Batch};

use crate::{
    misreads::{Day, Right, days, table},
    support::*,
};

fn closes() -> String {
    table("Date,Close", |day| format!("{},{}", day.iso(), day.price))
}

fn zipped(members: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn zstd_and_zip_are_unpacked_and_a_cut_one_is_refused() {
    let (scratch, text) = (Scratch::new(), closes());
    let zstd = zstd::encode_all(text.as_bytes(), 1).unwrap();
    for (name, bytes) in [("A.csv.zst", zstd), ("A.csv.zip", zipped(&[("README.txt", "Prices"), ("a.csv", &text)]))] {
        let file = scratch.write(name, &bytes);
        Right::Price.assert_replayed(&[&file], name);
        assert_holds(&succeeds(&["replay", &file]), &["\nA: 59 returns"]);
        assert_holds(&fails(&["replay", &scratch.write(name, &bytes[..bytes.len() - 30])]), &[name]);
    }
    let two = scratch.write("two.zip", zipped(&[("a.csv", &text), ("b.csv", "Date,Close\n2020-01-01,1\n")]));
    assert_holds(&fails(&["replay", &two]), &["--sheet \"a.csv\""]);
    Right::Price.assert_replayed(&[&two, "--sheet", "a.csv"], "two files");
}

#[test]
fn other_binary_files_are_named_for_what_they_are() {
    let scratch = Scratch::new();
    for (start, name) in [
        (&b"BZh61AY&SY\0"[..], "bzip2"),
        (b"\xfd7zXZ\0\0", "xz"),
        (b"ARROW1\0\0", "Feather"),
        (b"[[1,2],[3,4]]", "JSON"),
    ] {
        assert_holds(&fails(&["replay", &scratch.write("a.dat", start)]), &[name]);
    }
    let japanese = closes().replace("Date,Close", "日付,終値,始値");
    let file = scratch.write("a.csv", encoding_rs::SHIFT_JIS.encode(&japanese).0);
    assert_holds(&fails(&["replay", &file]), &["--encoding", "shift_jis"]);
    Right::Price.assert_replayed(&[&file, "--encoding", "shift_jis"], "Shift JIS");
}

fn text(text: &str) -> String {
    format!("<c t='inlineStr'><is><t>{text}</t></is></c>")
}

fn number(number: f64) -> String {
    format!("<c><v>{number}</v></c>")
}

/// A sheet's rows: the names, and then each day's date before its `cells`.
fn dated_rows(names: &[&str], cells: impl Fn(&Day) -> String) -> String {
    let row = |day: &Day| format!("<row><c s='1'><v>{}</v></c>{}</row>", 44_928 + day.index, cells(day));
    let header: String = ["Day"].iter().chain(names).map(|name| text(name)).collect();
    format!("<sheetData><row>{header}</row>{}</sheetData>", days().iter().map(row).collect::<String>())
}

/// A workbook with a sheet of notes, and then one with that content under each name.
fn workbook(names: &[&str], content: &str) -> Vec<u8> {
    let sheet = |content: &str| format!("<worksheet>{content}</worksheet>");
    let sheets = ["Notes"]
        .iter()
        .chain(names)
        .zip(1..)
        .map(|(name, id): (_, usize)| format!("<sheet name='{name}' sheetId='{id}' r:id='r{}'/>", id.min(2)));
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id, part, target| format!("<Relationship Id='r{id}' Type='{kind}/{part}' Target='{target}'/>");
    zipped(&[
        ("_rels/.rels", &format!("<Relationships>{}</Relationships>", link(1, "officeDocument", "xl/workbook.xml"))),
        (
            "xl/workbook.xml",
            &format!("<workbook xmlns:r='{kind}'><sheets>{}</sheets></workbook>", sheets.collect::<String>()),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            &format!(
                "<Relationships>{}{}</Relationships>",
                link(1, "worksheet", "worksheets/1.xml"),
                link(2, "worksheet", "worksheets/2.xml")
            ),
        ),
        (
            "xl/styles.xml",
            "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='14'/><xf numFmtId='10'/></cellXfs></styleSheet>",
        ),
        ("xl/worksheets/1.xml", &sheet(&format!("<sheetData><row>{}</row></sheetData>", text("From a vendor")))),
        ("xl/worksheets/2.xml", &sheet(content)),
    ])
}

#[test]
fn a_workbook_is_read_from_its_only_table_or_the_sheet_that_is_named() {
    let scratch = Scratch::new();
    let prices = dated_rows(&["Close"], |day| number(day.price));
    let one = scratch.write("one.xlsx", workbook(&["Prices"], &prices));
    Right::Price.assert_replayed(&[&one], "one table");
    assert_holds(&succeeds(&["replay", &one]), &["to 2023-03-02"]);
    let two = scratch.write("two.xlsx", workbook(&["Prices", "More"], &prices));
    assert_holds(&fails(&["replay", &two]), &["--sheet \"Prices\""]);
    Right::Price.assert_replayed(&[&two, "--sheet", "Prices"], "two tables");
}

#[test]
fn a_workbook_is_read_as_it_shows() {
    let scratch = Scratch::new();
    let file = |content: String| scratch.write("a.xlsx", workbook(&["Data"], &content));
    let percent = file(dated_rows(&["Return (%)"], |day| format!("<c s='2'><v>{}</v></c>", day.change)));
    Right::Price.assert_replayed(&[&percent], "cells formatted as percentages");

    let grouped = |day: &Day| text(&format!("{:.3}", day.pnl / 1000.0));
    let is_text = |day: &Day| day.index > 30 && day.pnl.abs() >= 1000.0;
    let mixed = file(dated_rows(&["PnL"], |day| if is_text(day) { grouped(day) } else { number(day.pnl + 0.01) }));
    assert_holds(&fails(&["replay", &mixed]), &["kept as text", "--decimal comma"]);
    Right::Pnl.assert_replayed(&[&mixed, "--decimal", "comma"], "text among numbers");

    let formulas = file(dated_rows(&["Close", "PnL"], |day| {
        number(day.price) + &if day.index > 30 { "<c><f>1+1</f><v/></c>".to_owned() } else { number(day.pnl) }
    }));
    assert_holds(&fails(&["replay", &formulas]), &["line 33", "has no result", "--column"]);
    assert_holds(&fails(&["replay", &formulas, "--column", "PnL"]), &["a formula without a result"]);
    Right::Price.assert_replayed(&[&formulas, "--column", "Close"], "formulas in another column");
    let blank = |day: &Day| number(day.price) + "<c t='str'><f>IF(1,T(1))</f><v></v></c>";
    Right::Price.assert_replayed(&[&file(dated_rows(&["Close", "Note"], blank))], "formulas whose result is empty");

    let pair =
        |day: &Day| [text("A"), number(day.price), "</row><row><c/>".into(), text("B"), number(day.other)].concat();
    let merges =
        days().into_iter().map(|day| format!("<mergeCell ref='A{}:A{}'/>", 2 * day.index + 2, 2 * day.index + 3));
    let merged =
        dated_rows(&["Ticker", "Close"], pair) + &format!("<mergeCells>{}</mergeCells>", merges.collect::<String>());
    Right::BothPrices.assert_replayed(&[&file(merged)], "merged dates");
}

/// Writes the next column of a row group, with nulls where the iterator has `None`.
macro_rules! column {
    ($group:ident, $kind:ty, $cells:expr) => {{
        let (mut column, cells) = ($group.next_column().unwrap().unwrap(), $cells.collect::<Vec<Option<_>>>());
        let levels: Vec<i16> = cells.iter().map(|cell| cell.is_some().into()).collect();
        let values: Vec<_> = cells.into_iter().flatten().collect();
        column.typed::<$kind>().write_batch(&values, Some(&levels), None).unwrap();
        column.close().unwrap();
    }};
}

#[test]
fn parquet_is_read_across_row_groups_with_its_nulls_dates_and_decimals() {
    let schema = "message prices { optional int32 day (DATE); optional binary symbol (UTF8); optional double close; \
                  optional int64 exact (DECIMAL(18, 5)); }";
    let mut writer =
        SerializedFileWriter::new(Vec::new(), Arc::new(parse_message_type(schema).unwrap()), Arc::default()).unwrap();
    for days in days().chunks(25) {
        let rows =
            || days.iter().flat_map(|day| [(day, "A", Some(day.price)), (day, "C", None), (day, "B", Some(day.other))]);
        let mut group = writer.next_row_group().unwrap();
        column!(group, Int32Type, rows().map(|row| Some(19_359 + row.0.index as i32)));
        column!(group, ByteArrayType, rows().map(|row| Some(row.1.into())));
        column!(group, DoubleType, rows().map(|row| row.2));
        column!(group, Int64Type, rows().map(|row| row.2.map(|price| (1e5 * price) as i64)));
        group.close().unwrap();
    }
    let (scratch, bytes) = (Scratch::new(), writer.into_inner().unwrap());
    let file = scratch.write("a.parquet", &bytes);
    Right::BothPrices.assert_replayed(&[&file], "doubles");
    Right::BothPrices.assert_replayed(&[&file, "--column", "exact"], "decimals");
    assert_holds(&succeeds(&["replay", &file]), &["60 cells without a value", "to 2023-03-02"]);
    assert_holds(&fails(&["replay", &scratch.write("cut.parquet", &bytes[..bytes.len() / 2])]), &["damaged"]);
}

#[test]
fn estimates_in_parquet_are_those_in_csv() {
    let scratch = Scratch::new();
    let (file, out) = (scratch.write("a.jsonl", History::with_breaks(2, 900).text()), scratch.path("out.parquet"));
    let expected = scratch.estimates(&[&file]);
    succeeds(&["replay", &file, "--estimates", &out]);
    let rows: Vec<_> = SerializedFileReader::try_from(out).unwrap().into_iter().map(Result::unwrap).collect();
    let names: Vec<_> = rows[0].get_column_iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!((Some(&*names.join(",")), rows.len()), (scratch.read("estimates.csv").lines().next(), expected.len()));
    for (row, cells) in rows.iter().zip(&expected) {
        assert_eq!(
            (&tailwatch::time::Time(row.get_long(0).unwrap()).to_string(), row.get_string(1).unwrap()),
            (&cells[0], &cells[1])
        );
        assert!((2..cells.len()).all(|index| row.get_double(index).ok() == cells[index].parse().ok()), "{cells:?}");
    }
}

#[test]
fn estimates_without_bands_have_the_other_columns_unchanged() {
    let scratch = Scratch::new();
    let file = scratch.write("a.jsonl", History::with_breaks(2, 900).text());
    let without_bands = |cells: &Vec<String>| [&cells[..5], &cells[9..]].concat();
    let expected: Vec<_> = scratch.estimates(&[&file]).iter().map(without_bands).collect();
    assert_eq!(scratch.estimates(&[&file, "--no-bands"]), expected);
    assert!(
        scratch.read("estimates.csv").starts_with("time,series,level,var,es,cusum_ratio,forecast_var,forecast_es\n")
    );
}

#[test]
fn a_field_mapping_takes_the_mid_of_bid_and_ask() {
    let (mapping, mut batch): (Mapping, _) =
        (toml::from_str("series = 's'\nbid = 'b'\nask = 'a'").unwrap(), Batch::default());
    for message in [r#"{"s":" A ","b":"99","a":101}"#, r#"{"s":"A","b":0,"a":101}"#, r#"{"pong":1}"#] {
        mapping.decode(message.as_bytes(), 1, &mut batch);
    }
    assert_eq!(batch.records().map(|record| (record.series, record.value)).collect::<Vec<_>>(), [("A", 100.0)]);
    assert_eq!(batch.rejections().len(), 1);
    assert!(toml::from_str::<Mapping>("series = 's'\nbid = 'b'").is_err());
}
