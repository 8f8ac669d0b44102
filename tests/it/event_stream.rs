//! Events as they are committed, and events by id.

use std::{
    io::{BufRead, BufReader},
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::*;

/// The messages of a stream, each as its type and its data.
fn listen(daemon: &Daemon, query: &str, last_id: Option<&str>) -> impl Iterator<Item = (String, Value)> + use<> {
    let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(300)));
    let request = config.build().new_agent().get(format!("{}/api/v1/events/stream{query}", daemon.url));
    let response = last_id.iter().fold(request, |request, id| request.header("last-event-id", *id)).call().unwrap();
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let (mut kind, mut id) = (String::new(), String::new());
    BufReader::new(response.into_body().into_reader()).lines().map(Result::unwrap).filter_map(move |line| {
        match line.split_once(": ")? {
            ("event", value) => kind = value.to_owned(),
            ("id", value) => id = value.to_owned(),
            ("data", value) => {
                let data: Value = serde_json::from_str(value).unwrap();
                assert!(!kind.is_empty() || data["id"] == id, "a message's id is its event's");
                return Some((std::mem::take(&mut kind), data));
            }
            _ => {}
        }
        None
    })
}

fn take(stream: impl Iterator<Item = (String, Value)>, count: usize) -> Vec<Value> {
    stream.take(count).map(|message| message.1).collect()
}

#[test]
fn the_stream_gives_events_as_they_commit_and_resumes_from_an_id_across_a_restart() {
    let (history, home) = (History::with_breaks(6, 900), Scratch::new());
    let mut daemon = Daemon::start(&home, "");
    let (live, mut idle) = (listen(&daemon, "", None), listen(&daemon, "?series=nothing", None));
    let breaks = listen(&daemon, "?kind=es_break&series=S1", None);
    daemon.post(&history.text());
    let events = daemon.events();
    assert!(events.len() > 6);
    assert_eq!(take(live, events.len()), events);
    let wanted = events.iter().find(|event| event["event"] == "es_break" && event["series"] == "S1").unwrap();
    assert_eq!(&take(breaks, 1)[0], wanted);
    assert!(daemon.stop().success());
    assert_eq!(idle.next(), None);
    assert!(!daemon.log().contains("cut off"), "an open stream does not hold up the stop");

    let daemon = Daemon::start(&home, "");
    let id = |index: usize| events[index]["id"].as_str().unwrap();
    let rest = events.len() - 3;
    assert_eq!(take(listen(&daemon, &format!("?after={}", id(2)), None), rest), events[3..]);
    assert_eq!(take(listen(&daemon, &format!("?after={}", id(0)), Some(id(2))), rest), events[3..]);
    assert_eq!(take(listen(&daemon, "?cursor=3", None), rest), events[3..]);
    let fresh = listen(&daemon, "", None);
    daemon.call("DELETE", "/api/v1/series/S0", &[], "");
    assert_eq!(take(fresh, 1)[0]["event"], "series_removed");

    assert_eq!(daemon.json(&format!("/api/v1/events/{}", id(4))), events[4]);
    for (path, status) in [("/unknown", 404), ("/stream?after=unknown", 404), ("/stream?cursor=999999", 400)] {
        assert_eq!(daemon.call("GET", &format!("/api/v1/events{path}"), &[], "").0, status, "{path}");
    }
}

/// One event for each series: its second price is a hundred times its first.
pub fn suspect_prices(series: std::ops::Range<usize>) -> String {
    let line = |series, day: i64, price| {
        json!({ "series": format!("S{series}"), "time": 1_000_080_000 + 86_400 * day, "price": price }).to_string()
            + "\n"
    };
    series.map(|series| line(series, 0, 100.0) + &line(series, 1, 1.0)).collect()
}

#[test]
fn a_reader_that_stalls_loses_nothing_and_is_told_of_what_has_aged_out() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    let stalled = listen(&daemon, "", None);
    (0..20).for_each(|round| _ = daemon.post(&suspect_prices(1000 * round..1000 * (round + 1))));
    let events = json_lines(&daemon.get("/api/v1/events?limit=100000"));
    assert_eq!(events.len(), 20_000);
    assert!(take(stalled, events.len()) == events);
    drop(daemon);

    let daemon = Daemon::start(&home, "[server]\njournal_megabytes = 1");
    daemon.post(&suspect_prices(20_000..23_000));
    let kept = json_lines(&daemon.get("/api/v1/events?limit=100000"));
    let mut from_the_start = listen(&daemon, "?cursor=0", None);
    assert_eq!(from_the_start.next(), Some(("missed".to_owned(), json!({ "missed": 23_000 - kept.len() }))));
    assert!(take(from_the_start, kept.len()) == kept);
    drop(daemon);
    assert!(json_lines(&Daemon::start(&home, "").get("/api/v1/events?limit=100000")) == kept, "nothing is repeated");
}
