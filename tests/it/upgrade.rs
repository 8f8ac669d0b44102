//! State that another version wrote.
//!
//! The released version 0.1 wrote `tests/fixtures/format-1` from simulated records: `stopped` after SIGTERM, and `killed`
//! after `kill -9` with every kind of input in its log. `before.jsonl` is what its API said then, and `after.jsonl` what it
//! said after a restart and `later.jsonl`. The series have open bars, a held price, open alarms and a breached limit.

use std::fs;

use serde_json::{Value, json};
use tailwatch::internals::{StateDir, format1, recover};

use crate::{durability::refusal, support::*};

const FIXTURE: &str = "tests/fixtures/format-1";

fn fixture(name: &str) -> String {
    own_text(&format!("{FIXTURE}/{name}"))
}

fn old_home(how: &str) -> Scratch {
    home_with(&read_folder(&own_file(FIXTURE).join(how)))
}

/// Each line names a series, and gives values by their JSON pointers.
#[track_caller]
fn assert_figures(daemon: &Daemon, lines: &[Value]) {
    for expected in lines {
        let path = format!("/api/v1/series/{}", expected["series"].as_str().unwrap());
        // The clock closes the bars that the old daemon left open.
        let has_caught_up = |found: &Value| found["observations"].as_u64() >= expected["/observations"].as_u64();
        let found = eventually(&path, || Some(daemon.json(&path)).filter(has_caught_up));
        for (pointer, value) in expected.as_object().unwrap().iter().filter(|entry| entry.0.starts_with('/')) {
            let is_near = |found: &Value| {
                found.as_f64().zip(value.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-12 * b.abs())
            };
            assert!(
                found.pointer(pointer).is_some_and(|it| it == value || is_near(it)),
                "{pointer} is not {value} in {found}"
            );
        }
    }
}

fn opens_whole_and_carries_on(how: &str) {
    let (home, old_journal) = (old_home(how), fixture(&format!("{how}/events-000000000000")));
    let recovered = recover(StateDir::open(home.path("state").as_ref()).unwrap(), false).unwrap();
    assert_eq!(recovered.ledger.cursor("file").map(|cursor| cursor.offset), Some(115));
    // These are compared without a daemon, whose clock would close their open bars.
    let mut before = json_lines(&fixture("before.jsonl"));
    for expected in before.extract_if(.., |line| ["TICKS", "PNL"].contains(&line["series"].as_str().unwrap())) {
        let series = recovered.ledger.engine.roster().get(expected["series"].as_str().unwrap()).unwrap().track();
        assert_eq!(
            json!([series.count(), series.monitors()[0].risk().unwrap().es]),
            json!([expected["/observations"], expected["/levels/0/es"]])
        );
    }
    drop(recovered);

    let daemon = Daemon::start(&home, &fixture("config.toml"));
    assert_figures(&daemon, &before);
    assert_eq!(daemon.metric("records_total"), Some(2331.0));
    let book = daemon.json("/api/v1/books/BOOK");
    let amounts = book["holdings"].as_array().unwrap().iter().map(|it| json!([it["series"], it["amount"]]));
    assert_eq!(Value::from_iter(amounts), json!([["BOND", -700.0], ["STOCK", 2000.0]]));
    assert_eq!(book["limits"][0]["state"], "breached");
    for key in ["first", "second"] {
        assert_eq!(daemon.call("POST", "/api/v1/ticks", &[("idempotency-key", key)], "another body").0, 422);
    }
    let repeated = daemon.call("POST", "/api/v1/ticks", &[("idempotency-key", "bad")], "{\"series\":\"CALM\"}\n");
    assert_holds(&repeated.1, &["\"rejected\":1", "missing_field"]);
    let is_new_kind = |event: &Value| event["event"] == "config_changed" || event["event"] == "forecast_backtest_red";
    let added = json_lines(daemon.get("/api/v1/events").strip_prefix(&old_journal).unwrap());
    // In a log that is replayed, a break may come later than it did, and leave a loss to be a shock meanwhile.
    let is_new_shock = |event: &Value| {
        let is_same = |old: &Value| ["event", "series", "time"].iter().all(|key| old[key] == event[key]);
        how == "killed" && event["event"] == "tail_shock" && !json_lines(&old_journal).iter().any(is_same)
    };
    assert!(
        added.iter().all(|it| is_new_kind(it) || is_new_shock(it)),
        "the upgrade tells of nothing again: {added:?}"
    );
    drop(daemon);

    let daemon = Daemon::start(&home, &fixture("config.toml"));
    assert_eq!(daemon.post(&fixture("later.jsonl"))["rejected"], 0);
    // The detector is free to change, and the estimates are not.
    let mut after = json_lines(&fixture("after.jsonl"));
    after.iter_mut().for_each(|line| {
        line.as_object_mut().unwrap().retain(|key, _| !key.contains("alarm") && !key.contains("breaks"))
    });
    assert_figures(&daemon, &after);
    let rises = |series: &str| {
        let breaks = json_lines(&daemon.get(&format!("/api/v1/events?kind=es_break&series={series}")));
        breaks.iter().filter(|event| event["direction"] == "up" && event["level"] == 0.9).count()
    };
    assert_eq!(["CALM", "TICKS", "EARLY", "LATE"].map(rises), [1; 4], "each change has one alarm, old or new");
    assert_eq!(daemon.metric("records_rejected_total{reason=\"bad_print\"}"), Some(1.0), "the held price was refuted");

    let mut kept = read_folder(&home.folder().join("state/format-1"));
    kept.remove("lock");
    assert!(kept == read_folder(&own_file(FIXTURE).join(how)), "the old state is kept as it was");
}

#[test]
fn format_1_opens_whole_after_a_stop() {
    opens_whole_and_carries_on("stopped");
}

#[test]
fn format_1_opens_whole_after_a_kill() {
    opens_whole_and_carries_on("killed");
}

#[test]
fn a_series_of_format_1_is_read_from_the_bytes_that_a_state_topic_has() {
    let snapshot = fs::read(own_file(FIXTURE).join("stopped/snapshot-000000000002")).unwrap();
    let all: Vec<_> =
        frames(&snapshot)[1..].iter().map(|frame| format1::decode_series(&frame[20..]).unwrap()).collect();
    for expected in json_lines(&fixture("before.jsonl")) {
        assert_eq!(
            all.iter().find(|facts| facts.name == expected["series"].as_str().unwrap()).unwrap().count,
            expected["/observations"]
        );
    }
}

#[test]
fn an_upgrade_that_fails_or_is_interrupted_loses_nothing() {
    let (home, config) = (old_home("killed"), own_file(FIXTURE).join("config.toml").display().to_string());
    assert_holds(&refusal(&home, &[]), &["--discard-history"]);
    // A directory in the way of a new file stops the upgrade at that step.
    for draft in ["draft-format", "draft-log", "draft-journal-index", "draft-snapshot"] {
        fs::create_dir(home.path(&format!("state/{draft}"))).unwrap();
        fails(&["run", "--listen", "127.0.0.1:0", "--config", &config, "--state-dir", &home.path("state")]);
        fs::remove_dir(home.path(&format!("state/{draft}"))).unwrap();
    }
    let mut daemon = Daemon::start(&home, &fixture("config.toml"));
    assert_eq!(daemon.metric("records_total"), Some(2331.0));
    daemon.child.kill().unwrap();
    drop(daemon);
    edit_file(state_files(&home, "snapshot").last().unwrap(), Vec::clear);
    assert_eq!(Daemon::start(&home, &fixture("config.toml")).metric("records_total"), Some(2331.0));
}

#[test]
fn an_old_event_gives_its_facts_whatever_else_it_holds_and_one_that_lacks_them_is_named() {
    let upgrade = |old: &str, new: &str| {
        let (home, journal) = (old_home("stopped"), fixture("stopped/events-000000000000"));
        assert!(journal.contains(old));
        home.write("state/events-000000000000", journal.replace(old, new));
        let daemon = Daemon::start(&home, &fixture("config.toml"));
        (daemon.json("/api/v1/books/BOOK")["limits"][0]["breach_id"].clone(), daemon.log())
    };
    assert!(upgrade("\"value\":", "\"value\":null,\"was\":").0.is_string());
    assert_holds(&upgrade("voided_time", "voided_tim").1, &["events-000000000000", "missing field `voided_time`"]);
}

#[test]
fn damage_to_format_1_is_refused_too() {
    let home = old_home("stopped");
    edit_file(&state_files(&home, "snapshot")[1], Vec::clear);
    edit_file(&state_files(&home, "log")[0], Vec::clear);
    assert_holds(&refusal(&home, &[]), &["log-000000000001 is empty"]);
    let home = old_home("stopped");
    edit_file(&state_files(&home, "events")[0], |bytes| bytes[100..200].fill(0));
    assert_holds(&refusal(&home, &[]), &["events-000000000000"]);
}

/// Stands in for a new detector by changing the budget in the log, so that replaying it finds breaks at other times.
#[test]
fn after_a_kill_and_a_change_of_detector_each_change_has_one_alarm_and_that_one_is_open() {
    let history = History::new(12, 700, |series, day| if day < 600 { 1.0 } else { 1.8 + 0.3 * series as f64 });
    let config = |budget: f64| format!("[defaults]\nbudget = {budget:?}\nfall_budget = 5e8\nclear_after = 5000");
    let rises = |daemon: &Daemon| json_lines(&daemon.get("/api/v1/events?kind=es_break"));
    let mut counts = Vec::new();
    for (old, new) in [(5000.0f64, 1e5f64), (1e5, 5000.0)] {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, &config(old));
        daemon.post(&history.0[..12 * 660].concat());
        let published = rises(&daemon);
        drop(daemon);
        edit_file(&state_files(&home, "log")[0], |bytes| {
            let mut frames = frames(bytes);
            let at = |bytes: &[u8]| bytes.windows(8).position(|word| word == old.to_be_bytes());
            edit_frame(frames.iter_mut().find(|frame| at(frame).is_some()).unwrap(), |entry| {
                let at = at(entry).unwrap();
                entry[at..at + 8].copy_from_slice(&new.to_be_bytes());
            });
            *bytes = frames.concat();
        });
        drop(Daemon::start(&home, &config(new)));
        let daemon = Daemon::start(&home, &config(new));
        counts.push((published.len(), rises(&daemon).len()));
        daemon.post(&history.0[12 * 660..].concat());
        let all = rises(&daemon);
        assert_eq!(all[..published.len()], published);
        // The first detector may itself have found two changes in a series.
        let has_one = |rise: &&Value| published.iter().filter(|other| other["series"] == rise["series"]).count() < 2;
        for rise in all.iter().filter(has_one) {
            let level = &daemon.json(&format!("/api/v1/series/{}", rise["series"].as_str().unwrap()))["levels"][0];
            assert_eq!((&level["alarm"]["id"], &level["breaks_up"]), (&rise["id"], &json!(1)), "{rise} and {level}");
        }
    }
    let [(eager, kept), (wary, found)] = counts[..] else { unreachable!() };
    assert!(0 < wary && wary < eager, "the two detectors must differ: {counts:?}");
    assert_eq!((kept, found), (eager, eager), "nothing is repeated, and nothing is hidden");
}
