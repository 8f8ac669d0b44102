//! Positions that come from a booking system's file.

use serde_json::{Value, json};

use crate::support::{Daemon, Scratch, assert_holds, fails, succeeds, until};

const CONFIG: &str = "[[book]]\nname = 'FIRM'\npositions_file = 'positions.csv'\n";
const WHOLE: &str = "book,series,amount\nRATES,BOND,100\nSTOCKS,A,200\nSTOCKS,B,300\n";

fn positions(book: &Value) -> Value {
    let position =
        |it: &Value| (it["series"].as_str().unwrap().to_owned(), it.get("position").unwrap_or(&it["amount"]).clone());
    Value::Object(book["holdings"].as_array().unwrap().iter().map(position).collect())
}

fn held(daemon: &Daemon, book: &str) -> Value {
    positions(&daemon.json(&format!("/api/v1/books/{book}")))
}

fn health(home: &Scratch) -> String {
    format!("positions_file_ok{{path=\"{}\"}}", home.path("positions.csv"))
}

/// Writes a file in place, dated as if its writer had finished a while ago.
fn export(home: &Scratch, name: &str, content: impl AsRef<[u8]>) {
    let file = std::fs::File::options().append(true).open(home.write(name, content)).unwrap();
    file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(5)).unwrap();
}

/// Every book's positions, as `replay` reads them.
fn books(config: &str, file: impl AsRef<[u8]>) -> Value {
    let home = Scratch::new();
    export(&home, "positions.csv", file);
    let prices = home.write("A.csv", "date,price\n2026-01-05,10\n2026-01-06,11\n");
    succeeds(&["replay", &prices, "--config", &home.write("c.toml", config), "--summary", &home.path("out.json")]);
    let summary: Value = serde_json::from_str(&home.read("out.json")).unwrap();
    let books = summary["books"].as_array().unwrap().iter();
    Value::Object(books.map(|book| (book["series"].as_str().unwrap().to_owned(), positions(book))).collect())
}

#[test]
fn an_export_is_read_as_its_system_wrote_it() {
    let text = "Positions report\r\n\r\nPortfolio;Parent Book;Ticker;Side;Qty;Market Value;Contract Size;FX;Trader\r\n\
        Zürich;STOCKS;A;Long;1.000,5;7;10;EURUSD;\"Desk; 1\"\r\nZürich;STOCKS;A;Short;200;7;10;EURUSD;\r\n\
        Zürich Total;;;;800,5;14;;;\r\nCOINS;;B;;(3);7;;1;\r\n";
    let expected = json!({
        "FIRM": { "COINS": 1.0, "STOCKS": 1.0 },
        "STOCKS": { "Zürich": 1.0 },
        "Zürich": { "A": { "quantity": 800.5, "multiplier": 10.0, "fx": "EURUSD" } },
        "COINS": { "B": { "quantity": -3.0, "multiplier": 1.0 } },
    });
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin: Vec<u8> = text.chars().map(|letter| letter as u8).collect();
    assert_eq!(books(CONFIG, text), expected);
    assert_eq!(books(CONFIG, utf16), expected);
    assert_eq!(books(&format!("{CONFIG}read = {{ encoding = 'windows-1252' }}"), latin), expected);
}

#[test]
fn books_go_under_the_one_that_names_the_file_unless_they_have_a_place() {
    assert_eq!(
        books(CONFIG, "series,amount\nA,\"$1,000\"\nTOTAL,5\nA,2m"),
        json!({ "FIRM": { "A": 2_001_000.0, "TOTAL": 5.0 } })
    );
    assert_eq!(books(CONFIG, "series,amount\nEND\n"), json!({ "FIRM": {} }));
    assert_eq!(
        books(CONFIG, "book,series,amount\nX,A,1\nY,A,2\nFIRM,X,0.5\nGROUP,FIRM,1\n"),
        json!({ "GROUP": { "FIRM": 1.0 }, "FIRM": { "X": 0.5, "Y": 1.0 }, "X": { "A": 1.0 }, "Y": { "A": 2.0 } })
    );
    assert_eq!(
        books(CONFIG, "book,series,amount\nX,A,1\nTotal for X,,1\nX Total,,1\n,Grand Total,1\n"),
        json!({ "FIRM": { "X": 1.0 }, "X": { "A": 1.0 } })
    );
    let side_by_side = CONFIG.replace("FIRM", "RATES") + &CONFIG.replace("FIRM", "STOCKS");
    assert_eq!(
        books(&side_by_side, WHOLE),
        json!({ "RATES": { "BOND": 100.0 }, "STOCKS": { "A": 200.0, "B": 300.0 } })
    );
}

#[test]
fn a_faulty_file_is_refused_with_its_line_and_the_cause() {
    let home = Scratch::new();
    let config = home.write("c.toml", format!("{CONFIG}[[book]]\nname = 'OTHER'\npositions = {{}}\n"));
    let rows = |rows: &str| format!("book,series,quantity,amount,multiplier,fx,parent\nX,A,1,,,,\n{rows}");
    let cases = [
        (String::new(), "it is empty"),
        ("book,series,amount\n".into(), "no rows after its header"),
        ("book,series,price\nX,A,1\n".into(), "line 1: the header needs"),
        (rows("X,B,ten,,,,\n"), "line 3: the quantity \"ten\" is no number"),
        (rows("X,B,NaN,,,,\n"), "line 3: the row has neither"),
        (rows("X,B,1,2,,,\n"), "line 3: the row has both"),
        (rows("X,B,,1e40,,,\n"), "line 3: the position in \"B\""),
        (rows("X,B,1,,-5,,\n"), "line 3: the position in \"B\" needs"),
        (rows("X,B,1,,,1.08,\n"), "line 3: fx is 1.08"),
        (rows("X,B,,1,,EURUSD,\n"), "line 3: an amount takes no"),
        (rows("X,A,1,,50,,\n"), "line 3: \"A\" is held in another way on line 2"),
        (rows("X,B,1,000,,,,\n"), "line 3: the row has 8 cells"),
        (rows("X,B,1"), "line 3: the row has 3 cells"),
        (rows(",B,1,,,,\n"), "line 3: the book is empty"),
        (rows(",TOTAL SA,1,,,,\n"), "line 3: the book is empty"),
        (rows("Total Return Fund,,1,,,,\n"), "line 3: the series is empty"),
        ("book,series,amount,text\nX,A,1,\n,B,1,Total Return Swap\n".into(), "line 3: the book is empty"),
        (rows("X,,1,,,,\n"), "line 3: the series is empty"),
        (rows("END\nX,B,1,,,,\n"), "line 4: the row comes after the END row"),
        (rows("OTHER,B,1,,,,\n"), "line 3: the book \"OTHER\" gets its positions from the config"),
        (rows("X,,,,,,Y\nY,,,,,,X\n"), "line 2: a book cannot hold itself: X holds Y holds X"),
        (rows("X,B,1,,,,Y\nX,C,1,,,,Z\n"), "line 4: the parent of \"X\" is \"Z\" here"),
        ("series;quantity\nA;1.000\n".into(), "line 2: \"1.000\" may have thousands or a fraction"),
        ("series,quantity,ccy\nA,1,USD\nB,1,JPY\n".into(), "line 3 has \"JPY\" and line 2 has \"USD\""),
        ("series,quantity,as of\nA,1,2026-01-05\nA,1,2026-01-06\n".into(), "positions of one date"),
    ];
    for (file, cause) in cases {
        export(&home, "positions.csv", file);
        assert_holds(&fails(&["check", "--config", &config]), &["positions.csv", cause]);
    }
    succeeds(&["check", "--config", &config, "--skip-positions"]);
    let start = ["run", "--config", &config, "--state-dir", &home.path("state"), "--listen", "127.0.0.1:0"];
    assert_holds(&fails(&start), &["positions.csv: line 3"]);
    assert_holds(
        &fails(&["check", "--config", &home.write("c.toml", "[[book]]\nname = 'B'")]),
        &["either `positions`"],
    );
}

#[test]
fn a_change_is_followed_and_journalled_with_the_file_as_its_actor() {
    let home = Scratch::new();
    export(&home, "positions.csv", WHOLE);
    let daemon = Daemon::start(&home, CONFIG);
    assert_eq!(daemon.metric(&health(&home)), Some(1.0));
    home.write("positions.csv", WHOLE.replace("200", "250") + "COINS,C,5\n");
    until("the new book", || held(&daemon, "FIRM") == json!({ "COINS": 1.0, "RATES": 1.0, "STOCKS": 1.0 }));
    assert_eq!(held(&daemon, "STOCKS"), json!({ "A": 250.0, "B": 300.0 }));
    let trades =
        || daemon.events().into_iter().filter(|event| event["event"] == "positions_changed").collect::<Vec<_>>();
    until("the trades' events", || trades().len() == 2);
    assert!(trades().iter().all(|event| event["actor"] == format!("file {}", home.path("positions.csv"))));

    // The last rows may go, if the file is known to be finished.
    export(&home, "next.csv", WHOLE);
    std::fs::rename(home.path("next.csv"), home.path("positions.csv")).unwrap();
    until("the book to go", || held(&daemon, "FIRM") == json!({ "RATES": 1.0, "STOCKS": 1.0 }));
    export(&home, "positions.csv", WHOLE.replace("STOCKS,B,300", "END"));
    until("the position to go", || held(&daemon, "STOCKS") == json!({ "A": 200.0 }));
    std::fs::remove_file(home.path("positions.csv")).unwrap();
    export(&home, "positions.csv", "book,series,amount\nRATES,BOND,100\n");
    daemon.await_log("without the END row");
    assert_eq!(held(&daemon, "STOCKS"), json!({ "A": 200.0 }));
}

#[test]
fn a_file_that_could_not_be_read_is_tried_again_although_it_has_not_changed() {
    use std::os::unix::fs::PermissionsExt;
    let home = Scratch::new();
    export(&home, "positions.csv", WHOLE);
    export(&home, "next.csv", WHOLE.replace("100", "150"));
    let permit = |name, mode| std::fs::set_permissions(home.path(name), PermissionsExt::from_mode(mode)).unwrap();
    permit("next.csv", 0);
    if std::fs::read(home.path("next.csv")).is_ok() {
        return eprintln!("skipped: this user can read any file");
    }
    let daemon = Daemon::start(&home, CONFIG);
    std::fs::rename(home.path("next.csv"), home.path("positions.csv")).unwrap();
    daemon.await_metric(&health(&home), 0);
    permit("positions.csv", 0o600);
    until("the new position", || held(&daemon, "RATES") == json!({ "BOND": 150.0 }));
}

#[test]
fn a_book_that_leaves_the_file_while_the_daemon_is_down_goes_although_the_api_has_changed_it() {
    let home = Scratch::new();
    export(&home, "positions.csv", WHOLE);
    let daemon = Daemon::start(&home, CONFIG);
    let put = |body| daemon.call("PUT", "/api/v1/books/RATES/positions", &[], body).0;
    assert_eq!([put(r#"{"A":1,"A":2}"#), put(r#"{"A":1}"#)], [400, 204]);
    drop(daemon);
    export(&home, "positions.csv", WHOLE.replace("RATES,BOND,100\n", ""));
    assert_eq!(held(&Daemon::start(&home, CONFIG), "FIRM"), json!({ "STOCKS": 1.0 }));
}

#[test]
fn a_half_written_or_faulty_file_keeps_the_old_positions_across_a_reload_and_a_restart() {
    let home = Scratch::new();
    export(&home, "positions.csv", WHOLE);
    let mut daemon = Daemon::start(&home, CONFIG);
    daemon.post("{\"series\":\"A\",\"return\":0.1}");
    let next = WHOLE.replace("100", "150");
    let assert_old = |daemon: &Daemon| {
        daemon.await_metric(&health(&home), 0);
        assert_eq!(
            [held(daemon, "RATES"), held(daemon, "STOCKS")],
            [json!({ "BOND": 100.0 }), json!({ "A": 200.0, "B": 300.0 })]
        );
    };
    let versions = [
        (next.replace("300", "3OO"), "line 4: the amount"),
        (next.replace("RATES", "A"), "has the name of a series"),
        (String::new(), "it is empty"),
        (next.replace("00\nSTOCKS,B,300\n", "00\nSTOCKS,B,3"), "line 4 has no line break"),
        (next.replace("STOCKS,B,300\n", ""), "it stops at line 3"),
    ];
    for (version, cause) in versions {
        export(&home, "positions.csv", version);
        daemon.await_log(cause);
        assert_old(&daemon);
    }
    daemon.signal("HUP");
    daemon.await_log("the config was reloaded");
    assert_old(&daemon);
    drop(daemon);
    daemon = Daemon::start(&home, CONFIG);
    assert_old(&daemon);
    std::fs::remove_file(home.path("positions.csv")).unwrap();
    assert!(daemon.stop().success());
    daemon = Daemon::start(&home, CONFIG);
    assert_old(&daemon);

    export(&home, "positions.csv", next);
    daemon.await_metric(&health(&home), 1);
    assert_eq!(held(&daemon, "RATES"), json!({ "BOND": 150.0 }));
}

#[test]
fn a_file_that_was_deleted_and_half_written_anew_is_not_taken_for_a_renamed_one() {
    let home = Scratch::new();
    export(&home, "positions.csv", WHOLE);
    let (mut daemon, short) = (Daemon::start(&home, CONFIG), WHOLE.replace("STOCKS,B,300\n", ""));
    std::fs::remove_file(home.path("positions.csv")).unwrap();
    home.write("positions.csv", &short);
    let is_taken = |daemon: &Daemon| held(daemon, "STOCKS") == json!({ "A": 200.0 });
    until("a verdict", || daemon.log().contains("it stops at line 3") || is_taken(&daemon));
    assert!(!is_taken(&daemon));
    drop(daemon);
    daemon = Daemon::start(&home, CONFIG);
    assert!(!is_taken(&daemon) && daemon.metric(&health(&home)) == Some(0.0));

    // A rename that follows the write at once may leave no trace in the file's times.
    std::fs::rename(home.write("next.csv", &short), home.path("positions.csv")).unwrap();
    daemon.signal("HUP");
    until("the position to go", || is_taken(&daemon));
}

#[test]
fn the_rename_of_a_link_does_not_vouch_for_a_later_file_behind_it() {
    let home = Scratch::new();
    let link_to = |name: &str, content: &str| {
        export(&home, name, content);
        std::os::unix::fs::symlink(name, home.path("link")).unwrap();
        std::fs::rename(home.path("link"), home.path("positions.csv")).unwrap();
    };
    link_to("first.csv", WHOLE);
    let daemon = Daemon::start(&home, CONFIG);
    link_to("second.csv", &WHOLE.replace("200", "250"));
    let is_whole = || held(&daemon, "STOCKS") == json!({ "A": 250.0, "B": 300.0 });
    until("the second file", is_whole);
    std::fs::remove_file(home.path("second.csv")).unwrap();
    home.write("second.csv", WHOLE.replace("STOCKS,B,300\n", ""));
    until("a verdict", || daemon.log().contains("it stops at line 3") || !is_whole());
    assert!(is_whole());
}
