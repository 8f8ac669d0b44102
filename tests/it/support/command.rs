//! Running the real binary to its end.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use serde_json::Value;

pub fn tailwatch(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tailwatch"));
    command.args(args).stdin(Stdio::null()).env_remove("TAILWATCH_TOKEN");
    command
}

/// Its standard output.
#[track_caller]
pub fn succeeds(args: &[&str]) -> String {
    let output = tailwatch(args).output().unwrap();
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Its standard error, after a refusal rather than a crash.
#[track_caller]
pub fn fails(args: &[&str]) -> String {
    let output = tailwatch(args).output().unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{args:?}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

/// A folder that goes when the test ends.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> String {
        self.folder().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The rows that `replay` writes to `--estimates`, with the options given.
    #[track_caller]
    pub fn estimates(&self, args: &[&str]) -> Vec<Vec<String>> {
        succeeds(&[&["replay", "--estimates", &self.path("estimates.csv")], args].concat());
        let mut reader = csv::Reader::from_path(self.path("estimates.csv")).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    }
}
