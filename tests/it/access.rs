//! Limits, and who may do what.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::Arc,
};

use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;

use crate::support::*;

const TICK: &str = "{\"series\":\"A\",\"return\":0.1}\n";

/// What the daemon answers before it closes the connection.
fn exchange(mut connection: impl Read + Write, sent: &str) -> String {
    connection.write_all(sent.as_bytes()).unwrap();
    let mut answer = Vec::new();
    _ = connection.read_to_end(&mut answer);
    String::from_utf8(answer).unwrap()
}

#[test]
fn another_sites_page_can_neither_write_nor_read() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[server]\nallowed_hosts = ['risk.example']");
    for header in [
        ("origin", "https://elsewhere.example"),
        ("origin", "null"),
        ("host", "rebound.example"),
        ("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(daemon.call("POST", "/api/v1/ticks", &[header], TICK).0, 403, "{header:?}");
        assert_eq!(daemon.call("GET", "/metrics", &[header], "").0, 403, "{header:?}");
    }
    let answer =
        exchange(TcpStream::connect(&daemon.tcp).unwrap(), &format!("POST / HTTP/1.1\r\nHost: x\r\n\r\n{TICK}"));
    assert_holds(&answer, &["not HTTP"]);
    assert_eq!(daemon.metric("records_total"), Some(0.0));
    assert_eq!(
        daemon.call("POST", "/api/v1/ticks", &[("origin", "http://risk.example"), ("host", "risk.example")], TICK).0,
        200
    );
}

#[test]
fn beyond_loopback_nobody_writes_without_a_token_or_a_waiver() {
    for (waiver, status) in [("", 401), ("anonymous_writes = true", 200)] {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, &format!("[server]\nlisten = '0.0.0.0:0'\n{waiver}"));
        assert_eq!(daemon.call("POST", "/api/v1/ticks", &[], TICK).0, status);
        daemon.get("/metrics");
    }
    assert_holds(
        &fails(&["run", "--tcp", "0.0.0.0:0", "--state-dir", &Scratch::new().path("state")]),
        &["needs a token"],
    );
}

#[test]
fn a_token_guards_every_way_of_changing_anything() {
    let home = Scratch::new();
    let daemon = Daemon::spawn(Daemon::command(&home, "").env("TAILWATCH_TOKEN", "open-sesame"));
    for (method, path) in [
        ("POST", "ticks"),
        ("DELETE", "series/A"),
        ("POST", "series/A/void?time=2020-01-01"),
        ("PUT", "books/B/positions"),
    ] {
        assert_eq!(
            daemon.call(method, &format!("/api/v1/{path}"), &[("authorization", "Bearer open-sesamE")], TICK).0,
            401
        );
    }
    for greeting in ["", "AUTH wrong\n"] {
        assert_holds(&exchange(TcpStream::connect(&daemon.tcp).unwrap(), &format!("{greeting}{TICK}")), &["AUTH"]);
    }
    assert_eq!(daemon.call("POST", "/api/v1/ticks", &[("authorization", "Bearer open-sesame")], TICK).0, 200);
    daemon.send_over_tcp(&format!("AUTH open-sesame\n{TICK}"));
    daemon.await_metric("records_total", 2);
    assert!(!daemon.log().contains("sesam"));
}

#[test]
fn both_ports_speak_tls() {
    let home = Scratch::new();
    let certificate = Certificate::new(&home);
    let daemon = Daemon::start(&home, "[server]\ntls = { certificate = 'cert.pem', key = 'key.pem' }");
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(&certificate.certificate).unwrap()).unwrap();
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let client = Arc::new(
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth(),
    );
    let connect = |address: &str| {
        let session = rustls::ClientConnection::new(client.clone(), "localhost".try_into().unwrap()).unwrap();
        rustls::StreamOwned::new(session, TcpStream::connect(address).unwrap())
    };
    let mut lines = connect(&daemon.tcp);
    lines.write_all(TICK.as_bytes()).unwrap();
    let scrape = "GET /metrics HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    until("the record", || exchange(connect(daemon.address()), scrape).contains("tailwatch_records_total 1"));
    assert!(request("GET", &daemon.url.replace("https", "http"), &[], b"").is_none());
}

#[test]
fn a_body_past_the_limit_is_refused_whole_even_when_compressed() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[server]\nmax_body_megabytes = 1");
    let post = |ticks: usize| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        gzip.write_all(TICK.repeat(ticks).as_bytes()).unwrap();
        request(
            "POST",
            &format!("{}/api/v1/ticks", daemon.url),
            &[("content-encoding", "gzip")],
            &gzip.finish().unwrap(),
        )
        .unwrap()
        .status()
    };
    assert_eq!((post(100_000).as_u16(), post(100).as_u16()), (413, 200));
    let head = "POST /api/v1/ticks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\nConnection: close\r\n\r\n";
    assert_holds(&exchange(TcpStream::connect(daemon.address()).unwrap(), head), &["413"]);
    assert_eq!(daemon.metric("records_total"), Some(100.0));
}

#[test]
fn connections_past_the_limit_are_told_so_and_idle_ones_are_closed() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[server]\nmax_connections = 8\nidle_timeout = '3s'");
    let mut idle: Vec<_> = (0..9).map(|_| TcpStream::connect(&daemon.tcp).unwrap()).collect();
    assert_holds(&exchange(idle.pop().unwrap(), ""), &["too many connections"]);
    assert_eq!(daemon.post(TICK)["accepted"], 1);
    assert_holds(&exchange(idle.pop().unwrap(), ""), &["nothing came"]);
}

#[test]
fn awkward_names_stay_distinct_text() {
    let names = ["a\\b", "a\\\\b", "a\"b", "a\nb", "a\\nb", "<img src=x>", "=1+1", "'=1+1", "a,b"];
    let (history, home) = (History::with_breaks(1, 600), Scratch::new());
    let records: String = names.iter().map(|name| history.text().replace("\"S0\"", &json!(name).to_string())).collect();
    let mut daemon = Daemon::spawn(Daemon::command(&home, "").args(["--log-format", "json"]));
    daemon.post(&records);
    let distinct = |items: Vec<String>| items.into_iter().collect::<std::collections::BTreeSet<_>>().len();
    let samples = daemon
        .get("/metrics")
        .lines()
        .filter(|line| line.starts_with("tailwatch_observations_total"))
        .map(str::to_owned)
        .collect();
    assert_eq!(distinct(samples), names.len());
    assert!(!daemon.get("/page/overview").contains("<img"));
    assert!(daemon.stop().success());
    assert_eq!(
        distinct(json_lines(&daemon.event_log()).iter().map(|event| event["series"].to_string()).collect()),
        names.len()
    );

    let file = home.write("names.jsonl", records);
    let written: Vec<String> = home
        .estimates(&[&file, "--every", "9999", "--report", &home.path("r.html")])
        .into_iter()
        .map(|row| row[1].clone())
        .collect();
    assert!(!written.iter().any(|name| name.starts_with('=')) && distinct(written) == names.len());
    assert!(!home.read("r.html").contains("<img") && !succeeds(&["replay", &file]).contains("a\nb"));
}
