//! A real Chromium, driven through WebDriver. Tests take turns at one, because starting it costs more than they do.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::*;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const HOME: &str = "\u{e011}";
pub const LEFT: &str = "\u{e012}";

pub struct Browser {
    session: String,
    _driver: Server,
}

/// Runs `test` in a window of 1,920 by 1,080, unless Chromium is missing. The browser ends with the last test in line.
pub fn in_browser(test: impl FnOnce(&Browser)) {
    static SHARED: Mutex<Weak<Mutex<Browser>>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock();
    let Some(browser) = shared.upgrade().or_else(|| Some(Arc::new(Mutex::new(Browser::start()?)))) else { return };
    *shared = Arc::downgrade(&browser);
    drop(shared);
    let browser = browser.lock();
    browser.reset();
    test(&browser);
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
            "--window-size=1920,1200",
        ];
        let mut browser = Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let options = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let created = browser.command("", json!({ "capabilities": { "alwaysMatch": options } }));
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap_or_else(|| panic!("{created}")));
        browser.command("/timeouts", json!({ "script": 120_000 }));
        Some(browser)
    }

    fn reset(&self) {
        self.open("about:blank");
        self.block(&[]);
        self.resize(1920, 1080);
        self.emulate("screen", "light");
        self.move_mouse(1.0, 1.0);
        self.command("/se/log", json!({ "type": "browser" }));
    }

    fn command(&self, path: &str, body: Value) -> Value {
        let answer = request("POST", &format!("{}{path}", self.session), &[], body.to_string().as_bytes()).unwrap();
        serde_json::from_str::<Value>(answer.body()).unwrap()["value"].take()
    }

    #[track_caller]
    fn devtools(&self, method: &str, parameters: Value) {
        let answer = self.command("/goog/cdp/execute", json!({ "cmd": method, "params": parameters }));
        assert!(answer.get("error").is_none(), "{method}: {answer}");
    }

    pub fn open(&self, url: &str) {
        self.command("/url", json!({ "url": url }));
    }

    /// Requests whose address matches one of these fail, until the next call.
    pub fn block(&self, patterns: &[&str]) {
        self.devtools("Network.enable", json!({}));
        self.devtools("Network.setBlockedURLs", json!({ "urls": patterns }));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    pub fn emulate(&self, media: &str, scheme: &str) {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.devtools("Emulation.setEmulatedMedia", json!({ "media": media, "features": features }));
    }

    /// Runs the body of a function, in which `$` and `$$` find elements.
    #[track_caller]
    pub fn run(&self, body: &str) -> Value {
        let finders = "const $ = it => document.querySelector(it), $$ = it => [...document.querySelectorAll(it)];";
        let value = self.command("/execute/sync", json!({ "script": format!("{finders} {body}"), "args": [] }));
        assert!(value.get("error").is_none(), "{body}: {}", value["message"]);
        value
    }

    /// The text of each match that is on view.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = format!("return $$({selector:?}).filter(it => it.checkVisibility()).map(it => it.textContent)");
        serde_json::from_value(self.run(&script)).unwrap()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    #[track_caller]
    pub fn await_text(&self, selector: &str, text: &str) {
        until(&format!("{text:?} in {selector}"), || self.text(selector).contains(text));
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        until(selector, || {
            let found = self.command("/element", json!({ "using": "css selector", "value": selector }));
            let id = found["element-6066-11e4-a52e-4f735466cecf"].as_str().unwrap_or("none");
            self.command(&format!("/element/{id}/{action}"), body.clone()).is_null()
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    /// Replaces what a field holds.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({}));
        self.act(selector, "value", json!({ "text": text }));
    }

    /// Presses each key in turn, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({ "type": way, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() });
        assert_eq!(self.command("/actions", json!({ "actions": [keyboard] })), Value::Null);
    }

    /// The left, top, width and height of an element, once it has been scrolled into view.
    pub fn place(&self, selector: &str) -> [f64; 4] {
        let script = format!(
            "$({selector:?}).scrollIntoView({{ block: 'nearest' }}); const it = $({selector:?}).getBoundingClientRect();
             return [it.x, it.y, it.width, it.height]"
        );
        serde_json::from_value(self.run(&script)).unwrap()
    }

    pub fn move_mouse(&self, x: f64, y: f64) {
        self.devtools("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": x, "y": y }));
    }

    pub fn drag(&self, from: f64, to: f64, y: f64) {
        for (kind, x) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.devtools("Input.dispatchMouseEvent", event);
        }
    }

    /// Puts fingers down at the first places, moves them through the others, and lifts them.
    pub fn touch(&self, path: &[&[f64]], y: f64) {
        for (step, places) in path.iter().enumerate() {
            let points: Vec<_> = places.iter().zip(0..).map(|(x, id)| json!({ "x": x, "y": y, "id": id })).collect();
            let kind = if step == 0 { "touchStart" } else { "touchMove" };
            self.devtools("Input.dispatchTouchEvent", json!({ "type": kind, "touchPoints": points }));
        }
        self.devtools("Input.dispatchTouchEvent", json!({ "type": "touchEnd", "touchPoints": [] }));
    }

    /// The least ratio of contrast between the text and the background of the matches.
    pub fn least_contrast(&self, selector: &str) -> f64 {
        let script = format!(
            "const canvas = new OffscreenCanvas(1, 1).getContext('2d', {{ willReadFrequently: true }});
             const luminance = colour => {{
               canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1);
               const linear = [...canvas.getImageData(0, 0, 1, 1).data].map(it => ((it / 255 + 0.055) / 1.055) ** 2.4);
               return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
             }};
             const ratios = $$({selector:?}).map(getComputedStyle).map(it => luminance(it.color) / luminance(it.backgroundColor));
             return Math.min(...ratios.map(it => Math.max(it, 1 / it)))"
        );
        self.run(&script).as_f64().expect("something matches")
    }

    /// A refused request is logged as an error too, so `allowed` names the statuses that a test brings about.
    #[track_caller]
    pub fn assert_no_errors_and_nothing_from_elsewhere(&self, allowed: &[&str]) {
        let log = self.command("/se/log", json!({ "type": "browser" }));
        let errors = log.as_array().unwrap().iter().map(Value::to_string);
        let errors: Vec<_> = errors.filter(|error| !allowed.iter().any(|text| error.contains(text))).collect();
        assert!(errors.is_empty(), "{errors:?}");
        let fetched = "performance.getEntriesByType('resource').map(it => it.name)";
        assert_eq!(self.run(&format!("return {fetched}.filter(it => !it.startsWith(location.origin))")), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        request("DELETE", &self.session, &[], b"");
    }
}
