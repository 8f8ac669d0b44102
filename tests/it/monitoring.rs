//! The shipped rules, routing and dashboards, with a real Prometheus and Alertmanager.

use std::{
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, extract::Path, routing::post};
use serde_json::Value;

use crate::support::*;

/// The shipped files, with only their addresses and waiting times changed.
struct Stack {
    prometheus: u16,
    /// Each notification, with its receiver.
    notified: Arc<Mutex<Vec<(String, Value)>>>,
    _parts: (Server, Server, tokio::runtime::Runtime, Scratch),
}

impl Stack {
    fn start(daemons: &[&Daemon], interval: &str) -> Option<Self> {
        let (folder, runtime, notified) =
            (Scratch::new(), tokio::runtime::Runtime::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let [prometheus, alertmanager, webhook] = [free_port(), free_port(), free_port()];
        let inbox = notified.clone();
        let receive = move |Path(receiver): Path<String>, Json(body): Json<Value>| async move {
            inbox.lock().unwrap().push((receiver, body))
        };
        let listener = runtime.block_on(tokio::net::TcpListener::bind(("127.0.0.1", webhook))).unwrap();
        runtime.spawn(axum::serve(listener, Router::new().route("/{receiver}", post(receive))).into_future());

        let routing = own_text("deploy/alertmanager/alertmanager.yml").replace("5001", &webhook.to_string());
        let routing =
            routing.replace("group_wait: 1m", "group_wait: 12s").replace("group_wait: 15s", "group_wait: 10s");
        let targets: Vec<_> = daemons.iter().map(|daemon| daemon.address()).collect();
        let scraping = own_text("deploy/prometheus/prometheus.yml")
            .replace("alertmanager:9093", &format!("127.0.0.1:{alertmanager}"));
        folder.write("rules.yml", own_text("deploy/prometheus/rules.yml"));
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
    fn query(&self, query: &str) -> Vec<f64> {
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

    fn notifications(&self, receiver: &str) -> Vec<Value> {
        self.notified.lock().unwrap().iter().filter(|entry| entry.0 == receiver).map(|entry| entry.1.clone()).collect()
    }
}

#[test]
fn the_rules_pass_their_tests_and_each_has_a_case_and_a_runbook_entry() {
    let (cases, runbook) = (own_text("deploy/prometheus/rules.test.yml"), own_text("docs/runbook.md"));
    for alert in
        own_text("deploy/prometheus/rules.yml").lines().filter_map(|line| line.trim().strip_prefix("- alert: "))
    {
        assert_holds(&cases, &[&format!("alertname: {alert}\n        exp_alerts:\n")]);
        assert_holds(&runbook, &[&format!("### {alert}\n")]);
    }
    let Some(promtool) = program("promtool") else { return };
    let verdict = Command::new(promtool)
        .args(["test", "rules", "rules.test.yml"])
        .current_dir(own_file("deploy/prometheus"))
        .output()
        .unwrap();
    assert!(verdict.status.success(), "{verdict:?}");
}

#[test]
fn a_storm_on_two_replicas_makes_one_page_and_every_break_stays_on_record() {
    let history =
        History::new(
            520,
            690,
            |series, day| if day < 600 || series >= 500 { 1.0 } else { [8.0, 40.0][usize::from(series == 77)] },
        );
    let homes = [Scratch::new(), Scratch::new()];
    let replicas = homes.each_ref().map(|home| Daemon::start(home, "[[series]]\nmatch = 'S1?'\ncritical = true"));
    let Some(stack) = Stack::start(&replicas.each_ref(), "3s") else { return };
    until("both replicas to be scraped", || stack.query("sum(up)") == [2.0]);
    std::thread::scope(|scope| replicas.iter().for_each(|replica| _ = scope.spawn(|| replica.post(&history.text()))));

    let page = eventually("a page", || stack.notifications("page").pop());
    let [alert] = &page["alerts"].as_array().unwrap()[..] else { panic!("{page}") };
    let count = stack.query("count(count by (series) (ALERTS{alertname=~\"Tailwatch(Critical)?Break\"}))")[0];
    assert!((500.0..508.0).contains(&count), "{count}");
    assert_holds(&alert["annotations"].to_string(), &[&format!("in {count} of 520 series"), "Worst: S77 "]);
    let row = history.replayed_estimates().into_iter().find(|row| row[1] == "S3").unwrap();
    assert_eq!(stack.query("tailwatch_expected_shortfall{series=\"S3\"}"), [row[4].parse::<f64>().unwrap(); 2]);
    // By the time that this ticket has waited its turn, any for the breaks would have come too.
    replicas[0].post("garbage");
    eventually("a ticket", || stack.notifications("ticket").pop());
    assert_eq!((stack.notifications("page").len(), stack.notifications("ticket").len()), (1, 1));
}

#[test]
fn a_quiet_day_on_ten_thousand_series_is_a_ticket_and_no_page() {
    let (home, mut noise) = (Scratch::new(), tailwatch::sim::Model::garch().start(1));
    let daemon = Daemon::start(&home, "");
    for block in 0..10 {
        let row = |index| {
            format!("{},Q{block}-{},{:.4}\n", 1_000_080_000 + 86_400 * (index % 350), index / 350, noise.draw())
        };
        daemon.post(&("time,series,return\n".to_owned() + &(0..350_000).map(row).collect::<String>()));
    }
    let Some(stack) = Stack::start(&[&daemon], "10s") else { return };
    until("a ticket for lone breaks", || {
        stack.notifications("ticket").iter().any(|ticket| ticket.to_string().contains("broken upward"))
    });
    assert!(stack.query("fleet:tailwatch_alarms:count") > vec![10.0]);
    assert_eq!(stack.notifications("page"), [] as [Value; 0]);
}

#[test]
fn the_demos_break_reaches_the_webhook_and_every_dashboard_query_has_data() {
    let daemon = Daemon::demo();
    let Some(stack) = Stack::start(&[&daemon], "3s") else { return };
    until("the break to be notified", || {
        stack.notified.lock().unwrap().iter().any(|entry| entry.1.to_string().contains("broken upward"))
    });

    for name in ["book", "series", "daemon"] {
        let dashboard: Value =
            serde_json::from_str(&own_text(&format!("deploy/grafana/dashboards/{name}.json"))).unwrap();
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let panels = list(&dashboard["panels"]);
        assert!(
            panels
                .iter()
                .all(|panel| panel["description"].is_string() && panel["fieldConfig"]["defaults"]["unit"].is_string())
        );
        let queries = panels
            .iter()
            .flat_map(|panel| list(&panel["targets"]))
            .chain(list(&dashboard["annotations"]["list"]))
            .map(|target| target["expr"].as_str().unwrap().to_owned());
        let selector = |variable: Value| {
            Some(variable["query"].as_str()?.strip_prefix("label_values(")?.rsplit_once(',')?.0.to_owned())
        };
        for query in queries.chain(list(&dashboard["templating"]["list"]).into_iter().filter_map(selector)) {
            let filled =
                |series| query.replace("$series", series).replace("$level", "0.975").replace("$__rate_interval", "1m");
            until(&query, || ["US-EQUITY", "CRUDE"].into_iter().any(|series| !stack.query(&filled(series)).is_empty()));
        }
    }
}
