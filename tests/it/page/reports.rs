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
