//! Who may do what.

use std::{io::Write, net::TcpStream, sync::Arc};

use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use crate::support::*;

pub const USERS: &str = "
[[user]]
name = 'dashboards'
token = 'token-to-read'
role = 'read'
[[user]]
name = 'vendor'
token = 'token-to-feed'
role = 'feed'
[[user]]
name = 'desk'
token = 'token-to-operate'
role = 'operate'
";
pub const BEYOND_LOOPBACK: &str = "[server]\nlisten = '0.0.0.0:0'\n";
const OPEN_ROUTES: [&str; 5] = ["/-/healthy", "/-/ready", "/sign-in", "/sign-out", "/api/v1/session"];

/// Every path in the router, with a name in place of each variable, so that no route can be left out of a test.
fn paths() -> Vec<String> {
    let router = own_text("src/daemon/http/mod.rs");
    let fill = |part| if str::starts_with(part, '{') { "A" } else { part };
    let path = |route| str::split(route, '"').nth(1).unwrap().split('/').map(fill).collect::<Vec<_>>().join("/");
    let paths: Vec<String> = router.split(".route(").skip(1).map(path).collect();
    assert!(paths.len() > 15);
    paths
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
        assert_eq!(daemon.call("GET", "/metrics", &[], "").0, 401);
        daemon.await_log("nobody may read");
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
fn beyond_loopback_only_health_checks_and_signing_in_need_no_token() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, &format!("{BEYOND_LOOPBACK}{USERS}"));
    for path in paths().iter().filter(|path| !OPEN_ROUTES.contains(&path.as_str())) {
        for method in ["GET", "HEAD", "PUT", "DELETE"].into_iter().chain((path != "/").then_some("POST")) {
            assert_eq!(daemon.call(method, path, &[("authorization", "Bearer token-to-rea")], "").0, 401, "{path}");
        }
    }
    assert_eq!([daemon.get("/-/healthy"), daemon.get("/-/ready")], ["healthy\n", "ready\n"]);
}

#[test]
fn anonymous_reads_opens_reading_beyond_loopback_and_can_close_it_on_loopback() {
    for (server, status) in [
        (format!("{BEYOND_LOOPBACK}anonymous_reads = true"), 200),
        ("[server]".to_owned(), 200),
        ("[server]\nanonymous_reads = false".to_owned(), 401),
    ] {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, &(server + USERS));
        assert_eq!(daemon.call("GET", "/api/v1/series", &[], "").0, status);
        assert_eq!(daemon.call("POST", "/api/v1/ticks", &[], TICK).0, 401);
    }
}

#[test]
fn each_role_may_do_its_own_work_and_only_an_operator_may_do_all() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, &format!("{BEYOND_LOOPBACK}{USERS}"));
    let roles = [("read", [200, 404, 403, 403]), ("feed", [403, 403, 200, 403]), ("operate", [200, 404, 200, 204])];
    for (role, statuses) in roles {
        let token = format!("Bearer token-to-{role}");
        let call = |method, path, body| daemon.call(method, path, &[("authorization", &token)], body).0;
        let found = [
            call("GET", "/metrics", ""),
            call("POST", "/api/v1/books/B/what-if", r#"{"trades":{}}"#),
            call("POST", "/api/v1/ticks", TICK),
            call("DELETE", "/api/v1/series/A", ""),
        ];
        assert_eq!(found, statuses, "{role}");
    }
    let answer = exchange(TcpStream::connect(&daemon.tcp).unwrap(), &format!("AUTH token-to-read\n{TICK}"));
    assert_holds(&answer, &["dashboards has the role read, and this needs feed or operate"]);
}

#[test]
fn the_journal_names_who_acted_and_why() {
    let home = Scratch::new();
    let daemon = Daemon::start(
        &home,
        &format!("[server]\ntoken = 'token-to-serve'{USERS}[[book]]\nname = 'B'\npositions = {{ A = 1 }}"),
    );
    let act = |user: &str, method, path: &str, body| {
        let token = format!("Bearer token-to-{user}");
        let (status, answer) = daemon.call(method, &format!("/api/v1/{path}"), &[("authorization", &token)], body);
        assert!(status < 300, "{path}: {answer}");
    };
    act("feed", "POST", "ticks", "time,series,return\n2024-03-04,C,0.1\n2024-03-05,C,0.2\n2024-03-06,C,0.3\n");
    act("operate", "PUT", "books/B/positions?reason=a+hedge", r#"{"A":2}"#);
    act("operate", "POST", "series/C/void?reason=a%26b&time=2024-03-04", "");
    act("operate", "POST", "series/C/amend", r#"{"time":"2024-03-05","return":0.02,"reason":"a typo"}"#);
    act("serve", "DELETE", "series/C", r#"{"reason":"retired"}"#);
    let said = |event: &Value| Some(format!("{}: {}", event["actor"].as_str()?, event["reason"].as_str()?));
    let mut acts: Vec<_> = daemon.events().iter().filter_map(said).collect();
    acts.dedup();
    assert_eq!(acts, ["desk: a hedge", "desk: a&b", "desk: a typo", "token: retired"]);
}

#[test]
fn users_who_could_not_be_told_apart_are_faults() {
    let twins = "[[user]]\nname = 'desk'\ntoken = 'token-to-read'\nrole = 'read'\n\
                 [[user]]\nname = 'anonymous'\ntoken = 'short'\nrole = 'read'";
    let scratch = Scratch::new();
    let report = fails(&["check", "--config", &scratch.write("c.toml", format!("{USERS}{twins}"))]);
    assert_holds(
        &report,
        &[":15: each user needs a name", ":16: another user", ":19: each user", ":20: the token must"],
    );
}

#[test]
fn a_cookie_does_what_its_token_may_but_not_from_another_site_or_after_a_rotation() {
    let (home, config) = (Scratch::new(), format!("{BEYOND_LOOPBACK}{USERS}"));
    let daemon = Daemon::start(&home, &config);
    let sign_in = |token: &str| {
        let (host, form) = (daemon.address(), format!("token={token}"));
        let head = format!("Host: {host}\r\nContent-Length: {}\r\nConnection: close", form.len());
        let answer =
            exchange(TcpStream::connect(host).unwrap(), &format!("POST /sign-in HTTP/1.1\r\n{head}\r\n\r\n{form}"));
        assert!(!answer.contains(token));
        let cookie = answer.lines().find_map(|line| line.strip_prefix("set-cookie: "))?;
        assert_holds(cookie, &["HttpOnly", "SameSite=Lax"]);
        cookie.split(';').next().map(str::to_owned)
    };
    assert_eq!([sign_in("token-to-feed"), sign_in("token-to-guess")], [None, None]);
    let [reader, operator] = ["token-to-read", "token-to-operate"].map(|token| sign_in(token).unwrap());
    let post = |cookie, origin| daemon.call("POST", "/api/v1/ticks", &[("cookie", cookie), ("origin", origin)], TICK).0;
    assert_eq!([post(&reader, &daemon.url), post(&operator, &daemon.url)], [403, 200]);
    assert_eq!(post(&operator, "http://127.0.0.1:1"), 403);
    let session = daemon.call("GET", "/api/v1/session", &[("cookie", &format!("other=1; {reader}"))], "").1;
    assert_eq!(session, r#"{"name":"dashboards","may_read":true,"may_operate":false}"#);

    home.write("config.toml", config.replace("token-to-operate", "another-token"));
    daemon.signal("HUP");
    daemon.await_log("reloaded");
    let read = |cookie| daemon.call("GET", "/metrics", &[("cookie", cookie)], "").0;
    assert_eq!([read(&reader), read(&operator)], [200, 401]);
}

#[test]
fn a_reload_closes_the_tcp_connections_of_a_rotated_token_and_no_others() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, USERS);
    let [rotated, mut kept] = ["feed", "operate"].map(|role| {
        let mut connection = TcpStream::connect(&daemon.tcp).unwrap();
        write!(connection, "AUTH token-to-{role}\n{TICK}").unwrap();
        connection
    });
    daemon.await_metric("records_total", 2);
    home.write("config.toml", USERS.replace("token-to-feed", "another-token"));
    daemon.signal("HUP");
    assert_holds(&exchange(rotated, ""), &["no longer lets this client send"]);
    kept.write_all(TICK.as_bytes()).unwrap();
    daemon.await_metric("records_total", 3);
}

#[test]
fn an_event_stream_ends_with_its_token() {
    let (home, config) = (Scratch::new(), format!("{BEYOND_LOOPBACK}{USERS}"));
    let daemon = Daemon::start(&home, &config);
    let mut stream = TcpStream::connect(daemon.address()).unwrap();
    write!(
        stream,
        "GET /api/v1/events/stream HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer token-to-read\r\n\r\n"
    )
    .unwrap();
    stream.peek(&mut [0]).unwrap();
    home.write("config.toml", config.replace("token-to-read", "another-token"));
    daemon.signal("HUP");
    assert_holds(&exchange(stream, ""), &["200 OK", "text/event-stream"]);
}

#[test]
fn the_tcp_port_refuses_whatever_begins_as_http() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "");
    let long = format!("HEAD /{} HTTP/1.1", "a".repeat(5000));
    for start in ["POST / HTTP/1.1", "HEAD /,series,price HTTP/1.1", "OPTIONS * HTTP/1.1", "\r\nX1 a:1 HTTP/1.0", &long]
    {
        let sent = format!("{start}\r\nHost: x\r\n\r\n{TICK}");
        assert_holds(&exchange(TcpStream::connect(&daemon.tcp).unwrap(), &sent), &["not HTTP"]);
    }
    assert_eq!(daemon.json("/api/v1/series"), json!([]));
}

#[test]
fn every_route_refuses_a_parameter_or_a_key_that_it_does_not_know() {
    let home = Scratch::new();
    let daemon = Daemon::start(&home, "[[book]]\nname = 'B'\npositions = { A = 1 }");
    for path in paths() {
        let refuses = |&method: &&str| {
            let (status, answer) = daemon.call(method, &format!("{path}?dry_run=true"), &[], "{}");
            assert!(status == 405 || status == 400 && answer.contains("dry_run"), "{method} {path}: {status} {answer}");
            status == 400
        };
        assert_ne!(["GET", "POST", "PUT", "DELETE"].into_iter().filter(refuses).count(), 0, "{path}");
    }
    daemon.post(TICK);
    for (method, path, body) in [
        ("DELETE", "series/A", r#"{"reason":"retired","dry_run":true}"#),
        ("POST", "series/A/void?time=2020-01-01", r#"{"dry_run":true}"#),
        ("PUT", "books/B/positions", r#"{"A":2,"dry_run":true}"#),
        ("PUT", "books/B/positions?reason=hedge&dry_run=true", r#"{"A":2}"#),
        ("GET", "series/A?dry_run", ""),
        ("POST", "series/A/amend", r#"{"time":"2020-01-01","return":0,"dry_run":true}"#),
        ("POST", "books/B/what-if", r#"{"trades":{"A":1},"dry_run":true}"#),
    ] {
        let (status, answer) = daemon.call(method, &format!("/api/v1/{path}"), &[], body);
        assert!(status == 400 && answer.contains("dry_run"), "{path}: {status} {answer}");
    }
    assert_eq!(daemon.call("PUT", "/api/v1/books/B/positions", &[], r#"{"A":{"quantity":1,"multipler":50}}"#).0, 400);
    assert!(daemon.events().iter().all(|event| event["actor"] != "anonymous"));
    daemon.get("/api/v1/series/A");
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
