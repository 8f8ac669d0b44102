//! The live page and the reports, in a real browser.

use serde_json::{Value, json};

use crate::support::*;

struct Browser {
    session: String,
    _driver: Server,
}

impl Browser {
    fn start() -> Option<Self> {
        let port = free_port();
        let driver = Server::start("chromedriver", port, &[&format!("--port={port}")])?;
        let flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--window-size=1600,1000",
        ];
        let mut browser = Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let wishes = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let created = browser.command("", json!({ "capabilities": { "alwaysMatch": wishes } }));
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap_or_else(|| panic!("{created}")));
        Some(browser)
    }

    fn command(&self, path: &str, body: Value) -> Value {
        let answer = request("POST", &format!("{}{path}", self.session), &[], body.to_string().as_bytes()).unwrap();
        serde_json::from_str::<Value>(answer.body()).unwrap()["value"].take()
    }

    fn open(&self, url: &str) {
        self.command("/url", json!({ "url": url }));
    }

    /// The text of each match that is on view.
    fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].filter(it => it.checkVisibility()).map(it => it.textContent)";
        serde_json::from_value(self.command("/execute/sync", json!({ "script": script, "args": [selector] }))).unwrap()
    }

    #[track_caller]
    fn await_text(&self, selector: &str, text: &str) {
        until(text, || self.texts(selector).iter().any(|found| found.contains(text)));
    }

    /// Tries again if the page replaced the element meanwhile.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        until(selector, || {
            let found = self.command("/element", json!({ "using": "css selector", "value": selector }));
            let id = found["element-6066-11e4-a52e-4f735466cecf"].as_str().unwrap_or("none");
            self.command(&format!("/element/{id}/{action}"), body.clone()).is_null()
        });
    }

    fn assert_no_errors_and_nothing_from_elsewhere(&self) {
        assert_eq!(self.command("/se/log", json!({ "type": "browser" })), json!([]));
        let script = "return performance.getEntriesByType('resource').map(it => it.name).filter(it => !it.startsWith(location.origin))";
        assert_eq!(self.command("/execute/sync", json!({ "script": script, "args": [] })), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        request("DELETE", &self.session, &[], b"");
    }
}

#[test]
fn the_live_page_shows_trouble_first_opens_its_evidence_and_says_when_it_is_cut_off() {
    let Some(browser) = Browser::start() else { return };
    let daemon = Daemon::demo();
    let markup = "<img src=x onerror=alert(1)>\"'&";
    daemon.post(&json!({ "series": markup, "return": 1 }).to_string());
    browser.open(&daemon.url);
    browser.await_text("tr[data-series=US-EQUITY]", "ES break");
    browser.await_text("tr.stale[data-series=EURUSD]", "Stale");
    browser.await_text("tr[data-series=NEW-LISTING]", "Warming");
    assert_holds(&browser.texts("table.series tbody tr")[0], &["ES break"]);

    browser.act("tr[data-series=US-EQUITY] a", "click", json!({}));
    browser.await_text("#detail h2", "US-EQUITY");
    assert!(browser.texts("#detail .evidence").is_empty());
    browser.act("#detail details.notice summary", "click", json!({}));
    browser.await_text("#detail .evidence", "Worst losses since the change");
    for part in ["polygon.band", "polyline.es", "polyline.var", "polyline.cusum", ".rise .change", ".rise .alarm"] {
        assert!(!browser.texts(&format!("#detail svg {part}")).is_empty(), "{part}");
    }

    browser.act("#search", "value", json!({ "text": "IMG" }));
    until("the search", || browser.texts("table.series tbody th") == [markup]);
    browser.act("table.series tbody a", "click", json!({}));
    browser.await_text("#detail h2", markup);
    browser.assert_no_errors_and_nothing_from_elsewhere();
    drop(daemon);
    browser.await_text("#offline", "does not answer");
}

#[test]
fn both_reports_stand_alone() {
    let Some(browser) = Browser::start() else { return };
    let scratch = Scratch::new();
    let file = scratch.write("a.jsonl", History::with_breaks(2, 3000).text());
    for (command, mark, words) in [("replay", ".rise .alarm", "ES rose from"), ("test", "path.regime", "CHANGE at")] {
        succeeds(&[command, &file, "--report", &scratch.path("report.html")]);
        browser.open(&format!("file://{}", scratch.path("report.html")));
        assert!(browser.texts("svg.plot").len() == 2 && browser.texts(mark).len() >= 2);
        browser.await_text("main", words);
        browser.assert_no_errors_and_nothing_from_elsewhere();
    }
}
