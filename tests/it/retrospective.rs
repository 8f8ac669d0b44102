//! `tailwatch test`.

use crate::support::*;

#[test]
fn spy_gives_the_reference_statistics() {
    let Some(spy) = shared_data("daily/spy.csv") else { return };
    let cases = [
        ("2007-01-03", "2010-12-20", 1000, [1.905, 1.833], Some([299.20, 245.33])),
        ("2008-05-15", "2008-12-17", 151, [54.667, 180.244], None),
        ("2011-02-24", "2011-08-16", 121, [59.544, 312.935], None),
        ("2011-05-06", "2011-09-28", 101, [16.310, 13.726], None),
    ];
    for (from, to, n, single, multiple) in cases {
        for (index, estimator) in ["plugin", "default"].into_iter().enumerate() {
            let args = [
                "test",
                &spy,
                "--column",
                "Close",
                "--level",
                "0.95",
                "--from",
                from,
                "--to",
                to,
                "--estimator",
                estimator,
            ];
            let found = &json_lines(&succeeds(&[&args[..], &["--format", "json"]].concat()))[0];
            let is_near =
                |test: &str, expected: f64| (found[test]["statistic"].as_f64().unwrap() / expected - 1.0).abs() < 1e-3;
            assert!(
                found["n"] == n
                    && is_near("single", single[index])
                    && found["single"]["reject"] == (single[index] > 50.0),
                "{found}"
            );
            if let Some(multiple) = multiple {
                let dates = found["multiple"]["change_times"].as_array().unwrap();
                assert!(is_near("multiple", multiple[index]) && found["multiple"]["reject"] == true, "{found}");
                assert!(dates.iter().any(|date| ("2008-07".."2008-11").contains(&date.as_str().unwrap())), "{found}");
                assert_eq!(found["regimes"].as_array().unwrap().len(), dates.len() + 1);
            }
        }
    }
}

#[test]
fn too_short_a_history_is_told_how_long_it_must_be() {
    let scratch = Scratch::new();
    assert_holds(
        &fails(&["test", &scratch.write("a.jsonl", History::with_breaks(1, 60).text())]),
        &["1.5 tail points", "100 returns"],
    );
}

#[test]
fn the_daemon_tests_a_window_as_the_command_tests_a_file() {
    let (history, home) = (History::with_breaks(1, 900), Scratch::new());
    let daemon = Daemon::start(&home, "");
    daemon.post(&history.text());
    let file = home.write("a.jsonl", history.text());
    let expected = json_lines(&succeeds(&["test", &file, "--measure", "var", "--format", "json"]));
    assert_eq!(daemon.json("/api/v1/series/S0/test?measure=var").as_array().unwrap(), &expected);
    assert!(
        ("2003-04".."2003-06-15").contains(&expected[0]["single"]["change_time"].as_str().unwrap()),
        "{expected:?}"
    );
}
