//! Signing in to a daemon beyond loopback.

use super::{browser::*, *};
use crate::{
    access::{BEYOND_LOOPBACK, USERS},
    support::*,
};

#[test]
fn a_signed_in_browser_reads_and_acts_under_its_name_until_its_token_is_rotated() {
    in_browser(|browser| {
        let (home, config) = (Scratch::new(), format!("{BEYOND_LOOPBACK}{USERS}"));
        let daemon = Daemon::start(&home, &config);
        let operator = [("authorization", "Bearer token-to-operate")];
        let history = records("ALARMED", &crash(1), 1) + &records("LINKED", &returns(2, 300, |_| 1.0), 1);
        assert_eq!(daemon.call("POST", "/api/v1/ticks", &operator, &history).0, 200);

        browser.open(&format!("{}/#series=LINKED", daemon.url));
        browser.fill("#token", &format!("token-to-guess{ENTER}"));
        browser.await_text("[role=alert]", "not known");
        browser.fill("#token", &format!("token-to-operate{ENTER}"));
        browser.await_text("#detail h2", "LINKED");
        browser.await_text("#session", "desk");
        assert_eq!(browser.run("return document.cookie"), "");
        browser.run("new EventSource('api/v1/events/stream').onmessage = it => window.heard = it.data");

        browser.run("location.hash = 'series=ALARMED'");
        browser.click("#detail [data-action=acknowledge]");
        browser.fill("#dialog [name=note]", &format!("Seen{ENTER}"));
        let heard = eventually("the event", || browser.run("return window.heard").as_str().map(str::to_owned));
        assert_holds(&heard, &["\"acknowledged\"", "\"actor\":\"desk\"", "Seen"]);

        let action = format!("{}/api/v1/series/LINKED/void?time={}", daemon.url, days_ago(1));
        browser.open(&format!("data:text/html,<form method=post action='{action}'><button>Elsewhere</button></form>"));
        browser.click("button");
        browser.await_text("body", "another site");

        browser.open(&daemon.url);
        browser.click("#session button");
        browser.fill("#token", &format!("token-to-read{ENTER}"));
        browser.await_text("#session", "dashboards");
        home.write("config.toml", config.replace("token-to-read", "another-token"));
        daemon.signal("HUP");
        browser.await_text("h1", "Sign in to tailwatch");
    });
}
