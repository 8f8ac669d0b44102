//! Followed files, NATS and the warm start.

use std::{fs, io::Write};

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
    assert!(!daemon.log().contains("skipped"));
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

struct Broker {
    port: u16,
    store: Scratch,
    runtime: tokio::runtime::Runtime,
}

impl Broker {
    fn new() -> Self {
        Self { port: free_port(), store: Scratch::new(), runtime: tokio::runtime::Runtime::new().unwrap() }
    }

    fn start(&self) -> Option<Server> {
        let args =
            ["-a", "127.0.0.1", "-p", &self.port.to_string(), "-js", "-sd", &self.store.path(""), "--auth", "letmein"];
        Server::start("nats-server", self.port, &args)
    }

    fn config(&self) -> String {
        own_text("config/feeds/nats.toml").replace("4222", &self.port.to_string()) + "token = 'letmein'\n"
    }

    fn publish(&self, lines: &[String], is_stored: bool) {
        self.runtime.block_on(async {
            let client = async_nats::ConnectOptions::with_token("letmein".into())
                .connect(format!("127.0.0.1:{}", self.port))
                .await
                .unwrap();
            let stream = async_nats::jetstream::stream::Config {
                name: "TICKS".into(),
                subjects: vec!["ticks.>".into()],
                ..Default::default()
            };
            let jetstream = async_nats::jetstream::new(client.clone());
            jetstream.get_or_create_stream(stream).await.unwrap();
            for message in lines.chunks(if is_stored { 3 } else { 1 }) {
                jetstream.publish("ticks.all", message.concat().into()).await.unwrap().await.unwrap();
            }
        });
    }
}

#[test]
fn jetstream_loses_and_repeats_nothing_when_either_side_crashes() {
    let (history, home, broker) = (History::with_breaks(2, 900), Scratch::new(), Broker::new());
    let Some(server) = broker.start() else { return };
    broker.publish(&history.0[..600], true);
    let daemon = Daemon::start(&home, &broker.config());
    daemon.await_metric("records_total", 600);
    drop(daemon);
    broker.publish(&history.0[600..1200], true);
    let daemon = Daemon::start(&home, &broker.config());
    daemon.await_metric("records_total", 1200);
    drop(server);
    daemon.await_metric("source_up{source=\"ticks\"}", 0);
    let _server = broker.start();
    broker.publish(&history.0[1200..], true);
    daemon.await_metric("records_total", 1800);
    assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), &history);
    assert!(
        !daemon.log().contains("skipped") && daemon.metric("source_reconnects_total{source=\"ticks\"}") >= Some(1.0)
    );
}

#[test]
fn core_nats_delivers_what_is_published_while_it_is_connected() {
    let (history, home, broker) = (History::with_breaks(2, 450), Scratch::new(), Broker::new());
    let daemon = Daemon::start(&home, &broker.config().replace("stream = ", "# "));
    for (half, total) in history.0.chunks(450).zip([450, 900]) {
        daemon.await_metric("source_up{source=\"ticks\"}", 0);
        let Some(_server) = broker.start() else { return };
        daemon.await_metric("source_up{source=\"ticks\"}", 1);
        broker.publish(half, false);
        daemon.await_metric("records_total", total);
    }
    assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), &history);
}
