//! What an operator does to a running daemon.

use crate::support::*;

const RELOADED: &str = "config_last_reload_successful";

#[test]
fn a_reload_keeps_the_state_and_a_bad_config_keeps_the_old_one() {
    let (history, home) = (History::with_breaks(1, 1500), Scratch::new());
    let daemon = Daemon::start(&home, "");
    daemon.post(&history.text());
    home.write("config.toml", "[defaults]\nwindow = 'wide'");
    daemon.signal("HUP");
    daemon.await_metric(RELOADED, 0);
    assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), &history);

    let config = "[defaults]\nwindow = 1200\nlevels = [0.99]";
    home.write("config.toml", config);
    daemon.signal("HUP");
    daemon.await_metric(RELOADED, 1);
    let rows = home.estimates(&[&home.write("a.jsonl", history.text()), "--config", &home.path("config.toml")]);
    let es = |daemon: &Daemon| daemon.metric("expected_shortfall{series=\"S0\",level=\"0.99\"}");
    assert_eq!(es(&daemon), rows[rows.len() - 1][4].parse().ok());
    drop(daemon);
    assert_eq!(es(&Daemon::start(&home, config)), rows[rows.len() - 1][4].parse().ok());
}

#[test]
fn a_void_and_a_removal_take_effect_are_journalled_and_outlast_a_crash() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    daemon.post(&History::new(2, 400, |_, _| 1.0).text());
    let es = |daemon: &Daemon| daemon.json("/api/v1/series/S0")["levels"][0]["es"].clone();
    let before = es(&daemon);
    daemon.post(r#"{"series":"S0","time":"2002-10-15","return":-50}"#);
    assert_ne!(es(&daemon), before);
    assert_eq!(daemon.call("POST", "/api/v1/series/S0/void?time=2002-10-16", &[], "").0, 404);
    assert_eq!(daemon.call("POST", "/api/v1/series/S0/void?time=2002-10-15", &[], "").0, 204);
    assert_eq!(daemon.call("DELETE", "/api/v1/series/S1", &[], "").0, 204);
    drop(daemon);

    let daemon = Daemon::start(&home, "");
    assert_eq!(es(&daemon), before);
    assert!(!daemon.get("/metrics").contains("S1"));
    assert_holds(&daemon.get("/api/v1/events"), &["observation_voided", "series_removed"]);
}

#[test]
fn a_trade_moves_a_books_es_and_limit_at_once_and_outlasts_a_restart() {
    let home = Scratch::new();
    let config = "[[book]]\nname = 'B'\npositions = { S0 = 100, S1 = 100 }\n[[series]]\nmatch = 'B'\nes_limit = 8";
    let mut daemon = Daemon::start(&home, config);
    daemon.post(&History::new(2, 1100, |_, _| 1.0).text());
    let es = |daemon: &Daemon| daemon.json("/api/v1/books/B")["levels"][0]["es"].as_f64().unwrap();
    let before = es(&daemon);
    assert_eq!(daemon.call("PUT", "/api/v1/books/B/positions", &[], r#"{"B":1}"#).0, 422);
    assert_eq!(daemon.call("PUT", "/api/v1/books/B/positions", &[], r#"{"S0":300,"S1":300,"ABSENT":-200}"#).0, 204);
    assert!((es(&daemon) / before - 3.0).abs() < 1e-12);
    assert_eq!(daemon.metric("limit_state{series=\"B\",measure=\"es\"}"), Some(2.0));
    assert_eq!(daemon.metric("book_unpriced_ratio{series=\"B\"}"), Some(0.25));
    assert_eq!(daemon.post(r#"{"series":"B","pnl":1}"#)["rejected"], 1);
    assert!(daemon.stop().success());
    assert!((es(&Daemon::start(&home, config)) / before - 3.0).abs() < 1e-12);
}

#[test]
fn systemd_hears_of_readiness_and_accepts_the_unit() {
    let home = Scratch::new();
    let socket = std::os::unix::net::UnixDatagram::bind(home.path("notify")).unwrap();
    let _daemon = Daemon::spawn(Daemon::command(&home, "").env("NOTIFY_SOCKET", home.path("notify")));
    let mut message = [0; 64];
    let len = socket.recv(&mut message).unwrap();
    assert!(message[..len].starts_with(b"READY=1"));

    let Some(analyze) = program("systemd-analyze") else { return };
    let unit = own_text("deploy/systemd/tailwatch.service")
        .replace("/usr/local/bin/tailwatch", env!("CARGO_BIN_EXE_tailwatch"));
    let verdict = std::process::Command::new(analyze)
        .args(["verify", "--recursive-errors=no", &home.write("tailwatch.service", unit)])
        .output()
        .unwrap();
    assert!(verdict.status.success() && verdict.stderr.is_empty(), "{verdict:?}");
}
