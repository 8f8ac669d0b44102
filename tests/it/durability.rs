//! State through crashes, damage and a full disk.

use std::{fs, process::Command, time::Duration};

use rand::RngExt;

use crate::support::*;

fn assert_whole(daemon: &Daemon, history: &History) {
    assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), history);
    let expected = history.replayed_events();
    until("the events", || daemon.events().len() >= expected.len());
    assert_eq!(daemon.events(), expected);
    assert_eq!(daemon.metric("records_total"), Some(history.0.len() as f64));
}

/// The state's files of one kind, oldest first.
fn files(home: &Scratch, prefix: &str) -> Vec<String> {
    let names =
        home.folder().join("state").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut paths: Vec<_> =
        names.filter(|name| name.starts_with(prefix)).map(|name| home.path(&format!("state/{name}"))).collect();
    paths.sort();
    paths
}

fn edit(path: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn refusal(home: &Scratch) -> String {
    fails(&["run", "--listen", "127.0.0.1:0", "--state-dir", &home.path("state")])
}

#[test]
fn a_hundred_kills_under_load_change_nothing() {
    let scale = |series: usize, day: usize| [1.0, 4.0][(day + 37 * series) / 700 % 2];
    let (history, home) = (History::new(40, 6000, scale), Scratch::new());
    let bodies: Vec<String> = history.0.chunks(200).map(<[String]>::concat).collect();
    let (mut random, mut next) = (tailwatch::sim::generator(6), 0);
    let post = |url: &str, index: usize| {
        let answer = request(
            "POST",
            &format!("{url}/api/v1/ticks"),
            &[("idempotency-key", &index.to_string())],
            bodies[index].as_bytes(),
        );
        answer.inspect(|answer| assert_holds(answer.body(), &["\"accepted\":200"])).is_some()
    };
    for round in 1..=110 {
        let mut daemon = Daemon::start(&home, "");
        let (url, end) = (daemon.url.clone(), bodies.len() * round / 111);
        let (lead, delay) = (random.random_range(2..8), Duration::from_micros(random.random_range(0..4000)));
        while next + lead < end {
            assert!(post(&url, next));
            next += 1;
        }
        std::thread::scope(|scope| {
            scope.spawn(|| {
                // Every tenth is killed during the snapshot that a stop writes.
                if round % 10 == 0 {
                    daemon.signal("TERM");
                }
                std::thread::sleep(delay * if round % 10 == 0 { 10 } else { 1 });
                daemon.child.kill().unwrap();
            });
            while next < end && post(&url, next) {
                next += 1;
            }
        });
    }
    let daemon = Daemon::start(&home, "");
    assert!((next - 3..bodies.len()).all(|index| post(&daemon.url, index)));
    assert_eq!(daemon.call("POST", "/api/v1/ticks", &[("idempotency-key", "5")], &bodies[6]).0, 422);
    assert_whole(&daemon, &history);
}

/// A state with two snapshots, and three entries in the log after them.
fn crashed_state(history: &History) -> Scratch {
    let home = Scratch::new();
    for (index, third) in history.0.chunks(history.0.len() / 3).enumerate() {
        let mut daemon = Daemon::start(&home, "");
        third.chunks(third.len() / 3).for_each(|chunk| _ = daemon.post(&chunk.concat()));
        assert!(index == 2 || daemon.stop().success());
    }
    assert_eq!((files(&home, "snapshot").len(), files(&home, "log").len()), (2, 2), "older files are removed");
    home
}

#[test]
fn a_torn_tail_a_torn_journal_and_a_damaged_snapshot_lose_nothing() {
    let history = History::with_breaks(3, 900);
    let home = crashed_state(&history);
    edit(&files(&home, "log")[1], |bytes| bytes.extend(bytes[..500].to_vec()));
    edit(&files(&home, "events")[0], |bytes| bytes.truncate(bytes.len() - 700));
    edit(&files(&home, "snapshot")[1], |bytes| bytes[9000] ^= 1);
    let daemon = Daemon::start(&home, "");
    assert_whole(&daemon, &history);
    assert_holds(&daemon.log(), &["snapshot is unusable", "cut off"]);
    drop(daemon);
    assert_whole(&Daemon::start(&home, ""), &history);
}

#[test]
fn damage_that_would_lose_data_stops_the_start_with_a_remedy() {
    let history = History::with_breaks(3, 900);
    let damages: [&dyn Fn(&Scratch); 4] = [
        &|home| edit(&files(home, "log")[1], |bytes| bytes[100] ^= 1),
        &|home| fs::remove_file(&files(home, "log")[1]).unwrap(),
        &|home| files(home, "snapshot").iter().for_each(|path| edit(path, |bytes| bytes.truncate(bytes.len() - 1))),
        &|home| files(home, "snapshot").iter().for_each(|path| fs::remove_file(path).unwrap()),
    ];
    for damage in damages {
        let home = crashed_state(&history);
        damage(&home);
        assert_holds(&refusal(&home), &["restore the directory from a backup"]);
    }
}

#[test]
fn a_directory_in_use_or_from_a_newer_version_is_refused() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    assert_holds(&refusal(&home), &["locked by another tailwatch"]);
    drop(daemon);
    home.write("state/format", "3\n");
    assert_holds(&refusal(&home), &["format 3", "newer version"]);
}

/// A limit on file size makes writes fail as a full disk does, and needs no privilege.
#[test]
fn a_full_disk_refuses_writes_and_holds_streams_until_there_is_room() {
    let Some(prlimit) = program("prlimit") else { return };
    let (history, home) = (History::with_breaks(3, 1800), Scratch::new());
    let daemon = Daemon::start(&home, "");
    let limit = |size: &str| {
        assert!(
            Command::new(&prlimit).args([&format!("--pid={}", daemon.child.id()), size]).status().unwrap().success()
        )
    };
    daemon.post(&history.0[..2000].concat());
    limit("--fsize=70000:");
    assert_eq!(daemon.call("POST", "/api/v1/ticks", &[], &history.0[2000..].concat()).0, 503);
    assert_eq!((daemon.call("GET", "/-/ready", &[], "").0, daemon.metric("state_writable")), (503, Some(0.0)));
    daemon.send_over_tcp(&history.0[2000..2500].concat());
    daemon.await_metric("source_records_total{source=\"tcp\"}", 500);
    assert_eq!(daemon.metric("records_total"), Some(2000.0));

    limit("--fsize=unlimited:");
    daemon.await_metric("records_total", 2500);
    daemon.get("/-/ready");
    daemon.post(&history.0[2500..].concat());
    drop(daemon);
    assert_whole(&Daemon::start(&home, ""), &history);
}

/// The fixture has a snapshot and a log, with every kind of input, an open alarm, an open bar and a book.
#[test]
fn state_of_format_1_opens_whole() {
    let home = Scratch::new();
    fs::create_dir(home.path("state")).unwrap();
    for entry in own_file("tests/fixtures/state-1/state").read_dir().unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), home.folder().join("state").join(entry.file_name())).unwrap();
    }
    let daemon = Daemon::start(&home, &own_text("tests/fixtures/state-1/config.toml"));
    for expected in json_lines(&own_text("tests/fixtures/state-1/expected.jsonl")) {
        let found = daemon.json(&format!("/api/v1/series/{}", expected["series"].as_str().unwrap()));
        expected.as_object().unwrap().iter().filter(|(pointer, _)| pointer.starts_with('/')).for_each(
            |(pointer, value)| {
                assert_eq!(found.pointer(pointer), Some(value), "{pointer} of {found}");
            },
        );
    }
    assert!(daemon.get("/api/v1/events").starts_with(&own_text("tests/fixtures/state-1/state/events-000000000000")));
    assert_eq!(daemon.call("POST", "/api/v1/ticks", &[("idempotency-key", "first")], "x").0, 422);
}
