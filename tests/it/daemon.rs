//! Records in, and metrics and events out, through the real daemon.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_way_in_gives_the_events_and_estimates_of_a_replay() {
    let history = History::with_breaks(3, 1800);
    let csv_row = |record: Value| format!("{},{},{}\n", record["time"], record["series"], record["return"]);
    let csv =
        "time,series,return\n".to_owned() + &json_lines(&history.text()).into_iter().map(csv_row).collect::<String>();
    let ways: [&dyn Fn(&mut Daemon); 5] = [
        &|daemon| history.0.chunks(700).for_each(|chunk| _ = daemon.post(&chunk.concat())),
        &|daemon| assert_eq!(daemon.call("POST", "/api/v1/ticks", &[("content-type", "text/csv")], &csv).0, 200),
        &|daemon| daemon.send_over_tcp(&history.text()),
        &|daemon| daemon.send_over_tcp(&csv),
        &|daemon| daemon.child.stdin.take().unwrap().write_all(history.text().as_bytes()).unwrap(),
    ];
    let expected = history.replayed_events();
    for send in ways {
        let home = Scratch::new();
        let mut daemon = Daemon::spawn(Daemon::command(&home, "").stdin(Stdio::piped()));
        send(&mut daemon);
        daemon.await_metric("records_total", history.0.len());
        until("the events", || daemon.events().len() >= expected.len());
        assert_eq!(daemon.events(), expected);
        assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), &history);
        assert!(daemon.stop().success());
        let mut logged = json_lines(&daemon.event_log());
        logged.iter_mut().for_each(|line| {
            line.as_object_mut().unwrap().retain(|field, _| field != "logged_at" && field != "severity")
        });
        assert_eq!(logged, expected);
    }
}

#[test]
fn bad_lines_are_counted_and_placed_and_cost_no_good_one() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    let good = |time: u32| json!({ "series": "A", "time": time, "return": 0.1 }).to_string();
    let lines = [
        (good(10), ""),
        ("not json".into(), "malformed"),
        (r#"{"series":"A","return":NaN}"#.into(), "bad_value"),
        (r#"{"series":"A"}"#.into(), "missing_field"),
        (r#"{"series":"P","price":0}"#.into(), "non_positive_price"),
        (format!(r#"{{"series":"{}","return":1}}"#, "x".repeat(2 << 20)), "too_long"),
        (format!(r#"{{"series":"A","return":1,"x":{}}}"#, "[".repeat(500)), "malformed"),
        (good(10), "duplicate"),
        (good(10).replace("0.1", "0.2"), "conflict"),
        (good(9), "late"),
        (r#"{"series":"A","time":"2200-01-01","return":1}"#.into(), "future"),
        (good(11), ""),
    ];
    let receipt = daemon.post(&lines.clone().map(|line| line.0).join("\n"));
    let errors: Vec<_> = receipt["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|error| (error["line"].as_u64().unwrap(), error["reason"].as_str().unwrap()))
        .collect();
    assert_eq!(errors, (1..).zip(lines.map(|line| line.1)).filter(|line| !line.1.is_empty()).collect::<Vec<_>>());
    assert_eq!((&receipt["accepted"], &receipt["rejected"]), (&json!(2), &json!(10)));
    assert_eq!(daemon.metric("observations_total{series=\"A\"}"), Some(2.0));
    assert_eq!(
        daemon.metric("expected_shortfall{series=\"A\",level=\"0.975\"}"),
        None,
        "a warming series has no risk gauges"
    );

    assert_eq!(daemon.post(&"x\n".repeat(50_000))["rejected"], 50_000);
    assert_eq!(daemon.metric("records_rejected_total{reason=\"malformed\"}"), Some(50_002.0));
    daemon.await_log("line 3: NaN");
    assert!(daemon.log().lines().count() < 60, "the log of rejections is rate-limited");
}

#[test]
fn a_posted_history_of_prices_is_visible_whole_when_the_answer_comes() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    daemon.post("date,series,price\n2020-01-06,A,10\n2020-01-07,A,11\n2020-01-08,A,12\n2020-01-09,A,11\n");
    assert_eq!(daemon.metric("observations_total{series=\"A\"}"), Some(3.0));
}

#[test]
fn a_bar_closes_by_the_clock_and_then_the_series_goes_stale() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[defaults]\nbar = '200ms'\nlateness = '0s'\nstale_after = '2s'");
    daemon.post(r#"{"series":"A","return":0.01}"#);
    daemon.await_metric("observations_total{series=\"A\"}", 1);
    daemon.await_metric("series_state{series=\"A\",state=\"stale\"}", 1);
    daemon.post(r#"{"series":"A","return":0.02}"#);
    assert_eq!(
        daemon.events().iter().take(2).map(|event| event["event"].clone()).collect::<Vec<_>>(),
        ["series_stale", "series_resumed"]
    );
}

#[test]
fn a_stop_drains_what_was_sent_before_it() {
    let (history, home) = (History::with_breaks(20, 1500), Scratch::new());
    let mut daemon = Daemon::start(&home, "");
    daemon.send_over_tcp(&history.text());
    assert!(daemon.stop().success());
    assert_same_estimates(Daemon::start(&home, "").json("/api/v1/series").as_array().unwrap(), &history);
}

#[test]
fn a_log_reader_that_stalls_holds_up_nothing() {
    let (history, home) = (History::with_breaks(150, 900), Scratch::new());
    let daemon = Daemon::spawn_keeping_stdout(Daemon::command(&home, "").stdout(Stdio::piped()), Scratch::new());
    history.0.chunks(20_000).for_each(|chunk| _ = daemon.post(&chunk.concat()));
    assert!(daemon.get("/api/v1/events").len() > 1 << 17, "far more than a pipe holds");
    assert_eq!(daemon.events(), history.replayed_events());
}

#[test]
fn the_journal_filters_and_pages() {
    let (history, home) = (History::with_breaks(900, 600), Scratch::new());
    let daemon = Daemon::start(&home, "");
    daemon.post(&history.text());
    let all = daemon.events();
    assert!(daemon.get("/api/v1/events").len() > 1 << 20, "it spans several files");
    daemon.post(r#"{"series":"S7","time":"2010-01-01","return":-9}"#);
    for order in ["oldest", "newest"] {
        let (mut paged, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = request(
                "GET",
                &format!("{}/api/v1/events?limit=400&to=2009-01-01&order={order}{cursor}", daemon.url),
                &[],
                b"",
            )
            .unwrap();
            paged.extend(json_lines(page.body()));
            cursor = format!("&cursor={}", page.headers()["next-cursor"].to_str().unwrap());
            if page.headers()["more"] == "false" {
                break;
            }
        }
        assert!(if order == "oldest" { paged == all } else { paged.iter().eq(all.iter().rev()) });
    }
    let is_wanted = |event: &&Value| {
        event["series"] == "S7" && event["event"] == "es_break" && event["time"].as_str() >= Some("2002-10")
    };
    let found = json_lines(&daemon.get("/api/v1/events?series=S7&kind=es_break&from=2002-10-01"));
    assert!(
        !found.is_empty() && found.iter().eq(all.iter().filter(is_wanted)) && found[0]["settings"]["window"] == 1000
    );
    assert_eq!(daemon.call("GET", "/api/v1/events?kind=brake", &[], "").0, 400);
}

#[test]
fn the_demo_finds_its_planted_break_and_its_metrics_are_the_documented_ones() {
    let folder = Scratch::new();
    let mut daemon = Daemon::spawn(tailwatch(&["demo", "--listen", "127.0.0.1:0"]).current_dir(folder.folder()));
    assert!(daemon.metric("expected_shortfall{series=\"US-EQUITY\",level=\"0.975\"}") > Some(0.0));
    let first = |kind: &str| daemon.events().into_iter().find(|event| event["event"] == kind);
    for kind in ["tail_shock", "series_stale", "limit_breach"] {
        eventually(kind, || first(kind));
    }
    assert!(
        first("es_break").unwrap()["observation"].as_u64() < Some(1500 + 5 * 10),
        "within ten seconds of the demo's own time"
    );

    let metrics = daemon.get("/metrics");
    let mut families: Vec<&str> = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")).collect();
    families.sort_unstable();
    assert_eq!(families.join("\n") + "\n", own_text("tests/fixtures/metrics.txt"));
    let manual = own_text("docs/metrics.md");
    families.iter().for_each(|family| assert_holds(&manual, &[&format!("`{}`", family.split(' ').next().unwrap())]));
    assert!(daemon.stop().success() && folder.folder().read_dir().unwrap().next().is_none());
    let Some(promtool) = program("promtool") else { return };
    let lint = Command::new(promtool)
        .args(["check", "metrics"])
        .stdin(std::fs::File::open(folder.write("m", metrics)).unwrap())
        .output()
        .unwrap();
    assert!(lint.status.success() && lint.stderr.is_empty(), "{lint:?}");
}
