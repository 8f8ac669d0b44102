//! One Apache Kafka broker on loopback, which the tests share. It starts when the first needs it.

use std::{
    fs::File,
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{LazyLock, RwLock},
    time::Duration,
};

use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer},
};

use crate::support::*;

/// `None` if Java or Kafka is not installed. A test that restarts the broker locks it for writing.
pub static BROKER: LazyLock<Option<RwLock<Broker>>> = LazyLock::new(|| Broker::new().map(RwLock::new));

pub struct Broker {
    java: PathBuf,
    jars: PathBuf,
    folder: Scratch,
    /// Anyone may do anything here.
    pub address: String,
    /// TLS and SASL, for the user `desk`, who may do only what an ACL allows.
    pub secure_address: String,
    pub certificate: String,
    process: Option<Child>,
    _janitor: Child,
}

impl Broker {
    fn new() -> Option<Self> {
        let jars = own_file("target/kafka");
        let (jars, java) = (present(jars.exists().then_some(jars), "Apache Kafka")?, program("java")?);
        let (folder, [open, secure, controller]) = (Scratch::new(), [(); 3].map(|()| free_port()));
        let Certificate { certificate, .. } = Certificate::new(&folder);
        let keystore = folder.write("keystore.pem", folder.read("key.pem") + &folder.read("cert.pem"));
        let own = format!(
            "listeners=OPEN://127.0.0.1:{open},SECURE://127.0.0.1:{secure},CONTROLLER://127.0.0.1:{controller}
            advertised.listeners=OPEN://127.0.0.1:{open},SECURE://localhost:{secure}
            controller.quorum.voters=1@127.0.0.1:{controller}
            ssl.keystore.location={keystore}
            log.dirs={}",
            folder.path("data")
        );
        let config = folder.write("server.properties", own_text("tests/it/kafka/server.properties") + &own);
        // A static is never dropped, so the folder is removed when this pipe closes.
        let mut janitor = Command::new("sh");
        janitor.args(["-c", r#"read -r _; sleep 1; rm -rf "$0""#, &folder.path("")]);
        let _janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (address, secure_address) = (format!("127.0.0.1:{open}"), format!("localhost:{secure}"));
        let mut broker = Self { java, jars, folder, address, secure_address, certificate, process: None, _janitor };
        broker.tool("kafka.tools.StorageTool", &["format", "-t", "dGFpbHdhdGNoLXRlc3RzIQ", "-c", &config], "");
        broker.start();
        Some(broker)
    }

    fn java_args(&self, class: &str) -> Vec<String> {
        let small = [
            "-Xmx400m",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        ];
        let class = ["-cp".to_owned(), format!("{}/*", self.jars.display()), class.to_owned()];
        small.map(str::to_owned).into_iter().chain(class).collect()
    }

    pub fn start(&mut self) {
        // The shell kills the broker when its input closes, as it does however the tests end.
        let mut shell = Command::new("sh");
        shell
            .args(["-c", r#""$0" "$@" & read -r _; kill -9 $!; wait"#])
            .arg(&self.java)
            .args(self.java_args("kafka.Kafka"));
        let log = File::create(self.folder.path("log")).unwrap();
        shell
            .arg(self.folder.path("server.properties"))
            .stdin(Stdio::piped())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        self.process = Some(shell.spawn().unwrap());
        let client: BaseConsumer = ClientConfig::new().set("bootstrap.servers", &self.address).create().unwrap();
        until("Kafka", || {
            let log = self.folder.read("log");
            assert!(!log.contains("Exiting Kafka"), "{log}");
            client.fetch_metadata(None, Duration::from_secs(1)).is_ok_and(|found| !found.brokers().is_empty())
        });
    }

    pub fn kill(&mut self) {
        self.process.take().unwrap().wait().unwrap();
    }

    /// Runs one of Kafka's own programs to its end.
    pub fn tool(&self, class: &str, args: &[&str], input: &str) {
        let mut java = Command::new(&self.java);
        java.args(self.java_args(class)).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = java.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{class}: {output:?}");
    }
}
