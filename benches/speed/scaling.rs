//! Each job at its usual size and at ten times that.

use std::{
    io::Write,
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use metrics_exporter_prometheus::PrometheusBuilder;
use tokio_tungstenite::tungstenite;

use crate::{
    best_time,
    daemon::{Daemon, Load},
    report,
};

fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// A scrape with every band out of date, the exporter's rendering of as many samples, and what else grows with series.
pub fn scrape() {
    for count in [10_000, 100_000] {
        let (home, mut load) = (tempfile::tempdir().unwrap(), Load::daily(count));
        let mut daemon = Daemon::start(home.path(), "", Stdio::null());
        let empty = daemon.resident_kibibytes();
        load.fill(&daemon, 1400);
        report(format_args!("memory/daily/{count}"), (daemon.resident_kibibytes() - empty) / count as f64);
        let fresh_scrape = |_| {
            daemon.post(&load.rounds(1));
            seconds(|| _ = daemon.get("/metrics"))
        };
        report(format_args!("scrape/{count}"), (0..3).map(fresh_scrape).fold(f64::MAX, f64::min));
        report(
            format_args!("page/{count}"),
            best_time(|| (daemon.get("/api/v1/overview?sort=status"), daemon.get("/api/v1/series/SERIES-7/history"))),
        );

        let recorder = PrometheusBuilder::new().build_recorder();
        metrics::with_local_recorder(&recorder, || {
            for line in
                String::from_utf8(daemon.get("/metrics")).unwrap().lines().filter(|line| line.starts_with("tailwatch"))
            {
                let (sample, value) = line.rsplit_once(' ').unwrap();
                let (name, labels) = sample.split_once('{').unwrap_or((sample, ""));
                let label = |pair: &str| {
                    pair.split_once('=').map(|(key, value)| (key.to_owned(), value.trim_matches(['"', '}']).to_owned()))
                };
                metrics::gauge!(name.to_owned(), &labels.split(',').filter_map(label).collect::<Vec<_>>())
                    .set(value.parse::<f64>().unwrap());
            }
        });
        report(format_args!("exporter/{count}"), best_time(|| recorder.handle().render()));
        drop(recorder);

        report(format_args!("stop/{count}"), seconds(|| daemon.stop()));
        report(format_args!("restart/{count}"), seconds(|| daemon = Daemon::start(home.path(), "", Stdio::null())));
    }
    let (home, count) = (tempfile::tempdir().unwrap(), 4000);
    let daemon = Daemon::start(home.path(), "", Stdio::null());
    let empty = daemon.resident_kibibytes();
    Load::new(count, 60).fill(&daemon, 11_500);
    report(format_args!("memory/intraday/{count}"), (daemon.resident_kibibytes() - empty) / count as f64);
}

/// The first start on the state of version 0.1, whose binary `TAILWATCH_0_1` names.
pub fn upgrade() {
    let Ok(old) = std::env::var("TAILWATCH_0_1") else { return eprintln!("skipped: TAILWATCH_0_1 is not set") };
    for count in [10_000, 100_000] {
        let home = tempfile::tempdir().unwrap();
        let mut daemon = Daemon::start_binary(&old, home.path(), "", Stdio::null());
        Load::daily(count).fill(&daemon, 1400);
        daemon.stop();
        report(format_args!("upgrade/{count}"), seconds(|| daemon = Daemon::start(home.path(), "", Stdio::null())));
        assert_eq!(daemon.metric("records_total"), 1400.0 * count as f64);
    }
}

pub fn growth() {
    for factor in [1, 10] {
        estimates(100_000 * factor);
        websocket(200_000 * factor);
        nats(200_000 * factor);
    }
}

fn estimates(rows: usize) {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("in.jsonl"), Load::daily(10).rounds(rows / 10)).unwrap();
    let mut replay = Command::new(env!("CARGO_BIN_EXE_tailwatch"));
    replay.args(["replay", "in.jsonl", "--estimates", "out.csv"]).current_dir(home.path());
    report(format_args!("estimates/{rows}"), best_time(|| assert!(replay.output().unwrap().status.success())));
}

fn await_metric(daemon: &Daemon, name: &str, value: usize) {
    while daemon.metric(name) < value as f64 {
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn websocket(messages: usize) {
    let (home, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let fields = "fields = { series = 'series', time = 'time', value = 'return', kind = 'return' }";
    let config = format!("[[websocket]]\nname = 'w'\nurl = 'ws://{}'\n{fields}", listener.local_addr().unwrap());
    let (daemon, lines) = (Daemon::start(home.path(), &config, Stdio::null()), Load::daily(100).rounds(messages / 100));
    let mut socket = tungstenite::accept(listener.accept().unwrap().0).unwrap();
    let play = || {
        lines.lines().for_each(|line| socket.write(line.into()).unwrap());
        socket.flush().unwrap();
        await_metric(&daemon, "records_total", messages);
    };
    report(format_args!("websocket/{messages}"), seconds(play));
}

fn nats(messages: usize) {
    let (home, address) =
        (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let started = Command::new("nats-server")
        .args(["-a", "127.0.0.1", "-p", &address.port().to_string()])
        .stderr(Stdio::null())
        .spawn();
    let Ok(mut server) = started else { return eprintln!("skipped: nats-server is missing") };
    let daemon =
        Daemon::start(home.path(), &format!("[[nats]]\nname = 'n'\nurl = '{address}'\nsubject = 't'"), Stdio::null());
    await_metric(&daemon, "source_up{source=\"n\"", 1);
    let published: String = Load::daily(100)
        .rounds(messages / 100)
        .lines()
        .map(|line| format!("PUB t {}\r\n{line}\r\n", line.len()))
        .collect();
    let mut client = TcpStream::connect(address).unwrap();
    let play = || {
        client
            .write_all(b"CONNECT {\"verbose\":false}\r\n")
            .and_then(|()| client.write_all(published.as_bytes()))
            .unwrap();
        await_metric(&daemon, "records_total", messages);
    };
    report(format_args!("nats/{messages}"), seconds(play));
    server.kill().and_then(|()| server.wait()).unwrap();
}
