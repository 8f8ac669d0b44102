//! Secrets stay out of the log, the state and the output of `check`.

use std::net::TcpListener;

use tokio_tungstenite::tungstenite::{self, Message};

use crate::support::*;

/// Both logs, and every file in the state directory.
fn all_that_was_written(daemon: &Daemon, home: &Scratch) -> String {
    let files = home.folder().join("state").read_dir().unwrap();
    let stored = files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap_or_default()).collect::<Vec<_>>();
    daemon.log() + &daemon.event_log() + &String::from_utf8_lossy(&stored)
}

#[test]
fn a_repeated_auth_line_is_skipped_without_being_quoted() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[server]\ntoken = 'hush-4711'");
    for (header, record) in [("", TICK), ("series,return\n", "A,0.1\n")] {
        daemon.send_over_tcp(&format!("AUTH hush-4711\nAUTH hush-4711\n{header}{record}AUTH hush-4711\r\n{record}"));
    }
    daemon.await_metric("records_total", 4);
    until("the four lines to be logged", || daemon.log().matches("skipped line").count() == 4);
    assert!(!all_that_was_written(&daemon, &home).contains("hush"));
}

#[test]
fn a_login_is_never_quoted_however_it_is_spelt_and_wherever_it_is_sent() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    let logins = "auth hush-1\n AUTH hush-2\nAuth\thush-3\nAUTH hush;4,hush\n";
    let tables = [("", TICK), ("series,return\n", "B,0.1\n"), ("time,series,price\n", "2026-01-05,C,1\n")];
    for (header, record) in tables {
        daemon.call("POST", "/api/v1/ticks", &[], &format!("{header}{record}{logins}"));
        daemon.call("POST", "/api/v1/ticks", &[], &format!("{logins}{header}{record}"));
        let connection = std::net::TcpStream::connect(&daemon.tcp).unwrap();
        std::io::Write::write_all(&mut &connection, format!("{logins}{header}{record}{logins}").as_bytes()).unwrap();
        connection.shutdown(std::net::Shutdown::Write).unwrap();
        exchange(connection, "");
    }
    daemon.post("{\"series\":\"the end\"}");
    daemon.await_log("the end");
    daemon.await_log("may hold a token");
    assert!(!all_that_was_written(&daemon, &home).contains("hush"));
}

#[test]
fn a_websocket_server_that_echoes_the_login_leaks_none_of_it() {
    let (server, home) = (TcpListener::bind("127.0.0.1:0").unwrap(), Scratch::new());
    let config = format!(
        r#"[[websocket]]
        name = "echo"
        url = "ws://{}"
        headers = {{ x-client = "hush-in-a-header" }}
        open = [{{ send = "login ${{KEY}}" }}, {{ send = '["auth","hush-written-out"]' }}]"#,
        server.local_addr().unwrap()
    );
    // A quotation of the echo would cut this key short, so that it could not be found and redacted.
    let daemon = Daemon::spawn(Daemon::command(&home, &config).env("KEY", "hush".repeat(20)));
    let mut socket = tungstenite::accept(server.accept().unwrap().0).unwrap();
    let echoes = [socket.read().unwrap(), socket.read().unwrap()];
    for message in echoes.into_iter().chain(["you are hush-in-a-header", "plain garbage", TICK].map(Message::text)) {
        socket.send(message).unwrap();
    }
    daemon.await_metric("records_total", 1);
    daemon.await_log("plain garbage");
    assert_eq!(daemon.log().matches("repeats a secret").count(), 3);
    assert!(!all_that_was_written(&daemon, &home).contains("hush"));
}

#[test]
fn check_names_the_line_of_a_mistyped_secret_and_never_quotes_it() {
    let (scratch, socket) = (Scratch::new(), "[[websocket]]\nname = 'w'\nurl = 'ws://localhost'");
    for (table, mistake) in [
        ("[server]", "token = 47114711"),
        ("[server]", "token = hush4711"),
        ("[server]", "token = ['hush4711']"),
        ("[server]", "hush4711 = 'token'"),
        ("[[user]]\nname = 'a'\ntoken = 'long-enough'", "role = 'hush4711'"),
        (socket, "headers = 'Authorization: hush4711, expected or not'"),
        (socket, "headers = { 'Authorization: hush4711' = '' }"),
        (socket, "headers = { key = 4711.5 }"),
        (socket, "open = '{\"key\":\"hush4711\"}'"),
        (socket, "open = ['{\"key\":\"hush4711\"}']"),
        (socket, "open = [{ hush4711 = 'key' }]"),
    ] {
        let path = scratch.write("c.toml", format!("{table}\n{mistake}"));
        let report = fails(&["check", "--config", &path]).replace(&path, "FILE");
        assert!(report.contains("FILE:") && !report.contains("4711"), "{mistake}: {report}");
    }
}
