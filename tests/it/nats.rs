//! NATS and JetStream, on the real server.

use async_nats::{
    Client, ConnectOptions,
    jetstream::{self, stream},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures_util::TryStreamExt;
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::support::*;

const UP: &str = "source_up{source=\"ticks\"}";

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
        self.start_with(&format!(
            "jetstream {{ store_dir: {:?} }}\nauthorization {{ token: letmein }}",
            self.store.path("")
        ))
    }

    fn start_with(&self, config: &str) -> Option<Server> {
        let config = self.store.write("server.conf", format!("listen: \"127.0.0.1:{}\"\n{config}", self.port));
        Server::start("nats-server", self.port, &["-c", &config])
    }

    fn config(&self) -> String {
        own_text("config/feeds/nats.toml").replace("4222", &self.port.to_string()) + "token = 'letmein'\n"
    }

    fn core_config(&self, login: &str) -> String {
        format!("[[nats]]\nname = 'ticks'\nurl = 'nats://{login}127.0.0.1:{}'\nsubject = 'ticks.>'\n", self.port)
    }

    fn with_client<T>(&self, act: impl AsyncFnOnce(Client) -> T) -> T {
        let connecting = ConnectOptions::with_token("letmein".into()).connect(format!("127.0.0.1:{}", self.port));
        self.runtime.block_on(async { act(connecting.await.unwrap()).await })
    }

    /// Makes or edits the stream, which keeps this many messages.
    fn keep(&self, max_messages: i64, subjects: &[&str]) {
        let subjects = subjects.iter().map(|&subject| subject.into()).collect();
        let config = stream::Config { name: "TICKS".into(), subjects, max_messages, ..Default::default() };
        self.with_client(async |client| jetstream::new(client).create_or_update_stream(config).await.unwrap());
    }

    fn keep_all(&self) {
        self.keep(-1, &["ticks.>"]);
    }

    fn delete_stream(&self) {
        self.with_client(async |client| jetstream::new(client).delete_stream("TICKS").await.unwrap());
    }

    fn store(&self, subject: &'static str, lines: &[String]) {
        self.with_client(async |client| {
            let jetstream = jetstream::new(client);
            for line in lines {
                jetstream.publish(subject, line.clone().into()).await.unwrap().await.unwrap();
            }
        });
    }

    fn publish(&self, lines: &[String]) {
        self.with_client(async |client| {
            for line in lines {
                client.publish("ticks.all", line.clone().into()).await.unwrap();
            }
            // The answer shows that the server has had all before it.
            client.request("nobody", "".into()).await.unwrap_err();
        });
    }
}

/// Without times, a record that is read twice counts twice.
fn untimed(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{{\"series\":\"A\",\"pnl\":{}}}\n", index % 7)).collect()
}

#[test]
fn jetstream_loses_and_repeats_nothing_when_either_side_crashes() {
    let (history, home, broker) = (History::with_breaks(2, 900), Scratch::new(), Broker::new());
    let messages: Vec<String> = history.0.chunks(3).map(<[String]>::concat).collect();
    let Some(server) = broker.start() else { return };
    broker.keep_all();
    broker.store("ticks.all", &messages[..200]);
    let daemon = Daemon::start(&home, &broker.config());
    daemon.await_metric("records_total", 600);
    drop(daemon);
    broker.store("ticks.all", &messages[200..400]);
    let daemon = Daemon::start(&home, &broker.config());
    daemon.await_metric("records_total", 1200);
    drop(server);
    daemon.await_metric(UP, 0);
    let _server = broker.start();
    broker.store("ticks.all", &messages[400..]);
    daemon.await_metric("records_total", 1800);
    assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), &history);
    assert!(!daemon.log().contains("skipped") && daemon.gaps("ticks").is_empty());
}

#[test]
fn neither_a_lost_consumer_nor_an_edit_of_the_stream_repeats_a_message() {
    let (home, broker) = (Scratch::new(), Broker::new());
    let Some(mut server) = broker.start() else { return };
    broker.keep_all();
    broker.store("ticks.all", &untimed(500));
    let mut daemon = Daemon::start(&home, &broker.config());
    daemon.await_metric("records_total", 500);
    assert!(daemon.stop().success());

    let daemon = Daemon::start(&home, &broker.config());
    daemon.await_metric(UP, 1);
    broker.with_client(async |client| {
        let stream = jetstream::new(client).get_stream("TICKS").await.unwrap();
        for name in stream.consumer_names().try_collect::<Vec<_>>().await.unwrap() {
            _ = stream.delete_consumer(&name).await;
        }
    });
    for (round, limit) in [(1, 9000), (2, 8000), (3, 7000)] {
        broker.store("ticks.all", &untimed(1));
        daemon.await_metric("records_total", 500 + round);
        broker.keep(limit, &["ticks.>"]);
        if round < 3 {
            drop(server);
            server = broker.start().unwrap();
        }
    }
    assert_eq!((daemon.metric("source_records_total{source=\"ticks\"}"), daemon.gaps("ticks")), (Some(3.0), vec![]));
}

#[test]
fn a_recreated_stream_is_a_gap_and_is_read_from_its_start() {
    let (home, broker) = (Scratch::new(), Broker::new());
    let Some(_server) = broker.start() else { return };
    broker.keep_all();
    broker.store("ticks.all", &untimed(100));
    let daemon = Daemon::start(&home, &broker.config());
    let mut total = 100;
    daemon.await_metric("records_total", total);
    // The new stream is first longer than the old one, and then shorter.
    for (round, count) in [(1, 150), (2, 30)] {
        daemon.signal("STOP");
        broker.delete_stream();
        broker.keep_all();
        broker.store("ticks.all", &untimed(count));
        daemon.signal("CONT");
        total += count;
        daemon.await_metric("records_total", total);
        assert_eq!(daemon.gaps("ticks"), [("replaced", round)]);
    }
}

#[test]
fn retention_that_overtakes_the_reader_is_a_gap_of_the_right_size() {
    let (home, broker) = (Scratch::new(), Broker::new());
    let Some(_server) = broker.start() else { return };
    broker.keep(100, &["ticks.>"]);
    let mut daemon = Daemon::start(&home, &broker.config());
    daemon.await_metric(UP, 1);
    let accounted_for = |daemon: &Daemon| {
        let log = daemon.log();
        let lost = log.split("discarded ").skip(1).map(|rest| rest.split(' ').next().unwrap().parse::<f64>().unwrap());
        lost.sum::<f64>() + daemon.metric("source_records_total{source=\"ticks\"}").unwrap()
    };
    daemon.signal("STOP");
    broker.store("ticks.all", &untimed(3000));
    daemon.signal("CONT");
    until("every message to be read or reported", || accounted_for(&daemon) == 3000.0);
    assert!(matches!(daemon.gaps("ticks")[..], [("expired", _)]));

    assert!(daemon.stop().success());
    broker.store("ticks.all", &untimed(250));
    let daemon = Daemon::start(&home, &broker.config());
    daemon.await_log("discarded 150 unread messages, from 3001 to 3150");
    assert_eq!(daemon.gaps("ticks"), [("expired", 1)]);
}

#[test]
fn other_subjects_of_the_stream_are_no_gap() {
    let (home, broker) = (Scratch::new(), Broker::new());
    let Some(_server) = broker.start() else { return };
    broker.keep(-1, &["ticks.>", "orders"]);
    for _ in 0..3 {
        broker.store("ticks.all", &untimed(1));
        broker.store("orders", &untimed(20));
    }
    let daemon = Daemon::start(&home, &broker.config());
    daemon.await_metric("records_total", 3);
    // A reconnection settles what was skipped.
    drop(_server);
    let _server = broker.start();
    broker.store("ticks.all", &untimed(1));
    daemon.await_metric("records_total", 4);
    assert_eq!(daemon.gaps("ticks"), []);
}

#[test]
fn core_nats_moves_to_another_server_of_the_cluster_and_reports_the_gap() {
    let (history, home, brokers) = (History::with_breaks(2, 450), Scratch::new(), [Broker::new(), Broker::new()]);
    let routes = [free_port(), free_port()];
    let start = |index: usize| {
        let (own, other) = (routes[index], routes[1 - index]);
        let cluster =
            format!("cluster {{ name: c, listen: \"127.0.0.1:{own}\", routes: [\"nats://127.0.0.1:{other}\"] }}");
        brokers[index].start_with(&format!("{cluster}\nauthorization {{ token: letmein }}"))
    };
    let (Some(first), Some(_second)) = (start(0), start(1)) else { return };
    until("the cluster", || brokers[0].with_client(async |client| client.server_info().connect_urls.len() == 2));
    let daemon = Daemon::start(&home, &brokers[0].core_config("letmein@"));
    daemon.await_metric(UP, 1);
    brokers[0].publish(&history.0[..450]);
    daemon.await_metric("records_total", 450);
    drop(first);
    until("the gap", || daemon.gaps("ticks") == [("disconnected", 1)]);
    daemon.await_metric(UP, 1);
    brokers[1].publish(&history.0[450..]);
    daemon.await_metric("records_total", 900);
    assert_same_estimates(daemon.json("/api/v1/series").as_array().unwrap(), &history);
}

#[test]
fn a_login_in_the_url_is_used_and_a_denied_subscription_is_down() {
    let broker = Broker::new();
    let users = r#"{ user: desk, password: "p@ss/word" }, { user: intern, password: first-day, permissions: { subscribe: news } }"#;
    let Some(_server) = broker.start_with(&format!("authorization {{ users: [{users}] }}")) else { return };
    let homes = [(); 3].map(|()| Scratch::new());
    let allowed = Daemon::start(&homes[0], &broker.core_config("desk:p%40ss%2Fword@"));
    allowed.await_metric(UP, 1);
    for (home, login, cause) in
        [(1, "intern:first-day@", "Permissions Violation"), (2, "desk:mistaken@", "authorization violation")]
    {
        let daemon = Daemon::start(&homes[home], &broker.core_config(login));
        until("two attempts", || daemon.log().matches(cause).count() >= 2);
        assert!(!daemon.log().contains("mistaken") && daemon.metric(UP) == Some(0.0));
    }
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, claims: Value) -> String {
    let encode = |value: Value| URL_SAFE_NO_PAD.encode(value.to_string());
    let body = json!({ "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
    let signed = format!("{}.{}", encode(json!({ "typ": "JWT", "alg": "ed25519-nkey" })), encode(body));
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn a_creds_file_logs_in_to_a_server_with_an_operator() {
    let (home, broker) = (Scratch::new(), Broker::new());
    let (operator, account, user) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_user());
    let limits = json!({ "subs": -1, "data": -1, "payload": -1, "conn": -1 });
    let server = format!(
        "operator: {:?}\nresolver: MEMORY\nresolver_preload: {{ {}: {:?} }}",
        jwt(&operator, &operator, json!({ "type": "operator", "version": 2 })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "version": 2, "limits": limits })),
    );
    let Some(_server) = broker.start_with(&server) else { return };
    let config = broker.core_config("") + "credentials = 'desk.creds'";
    assert_holds(&fails(&["check", "--config", &home.write("config.toml", &config)]), &["desk.creds"]);

    let block = |title: &str, text: &str| format!("-----BEGIN {title}-----\n{text}\n------END {title}------\n\n");
    let claims = json!({ "type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1 });
    let blocks =
        [block("NATS USER JWT", &jwt(&account, &user, claims)), block("USER NKEY SEED", &user.seed().unwrap())];
    home.write("desk.creds", blocks.concat());
    Daemon::start(&home, &config).await_metric(UP, 1);
}
