//! Writing the report of a `replay` or a `test`.

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::history::Replayed;
use crate::{
    engine::EVERY_SERIES,
    publish::html::report::{Report, Story, Tested},
    time::Time,
};

impl<W> Replayed<'_, W> {
    /// Writes the report, if one was asked for. `tests` has each series' results, one for each level.
    pub fn write_report(&self, mut tests: HashMap<&str, Vec<&Tested>>) -> Result<()> {
        let Some(path) = &self.seen.args.report else { return Ok(()) };
        let mut events = self.events_by_series();
        let market_events = events.remove(EVERY_SERIES).unwrap_or_default();
        let stories = self.engine.roster().all().iter().map(|series| {
            let name = series.track().name().as_str();
            Story {
                series,
                events: events.remove(name).unwrap_or_default(),
                recorder: self.seen.recording.get(name),
                tests: tests.remove(name).unwrap_or_default(),
            }
        });
        let files = self.seen.args.files.iter().map(|file| file.file_name().unwrap_or(file.as_os_str()));
        let report = Report {
            stories: stories.collect(),
            market_events,
            ends_market_wide: self.engine.fleets().iter().any(|fleet| fleet.finding(Time::MAX).is_some()),
            valuation: &|name| self.valuation(name),
            files: files.map(|name| name.display().to_string()).collect(),
            command: command_line(),
            notes: self.input_notes(),
        };
        std::fs::write(path, report.into_html()).with_context(|| path.display().to_string())
    }
}

/// Quoted so that a shell would read it back.
fn command_line() -> String {
    let quoted = std::env::args_os().skip(1).map(|argument| {
        let text = argument.display().to_string();
        let is_plain = !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || "-_./=:,@%+".contains(it));
        if is_plain { format!(" {text}") } else { format!(" '{}'", text.replace('\'', r"'\''")) }
    });
    format!("tailwatch{}", quoted.collect::<String>())
}
