//! What a group stores, and what its next owner makes of it.

use std::io::Read;

use serde_bytes::ByteBuf;
use serde_json::json;

use super::*;

/// Returns once the state topic has a mark at `offset`, for a topic of one partition.
fn await_checkpoint(topics: &Topics, offset: usize) -> Vec<OwnedMessage> {
    #[derive(serde::Deserialize)]
    struct Mark {
        offset: usize,
    }
    let is_mark = |message: &OwnedMessage| {
        let mark = message.payload().filter(|_| message.key().unwrap().starts_with(b"{\"mark"));
        mark.is_some_and(|mark| rmp_serde::from_slice::<Mark>(mark).unwrap().offset == offset)
    };
    eventually("a checkpoint", || Some(topics.read_all("state")).filter(|state| state.iter().any(is_mark)))
}

fn size(message: &OwnedMessage) -> usize {
    message.key().unwrap_or_default().len() + message.payload().unwrap_or_default().len()
}

/// Without what depends on the clock.
fn figures(daemon: &Daemon) -> BTreeMap<String, Value> {
    let figures =
        |view: Value| (view["series"].to_string(), json!([view["observations"], view["shocks"], view["levels"]]));
    views(&[daemon]).into_iter().map(figures).collect()
}

#[test]
fn a_checkpoint_costs_what_is_new_and_the_next_owner_has_the_same_figures() {
    let (Some(broker), home) = (broker(), Scratch::new()) else { return };
    let topics = Topics::create(&broker, 1, &COMPACTED);
    let config = topics.group_config(QUICK).replace("'1s'", "'200ms'") + "[defaults]\nbar = '5m'\nalso_watch = ['1m']";
    let mut price = 100.0;
    let returns = json_lines(&History::new(1, 15_050, |_, _| 0.1).text());
    let line = |(minute, record): (usize, &Value)| {
        price *= 1.0 + record["return"].as_f64().unwrap();
        json!({ "series": "S0", "time": 1_700_000_040 + 60 * minute, "price": price }).to_string() + "\n"
    };
    let lines: Vec<String> = returns.iter().enumerate().map(line).collect();
    let bytes = |state: Vec<OwnedMessage>| state.iter().map(size).sum::<usize>();
    topics.publish(&lines[..15_000]);
    let first = Daemon::start(&home, &config);
    let before = bytes(await_checkpoint(&topics, 15_000));
    let mut after = before;
    for (round, lines) in lines[15_000..].chunks(10).enumerate() {
        topics.publish(lines);
        after = bytes(await_checkpoint(&topics, 15_010 + 10 * round));
    }
    let whole = topics.read_all("state").iter().map(size).max().unwrap();
    assert!((after - before) / 5 < whole / 10, "{} bytes in five checkpoints, and {whole} whole", after - before);

    let expected = figures(&first);
    drop(first);
    let second = Daemon::start(&home, &config);
    until("the restore", || is_ready(&second));
    assert_eq!((expected.len(), figures(&second), second.metric("records_total")), (2, expected, Some(0.0)));
}

#[test]
fn what_an_operator_does_reaches_the_next_owner_without_a_further_record() {
    let (Some(broker), home, history) = (broker(), Scratch::new(), History::with_breaks(3, 600)) else { return };
    let topics = Topics::create(&broker, 1, &COMPACTED);
    let config = topics.group_config("").replace("'1s'", "'3s'");
    topics.publish(&history.0);
    let mut first = Daemon::start(&home, &config);
    await_checkpoint(&topics, history.0.len());
    let time = json_lines(&history.0[1500])[0]["time"].clone();
    assert_eq!(first.call("POST", &format!("/api/v1/series/S0/void?time={time}"), &[], "").0, 204);
    for name in ["S1", "S2"] {
        assert_eq!(first.call("DELETE", &format!("/api/v1/series/{name}"), &[], "").0, 204);
    }
    topics.publish(&history.0[history.0.len() - 1..]);
    await_observations(&[&first], 599 + 1);
    let expected = figures(&first);
    assert!(first.stop().success());
    let second = Daemon::start(&home, &config);
    until("the restore", || is_ready(&second));
    assert_eq!(figures(&second), expected);
}

fn old_fixture(name: &str) -> Vec<u8> {
    let (file, mut bytes) = (std::fs::File::open(own_file("tests/fixtures/state-topic-1").join(name)), Vec::new());
    flate2::read::GzDecoder::new(file.unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Writes each message that version 0.1.0 stored to the `partitions` of its own partition and key.
fn store_old_state(topics: &Topics, partitions: impl Fn(i32, &str) -> Vec<i32>) {
    let state: Vec<(i32, String, Option<ByteBuf>)> = rmp_serde::from_slice(&old_fixture("state.msgpack.gz")).unwrap();
    let name = &topics.name("state");
    topics.send(state.iter().flat_map(|(own, key, value)| {
        partitions(*own, key).into_iter().map(move |partition| FutureRecord {
            payload: value.as_deref().map(Vec::as_slice),
            ..FutureRecord::to(name).partition(partition).key(key.as_bytes())
        })
    }));
}

#[test]
fn a_deleted_series_that_format_1_had_in_two_partitions_stays_deleted() {
    let (Some(broker), home) = (broker(), Scratch::new()) else { return };
    let topics = Topics::create(&broker, 2, &COMPACTED);
    store_old_state(&topics, |_, key| if key.contains("\"S1\"") { vec![0, 1] } else { Vec::new() });
    let mut daemon = Daemon::start(&home, &topics.group_config(""));
    until("the restore", || is_ready(&daemon));
    assert_eq!(daemon.call("DELETE", "/api/v1/series/S1", &[], "").0, 204);
    assert!(daemon.stop().success());
    let daemon = Daemon::start(&home, &topics.group_config(""));
    until("the restore", || is_ready(&daemon));
    assert_eq!(views(&[&daemon]).len(), 0);
}

/// Version 0.1.0 had the first 3,500 records. One instance stopped, and a second was killed after a checkpoint.
#[test]
fn a_state_topic_of_format_1_opens_whole_and_goes_on() {
    let (Some(broker), home) = (broker(), Scratch::new()) else { return };
    let records = String::from_utf8(old_fixture("records.jsonl.gz")).unwrap();
    let records: Vec<String> = records.split_inclusive('\n').map(str::to_owned).collect();
    let topics = Topics::create(&broker, 2, &COMPACTED);
    store_old_state(&topics, |partition, _| vec![partition]);
    topics.publish(&records[..3500]);

    let mut daemon = Daemon::start(&home, &topics.group_config(""));
    until("the restore", || is_ready(&daemon));
    for old in json_lines(&own_text("tests/fixtures/state-topic-1/expected.jsonl")) {
        let new = daemon.json(&format!("/api/v1/series/{}", old["series"].as_str().unwrap()));
        let of_level = ["var", "es", "breaks_up", "alarm/id", "alarm/time", "backtest/exceptions"]
            .map(|it| format!("/levels/0/{it}"));
        for field in of_level.iter().map(String::as_str).chain(["/observations", "/shocks", "/last_time"]) {
            assert_eq!(new.pointer(field), old.pointer(field), "{field} of {}", old["series"]);
        }
    }
    topics.publish(&records[3500..]);
    await_observations(&[&daemon], records.len());
    assert_eq!((daemon.metric("records_total"), daemon.gaps("kafka")), (Some(2000.0), vec![]));
    assert!(daemon.events().iter().any(|event| event["event"] == "es_break" && event["series"] == "S1"));

    assert!(daemon.stop().success());
    let daemon = Daemon::start(&home, &topics.group_config(""));
    await_observations(&[&daemon], records.len());
    assert_same_estimates(&views(&[&daemon]), &History(records));
}

#[test]
fn a_state_larger_than_a_message_moves_whole() {
    let (Some(broker), home, history) = (broker(), Scratch::new(), History::new(1, 90_000, |_, _| 1.0)) else { return };
    let (topics, records) = (Topics::create(&broker, 1, &COMPACTED), json_lines(&history.text()));
    let lines: Vec<_> =
        records.iter().map(|record| format!("{{\"series\":\"S0\",\"pnl\":{}}}\n", record["return"])).collect();
    let config = topics.group_config("").replace("'1s'", "'1h'") + "[defaults]\nwindow = 100000\nreference = 90000";
    let (topic, messages): (_, Vec<_>) = (topics.name("ticks"), lines.chunks(5000).map(<[String]>::concat).collect());
    topics.send(messages.iter().map(|message| FutureRecord::to(&topic).payload(message.as_bytes())));
    let mut first = Daemon::start(&home, &config);
    await_observations(&[&first], lines.len());
    let before = views(&[&first])[0]["levels"][0]["es"].clone();
    assert!(first.stop().success());
    let second = Daemon::start(&home, &config);
    await_observations(&[&second], lines.len());
    assert_eq!((&views(&[&second])[0]["levels"][0]["es"], second.metric("records_total")), (&before, Some(0.0)));
}

#[test]
fn a_state_topic_that_would_expire_is_refused() {
    let (Some(broker), home) = (broker(), Scratch::new()) else { return };
    for settings in [&[][..], &[("cleanup.policy", "compact,delete")]] {
        let daemon = Daemon::start(&home, &Topics::create(&broker, 1, settings).group_config(""));
        daemon.await_log("set cleanup.policy=compact");
        assert!(daemon.metric(UP) == Some(0.0) && !is_ready(&daemon));
    }
}
