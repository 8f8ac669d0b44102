//! A real Prometheus and Alertmanager on the shipped files.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, extract::Path, routing::post};
use serde_json::Value;
use tailwatch::time::Span;

use super::{Daemon, Scratch, Server, free_port, own_text, request};

/// The token that Prometheus sends, which a daemon on loopback ignores.
const TOKEN: &str = "token-to-read";

/// The value of a line of YAML that sets a time to wait, with its key.
pub fn waiting_time(line: &str) -> Option<(&str, Span)> {
    let (key, value) = line.trim().split_once(": ")?;
    ["group_wait", "group_interval", "keep_firing_for", "for"].contains(&key).then(|| (key, value.parse().unwrap()))
}

/// A shipped file in which every wait is shorter by the same factor, so that their order stays as it is.
fn hastened(file: &str, factor: u32) -> String {
    let hasten = |line: &str| match (waiting_time(line), line.split_once("time() - ")) {
        (Some((key, wait)), _) => {
            format!("{}{key}: {}ms\n", &line[..line.find(key).unwrap()], (wait.duration() / factor).as_millis())
        }
        (_, Some((start, seconds))) => format!("{start}time() - 1 / {factor} * {seconds}\n"),
        _ => format!("{line}\n"),
    };
    own_text(file).lines().map(hasten).collect()
}

/// The shipped files, with only their addresses and waiting times changed.
pub struct Stack {
    prometheus: u16,
    /// Each notification, with its receiver.
    notified: Arc<Mutex<Vec<(String, Value)>>>,
    _parts: (Server, Server, tokio::runtime::Runtime, Scratch),
}

impl Stack {
    pub fn start(daemons: &[&Daemon], interval: &str, haste: u32) -> Option<Self> {
        let (folder, runtime, notified) =
            (Scratch::new(), tokio::runtime::Runtime::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let [prometheus, alertmanager, webhook] = [free_port(), free_port(), free_port()];
        let inbox = notified.clone();
        let receive = move |Path(receiver): Path<String>, Json(body): Json<Value>| async move {
            inbox.lock().unwrap().push((receiver, body))
        };
        let listener = runtime.block_on(tokio::net::TcpListener::bind(("127.0.0.1", webhook))).unwrap();
        runtime.spawn(axum::serve(listener, Router::new().route("/{receiver}", post(receive))).into_future());

        let routing = hastened("deploy/alertmanager/alertmanager.yml", haste).replace("5001", &webhook.to_string());
        let targets: Vec<_> = daemons.iter().map(|daemon| daemon.address()).collect();
        let scraping = own_text("deploy/prometheus/prometheus.yml")
            .replace("alertmanager:9093", &format!("127.0.0.1:{alertmanager}"));
        folder.write("rules.yml", hastened("deploy/prometheus/rules.yml", haste));
        folder.write("tailwatch.token", TOKEN);
        let flags = |file: &str, text: String, port: u16| {
            [format!("--config.file={}", folder.write(file, text)), format!("--web.listen-address=127.0.0.1:{port}")]
        };
        let [config, listen] = flags("am.yml", routing, alertmanager);
        let storage = format!("--storage.path={}", folder.path("am"));
        let routing = Server::start(
            "prometheus-alertmanager",
            alertmanager,
            &[&config, &listen, &storage, "--cluster.listen-address="],
        )?;
        let [config, listen] = flags(
            "p.yml",
            scraping.replace("tailwatch:19750", &targets.join("\", \"")).replace("5s", interval),
            prometheus,
        );
        let scraping = Server::start(
            "prometheus",
            prometheus,
            &[&config, &listen, &format!("--storage.tsdb.path={}", folder.path("p"))],
        )?;
        Some(Self { prometheus, notified, _parts: (scraping, routing, runtime, folder) })
    }

    /// The values of the samples.
    pub fn query(&self, query: &str) -> Vec<f64> {
        let body: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let (url, form) = (
            format!("http://127.0.0.1:{}/api/v1/query", self.prometheus),
            [("content-type", "application/x-www-form-urlencoded")],
        );
        let answer = request("POST", &url, &form, format!("query={body}").as_bytes()).unwrap();
        assert_ne!(answer.status(), 400, "{query}: {}", answer.body());
        let answer: Value = serde_json::from_str(answer.body()).unwrap_or_default();
        answer["data"]["result"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|sample| sample["value"][1].as_str().unwrap().parse().unwrap())
            .collect()
    }

    /// Every alert that the receiver has been sent as firing.
    pub fn fired(&self, receiver: &str, name: &str) -> Vec<Value> {
        let alerts =
            self.notifications(receiver).into_iter().flat_map(|sent| sent["alerts"].as_array().unwrap().clone());
        alerts.filter(|alert| alert["status"] == "firing" && alert["labels"]["alertname"] == name).collect()
    }

    pub fn notifications(&self, receiver: &str) -> Vec<Value> {
        self.notified.lock().unwrap().iter().filter(|entry| entry.0 == receiver).map(|entry| entry.1.clone()).collect()
    }
}
