//! What the tests share.

mod command;
mod daemon;
mod history;
mod server;
mod stack;
mod state;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use command::{Scratch, fails, json_lines, succeeds, tailwatch};
pub use daemon::{Daemon, TICK, exchange, request};
pub use history::{History, assert_same_estimates};
pub use server::{Certificate, Server, free_port};
pub use stack::{Stack, waiting_time};
pub use state::{edit_file, edit_frame, frames, home_with, read_folder, state_files};

/// A file of this repository.
pub fn own_file(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn own_text(relative: &str) -> String {
    std::fs::read_to_string(own_file(relative)).unwrap()
}

/// Waits for another process. The patience is for a loaded machine, and no test depends on speed.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(2) + began.elapsed().min(Duration::from_secs(2)) / 8);
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// A file of the market data that lies beside the checkout. Without it a test skips, except in CI.
pub fn shared_data(relative: &str) -> Option<String> {
    let path = own_file("../shared/data").join(relative);
    present(path.exists().then_some(path), &format!("../shared/data/{relative}")).map(|path| path.display().to_string())
}

/// A program on `PATH`. Without it a test skips, except in CI.
pub fn program(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    present(std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file()), name)
}

pub fn present(found: Option<PathBuf>, what: &str) -> Option<PathBuf> {
    if found.is_none() {
        assert!(std::env::var_os("CI").is_none(), "{what} is missing, and CI skips nothing");
        // Written directly because the test harness hides what a passing test prints.
        let notice = format!("skipped: {what} is missing\n");
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    found
}
