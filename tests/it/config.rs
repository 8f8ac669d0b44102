//! `tailwatch check`, and the shipped configs.

use tailwatch::{
    engine::{Resolver, Settings},
    internals::{Config, Purpose, Server},
};

use crate::support::*;

#[test]
fn every_fault_is_reported_at_once_with_its_line() {
    let config = "\
[server]
listen = 'nowhere'
[defaults]
windw = 500
levels = [97.5]
budget = 3
[[series]]
window = 20
match = 'A*'
[[series]]
side = 'sideways'
[[book]]
name = 'B'
positions = { B = 1 }
[[websocket]]
name = 'w'
url = 'wss://example.invalid/?key=${TAILWATCH_TEST_UNSET}'
[[follow]]
name = 'f'
[[history]]
files = ['absent.csv']
";
    let scratch = Scratch::new();
    let path = scratch.write("bad.toml", config);
    let report = fails(&["check", "--config", &path]);
    let lines: Vec<&str> = report.lines().skip(1).map(|line| line.split(':').nth(1).unwrap()).collect();
    assert_eq!(lines, ["2", "4", "5", "6", "8", "10", "11", "14", "15", "18", "21"], "{report}");
    assert_holds(
        &report,
        &["unknown field `windw`", "at least 40", "TAILWATCH_TEST_UNSET", "missing field `path`", "absent.csv"],
    );
    assert_eq!(fails(&["run", "--config", &path, "--state-dir", &scratch.path("state")]), report);
    assert!(!scratch.folder().join("state").exists());
}

#[test]
fn the_shipped_configs_are_valid() {
    let files = ["config", "config/feeds"]
        .into_iter()
        .flat_map(|folder| own_file(folder).read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.is_file() && (cfg!(feature = "kafka") || !path.ends_with("kafka.toml"))) {
        let output = tailwatch(&["check", "--config", path.to_str().unwrap()])
            .envs([("ALPACA_KEY", "k"), ("ALPACA_SECRET", "s")])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn the_example_of_defaults_holds_the_defaults() {
    let config = Config::load(Some(&own_file("config/tailwatch.toml")), Purpose::Analysis).unwrap();
    assert_eq!(config.server, Server::default());
    assert_eq!(*Resolver::new(config.rules()).settings("any"), Settings::default());
}

#[test]
fn check_says_how_many_false_breaks_a_day_will_bring() {
    let report = succeeds(&["check", "--config", own_file("config/desk.toml").to_str().unwrap(), "--series", "10000"]);
    assert_holds(&report, &["defaults: 0.29 per series", "2,880 for 10,000 series", "US.*: 0.078 per series"]);
}

#[test]
fn a_kafka_group_refuses_books() {
    let scratch = Scratch::new();
    let config = own_text("config/feeds/kafka.toml") + "[[book]]\nname = 'B'\npositions = { A = 1 }";
    assert_holds(&fails(&["check", "--config", &scratch.write("k.toml", config)]), &["only some of a book's members"]);
}
