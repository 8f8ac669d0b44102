//! What the tests share.

use std::path::{Path, PathBuf};

/// A file of the market data that lies beside the checkout. Without it a test skips, except in CI.
pub fn shared_data(relative: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(relative);
    present(path.exists().then_some(path), &format!("../shared/data/{relative}"))
}

/// A program on `PATH`. Without it a test skips, except in CI.
pub fn program(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    present(std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file()), name)
}

fn present(found: Option<PathBuf>, what: &str) -> Option<PathBuf> {
    if found.is_none() {
        assert!(std::env::var_os("CI").is_none(), "{what} is missing, and CI skips nothing");
        // Written directly because the test harness hides what a passing test prints.
        let notice = format!("skipped: {what} is missing\n");
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    found
}
