//! The live page, used as a risk manager would use it.

use super::{browser::*, *};
use crate::support::*;

const ROW_NAMES: &str = "#rows tbody .name";

/// Waits until the page has been drawn again from a new answer.
fn await_refresh(browser: &Browser) {
    for _ in 0..2 {
        let before = browser.text("#updated");
        until("a refresh", || browser.text("#updated") != before);
    }
}

#[test]
fn what_is_read_or_aimed_at_stays_put_and_a_silent_daemon_is_plain_to_see() {
    in_browser(|browser| {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, "");
        browser.open(&daemon.url);
        browser.await_text(".welcome", &format!("curl {}/api/v1/ticks", daemon.url));
        assert_holds(&browser.text(".welcome"), &["250 returns"]);

        let markup = "<img src=x onerror=alert(1)>\"'&/#?";
        daemon.post(&(records("FIRST", &crash(1), 3) + &records("LATER", &returns(2, 360, |_| 1.0), 41)));
        daemon.post(&records(markup, &returns(3, 300, |_| 1.0), 1));
        browser.await_text("#detail .notice", "Worst losses since the change");
        browser.await_text(ROW_NAMES, markup);
        browser.run("$('#rows tbody a').focus(); getSelection().selectAllChildren($('#detail .notice.bad .lead'))");
        let state = "return [String(getSelection()), document.activeElement.textContent, $('#detail h2').textContent]";
        let (before, order) = (browser.run(state), browser.texts(ROW_NAMES));
        assert_holds(before[0].as_str().unwrap(), &["ES break, "]);

        // A worse alarm comes elsewhere, and a worse loss in the series that is being read.
        let [left, top, ..] = browser.place("#rows tbody tr");
        browser.move_mouse(left + 20.0, top + 10.0);
        daemon.post(&(records("LATER", &returns(4, 40, |_| 30.0), 1) + &records("FIRST", &[-0.4321], 2)));
        let mut wiggle = 0.0;
        until("the new alarm and loss", || {
            wiggle = 5.0 - wiggle;
            browser.move_mouse(left + 20.0 + wiggle, top + 10.0);
            browser.text("[data-key=alarm] b") == "2"
                && browser.text("#detail .worst").contains(&format!("0.4321 ({})", days_ago(2)))
        });
        assert_eq!((browser.run(state), browser.texts(ROW_NAMES)), (before, order.clone()));
        browser.press(TAB);
        assert_eq!(browser.run(state)[1], order[1]);
        browser.run("document.activeElement.blur(); getSelection().empty()");
        browser.move_mouse(1.0, 1.0);
        until("the order to be let go", || browser.text("#held").is_empty() && browser.texts(ROW_NAMES)[2] == markup);
        assert_eq!(browser.text("#detail h2"), "FIRST");

        let link = browser.run("return $$('#rows tbody a').at(-1).href");
        browser.open("about:blank");
        browser.open(link.as_str().unwrap());
        browser.await_text("#detail header", &format!("{markup}Calm"));
        assert_eq!(daemon.call("DELETE", "/api/v1/series/LATER", &[], "").0, 204);
        browser.open(&format!("{}/#series=LATER", daemon.url));
        browser.await_text("#detail", "There is no such series");
        browser.assert_no_errors_and_nothing_from_elsewhere(&["404"]);

        daemon.signal("STOP");
        browser.resize(390, 300);
        until("the banner", || {
            browser.run("location.hash = 'series=FIRST&page=' + Math.random(); scrollTo(0, 9999)");
            browser.text("#offline").contains("does not answer")
        });
        assert_eq!(
            browser.run("return [$('#offline').getBoundingClientRect().top, document.title.slice(0, 7)]"),
            json!([0, "OFFLINE"])
        );
        daemon.signal("CONT");
        until("the banner to go", || browser.texts("#offline").is_empty());
    });
}

#[test]
fn every_series_of_a_fleet_can_be_reached_and_none_looks_calm_that_is_not() {
    in_browser(|browser| {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, "[[series]]\nmatch = 'STALE*'\nstale_after = '1s'\n");
        let long = |end: &str| format!("{}{end}", "A-VERY-LONG-NAME-".repeat(5));
        let alarms = (0..60).map(|index| records(&format!("T{index}"), &crash(1), 1));
        let others = (0..5000).map(|index| format!("{}{index}", if index < 200 { "STALE" } else { "NEW" }));
        let others = others.chain(["T".to_owned(), long("1"), long("2")]).map(|name| records(&name, &[0.01], 1));
        daemon.post(&(alarms.chain(others).collect::<String>() + &records("ENDED", &returns(5, 300, |_| 1.0), 3000)));
        browser.open(&daemon.url);
        until("the tiles", || {
            browser.text("[data-key=stale] b") == "200" && browser.text("[data-key=alarm] b") == "60"
        });

        browser.click(".tile[data-key=stale]");
        let mut reached = std::collections::BTreeSet::new();
        for page in 0..4 {
            browser.await_text("#pager", &format!("{}–{} of 200", 50 * page + 1, 50 * page + 50));
            until("the rows", || {
                browser.texts(ROW_NAMES).iter().all(|name| name.starts_with("STALE") && !reached.contains(name))
            });
            reached.extend(browser.texts(ROW_NAMES));
            browser.click("#pager [data-key='Next page']");
        }
        assert_eq!(reached.len(), 200);

        browser.click(".tile[data-key=old]");
        until("the old series", || browser.texts(ROW_NAMES) == ["ENDED"]);
        browser.click("#rows tbody td");
        browser.await_text("#detail .notice", "These figures are not current");
        assert_eq!(browser.text("#rows .badge, #detail header .badge"), "Not current\nNot current");
        assert_holds(&browser.text("#rows tbody small"), &["97.5%", "1-day", "8 years ago"]);

        browser.click(".tile[data-key=all]");
        browser.click("#rows th:nth-child(2) a");
        until("the order of names", || browser.texts(ROW_NAMES).starts_with(&[long("1"), long("2")]));
        assert_eq!(browser.run("return $$('#rows td').filter(it => it.scrollWidth > it.clientWidth).length"), 0);
        browser.fill("#search", "t");
        until("T itself", || browser.texts(ROW_NAMES).first().is_some_and(|name| name == "T"));
        browser.click("#rows tbody a");
        browser.await_text("#detail .notice", "249 more returns");

        browser.open(&format!("{}/#status=alarm", daemon.url));
        browser.await_text("#pager", "of 60");
        browser.click("#rows tbody a");
        browser.await_text("#detail .legend", "Rolling ES");
        let link = browser.run("return location.href");
        for (width, height) in [(1920, 1080), (1366, 768), (1280, 720), (390, 844)] {
            browser.resize(width, height);
            let fits = |selector: &str| {
                let script = format!(
                    "const it = $({selector:?}).getBoundingClientRect(), page = document.documentElement;
                     return it.width > 0 && it.right <= innerWidth && it.bottom <= innerHeight && page.scrollWidth <= innerWidth"
                );
                until(&format!("{selector} to fit in {width} pixels"), || browser.run(&script) == true);
            };
            browser.open(link.as_str().unwrap());
            ["#detail .badge.bad", ".figures [data-key=forecast_es] b"].into_iter().for_each(fits);
            until("legible labels", || {
                browser.run("return $('.plot text').getBoundingClientRect().height").as_f64() > Some(11.0)
            });
            browser.open(&format!("{}/#status=alarm", daemon.url));
            ["#rows td:first-child .badge", "#rows td:nth-child(4)", "#rows td:nth-child(5)"]
                .into_iter()
                .for_each(fits);
        }
        for scheme in ["light", "dark"] {
            browser.emulate("screen", scheme);
            assert!(browser.least_contrast(".badge, .tile") >= 4.5, "{scheme}");
        }
        browser.assert_no_errors_and_nothing_from_elsewhere(&[]);
    });
}

#[test]
fn a_series_keeps_its_events_and_limits_in_view_and_an_operator_can_act_on_them() {
    in_browser(|browser| {
        let home = Scratch::new();
        let config = "[[series]]\nmatch = 'SPY'\nvar_limit = 0.2\nes_limit = 0.05\n[[series]]\nmatch = 'N*'\nloss_limit = 0.01\n";
        let daemon = Daemon::start(&home, config);
        daemon.post(&records("SPY", &crash(1), 1));
        // Each of these breaches its limit, and is back within it, on every other day.
        let swings: Vec<f64> = (0..700).map(|day| if day % 2 == 0 { -0.02 } else { 0.02 }).collect();
        (0..31).for_each(|index| _ = daemon.post(&records(&format!("N{index}"), &swings, 1)));
        assert_eq!(daemon.get("/api/v1/events?cursor=21000&limit=1").lines().count(), 1);

        browser.open(&format!("{}/#series=SPY", daemon.url));
        browser.await_text("#detail .events", "ES rose from");
        browser.await_text("#latest", "Older events are in the journal");
        assert_holds(&browser.text("#latest"), &["Not shown: "]);
        until("the marks", || !browser.texts(".plot .rise").is_empty() && !browser.texts(".plot .breach").is_empty());
        assert_eq!(browser.texts(".plot text.limit"), ["Rolling VaR limit 0.2000", "Rolling ES limit 0.05000"]);
        assert_eq!(browser.texts(".plot path.limit").len(), 2);

        browser.click(".notice[data-key=es] button");
        browser.fill("dialog [name=note]", &format!("Hedged at the open{ENTER}"));
        browser.await_text(".notice[data-key=es]", "Hedged at the open");
        browser.await_text("#detail header", "Over limit ✓");

        browser.click("[data-action=correct]");
        assert_eq!(browser.run("return $('dialog [name=time]').value"), days_ago(1));
        browser.fill("dialog [name=reason]", &format!("A bad print{ENTER}"));
        until("the refusal of an empty value", || !browser.text("dialog .failure").is_empty());
        browser.fill("dialog [name=value]", &format!("-0.0123{ENTER}"));
        browser.await_text(".readout dd", &format!("{}\n0.01230", days_ago(1)));

        browser.click("[data-closable]");
        browser.click("dialog [name=close]");
        browser.fill("dialog [name=note]", &format!("A false alarm{ENTER}"));
        until("the alarm to end", || !browser.text("#detail header").contains("ES break"));
        browser.assert_no_errors_and_nothing_from_elsewhere(&["400", "422"]);
    });
}

#[test]
fn a_request_that_fails_or_hangs_is_shown_and_made_again() {
    in_browser(|browser| {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, "");
        daemon.post(&(records("A", &crash(1), 1) + &records("B", &crash(2), 1)));
        browser.block(&["*/api/v1/session"]);
        browser.open(&format!("{}/#series=A", daemon.url));
        browser.await_text("#session", "Read only for now");
        browser.await_text("#detail .events", "ES rose from");
        assert!(browser.texts(".operate").is_empty());
        browser.block(&[]);
        browser.await_text(".operate", "Acknowledge");

        // Requests for events hang until they are given up, and the page's timeouts run ten times as fast.
        browser.run(
            "const [real, timeout] = [fetch, AbortSignal.timeout];
             AbortSignal.timeout = wait => timeout.call(AbortSignal, wait / 10);
             const hang = signal => new Promise((_, fail) => signal?.addEventListener('abort', () => fail(signal.reason)));
             window.fetch = (url, options) => url.includes('/events') ? hang(options.signal) : real(url, options);
             window.mend = () => { window.fetch = real; AbortSignal.timeout = timeout };
             location.hash = 'series=B'",
        );
        browser.await_text("#detail .events", "The events could not be loaded");
        browser.run("mend()");
        browser.await_text("#detail .events", "ES rose from");
    });
}

#[test]
fn a_breach_is_marked_only_at_the_level_of_its_limit() {
    in_browser(|browser| {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, "[defaults]\nlevels = [0.975, 0.95]\nes_limit = 0.05\n");
        daemon.post(&records("A", &crash(1), 1));
        browser.open(&format!("{}/#series=A", daemon.url));
        until("the mark", || !browser.texts(".plot .breach").is_empty());
        browser.click("#detail .tabs a:last-child");
        until("the mark to go", || {
            browser.texts(".plot .breach").is_empty() && !browser.texts(".plot .rise").is_empty()
        });
    });
}

#[test]
fn a_book_shows_its_contributors_its_gaps_its_tree_and_a_trade_before_it_is_made() {
    in_browser(|browser| {
        let unknown: String = (0..26).map(|index| format!(", GHOST{index} = 1e5")).collect();
        let config = format!(
            "[[book]]\nname = 'RATES'\npositions = {{ SMALL = 1e5, WIDE = 2e6{unknown} }}\n\
             [[book]]\nname = 'FIRM'\npositions = {{ RATES = 1 }}\n\
             [[scenario]]\nname = 'Selloff'\nmoves = {{ WIDE = -0.1 }}\n"
        );
        let home = Scratch::new();
        let daemon = Daemon::start(&home, &config);
        daemon.post(&(records("SMALL", &returns(1, 400, |_| 1.0), 1) + &records("WIDE", &returns(2, 400, |_| 1.0), 1)));
        browser.open(&format!("{}/#view=books&series=RATES", daemon.url));
        browser.await_text("#detail .notice", "of this book is unpriced");
        browser.await_text("#detail .caption", "a trade redraws the past");
        assert_eq!(browser.texts(ROW_NAMES), ["FIRM", "RATES"]);
        assert!(!browser.text("#rows .badge, #detail header").contains("Calm"));

        let positions = "#detail [data-key^=Position] a.name";
        assert_eq!(browser.texts(positions)[..2], ["WIDE", "SMALL"]);
        browser.click("#detail div > .buttons [name=all]");
        assert_eq!(browser.texts(positions).len(), 28);
        assert_shows(
            &browser.text("[data-key=Selloff] b"),
            daemon.json("/api/v1/books/RATES")["stress"][0]["loss"].as_f64().unwrap(),
        );

        browser.fill(".what-if [name=series]", "WIED");
        browser.fill(".what-if [name=amount]", &format!("5000000{ENTER}"));
        browser.await_text(".what-if .failure", "Unknown series: WIED");
        assert!(browser.texts(".what-if table").is_empty());
        browser.fill(".what-if [name=series]", "WIDE");
        await_refresh(browser);
        browser.fill(".what-if [name=amount]", &format!("-1500000{ENTER}"));
        until("the book and the firm", || browser.texts(".what-if [data-key=es] b").len() == 2);
        let (_, answer) = daemon.call("POST", "/api/v1/books/RATES/what-if", &[], r#"{"trades": {"WIDE": -1500000}}"#);
        let after = &json_lines(&answer)[0]["after"]["levels"][0]["es"];
        assert_shows(&browser.texts(".what-if [data-key=es] b")[0], after.as_f64().unwrap());

        browser.click(positions);
        browser.await_text("#detail h2", "WIDE");
        browser.assert_no_errors_and_nothing_from_elsewhere(&["series/WIED"]);
    });
}

#[test]
fn a_large_open_loss_is_not_calm_and_is_named_a_log_return() {
    in_browser(|browser| {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, "[defaults]\nbar = '1d'\n[[book]]\nname = 'BOOK'\npositions = { A = 1e6 }");
        let mut price = 100.0;
        let close = |(day, change): (usize, &f64)| {
            price *= 1.0 + change;
            json!({ "series": "A", "time": days_ago(300 - day), "price": price }).to_string() + "\n"
        };
        daemon.post(&returns(1, 300, |_| 1.0).iter().enumerate().map(close).collect::<String>());
        let tick = |price: f64| {
            let time = jiff::Timestamp::now().to_string();
            daemon.post(&json!({ "series": "A", "time": time, "price": price }).to_string())
        };
        tick(price);
        tick(price);
        tick(0.55 * price);
        let series = daemon.json("/api/v1/series/A");
        assert!(series["open_loss"].as_f64() > Some(0.5) && series["shocks"] == 0, "{series}");
        assert_eq!([&series["status"], &series["recent_shock"]], [&json!(["shock"]), &json!(false)]);
        browser.open(&format!("{}/#series=A", daemon.url));
        browser.await_text("#detail header", "Large loss");
        browser.await_text("#detail .notice", "far beyond ES");
        assert_holds(&browser.text("#rows tr[data-key=A]"), &["Large loss", "log returns"]);
        browser.await_text("#rows tr[data-key=BOOK]", "Large loss");
        tick(price);
        browser.await_text("#detail header", "Calm");
    });
}

#[test]
fn a_book_shows_the_trouble_of_any_book_below_it() {
    in_browser(|browser| {
        let book = |name, member| format!("[[book]]\nname = '{name}'\npositions = {{ {member} = 1 }}\n");
        let config = [book("FIRM", "DESK"), book("DESK", "RATES"), book("RATES", "A"), book("OTHER", "A")].concat();
        let home = Scratch::new();
        let daemon = Daemon::start(&home, &(config + "[[series]]\nmatch = 'RATES'\nes_limit = 0.001\n"));
        daemon.post(&records("A", &returns(1, 300, |_| 1.0), 1));
        for view in ["view=books", "sort=name"] {
            browser.open(&format!("{}/#{view}&series=FIRM", daemon.url));
            browser.await_text("#detail .notice", "RATES");
            let badges = |name: &str| browser.texts(&format!("#rows tr[data-key={name}] .badge"));
            assert_eq!([badges("FIRM"), badges("DESK")], [["Check below", "Below: Over limit"]; 2]);
            assert_eq!([badges("RATES"), badges("OTHER")], [["Over limit"], ["Calm"]]);
            assert_eq!(browser.text("#detail header .badge"), "Check below");
        }
        browser.assert_no_errors_and_nothing_from_elsewhere(&[]);
    });
}

#[test]
fn a_reader_signs_in_and_sees_a_market_wide_crash_that_only_an_operator_can_acknowledge() {
    in_browser(|browser| {
        let home = Scratch::new();
        let file = home
            .write("past.jsonl", (0..20).map(|seed| records(&format!("S{seed}"), &crash(seed), 1)).collect::<String>());
        let config = format!(
            "[server]\nanonymous_reads = false\n[[history]]\nfiles = [{file:?}]\n[[series]]\nmatch = 'ABSENT'\ncritical = true\n\
             [[user]]\nname = 'wall'\nrole = 'read'\ntoken = 'the-token-of-the-wall'\n\
             [[user]]\nname = 'desk'\nrole = 'operate'\ntoken = 'the-token-of-the-desk'\n"
        );
        let daemon = Daemon::start(&home, &config);
        let sign_in = |name: &str| {
            browser.open(&format!("{}/sign-in", daemon.url));
            browser.fill("[type=password]", &format!("the-token-of-the-{name}{ENTER}"));
            browser.await_text("#session", name);
            browser.await_text("#faults", "Tail losses are market-wide");
        };
        sign_in("wall");
        browser.await_text("#faults", "critical series: ABSENT");
        until("the mark of an alarm that has no event", || !browser.texts(".plot .rise").is_empty());
        assert!(browser.texts(".operate").is_empty());

        sign_in("desk");
        browser.click("#faults .operate");
        browser.fill("dialog [name=note]", &format!("Seen{ENTER}"));
        browser.await_text("#faults", "✓ Acknowledged");
        browser.await_text("#latest", "desk");
        browser.click("#session button");
        until("the session to end", || !browser.text("body").contains("Sign out"));
    });
}
