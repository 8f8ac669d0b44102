//! State through crashes, damage and a full disk.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::MetadataExt,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use rand::RngExt;

use crate::support::*;

fn assert_whole(daemon: &Daemon, history: &History) {
    assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), history);
    let expected = history.replayed_events();
    until("the events", || daemon.events().len() >= expected.len());
    assert_eq!(daemon.events(), expected);
    assert_eq!(daemon.metric("records_total"), Some(history.0.len() as f64));
}

/// What a start says that must be refused, and must change nothing.
#[track_caller]
pub fn refusal(home: &Scratch, options: &[&str]) -> String {
    let state = home.path("state");
    let files = || {
        let mut files = read_folder(state.as_ref());
        files.retain(|name, _| name != "lock" && name != "replaying");
        files
    };
    let before = files();
    let listen: &[&str] = if options.contains(&"--listen") { &[] } else { &["--listen", "127.0.0.1:0"] };
    let said = fails(&[&["run", "--state-dir", &state], listen, options].concat());
    assert!(files() == before, "a start that failed has changed the state: {said}");
    said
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

/// A table of one series, in which every second price is a shock.
fn jumping_prices(rows: usize) -> String {
    let row = |row: usize| format!("X,{},{}\n", 1_000_000_000 + row, [1, 1, 9, 9][row % 4]);
    (0..rows).map(row).fold("series,time,price\n".to_owned(), |table, row| table + &row)
}

/// A state with two snapshots, and three entries in the log after them.
fn crashed_state(history: &History) -> Scratch {
    let home = Scratch::new();
    for (index, third) in history.0.chunks(history.0.len() / 3).enumerate() {
        let mut daemon = Daemon::start(&home, "");
        third.chunks(third.len() / 3).for_each(|chunk| _ = daemon.post(&chunk.concat()));
        assert!(index == 2 || daemon.stop().success());
    }
    assert_eq!(
        (state_files(&home, "snapshot").len(), state_files(&home, "log").len()),
        (2, 2),
        "older files are removed"
    );
    home
}

#[test]
fn a_torn_tail_a_torn_journal_and_a_damaged_snapshot_lose_nothing() {
    let history = History::with_breaks(3, 900);
    let home = crashed_state(&history);
    edit_file(&state_files(&home, "log")[1], |bytes| bytes.extend(&frames(bytes)[1][..500]));
    edit_file(&state_files(&home, "events")[0], |bytes| bytes.truncate(bytes.len() - 700));
    edit_file(&state_files(&home, "snapshot")[1], |bytes| bytes[9000] ^= 1);
    let daemon = Daemon::start(&home, "");
    assert_whole(&daemon, &history);
    assert_holds(&daemon.log(), &["snapshot is unusable", "cut off", "written again from the log"]);
    drop(daemon);
    assert_whole(&Daemon::start(&home, ""), &history);
}

#[test]
fn damage_that_would_lose_input_stops_the_start_until_the_loss_is_accepted() {
    let history = History::with_breaks(3, 900);
    let sound = read_folder(&crashed_state(&history).folder().join("state"));
    let log = |home: &Scratch, index: usize| state_files(home, "log")[index].clone();
    let drop_last_entry = |bytes: &mut Vec<u8>| bytes.truncate(bytes.len() - frames(bytes).pop().unwrap().len());
    let spoil_newest_snapshot = |home: &Scratch| edit_file(&state_files(home, "snapshot")[1], Vec::clear);
    // Each comes with what the refusal says, and with the number of records that are left.
    type Damage<'a> = &'a dyn Fn(&Scratch);
    let damages: [(Damage, &str, usize); 8] = [
        (&|home| edit_file(&log(home, 1), |bytes| bytes[200] ^= 1), "the log is damaged at byte", 1800),
        (&|home| edit_file(&log(home, 1), Vec::clear), "log-000000000002 is empty", 1800),
        (&|home| edit_file(&log(home, 1), drop_last_entry), "input was acknowledged up to", 2400),
        (&|home| edit_file(&log(home, 1), |bytes| *bytes.last_mut().unwrap() ^= 1), "acknowledged up to", 2400),
        (&|home| fs::remove_file(log(home, 1)).unwrap(), "log-000000000002 is missing", 1800),
        (&|home| fs::remove_file(home.path("state/committed")).unwrap(), "may have lost its end", 2700),
        (
            &|home| (spoil_newest_snapshot(home), edit_file(&log(home, 0), Vec::clear)).1,
            "log-000000000001 is empty",
            1800,
        ),
        (&|home| (spoil_newest_snapshot(home), edit_file(&log(home, 0), drop_last_entry)).1, "once went on to", 2400),
    ];
    for (damage, cause, left) in damages {
        let home = home_with(&sound);
        damage(&home);
        assert_holds(&refusal(&home, &[]), &[cause, "restore the directory from a backup", "--accept-loss"]);
        let daemon = Daemon::spawn(Daemon::command(&home, "").arg("--accept-loss"));
        assert_holds(&daemon.log(), &["a loss of state was accepted", cause]);
        until("the loss to be journalled", || daemon.events().iter().any(|event| event["cause"] == "state_lost"));
        drop(daemon);
        assert_eq!(Daemon::start(&home, "").metric("records_total"), Some(left as f64), "{cause}");
    }
    let home = home_with(&sound);
    state_files(&home, "snapshot").iter().for_each(|path| edit_file(path, |bytes| _ = bytes.pop()));
    assert_holds(&refusal(&home, &["--accept-loss"]), &["no snapshot in it can be read"]);
    state_files(&home, "snapshot").iter().for_each(|path| fs::remove_file(path).unwrap());
    assert_holds(&refusal(&home, &[]), &["no snapshot in it can be read"]);
}

#[test]
fn a_journal_that_has_lost_events_stops_the_start_until_the_loss_is_accepted() {
    let home = Scratch::new();
    let mut daemon = Daemon::start(&home, "");
    daemon.post(&jumping_prices(6000));
    let count = daemon.events().len();
    assert!(daemon.stop().success());
    let sound = read_folder(&home.folder().join("state"));
    assert_eq!(state_files(&home, "events").len(), 2, "one file is full, and one is being written");
    let change_a_digit = |bytes: &mut Vec<u8>| {
        let digit = bytes.iter().rposition(|&byte| byte == b'0').unwrap();
        bytes[digit] = b'1';
    };
    let damages: [&dyn Fn(&str); 4] = [
        &|path| fs::remove_file(path).unwrap(),
        &|path| edit_file(path, |bytes| bytes[1000..3000].fill(0)),
        &|path| edit_file(path, |bytes| bytes.truncate(bytes.len() - 700)),
        &|path| edit_file(path, change_a_digit),
    ];
    for (index, damage) in [0, 1].into_iter().flat_map(|index| damages.map(|damage| (index, damage))) {
        let home = home_with(&sound);
        let path = &state_files(&home, "events")[index];
        damage(path);
        assert_holds(&refusal(&home, &[]), &[path.rsplit('/').next().unwrap(), "--accept-loss"]);
        drop(Daemon::spawn(Daemon::command(&home, "").arg("--accept-loss")));
        let daemon = Daemon::start(&home, "");
        daemon.call("DELETE", "/api/v1/series/X", &[], "");
        assert_holds(&daemon.get(&format!("/api/v1/events?cursor={count}")), &["series_removed"]);
        assert!(daemon.events().len() > 100, "what is sound of the journal stays");
    }
}

#[test]
fn a_start_that_fails_changes_nothing() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[defaults]\nbar = '5m'");
    daemon.post(&History::with_breaks(1, 300).text());
    drop(daemon);
    edit_file(&state_files(&home, "log")[0], |bytes| bytes.extend(b"torn"));
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    for option in ["--listen", "--tcp"] {
        assert_holds(&refusal(&home, &[option, &busy.local_addr().unwrap().to_string()]), &["cannot listen on"]);
    }
    home.write("untimed.csv", "series,price\nA,1\nA,2\n");
    let config = home.write("other.toml", "[[history]]\nfiles = ['untimed.csv']");
    assert_holds(&refusal(&home, &["--config", &config]), &["time"]);
}

#[test]
fn a_config_that_would_discard_history_is_refused_until_that_is_confirmed() {
    let (home, book) = (Scratch::new(), "[[book]]\nname = 'BOOK'\npositions = { X = 1 }\n");
    let config = format!("[defaults]\nbar = '5m'\n{book}");
    let daemon = Daemon::start(&home, &config);
    let rows = (0..300).map(|bar| format!("X,{},{}\n", 1_000_000_200 + 300 * bar, 100 + bar % 7));
    daemon.post(&format!("series,time,price\n{}", rows.collect::<String>()));
    daemon.call("PUT", "/api/v1/books/BOOK/positions", &[], r#"{"X": 5}"#);
    let faults = [
        (format!("[defaults]\nbar = '1m'\n{book}"), "returns of \\\"X\\\""),
        ("[defaults]\nbar = '5m'".to_owned(), "set through the API"),
        (format!("{config}[[book]]\nname = 'X'\npositions = {{ Y = 1 }}"), "a book would take"),
    ];
    for (other, lost) in &faults {
        home.write("config.toml", other);
        daemon.signal("HUP");
        daemon.await_log(lost);
    }
    assert_eq!(daemon.metric("config_last_reload_successful"), Some(0.0));
    drop(daemon);
    assert_holds(&refusal(&home, &[]), &["--config", "--discard-history"]);
    for (other, lost) in &faults {
        let said = refusal(&home, &["--config", &home.write("other.toml", other)]);
        assert_holds(&said, &[&lost.replace('\\', ""), "--discard-history"]);
    }
    let daemon = Daemon::start(&home, &config);
    assert!(daemon.json("/api/v1/series/X")["observations"].as_u64() >= Some(298));
    assert_eq!(daemon.json("/api/v1/books/BOOK")["holdings"][0]["amount"], 5.0);
    drop(daemon);
    let daemon = Daemon::spawn(Daemon::command(&home, &faults[0].0).arg("--discard-history"));
    assert_eq!(daemon.json("/api/v1/series/X")["observations"], 0);
}

/// No input is known to crash the engine, so the stored settings of one series are left without a level.
#[test]
fn an_input_that_crashes_the_engine_does_not_crash_every_start() {
    let config = "[[series]]\nmatch = 'WX'\nlevels = [0.9]";
    for was_acknowledged in [false, true] {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, config);
        daemon.post(&History::with_breaks(1, 300).text());
        let before_the_input = fs::read(home.path("state/committed")).unwrap();
        let (key, body) = ([("idempotency-key", "k")], "series,return\nWX,0.1\nYZ,0.1\n");
        daemon.call("POST", "/api/v1/ticks", &key, body);
        drop(daemon);
        edit_file(&state_files(&home, "log")[0], |bytes| {
            let mut frames = frames(bytes);
            edit_frame(&mut frames[1], |config| {
                // In MessagePack, 0x91 begins a list of one and 0x90 is an empty list.
                let levels = config.windows(7).position(|bytes| bytes == b"levels\x91").unwrap() + 6;
                config.splice(levels..levels + 10, [0x90]);
            });
            // Nine bytes are put back, so that later entries stay where they were.
            edit_frame(&mut frames[1], |config| config.extend([0; 9]));
            *bytes = frames.concat();
        });
        if !was_acknowledged {
            home.write("state/committed", before_the_input);
        }
        let mut start = Daemon::command(&home, config);
        (0..2).for_each(|_| assert_eq!(start.output().unwrap().status.code(), Some(70)));
        if was_acknowledged {
            assert_holds(&refusal(&home, &[]), &["died while applying the input at byte", "--accept-loss"]);
            start.arg("--accept-loss");
        }
        let daemon = Daemon::spawn(&mut start);
        assert_eq!((daemon.metric("records_total"), daemon.metric("inputs_set_aside")), (Some(300.0), Some(1.0)));
        assert_holds(&daemon.call("POST", "/api/v1/ticks", &key, body).1, &["\"accepted\":0,\"rejected\":2"]);
        assert_eq!(state_files(&home, "set-aside").len(), 1);
        drop(daemon);
        assert_eq!(Daemon::start(&home, config).metric("inputs_set_aside"), Some(0.0));
    }
}

#[test]
fn a_flood_of_events_from_one_request_is_bounded_and_says_so() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    daemon.post(&(jumping_prices(220_000) + "Y,1000080000,100\nY,1000166400,1\n"));
    let after_the_limit = |daemon: &Daemon| json_lines(&daemon.get("/api/v1/events?cursor=100000"));
    let last = after_the_limit(&daemon);
    assert!(last.len() < 10, "{} events are past the limit", last.len());
    assert!(last.iter().any(|event| event["series"] == "X" && event["cause"] == "too_many_events"));
    assert!(last.iter().any(|event| event["series"] == "Y" && event["event"] == "tail_shock"), "no series is hidden");
    drop(daemon);
    assert_eq!(after_the_limit(&Daemon::start(&home, ""))[..last.len()], last);
}

#[test]
fn a_backup_taken_under_load_restores_to_a_state_that_the_daemon_once_had() {
    let scale = |series: usize, day: usize| [1.0, 4.0][(day + 37 * series) / 400 % 2];
    let (history, home) = (History::new(10, 1500, scale), Scratch::new());
    let bodies: Vec<String> = history.0.chunks(100).map(<[String]>::concat).collect();
    let post = |daemon: &Daemon, index: usize| {
        assert_eq!(
            daemon.call("POST", "/api/v1/ticks", &[("idempotency-key", &index.to_string())], &bodies[index]).0,
            200
        );
    };
    let (copies, posted) = ([(); 3].map(|()| Scratch::new()), AtomicUsize::new(0));
    let mut acknowledged = Vec::new();
    std::thread::scope(|scope| {
        // The restarts write snapshots, and remove old ones, while the copies are taken.
        scope.spawn(|| {
            for part in 0..5 {
                let mut daemon = Daemon::start(&home, "");
                for index in 30 * part..30 * (part + 1) {
                    post(&daemon, index);
                    posted.store(index + 1, SeqCst);
                }
                assert!(daemon.stop().success());
            }
        });
        for (copy, after) in copies.iter().zip([10, 58, 100]) {
            acknowledged.push(eventually("input", || Some(posted.load(SeqCst)).filter(|&count| count >= after)));
            assert_holds(
                &succeeds(&["backup", "--state-dir", &home.path("state"), &copy.path("state")]),
                &["verified"],
            );
        }
    });
    for (copy, acknowledged) in copies.iter().zip(acknowledged) {
        let daemon = Daemon::start(copy, "");
        assert!(daemon.metric("records_total") >= Some(100.0 * acknowledged as f64));
        (acknowledged - 1..bodies.len()).for_each(|index| post(&daemon, index));
        assert_whole(&daemon, &history);
    }
    let back_up = |target: &str| fails(&["backup", "--state-dir", &home.path("state"), target]);
    assert_holds(&back_up(&copies[0].path("state")), &["is not empty"]);
    edit_file(&state_files(&home, "events")[0], Vec::clear);
    assert_holds(&back_up(&home.path("copy")), &["no backup was made", "events-000000000000"]);
}

#[test]
fn only_its_owner_can_read_the_state_whoever_made_the_directory() {
    let home = home_with(&read_folder(&own_file("tests/fixtures/state-1/state")));
    let mut daemon = Daemon::start(&home, &own_text("tests/fixtures/state-1/config.toml"));
    daemon.post(&jumping_prices(6000));
    assert!(daemon.stop().success());
    for entry in home.folder().join("state").read_dir().unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().mode() & 0o077, 0, "{:?}", entry.file_name());
    }
}

#[test]
fn a_directory_in_use_or_from_a_newer_version_is_refused() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    let second = fails(&["run", "--listen", "127.0.0.1:0", "--state-dir", &home.path("state")]);
    assert_holds(&second, &["locked by another tailwatch"]);
    drop(daemon);
    home.write("state/format", "3\n");
    assert_holds(&refusal(&home, &[]), &["format 3", "newer version"]);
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

#[test]
fn a_full_disk_keeps_neither_a_token_from_being_revoked_nor_the_daemon_from_stopping() {
    let Some(prlimit) = program("prlimit") else { return };
    let (home, config) =
        (Scratch::new(), "[server]\nanonymous_writes = true\nanonymous_reads = false\ntoken = 'leaked-token'\n");
    let daemon = Daemon::start(&home, config);
    let limit = [&format!("--pid={}", daemon.child.id()), "--fsize=70000:"];
    assert!(Command::new(prlimit).args(limit).status().unwrap().success());
    let mut connection = std::net::TcpStream::connect(&daemon.tcp).unwrap();
    std::thread::spawn(move || std::io::Write::write_all(&mut connection, TICK.repeat(70_000).as_bytes()));
    let read = |token| daemon.call("GET", "/metrics", &[("authorization", &format!("Bearer {token}"))], "");
    until("the queue to fill", || read("leaked-token").1.contains("tailwatch_queue_fullness_ratio 1\n"));
    home.write("config.toml", config.replace("leaked", "fresh") + "[defaults]\nwindow = 300");
    daemon.signal("HUP");
    daemon.await_log("users and tokens are in force, but not all of the rest");
    assert_eq!([read("leaked-token").0, read("fresh-token").0], [401, 200]);
    daemon.signal("TERM");
    daemon.await_log("draining");
}

#[test]
fn an_idempotency_key_covers_the_query_in_any_order() {
    let home = Scratch::new();
    let post = |query| {
        let path = format!("/api/v1/ticks?{query}");
        Daemon::start(&home, "").call("POST", &path, &[("idempotency-key", "k")], "date,price\n2026-01-05,1\n").0
    };
    assert_eq!(["series=A&kind=price", "kind=price&series=A", "series=B&kind=price"].map(post), [200, 200, 422]);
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
