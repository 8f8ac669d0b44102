//! The real daemon, and load for it.

use std::{
    fmt::Write,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use tailwatch::sim::Model;

pub struct Daemon {
    pub child: Child,
    pub url: String,
    pub tcp: String,
    agent: ureq::Agent,
}

impl Daemon {
    pub fn start(home: &Path, config: &str, events: Stdio) -> Self {
        Self::start_binary(env!("CARGO_BIN_EXE_tailwatch"), home, config, events)
    }

    pub fn start_binary(binary: &str, home: &Path, config: &str, events: Stdio) -> Self {
        std::fs::write(home.join("config.toml"), config).unwrap();
        let args = ["run", "--config", "config.toml", "--listen", "127.0.0.1:0", "--tcp", "127.0.0.1:0"];
        let mut command = Command::new(binary);
        let mut child = command
            .args(args)
            .current_dir(home)
            .stdin(Stdio::null())
            .stdout(events)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut logged = |field: &str| {
            log.find_map(|line| {
                Some(serde_json::from_str::<serde_json::Value>(&line).ok()?[field].as_str()?.to_owned())
            })
            .unwrap()
        };
        let (tcp, url) = (logged("tcp"), logged("url"));
        std::thread::spawn(move || log.count());
        Self { child, url, tcp, agent: ureq::Agent::config_builder().proxy(None).build().into() }
    }

    /// As an operator does, so that it writes its state.
    pub fn stop(&mut self) {
        Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap();
        self.child.wait().unwrap();
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        self.agent
            .get(format!("{}{path}", self.url))
            .call()
            .unwrap()
            .body_mut()
            .with_config()
            .limit(u64::MAX)
            .read_to_vec()
            .unwrap()
    }

    pub fn post(&self, body: &str) {
        self.post_to("/api/v1/ticks", body);
    }

    pub fn post_to(&self, path: &str, body: &str) {
        self.agent.post(format!("{}{path}", self.url)).send(body).unwrap().body_mut().read_to_vec().unwrap();
    }

    pub fn put(&self, path: &str, body: &str) {
        self.agent.put(format!("{}{path}", self.url)).send(body).unwrap();
    }

    /// The sum of the samples whose name and labels begin so.
    pub fn metric(&self, start: &str) -> f64 {
        let (text, start) = (self.get("/metrics"), format!("\ntailwatch_{start}"));
        let value = |at: usize| {
            text[at + 1..].lines().next().unwrap().unwrap().rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()
        };
        memchr::memmem::find_iter(&text, &start).map(value).sum()
    }

    /// Returns once all that it has received is applied.
    pub fn settle(&self) {
        std::thread::sleep(Duration::from_millis(100));
        self.post("");
    }

    pub fn cpu_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
    }

    pub fn resident_kibibytes(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok()).unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Rounds of JSON lines, each with one t4 return for every series.
pub struct Load {
    series: usize,
    spacing_seconds: i64,
    round: i64,
    /// Written once, so that making load takes little of the machine.
    values: Vec<String>,
    names: Vec<String>,
    next: usize,
}

impl Load {
    pub fn new(series: usize, spacing_seconds: i64) -> Self {
        let values =
            Model::t4().start(rand::random()).take(1_000_003).map(|value| format!("{:.6}}}\n", 0.01 * value)).collect();
        let names = (0..series).map(|index| format!("{{\"series\":\"SERIES-{index}\",\"time\":")).collect();
        Self { series, spacing_seconds, round: 0, values, names, next: 0 }
    }

    pub fn daily(series: usize) -> Self {
        Self::new(series, 86_400)
    }

    pub fn rounds(&mut self, count: usize) -> String {
        let (mut text, mut time) = (String::with_capacity(64 * count * self.series), String::new());
        for _ in 0..count {
            time.clear();
            write!(time, "{},\"return\":", -9_000_000_000 + self.round * self.spacing_seconds).unwrap();
            for name in &self.names {
                text.extend([name.as_str(), &time, &self.values[self.next]]);
                self.next = (self.next + 1) % self.values.len();
            }
            self.round += 1;
        }
        text
    }

    pub fn fill(&mut self, daemon: &Daemon, rounds: usize) {
        let step = (50_000 / self.series).clamp(1, rounds);
        (0..rounds.div_ceil(step)).for_each(|_| daemon.post(&self.rounds(step)));
    }
}
