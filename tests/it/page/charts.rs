//! Every readout of a chart is held to the row of the input that it names.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{browser::*, *};
use crate::support::*;

/// The readout as an object of its fields.
const READOUT: &str = "const read = () => Object.fromEntries($$('.readout dl > div').map(it =>
    [it.dataset.key, (it.firstChild.textContent === 'Gain' ? '-' : '') + it.lastChild.textContent]));";

/// The loss that the prices were made from, then VaR and ES, and then the forecast ES made the day before.
type Day = (f64, Option<[f64; 2]>, Option<f64>);

/// A file of daily prices with one great fall, and what a replay makes of it.
struct Input {
    scratch: Scratch,
    file: String,
    rows: BTreeMap<String, Day>,
    worst_day: String,
}

impl Input {
    fn new(days: usize) -> Self {
        let mut moves = returns(7, days, |_| 1.0);
        moves[days - 200] = -0.229;
        let (scratch, mut price) = (Scratch::new(), 100.0);
        let mut text = format!("time,series,price\n{},INDEX,100\n", days_ago(days + 1));
        let mut rows = BTreeMap::new();
        for (day, change) in moves.iter().enumerate() {
            price *= change.exp();
            text += &format!("{},INDEX,{price}\n", days_ago(days - day));
            rows.insert(days_ago(days - day), (-change, None, None));
        }
        let file = scratch.write("index.csv", text);
        succeeds(&[
            "replay",
            &file,
            "--estimates",
            &scratch.path("estimates.csv"),
            "--report",
            &scratch.path("report.html"),
        ]);
        let mut forecast = None;
        for row in csv::Reader::from_path(scratch.path("estimates.csv")).unwrap().deserialize() {
            let row: BTreeMap<String, String> = row.unwrap();
            let entry = rows.get_mut(&row["time"][..10]).unwrap();
            entry.1 = Some(["var", "es"].map(|name| row[name].parse().unwrap()));
            entry.2 = forecast.replace(row["forecast_es"].parse().unwrap());
        }
        Self { scratch, file, rows, worst_day: days_ago(200) }
    }

    /// Returns the date that it names.
    #[track_caller]
    fn check(&self, readout: &Value) -> String {
        let field = |name: &str| readout[name].as_str().unwrap_or_else(|| panic!("no {name} in {readout}"));
        let (loss, rolling, forecast) = self.rows[field("time")];
        assert_shows(field("loss"), loss);
        for (name, value) in
            [("var", rolling.map(|it| it[0])), ("es", rolling.map(|it| it[1])), ("forecast_es", forecast)]
        {
            match value {
                Some(value) => assert_shows(field(name), value),
                None => assert_eq!(field(name), "–", "{readout}"),
            }
        }
        field("time").to_owned()
    }

    /// Steps through every row by key, points at every pixel, and then tries each real gesture once.
    fn check_chart(&self, browser: &Browser) {
        let now = || self.check(&browser.run(&format!("{READOUT} return read()")));
        browser.click(".tools [name=all]");
        let days = self.rows.len();
        let stepped = browser.run(&format!(
            "{READOUT} const press = key => $('.plot').dispatchEvent(new KeyboardEvent('keydown', {{ key }}));
             return Array.from({{ length: {days} }}, (_, row) => (press(row ? 'ArrowRight' : 'Home'), read()))"
        ));
        let dates: Vec<_> = stepped.as_array().unwrap().iter().map(|readout| self.check(readout)).collect();
        assert!(dates.iter().eq(self.rows.keys()), "the keys reach each day in turn");

        let [left, top, width, _] = browser.place(".plot");
        let pointed = browser.run(&format!(
            "{READOUT} const point = x => $('.plot').dispatchEvent(new PointerEvent('pointermove', {{ clientX: {left} + x }}));
             return Array.from({{ length: {width} }}, (_, x) => (point(x), read()))"
        ));
        let dates: Vec<_> = pointed.as_array().unwrap().iter().map(|readout| self.check(readout)).collect();
        assert!(dates.is_sorted());

        // The place of the tallest bar is read from the drawing itself.
        let tallest = "const bars = [...$('path.loss').getAttribute('d').matchAll(/M(\\S+) \\S+?V([\\d.]+)/g)];
                       return Number(bars.sort((one, other) => one[2] - other[2])[0][1])";
        let (spike, y) = (|| left + browser.run(tallest).as_f64().unwrap(), top + 100.0);
        let bars = || {
            browser.run(
                "return ($('path.loss').getAttribute('d') + $('path.gain').getAttribute('d')).split('M').length - 1",
            )
        };
        browser.move_mouse(spike(), y);
        until("the mouse to find the worst day", || now() == self.worst_day);
        browser.drag(spike() - 60.0, spike() + 60.0, y);
        let zoomed = bars().as_u64().unwrap();
        assert!(zoomed < days as u64 / 5, "{zoomed} bars after a drag");

        browser.move_mouse(1.0, 1.0);
        browser.touch(&[&[spike()]], y);
        until("a finger to find the worst day", || now() == self.worst_day);
        browser.run("$('.plot').focus()");
        browser.press(LEFT);
        assert_eq!(now(), days_ago(201));
        browser
            .touch(&[&[left + 300.0, left + 400.0], &[left + 250.0, left + 450.0], &[left + 200.0, left + 500.0]], y);
        until("a pinch to zoom in", || bars().as_u64().unwrap() < zoomed / 2);
        browser.press(HOME);
        assert_eq!(&now(), self.rows.keys().next().unwrap());
        browser.assert_no_errors_and_nothing_from_elsewhere(&[]);
    }
}

#[test]
fn each_readout_of_a_report_and_of_the_live_page_is_its_input_row() {
    in_browser(|browser| {
        let input = Input::new(1200);
        browser.open(&format!("file://{}", input.scratch.path("report.html")));
        input.check_chart(browser);

        let home = Scratch::new();
        let daemon = Daemon::start(&home, &format!("[[history]]\nfiles = [{:?}]\n", input.file));
        browser.open(&daemon.url);
        browser.await_text("#detail .caption", "1,200 periods");
        input.check_chart(browser);
    });
}

#[test]
fn extreme_values_get_a_few_legible_ticks() {
    in_browser(|browser| {
        let (home, scratch) = (Scratch::new(), Scratch::new());
        let daemon = Daemon::start(&home, "");
        let large: Vec<_> = returns(1, 300, |_| 5e9);
        for (name, values) in [("TINY", vec![-5e-324; 250]), ("FLAT", vec![0.0; 250]), ("LARGE", large)] {
            let text = records(name, &values, 1);
            daemon.post(&text);
            succeeds(&["replay", &scratch.write("in.jsonl", text), "--report", &scratch.path("report.html")]);
            for url in [format!("{}/#series={name}", daemon.url), format!("file://{}", scratch.path("report.html"))] {
                browser.open(&url);
                browser.await_text(".axes text.value", "0");
                assert!(browser.texts(".axes text.value").len() <= 8, "{name}");
                let cut = "return $$('.plot text').filter(it => it.getBBox().x < 0).map(it => it.textContent)";
                assert_eq!(browser.run(cut), json!([]), "{name}");
                browser.assert_no_errors_and_nothing_from_elsewhere(&[]);
            }
        }
    });
}
