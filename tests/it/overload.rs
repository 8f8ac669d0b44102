//! One client cannot take the daemon down, or keep others from it.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
};

use socket2::{Domain, Socket, Type};

use crate::support::*;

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
fn one_address_cannot_take_the_last_connections() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[server]\nmax_connections = 20");
    let connect = |_| {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from(([127, 0, 0, 2], 0)).into()).unwrap();
        socket.connect(&daemon.address().parse::<SocketAddr>().unwrap().into()).unwrap();
        TcpStream::from(socket)
    };
    let mut held: Vec<_> = (0..20).map(connect).collect();
    assert_holds(&exchange(held.pop().unwrap(), ""), &["503", "too many connections"]);
    assert_eq!(daemon.metric("connections_refused_total"), Some(2.0));
}

#[test]
fn only_so_many_tcp_connections_may_hold_a_long_line() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    let begin_line = |_| {
        let mut connection = TcpStream::connect(&daemon.tcp).unwrap();
        connection.write_all(&[b'{'; 65_537]).unwrap();
        connection
    };
    let _held: Vec<_> = (0..65).map(begin_line).collect();
    daemon.await_log("too many connections are sending lines");
    daemon.send_over_tcp(TICK);
    daemon.await_metric("records_total", 1);
}

#[test]
fn answers_that_nobody_reads_are_dropped_and_a_reader_still_gets_its_own_whole() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    // Long names make a scrape of 10 MB from few series.
    let row = |series| format!("{}{series},0.01\n", "x".repeat(240));
    daemon.post(&("series,return\n".to_owned() + &(0..7000).map(row).collect::<String>()));
    let size = daemon.get("/metrics").len();
    let begin_scrape = |_| {
        let mut connection = TcpStream::connect(daemon.address()).unwrap();
        connection.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
        connection.read_exact(&mut [0; 12]).unwrap();
        connection
    };
    let mut unread: Vec<_> = (0..(256 << 20) / size + 5).map(begin_scrape).collect();
    assert!(daemon.metric("unread_answers_dropped_total") >= Some(5.0));
    let (newest, oldest) = (exchange(unread.pop().unwrap(), ""), exchange(unread.remove(0), ""));
    assert!(oldest.len() < size / 2 && newest.len() > size, "{} and {} of {size}", oldest.len(), newest.len());
}

#[test]
fn a_test_of_a_huge_window_is_refused_and_so_is_a_crowd_of_tests() {
    let (home, mut noise) = (Scratch::new(), tailwatch::sim::Model::garch().start(1));
    let daemon = Daemon::start(&home, "[defaults]\nwindow = 10_000_000");
    for (series, returns) in [("HUGE", 100_001), ("LONG", 20_000)] {
        let rows: String = (0..returns).map(|_| format!("{series},{:.5}\n", noise.draw() / 100.0)).collect();
        daemon.post(&format!("series,return\n{rows}"));
    }
    let (status, answer) = daemon.call("GET", "/api/v1/series/HUGE/test", &[], "");
    assert!(status == 422 && answer.contains("at most 100000 returns"), "{status} {answer}");

    let ask = |_| {
        let mut connection = TcpStream::connect(daemon.address()).unwrap();
        connection.write_all(b"GET /api/v1/series/LONG/test HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        connection
    };
    // The first nine are taken, and the daemon is stopped long before it could finish them.
    let waiting: Vec<_> = (0..12).map(ask).collect();
    let is_refused = |connection: &TcpStream| {
        let mut answer = [0; 1024];
        connection.set_nonblocking(true).unwrap();
        connection.peek(&mut answer).is_ok() && String::from_utf8_lossy(&answer).contains("too many tests")
    };
    until("a refusal", || waiting.iter().any(is_refused));
    daemon.get("/metrics");
}

#[test]
fn a_command_with_too_large_a_body_or_reason_is_refused() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[[book]]\nname = 'B'\npositions = { A = 1 }");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&vec![b' '; 3 << 20]).unwrap();
    let url = format!("{}/api/v1/books/B/positions", daemon.url);
    assert_eq!(request("PUT", &url, &[("content-encoding", "gzip")], &gzip.finish().unwrap()).unwrap().status(), 413);
    let wordy = format!("/api/v1/books/B/positions?reason={}", "a".repeat(4097));
    assert_holds(&daemon.call("PUT", &wordy, &[], r#"{"A":2}"#).1, &["longer than 4096 bytes"]);
}
