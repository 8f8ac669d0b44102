//! The shipped rules, routing and dashboards, with a real Prometheus and Alertmanager.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    access::{BEYOND_LOOPBACK, USERS},
    support::*,
};

const DASHBOARDS: [&str; 3] = ["book", "series", "daemon"];

fn dashboard(name: &str) -> Value {
    serde_json::from_str(&own_text(&format!("deploy/grafana/dashboards/{name}.json"))).unwrap()
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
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
fn every_alert_outlasts_the_time_between_two_notifications_of_its_route() {
    let routing = own_text("deploy/alertmanager/alertmanager.yml");
    let (tickets, pages) = routing.split_once("routes:").unwrap();
    for rule in own_text("deploy/prometheus/rules.yml").split("- alert: ").skip(1) {
        let route = if rule.contains("severity: page") { pages } else { tickets };
        let longest_wait = route.lines().filter_map(waiting_time).map(|wait| wait.1).max();
        let kept = rule.lines().filter_map(waiting_time).find(|wait| wait.0 == "keep_firing_for").map(|wait| wait.1);
        assert!(longest_wait.is_some() && kept > longest_wait, "{rule}");
    }
}

#[test]
fn the_rules_and_dashboards_name_only_metrics_that_are_documented() {
    let text = own_text("deploy/prometheus/rules.yml") + &DASHBOARDS.map(|name| dashboard(name).to_string()).concat();
    let (manual, words) = (
        own_text("docs/metrics.md") + &own_text("docs/webhooks.md"),
        text.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it)),
    );
    let metrics = words.filter(|word| word.starts_with("tailwatch_")).map(|word| word.trim_end_matches("_bucket"));
    let unknown: Vec<_> = metrics.filter(|metric| !manual.contains(&format!("`{metric}`"))).collect();
    assert_eq!(unknown, [""; 0]);
}

#[test]
fn a_crash_is_one_page_from_replicas_and_from_shards_and_hides_no_book_critical_series_or_limit() {
    let history = History::new(120, 690, |_, day| if day < 670 { 1.0 } else { 8.0 });
    let config = "[[series]]\nmatch = 'S1'\ncritical = true\n[[series]]\nmatch = 'S3'\nes_limit = 0.001\n\
                  [[book]]\nname = 'DESK'\npositions = { S5 = 1, S7 = 1 }";
    let homes = [(); 3].map(|()| Scratch::new());
    // The first daemon has the even series, as in a Kafka group, and the other two are replicas with the odd ones.
    let daemons = [(0, ""), (1, config), (2, config)].map(|(index, config)| Daemon::start(&homes[index], config));
    std::thread::scope(|scope| {
        for (daemon, parity) in daemons.iter().zip([0, 1, 1]) {
            let records: String = history.0.iter().skip(parity).step_by(2).map(String::as_str).collect();
            scope.spawn(move || daemon.post(&records));
        }
    });
    let Some(stack) = Stack::start(&daemons.each_ref(), "1s", 5) else { return };

    let page = eventually("the page", || stack.fired("page", "TailwatchMarketWideLosses").pop());
    assert_holds(&page["annotations"].to_string(), &["series take part", "Worst: S"]);
    for (alert, series) in [("CriticalBreak", "DESK"), ("CriticalBreak", "S1"), ("LimitBreach", "S3")] {
        let is_about = |alert: &Value| alert["labels"]["series"] == series;
        until(series, || stack.fired("page", &format!("Tailwatch{alert}")).iter().any(is_about));
    }
    assert!(stack.query("count(ALERTS{alertname=\"TailwatchBreak\"})") > vec![60.0]);
    // By the time that this ticket has waited its turn, any for the breaks would have come too.
    daemons[0].post("garbage");
    until("a ticket", || !stack.fired("ticket", "TailwatchRejectedInput").is_empty());
    assert_eq!(
        [stack.fired("ticket", "TailwatchBreak"), stack.fired("ticket", "TailwatchShock")].concat(),
        [] as [Value; 0]
    );
    assert_eq!(stack.fired("page", "TailwatchMarketWideLosses").len(), 1);
}

#[test]
fn every_shock_is_sent_as_firing_while_a_break_is_open_and_prometheus_needs_its_token() {
    let home = Scratch::new();
    let config = format!("{BEYOND_LOOPBACK}anonymous_writes = true\n{USERS}[[series]]\nmatch = 'S1'\ncritical = true");
    let daemon = Daemon::start(&home, &config);
    daemon.post(&History::new(3, 690, |series, day| if series == 0 && day > 640 { 8.0 } else { 1.0 }).text());
    let Some(stack) = Stack::start(&[&daemon], "500ms", 20) else { return };
    until("the break's ticket", || !stack.fired("ticket", "TailwatchBreak").is_empty());

    let mut shocks = Vec::new();
    for round in 0..4 {
        for (series, receiver, alert) in [("S1", "page", "TailwatchCriticalShock"), ("S2", "ticket", "TailwatchShock")]
        {
            let count = || stack.query(&format!("tailwatch_shocks_total{{series=\"{series}\"}}"))[0];
            let (number, time) = (count() + 1.0, 1_000_080_000 + 86_400 * (690 + round));
            daemon.post(&json!({ "series": series, "time": time, "return": -(10f64.powi(round)) }).to_string());
            let query = format!("ALERTS{{series=\"{series}\", shock=\"{number}\"}}");
            until(&query, || !stack.query(&query).is_empty());
            shocks.push((receiver, alert, series, number.to_string()));
        }
    }
    for (receiver, alert, series, number) in shocks {
        let is_it = |alert: &Value| alert["labels"]["series"] == series && alert["labels"]["shock"] == number;
        until(&format!("shock {number} of {series}"), || stack.fired(receiver, alert).iter().any(is_it));
    }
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
    let Some(stack) = Stack::start(&[&daemon], "10s", 5) else { return };
    until("a ticket for lone breaks", || {
        stack.notifications("ticket").iter().any(|ticket| ticket.to_string().contains("broken upward"))
    });
    assert!(stack.query("fleet:tailwatch_alarms:count") > vec![10.0]);
    assert_eq!(stack.notifications("page"), [] as [Value; 0]);
}

#[test]
fn the_demos_break_reaches_the_webhook_and_every_dashboard_query_has_data() {
    let daemon = Daemon::demo();
    let Some(stack) = Stack::start(&[&daemon], "3s", 5) else { return };
    until("the break to be notified", || !stack.fired("ticket", "TailwatchBreak").is_empty());

    for dashboard in DASHBOARDS.map(dashboard) {
        let targets = list(&dashboard["panels"]).into_iter().flat_map(|panel| list(&panel["targets"]));
        let queries =
            targets.chain(list(&dashboard["annotations"]["list"])).map(|it| it["expr"].as_str().unwrap().to_owned());
        let of_variable = |variable: Value| match variable["query"].as_str()?.strip_suffix(')')?.split_once('(')? {
            ("label_values", arguments) => Some(arguments.rsplit_once(',')?.0.to_owned()),
            (_, query) => Some(query.to_owned()),
        };
        for query in queries.chain(list(&dashboard["templating"]["list"]).into_iter().filter_map(of_variable)) {
            let filled =
                |series| query.replace("$series", series).replace("$level", "0.975").replace("$__rate_interval", "1m");
            let has_data = |series| !stack.query(&filled(series)).is_empty();
            until(&query, || ["US-EQUITY@200ms", "CRUDE", "EQUITY-DESK", "MACRO-BOOK"].into_iter().any(has_data));
        }
    }
}

/// Grafana applies a table's default unit to its text as well, builds links from the formatted text unless it is told
/// otherwise, and hides the name of a lone bar that has no display name.
#[test]
fn every_panel_has_a_unit_and_keeps_the_names_of_series_as_they_are() {
    for panel in DASHBOARDS.iter().flat_map(|name| list(&dashboard(name)["panels"])) {
        let (title, defaults) = (&panel["title"], &panel["fieldConfig"]["defaults"]);
        assert!(panel["description"].is_string() && defaults["unit"].is_string(), "{title}");
        assert!(panel["type"] != "table" || defaults["unit"] == "string", "{title}");
        assert!(panel["type"] != "bargauge" || defaults["displayName"].is_string(), "{title}");
        assert!(!panel.to_string().contains("__value.text"), "{title}");
    }
}
