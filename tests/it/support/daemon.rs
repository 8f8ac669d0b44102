//! The real daemon, as a child process on ports of the system's choosing.

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpStream,
    process::{Child, Command, ExitStatus},
};

use serde_json::Value;

use super::{Scratch, eventually, json_lines, tailwatch, until};

pub struct Daemon {
    pub child: Child,
    pub url: String,
    pub tcp: String,
    logs: Scratch,
}

/// The status, headers and body of the answer, or `None` if none came.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Option<ureq::http::Response<String>> {
    let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    let builder = ureq::http::Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, *value)).body(body).unwrap();
    let (head, mut body) = agent.run(request).ok()?.into_parts();
    Some(ureq::http::Response::from_parts(head, body.with_config().limit(u64::MAX).read_to_string().ok()?))
}

pub const TICK: &str = "{\"series\":\"A\",\"return\":0.1}\n";

/// What the daemon answers before it closes the connection.
pub fn exchange(mut connection: impl Read + Write, sent: &str) -> String {
    connection.write_all(sent.as_bytes()).unwrap();
    let mut answer = Vec::new();
    _ = connection.read_to_end(&mut answer);
    String::from_utf8(answer).unwrap()
}

impl Daemon {
    /// With its state and its config in `home`.
    pub fn command(home: &Scratch, config: &str) -> Command {
        let config = home.write("config.toml", config);
        let mut command = tailwatch(&["run", "--config", &config, "--state-dir", &home.path("state")]);
        if !home.read("config.toml").contains("listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        if !home.read("config.toml").contains("kafka.group") {
            command.args(["--tcp", "127.0.0.1:0"]);
        }
        command
    }

    pub fn start(home: &Scratch, config: &str) -> Self {
        Self::spawn(&mut Self::command(home, config))
    }

    pub fn demo() -> Self {
        Self::spawn(&mut tailwatch(&["demo", "--listen", "127.0.0.1:0"]))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let logs = Scratch::new();
        command.stdout(File::create(logs.path("out")).unwrap());
        Self::spawn_keeping_stdout(command, logs)
    }

    pub fn spawn_keeping_stdout(command: &mut Command, logs: Scratch) -> Self {
        let child = command.stderr(File::create(logs.path("err")).unwrap()).spawn().unwrap();
        let mut daemon = Self { child, url: String::new(), tcp: String::new(), logs };
        let logged = |log: &str, field: &str| {
            log.lines()
                .find_map(|line| Some(serde_json::from_str::<Value>(line).ok()?.get(field)?.as_str()?.to_owned()))
        };
        daemon.url = eventually("the daemon to listen", || {
            assert!(daemon.child.try_wait().unwrap().is_none(), "the daemon ended:\n{}", daemon.log());
            logged(&daemon.log(), "url").map(|url| url.replace("0.0.0.0", "127.0.0.1"))
        });
        daemon.tcp = logged(&daemon.log(), "tcp").unwrap_or_default();
        daemon
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// Standard error.
    pub fn log(&self) -> String {
        self.logs.read("err")
    }

    /// Standard output.
    pub fn event_log(&self) -> String {
        self.logs.read("out")
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        until(text, || self.log().contains(text));
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let response = request(method, &format!("{}{path}", self.url), headers, body.as_bytes()).unwrap();
        (response.status().as_u16(), response.into_body())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let (status, body) = self.call("GET", path, &[], "");
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    /// The receipt.
    #[track_caller]
    pub fn post(&self, records: &str) -> Value {
        let (status, body) = self.call("POST", "/api/v1/ticks", &[], records);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    pub fn send_over_tcp(&self, lines: &str) {
        TcpStream::connect(&self.tcp).unwrap().write_all(lines.as_bytes()).unwrap();
    }

    pub fn events(&self) -> Vec<Value> {
        json_lines(&self.get("/api/v1/events"))
    }

    /// `sample` is the name, without its prefix, and the labels.
    pub fn metric(&self, sample: &str) -> Option<f64> {
        let start = format!("tailwatch_{sample} ");
        self.get("/metrics").lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }

    #[track_caller]
    pub fn await_metric(&self, sample: &str, value: usize) {
        eventually(&format!("{sample} to be {value}"), || {
            let found = self.metric(sample);
            assert!(!sample.contains("_total") || found <= Some(value as f64), "{sample} is {found:?}, past {value}");
            found.filter(|&found| found == value as f64)
        });
    }

    /// How many gaps the source has had for each reason that it has had any for.
    pub fn gaps(&self, source: &str) -> Vec<(&'static str, usize)> {
        let count =
            |reason| self.metric(&format!("source_gaps_total{{source=\"{source}\",reason=\"{reason}\"}}")).unwrap();
        let counts = ["disconnected", "expired", "replaced", "refused"].map(|reason| (reason, count(reason) as usize));
        counts.into_iter().filter(|(_, count)| *count > 0).collect()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    pub fn stop(&mut self) -> ExitStatus {
        self.signal("TERM");
        eventually("the daemon to stop", || self.child.try_wait().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", self.log());
        }
    }
}
