//! Other real programs, on loopback.

use std::{
    fs::File,
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
};

use super::{Scratch, program, until};

/// From below the range that the system hands out, so that no other test can be given it meanwhile.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let candidate = || 21_000 + (std::process::id() % 200) as u16 * 50 + TAKEN.fetch_add(1, Ordering::Relaxed);
    std::iter::repeat_with(candidate).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

pub struct Server(Child, Scratch);

impl Server {
    /// `None` if the program is not installed. Otherwise it returns once the port is open.
    pub fn start(name: &str, port: u16, args: &[&str]) -> Option<Self> {
        let logs = Scratch::new();
        let mut command = Command::new(program(name)?);
        let server = Self(
            command.args(args).stdout(Stdio::null()).stderr(File::create(logs.path("err")).unwrap()).spawn().unwrap(),
            logs,
        );
        until(name, || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Some(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
        if std::thread::panicking() {
            eprintln!("a server's log:\n{}", self.1.read("err"));
        }
    }
}

/// A self-signed certificate for `localhost`, as PEM files.
pub struct Certificate {
    pub certificate: String,
    pub key: String,
}

impl Certificate {
    pub fn new(folder: &Scratch) -> Self {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        Self {
            certificate: folder.write("cert.pem", made.cert.pem()),
            key: folder.write("key.pem", made.signing_key.serialize_pem()),
        }
    }
}
