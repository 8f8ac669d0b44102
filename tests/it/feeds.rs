//! Followed files and the warm start.

use std::{
    fs,
    io::Write,
    process::Command,
    time::{Duration, SystemTime},
};

use crate::support::*;

fn append(path: &str, text: &str) {
    fs::File::options().create(true).append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn a_followed_file_outlives_half_lines_rotation_truncation_and_crashes() {
    let (history, home) = (History::with_breaks(1, 900), Scratch::new());
    let rows: Vec<String> =
        json_lines(&history.text()).iter().map(|record| format!("{},{}\n", record["time"], record["return"])).collect();
    let (path, config) = (home.path("feed.csv"), "[[follow]]\nname = 'S0'\npath = 'feed.csv'");
    let fresh = |range: std::ops::Range<usize>| "time,return\n".to_owned() + &rows[range].concat();
    let daemon = Daemon::start(&home, config);
    daemon.await_metric("source_up{source=\"S0\"}", 0);

    append(&path, &(fresh(0..100) + &rows[100][..16]));
    daemon.await_metric("records_total", 100);
    append(&path, &(rows[100][16..].to_owned() + &rows[101..200].concat()));
    daemon.await_metric("records_total", 200);
    fs::rename(&path, home.path("feed.1")).unwrap();
    append(&home.path("feed.1"), &rows[200..250].concat());
    append(&path, &fresh(250..300));
    daemon.await_metric("records_total", 300);
    fs::write(&path, fresh(300..500)).unwrap();
    daemon.await_metric("records_total", 500);

    drop(daemon);
    append(&path, &rows[500..700].concat());
    fs::rename(&path, home.path("feed.2")).unwrap();
    append(&path, &fresh(700..900));
    let daemon = Daemon::start(&home, config);
    daemon.await_metric("records_total", 900);
    assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), &history);
    assert!(!daemon.log().contains("skipped") && daemon.gaps("S0").is_empty());
}

const FOLLOWED: &str = "[[follow]]\nname = 'desk'\npath = 'desk1.jsonl'";

/// A daemon that has read the first 100 lines of the followed file, and that file's path.
fn following(home: &Scratch, history: &History) -> (Daemon, String) {
    let path = home.write("desk1.jsonl", history.0[..100].concat());
    let daemon = Daemon::start(home, FOLLOWED);
    daemon.await_metric("records_total", 100);
    (daemon, path)
}

/// Runs `change` while the daemon is down, or else frozen.
fn unseen_by(daemon: &mut Daemon, home: &Scratch, is_down: bool, change: impl FnOnce()) {
    if is_down {
        assert!(daemon.stop().success());
        change();
        *daemon = Daemon::start(home, FOLLOWED);
    } else {
        daemon.signal("STOP");
        change();
        daemon.signal("CONT");
    }
}

/// Adds the lines, and does what logrotate does: each older file's number goes up, and the newest is renamed, or copied and truncated.
fn rotate_after(lines: &[String], home: &Scratch, by_copying: bool) {
    append(&home.path("desk1.jsonl"), &lines.concat());
    let numbered = |number: usize| home.path(&format!("desk1.jsonl.{number}"));
    (1..12).rev().for_each(|number| _ = fs::rename(numbered(number), numbered(number + 1)));
    if by_copying {
        fs::copy(home.path("desk1.jsonl"), numbered(1)).unwrap();
    } else {
        fs::rename(home.path("desk1.jsonl"), numbered(1)).unwrap();
    }
    home.write("desk1.jsonl", "");
}

#[test]
fn every_file_that_was_rotated_meanwhile_is_read_in_order() {
    for (by_copying, is_down) in [(false, true), (true, true), (false, false), (true, false)] {
        let (history, home) = (History::with_breaks(1, 900), Scratch::new());
        rotate_after(&["{\"series\":\"older\",\"return\":0.1}\n".into()], &home, by_copying);
        let (mut daemon, path) = following(&home, &history);
        unseen_by(&mut daemon, &home, is_down, || {
            for lines in history.0[100..].chunks(200) {
                rotate_after(lines, &home, by_copying);
            }
            home.write("desk2.jsonl.1", "{\"series\":\"another desk\",\"return\":0.1}\n");
        });
        daemon.await_metric("records_total", 900);
        append(&path, "the end\n");
        daemon.await_metric("records_rejected_total{reason=\"malformed\"}", 1);
        assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), &history);
        assert_eq!(daemon.gaps("desk"), []);
    }
}

#[test]
fn a_file_that_was_rotated_out_of_reach_is_a_gap_once() {
    let (history, home) = (History::with_breaks(1, 300), Scratch::new());
    let (mut daemon, path) = following(&home, &history);
    assert!(daemon.stop().success());
    rotate_after(&history.0[100..200], &home, false);
    fs::remove_file(home.path("desk1.jsonl.1")).unwrap();
    append(&path, &history.0[200..].concat());
    let mut daemon = Daemon::start(&home, FOLLOWED);
    daemon.await_metric("records_total", 200);
    daemon.await_log("read up to line 100 has been moved away");
    assert_eq!(daemon.gaps("desk"), [("replaced", 1)]);
    assert!(daemon.metric("source_last_gap_timestamp_seconds{source=\"desk\",reason=\"replaced\"}") > Some(1e9));
    assert!(daemon.stop().success());
    let daemon = Daemon::start(&home, FOLLOWED);
    daemon.await_metric("source_up{source=\"desk\"}", 1);
    assert_eq!(daemon.gaps("desk"), []);
}

#[test]
fn a_missing_file_stays_down_until_it_returns() {
    let (history, home) = (History::with_breaks(1, 200), Scratch::new());
    let (mut daemon, path) = following(&home, &history);
    assert!(daemon.stop().success());
    append(&path, &history.0[100..].concat());
    fs::rename(&path, home.path("desk1.jsonl.1")).unwrap();
    let daemon = Daemon::start(&home, FOLLOWED);
    daemon.await_metric("records_total", 200);
    assert_eq!(daemon.metric("source_up{source=\"desk\"}"), Some(0.0));
    home.write("desk1.jsonl", "");
    daemon.await_metric("source_up{source=\"desk\"}", 1);
}

#[test]
fn a_file_that_has_turned_unreadable_is_down_until_its_next_record() {
    let (history, home) = (History::with_breaks(1, 101), Scratch::new());
    let (daemon, path) = following(&home, &history);
    for (lines, rejected, up) in [(99, 99, 1.0), (1, 100, 0.0)] {
        append(&path, &"{\n".repeat(lines));
        daemon.await_metric("records_rejected_total{reason=\"malformed\"}", rejected);
        assert_eq!(daemon.metric("source_up{source=\"desk\"}"), Some(up));
    }
    append(&path, &history.0[100]);
    daemon.await_metric("source_up{source=\"desk\"}", 1);
}

#[test]
fn rotated_files_that_are_intact_are_read_and_any_that_may_be_lost_are_a_gap() {
    // Whether the daemon is down, what becomes of the files 3 (which it was reading), 2 and 1, its records and its gaps.
    let cases = [
        (true, ["keep", "keep", "gzip"], 300, 1),
        (true, ["keep", "gzip", "keep"], 300, 1),
        (false, ["gzip", "keep", "keep"], 400, 0),
        (false, ["gzip", "gzip", "keep"], 300, 1),
        (false, ["remove", "remove", "keep"], 300, 1),
    ];
    for (is_down, fates, records, gaps) in cases {
        let (history, home) = (History::with_breaks(1, 400), Scratch::new());
        let (mut daemon, path) = following(&home, &history);
        unseen_by(&mut daemon, &home, is_down, || {
            [&[], &history.0[100..200], &history.0[200..300]]
                .iter()
                .for_each(|lines| rotate_after(lines, &home, false));
            append(&path, &history.0[300..].concat());
            for (number, fate) in [3, 2, 1].into_iter().zip(fates) {
                let rotated = format!("{path}.{number}");
                let time = SystemTime::now() - Duration::from_secs(60 * number);
                fs::File::open(&rotated).unwrap().set_modified(time).unwrap();
                match fate {
                    "gzip" => assert!(Command::new("gzip").arg(rotated).status().unwrap().success()),
                    "remove" => fs::remove_file(rotated).unwrap(),
                    _ => {}
                }
            }
        });
        daemon.await_metric("records_total", records);
        assert_eq!(daemon.gaps("desk").iter().map(|gap| gap.1).sum::<usize>(), gaps, "{fates:?}");
        until("the gap's event", || daemon.events().iter().filter(|it| it["cause"] == "records_lost").count() == gaps);
    }
}

#[test]
fn history_warms_up_without_a_word_and_its_overlap_counts_once() {
    let (history, home) = (History::with_breaks(2, 900), Scratch::new());
    home.write("past.jsonl", history.0[..1700].concat());
    let config = "[[history]]\nfiles = ['past.jsonl']";
    let daemon = Daemon::start(&home, config);
    assert!(daemon.events().is_empty() && daemon.metric("break_active{series=\"S0\",level=\"0.975\"}") == Some(0.0));
    assert_eq!(daemon.post(&history.0[1600..].concat())["accepted"], 100);
    drop(daemon);
    assert_same_estimates(Daemon::start(&home, config).json("/api/v1/series").as_array().unwrap(), &history);
}

#[test]
fn one_clients_bad_lines_do_not_bring_the_tcp_port_down() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    daemon.send_over_tcp(&"{\"symbol\":\"A\"}\n".repeat(120));
    daemon.await_metric("source_records_total{source=\"tcp\"}", 120);
    assert_eq!(daemon.metric("source_up{source=\"tcp\"}"), Some(1.0));
}
