//! A report sums up a whole history.

use super::{browser::*, *};
use crate::support::*;

fn open_report(browser: &Browser, scratch: &Scratch, args: &[&str]) {
    succeeds(&[args, &["--report", &scratch.path("report.html")]].concat());
    browser.open(&format!("file://{}", scratch.path("report.html")));
}

#[test]
fn a_replay_report_puts_books_and_past_crashes_first_says_what_made_it_and_prints_whole() {
    in_browser(|browser| {
        let scratch = Scratch::new();
        let name = |index: u64| if index == 119 { "Z</script><b>".to_owned() } else { format!("S{index:03}") };
        // The last ten crash midway, and are calm again long before the end.
        let scale = |index: u64, day| if index >= 110 && (300..360).contains(&day) { 8.0 } else { 1.0 };
        let series = |index| records(&name(index), &returns(index, 700, |day| scale(index, day)), 1);
        let file = scratch.write("fleet.jsonl", (0..120).map(series).collect::<String>());
        let config = "[[series]]\nmatch = 'DESK'\nlevels = [0.975, 0.99, 0.999]\nwindow = 1000\n\
                      [[book]]\nname = 'DESK'\npositions = { S001 = 5e7, S110 = 5e7 }\n";
        open_report(
            browser,
            &scratch,
            &["replay", &file, "--config", &scratch.write("desk.toml", config), "--side", "long"],
        );

        let mut listed = browser.texts("#summary .name");
        listed[1..11].sort();
        assert_eq!(listed[..11], [vec!["DESK".to_owned()], (110..120).map(name).collect()].concat());
        assert!(browser.texts("#summary tbody tr")[..11].iter().all(|row| row.contains(" upward break")));
        assert_eq!(browser.run("return $$('a[href]').filter(it => !$(it.hash)).length"), 0, "no link is dead");
        assert_holds(&browser.text("#summary p"), &["The first 100 are charted", "Of the others, 0 had"]);
        assert_holds(
            &browser.text("#series-0"),
            &["Losses and risk at 97.5%", "Losses and risk at 99%", "The level 99.9% has no figures", "Whole history"],
        );
        assert!(browser.texts("#series-0 .axes text.value").iter().any(|tick| tick.ends_with('M')));
        let made_by =
            [env!("CARGO_PKG_VERSION"), "fleet.jsonl", "desk.toml", "side long", "window 1000", &days_ago(700)];
        assert_holds(&browser.text("#origin"), &made_by);

        browser.emulate("print", "dark");
        assert_eq!(browser.texts(".plot").len(), 101);
        assert_holds(&browser.text("#series-1 .events p"), &["against a threshold", "Worst losses"]);
        assert!(!browser.texts("#series-1 .legend svg path").is_empty());
        assert!(browser.least_contrast(".badge.bad") > browser.least_contrast(".badge.quiet"));
        browser.assert_no_errors_and_nothing_from_elsewhere(&[]);
    });
}

#[test]
fn a_report_that_begins_in_mid_crisis_shows_the_alarms_and_breaches_that_it_inherits() {
    in_browser(|browser| {
        let scratch = Scratch::new();
        // Nothing new happens in the last five days, which begin just after PAST's one large loss.
        let settled = |past: Vec<f64>| [past, vec![0.001, -0.001, 0.002, -0.002, 0.001]].concat();
        let mut past_breach = returns(4, 400, |_| 1.0);
        past_breach[399] = -0.06;
        let input = [
            records("CALM", &settled(returns(2, 400, |_| 1.0)), 1),
            records("OVER", &settled(returns(3, 400, |_| 1.0)), 1),
            records("PAST", &settled(past_breach), 1),
            records("STORM", &settled(crash(1)), 1),
        ];
        let config = "[[series]]\nmatch = 'OVER'\nes_limit = 0.001\n[[series]]\nmatch = 'PAST'\nloss_limit = 0.05\n";
        let (file, config) = (scratch.write("in.jsonl", input.concat()), scratch.write("limits.toml", config));
        open_report(browser, &scratch, &["replay", &file, "--config", &config, "--since", &days_ago(5)]);

        assert_eq!(browser.texts("#summary .name"), ["OVER", "STORM", "PAST", "CALM"]);
        let badges = ["Still over limit", "Alarm still open", "Began over limit", "No upward break"];
        assert_eq!(browser.texts("#summary .badges"), badges);
        assert_holds(
            &browser.text("main > header .conclusion"),
            &["Of 4 series, 1 ended in alarm, 1 ended over a limit, 1 had an upward break, 2 breached a limit"],
        );
        assert_holds(&browser.text(".tile.bad"), &["1ended in alarm", "1ended over a limit"]);
        assert!(browser.text("#series-0 .conclusion").starts_with("It was still over its"));
        assert!(browser.text("#series-1 .conclusion").starts_with("The alarm of"));
        assert!(browser.texts("main > header .notice").is_empty());

        let market: String = (0..20).map(|seed| records(&format!("S{seed}"), &crash(seed), 1)).collect();
        open_report(browser, &scratch, &["replay", &scratch.write("market.jsonl", market), "--since", &days_ago(2)]);
        assert_holds(&browser.text("main > header .notice"), &["still market-wide"]);
    });
}

#[test]
fn a_report_s_headline_counts_what_is_in_doubt_or_was_not_watched() {
    in_browser(|browser| {
        let scratch = Scratch::new();
        let input = records("CALM", &returns(2, 400, |_| 1.0), 1) + &records("DEEP", &returns(3, 400, |_| 1.0), 1);
        let config = "[[series]]\nmatch = 'DEEP'\nlevels = [0.975, 0.999]\n\
                      [[book]]\nname = 'DESK'\npositions = { CALM = 51e4, GHOST = 49e4 }\n";
        let (file, config) = (scratch.write("in.jsonl", input), scratch.write("desk.toml", config));
        open_report(browser, &scratch, &["replay", &file, "--config", &config]);

        assert_eq!(browser.texts("#summary .name"), ["DESK", "DEEP", "CALM"]);
        assert_eq!(browser.texts("#summary .badges"), ["In doubt", "Level not watched", "No upward break"]);
        assert_holds(&browser.text("main > header .conclusion"), &["1 ended in doubt, 1 had a level not watched."]);
        assert_eq!(browser.texts(".tile.blind"), ["1ended in doubt", "1had a level not watched"]);
        for width in [390, 720] {
            browser.resize(width, 800);
            let fits = "it => it.getBoundingClientRect().right <= innerWidth && it.scrollWidth <= it.clientWidth";
            assert_eq!(browser.run(&format!("return $$('.tile').every({fits})")), true, "at {width} pixels");
        }
    });
}

#[test]
fn a_test_report_gives_one_conclusion_and_names_what_was_not_tested() {
    in_browser(|browser| {
        let scratch = Scratch::new();
        let storm = records("STORM", &returns(1, 1200, |day| if (500..800).contains(&day) { 5.0 } else { 1.0 }), 1);
        let others = records("QUIET", &returns(2, 1200, |_| 1.0), 1) + &records("SHORT", &returns(3, 20, |_| 1.0), 1);
        open_report(
            browser,
            &scratch,
            &["test", &scratch.write("in.jsonl", storm + &others), "--level", "0.95,0.9999"],
        );

        assert_eq!(browser.texts("#summary .name"), ["STORM", "QUIET", "SHORT"]);
        assert_eq!(browser.texts("#summary .badges > :first-child"), ["Changed", "No change found", "Not tested"]);
        let [conclusion] = &browser.texts("#series-0 .conclusion")[..] else { panic!("one conclusion") };
        assert_holds(conclusion, &["The 95% ES changed", "up to", "then down to"]);
        let section = browser.text("#series-0").to_lowercase();
        assert!(
            !section.contains("calm") && !section.contains("no change") && section.contains("not tested at 99.99%")
        );
        assert_eq!((browser.texts("#series-0 tbody tr").len(), browser.texts("#series-0 path.regime").len()), (3, 3));
        browser.assert_no_errors_and_nothing_from_elsewhere(&[]);
    });
}

#[test]
fn the_report_of_the_sp500_dates_its_worst_day_and_shows_the_whole_backtest() {
    let Some(file) = shared_data("daily/sp500.csv") else { return };
    in_browser(|browser| {
        open_report(browser, &Scratch::new(), &["replay", &file]);
        browser.await_text(".conclusion", "22.9%, on 1987-10-19");
        let [left, top, ..] = browser.place(".plot");
        let highest =
            "return $$('circle.shock').sort((a, b) => a.cy.baseVal.value - b.cy.baseVal.value)[0].cx.baseVal.value";
        browser.move_mouse(left + browser.run(highest).as_f64().unwrap(), top + 50.0);
        browser.await_text(".readout dd", "1987-10-19\n22.9%");
        assert_holds(&browser.text("tbody tr"), &["Rolling 97.5%red"]);

        open_report(browser, &Scratch::new(), &["replay", &file, "--since", "2008-09-01", "--to", "2008-12-31"]);
        browser.await_text("#series-0", "85 returns, 1d horizon. From 2008-09-02 to 2008-12-31. The figures and");
        browser.await_text(".conclusion", "9.47%, on 2008-10-15");
    });
}
