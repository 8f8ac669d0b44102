//! Webhooks, against a receiver on loopback.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{event_stream::suspect_prices, support::*};

const SECRET_PATH: &str = "/services/T0/B0/very-secret-part";

#[derive(Default)]
struct Inbox {
    /// What every request is answered with, in place of being taken.
    refusal: Option<StatusCode>,
    most_bytes: Option<usize>,
    messages: Vec<Value>,
    authorization: Option<String>,
}

struct Receiver {
    url: String,
    inbox: Arc<Mutex<Inbox>>,
    _runtime: tokio::runtime::Runtime,
}

impl Receiver {
    fn start() -> Self {
        let (runtime, inbox) = (tokio::runtime::Runtime::new().unwrap(), Arc::<Mutex<Inbox>>::default());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, own) = (format!("http://{}{SECRET_PATH}", listener.local_addr().unwrap()), inbox.clone());
        let take = async move |uri: Uri, headers: HeaderMap, body: String| {
            let mut inbox = own.lock();
            let too_large = inbox.most_bytes.filter(|&most| body.len() > most).and(Some(StatusCode::PAYLOAD_TOO_LARGE));
            let status = inbox.refusal.or(too_large).unwrap_or(StatusCode::OK);
            if status.is_success() && uri == SECRET_PATH && headers["content-type"] == "application/json" {
                inbox.messages.push(serde_json::from_str(&body).unwrap());
                inbox.authorization = headers.get("authorization").map(|value| value.to_str().unwrap().to_owned());
            }
            (status, [("location", "/elsewhere")], format!("this is {uri}"))
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(take)).into_future());
        Self { url, inbox, _runtime: runtime }
    }

    fn config(&self, name: &str, further_keys: &str) -> String {
        format!("[[webhook]]\nname = '{name}'\nurl = '{}'\n{further_keys}\n", self.url)
    }

    fn await_messages(&self, count: usize) -> Vec<Value> {
        eventually("messages", || Some(self.inbox.lock().messages.clone()).filter(|messages| messages.len() >= count))
    }

    fn await_events(&self, count: usize) -> Vec<Value> {
        let events = |message: &Value| message["events"].as_array().unwrap().clone();
        let all = || self.inbox.lock().messages.iter().flat_map(events).collect::<Vec<_>>();
        eventually("events", || Some(all()).filter(|events| events.len() >= count))
    }
}

fn shocks(daemon: &Daemon) -> Vec<Value> {
    json_lines(&daemon.get("/api/v1/events?kind=tail_shock"))
}

#[test]
fn by_default_a_webhook_posts_what_would_page_from_when_it_is_added() {
    let (home, receiver) = (Scratch::new(), Receiver::start());
    let critical = "[[series]]\nmatch = 'S?'\ncritical = true\n";
    Daemon::start(&home, critical).post(&suspect_prices(0..1));
    let config = critical.to_owned() + &receiver.config("desk", "headers = { Authorization = 'Bearer ${HOOK_TOKEN}' }");
    let daemon = Daemon::spawn(Daemon::command(&home, &config).env("HOOK_TOKEN", "a-token"));
    assert_eq!(daemon.metric("webhook_up{webhook=\"desk\"}"), Some(1.0));
    daemon.post(&suspect_prices(9..11));
    let message = &receiver.await_messages(1)[0];
    assert_eq!(message["events"], json!([shocks(&daemon)[1]]), "S0 was before it, and S10 is not critical");
    assert_holds(
        message["text"].as_str().unwrap(),
        &["tailwatch: S9, ", message["events"][0]["message"].as_str().unwrap()],
    );
    assert_eq!(receiver.inbox.lock().authorization.as_deref(), Some("Bearer a-token"));
    daemon.await_metric("webhook_messages_total{webhook=\"desk\"}", 1);
}

#[test]
fn a_fleet_that_goes_quiet_is_posted_although_no_series_is_critical() {
    let (home, receiver) = (Scratch::new(), Receiver::start());
    let daemon = Daemon::start(&home, &("[defaults]\nstale_after = '1s'\n".to_owned() + &receiver.config("desk", "")));
    daemon.post(&History::new(8, 3, |_, _| 1.0).text());
    assert!(receiver.await_events(8).iter().all(|event| event["event"] == "series_stale"));
}

#[test]
fn a_crash_is_one_message_in_which_names_stay_text() {
    let (home, slack, plain) = (Scratch::new(), Receiver::start(), Receiver::start());
    let kinds = "kinds = ['tail_shock']\n";
    let mut daemon = Daemon::start(
        &home,
        &(slack.config("chat", &format!("{kinds}format = 'slack'")) + &plain.config("own", kinds)),
    );
    daemon.post(&suspect_prices(0..200).replace("\"S0\"", "\"<!channel> & co\""));
    let events = shocks(&daemon);
    assert!(daemon.stop().success(), "a stop posts what is waiting");
    let (slack, plain) = (slack.inbox.lock(), plain.inbox.lock());
    assert_eq!((slack.messages.len(), plain.messages.len()), (1, 1));
    assert_eq!(plain.messages[0]["events"], json!(events));
    let text = slack.messages[0]["text"].as_str().unwrap();
    assert_holds(text, &["200 events (200 tail_shock)", "&lt;!channel&gt; &amp; co", "and 190 more"]);
    assert!(!text.contains('<') && slack.messages[0]["mrkdwn"] == false);
}

#[test]
fn a_message_is_retried_across_a_kill_and_its_url_stays_secret() {
    let (home, receiver) = (Scratch::new(), Receiver::start());
    let config = receiver.config("desk", "kinds = ['tail_shock']");
    for (series, refusal) in [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::FOUND].into_iter().enumerate() {
        receiver.inbox.lock().refusal = Some(refusal);
        let daemon = Daemon::start(&home, &config);
        daemon.post(&suspect_prices(series..series + 1));
        daemon.await_log(&format!("a message was not delivered: the receiver answered {refusal}"));
        daemon.await_metric("webhook_up{webhook=\"desk\"}", 0);
        let stored = read_folder(&home.folder().join("state")).into_values().flatten().collect::<Vec<_>>();
        let shown = [daemon.log(), daemon.get("/metrics"), String::from_utf8_lossy(&stored).into_owned()];
        assert!(!shown.concat().contains("very-secret"));
    }
    let mut daemon = Daemon::start(&home, &config);
    daemon.await_metric("webhook_up{webhook=\"desk\"}", 0);
    receiver.inbox.lock().refusal = None;
    assert_eq!(receiver.await_events(2), shocks(&daemon));
    daemon.await_metric("webhook_up{webhook=\"desk\"}", 1);
    assert!(daemon.stop().success());

    let daemon = Daemon::start(&home, &config);
    daemon.post(&suspect_prices(2..3));
    assert_eq!(receiver.await_events(3), shocks(&daemon), "what was delivered is not repeated");
}

#[test]
fn a_receiver_that_takes_only_small_messages_still_gets_every_event_in_order() {
    let (home, receiver) = (Scratch::new(), Receiver::start());
    receiver.inbox.lock().most_bytes = Some(20_000);
    let daemon = Daemon::start(&home, &receiver.config("desk", "kinds = ['tail_shock']"));
    daemon.post(&suspect_prices(0..100));
    assert_eq!(receiver.await_events(100), shocks(&daemon));
}

#[test]
fn a_reload_that_mends_the_url_delivers_what_was_waiting() {
    let (home, broken, mended) = (Scratch::new(), Receiver::start(), Receiver::start());
    broken.inbox.lock().refusal = Some(StatusCode::NOT_FOUND);
    let daemon = Daemon::start(&home, &broken.config("desk", "kinds = ['tail_shock']"));
    daemon.post(&suspect_prices(0..2));
    daemon.await_metric("webhook_up{webhook=\"desk\"}", 0);
    home.write("config.toml", mended.config("desk", "kinds = ['tail_shock']"));
    daemon.signal("HUP");
    assert_eq!(mended.await_events(2), shocks(&daemon));
    home.write("config.toml", "");
    daemon.signal("HUP");
    until("the metric to go", || daemon.metric("webhook_up{webhook=\"desk\"}").is_none());
}

#[test]
fn lost_records_are_posted_by_default() {
    let (home, receiver) = (Scratch::new(), Receiver::start());
    let config = receiver.config("desk", "") + "[[follow]]\nname = 'feed'\npath = 'feed.jsonl'";
    home.write("feed.jsonl", TICK);
    let mut daemon = Daemon::start(&home, &config);
    daemon.await_metric("records_total", 1);
    assert!(daemon.stop().success());
    home.write("feed.jsonl", "");
    let _daemon = Daemon::start(&home, &config);
    assert_holds(&receiver.await_events(1)[0].to_string(), &["daemon_fault", "The source feed has lost records"]);
}

#[test]
fn a_reload_journals_changes_of_users_and_webhooks_and_warns_of_what_a_new_name_abandons() {
    let (home, receiver) = (Scratch::new(), Receiver::start());
    receiver.inbox.lock().refusal = Some(StatusCode::NOT_FOUND);
    let config = |hook, role, token| {
        let users =
            format!("[server]\nanonymous_writes = true\n[[user]]\nname = 'u'\nrole = '{role}'\ntoken = '{token}'");
        receiver.config(hook, "kinds = ['tail_shock']") + &users
    };
    let daemon = Daemon::start(&home, &config("old", "read", "secret-one"));
    daemon.post(&suspect_prices(0..1));
    home.write("config.toml", config("new", "operate", "secret-two"));
    daemon.signal("HUP");
    daemon.await_log("put it back under its old name");
    let changes = || daemon.get("/api/v1/events?kind=config_changed").replace("\\\"", "");
    until("both events", || changes().lines().count() == 2);
    let expected =
        ["user u role: read to operate", "user u token: replaced", "webhook new: added", "webhook old: removed"];
    assert_holds(&changes(), &expected);
    assert!(!changes().contains("secret"));
}

/// The receiver is a second daemon, which serves TLS and counts the line that it cannot read as a record.
#[test]
fn https_is_trusted_by_the_roots_of_the_system_and_no_others() {
    let (home, other) = (Scratch::new(), Scratch::new());
    let Certificate { certificate, key } = Certificate::new(&other);
    let receiver =
        Daemon::start(&other, &format!("[server]\ntls = {{ certificate = '{certificate}', key = '{key}' }}"));
    let url = receiver.url.replace("127.0.0.1", "localhost");
    let config = format!("[[webhook]]\nname = 'desk'\nurl = '{url}/api/v1/ticks'\nkinds = ['tail_shock']");
    let daemon = Daemon::start(&home, &config);
    daemon.post(&suspect_prices(0..1));
    daemon.await_log("invalid peer certificate");
    drop(daemon);
    let daemon = Daemon::spawn(Daemon::command(&home, &config).env("SSL_CERT_FILE", certificate));
    // An event is no tick, so it is refused, but only once the handshake has passed.
    daemon.await_log("the receiver answered 422");
}

#[test]
fn a_faulty_webhook_is_refused_without_showing_its_url() {
    let home = Scratch::new();
    let config = "[[webhook]]\nname = 'a'\nurl = 'hooks.example/very-secret'\nkinds = ['es_brake']\n\
                  [[webhook]]\nname = 'a'\nurl = '${NO_SUCH_VARIABLE}'\nkinds = []\n";
    let said = fails(&["check", "--config", &home.write("config.toml", config)]);
    assert_holds(
        &said,
        &[
            ":3: url must be",
            ":4: \"es_brake\" is no kind",
            ":6: each webhook",
            "NO_SUCH_VARIABLE",
            ":8: kinds is empty",
        ],
    );
    assert!(!said.contains("very-secret"));
}
