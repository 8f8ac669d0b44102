//! What `replay` and `test` share: files go through the engine, and may come out as a report.

mod pass;

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use foldhash::HashMap;
use indicatif::{ProgressBar, ProgressStyle};
use pass::Pass;
use smol_str::SmolStr;

use super::Format;
use crate::{
    config::{Config, Purpose},
    engine::{Engine, Event, Observer, Overrides, Resolver, RiskState, Rules, TimedLoss},
    files,
    publish::{Estimates, chart::Recording, summary::Skipped},
    record::{ReadOptions, Rejection},
    returns::{Bar, ReturnKind, Side},
    stats::Level,
    time::{End, Time},
};

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// CSV or JSON lines, plain or in gzip, zstd or zip; Parquet; or workbooks. `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// A config, for its series settings and books
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The level of VaR and ES. Repeat it for several [default: 0.975]
    #[arg(long, value_delimiter = ',')]
    level: Vec<Level>,
    /// Discard returns before this date or time
    #[arg(long, value_name = "TIME")]
    pub(super) from: Option<Time>,
    /// Ignore records after this date or time
    #[arg(long, value_name = "TIME")]
    to: Option<End>,
    /// The length of a bar, such as 5m or 1d, or `none` [default: 1m for prices]
    #[arg(long)]
    bar: Option<Bar>,
    /// How two prices make a return [default: log]
    #[arg(long)]
    returns: Option<ReturnKind>,
    /// Which way the position loses [default: long]
    #[arg(long)]
    side: Option<Side>,
    #[arg(long, default_value = "text")]
    pub(super) format: Format,
    /// Write charts to one self-contained HTML file
    #[arg(long, value_name = "OUT.html")]
    pub report: Option<PathBuf>,
    /// Go on even if many rows are skipped for one reason
    #[arg(long)]
    allow_skips: bool,
    #[command(flatten)]
    reading: ReadOptions,
}

pub const UNWRITTEN_ESTIMATES: &str = "the estimates cannot be written";

/// What a command does with the engine's output, beyond what all commands do.
pub trait Watcher: Sized {
    fn observed(&mut self, track: &RiskState);

    /// Whether every loss must reach [`Self::observed`]. Estimates alone do not need that, since shards can write them.
    fn needs_losses_in_order(&self) -> bool {
        true
    }

    /// The table that it writes, which is in order of time across series.
    fn estimates(&mut self) -> Option<&mut Estimates> {
        None
    }

    /// The replay will begin again, with another watcher in its place.
    fn abandon(&mut self) {}

    /// Losses and events before this time only warm the engine up.
    fn since(&self) -> Time {
        Time::MIN
    }

    /// Sees the events so far after each batch, and may take them.
    fn after_batch(&mut self, _events: &mut Vec<Event>) -> Result<()> {
        Ok(())
    }
}

/// Every loss of every series.
#[derive(Default)]
pub struct Losses(HashMap<SmolStr, Vec<TimedLoss>>);

impl Losses {
    pub fn of(&self, series: &str) -> &[TimedLoss] {
        self.0.get(series).map_or(&[], Vec::as_slice)
    }
}

impl Watcher for Losses {
    fn observed(&mut self, track: &RiskState) {
        self.0.entry(track.name().clone()).or_default().extend(track.history().last());
    }
}

/// A history that has been through the engine.
pub struct Replayed<'a, W> {
    pub engine: Engine,
    pub seen: Seen<'a, W>,
    /// How the input was read.
    pub notes: Vec<String>,
}

pub struct Seen<'a, W> {
    pub(super) args: &'a HistoryArgs,
    pub watcher: W,
    pub events: Vec<Event>,
    pub skipped: Skipped,
    /// The index of the record at work, and of the one behind each event of this round.
    record: usize,
    causes: Vec<usize>,
    pub(super) recording: Recording,
}

impl<W: Watcher> Observer for Seen<'_, W> {
    fn event(&mut self, event: Event) {
        if event.time >= self.watcher.since() {
            self.events.push(event);
            self.causes.push(self.record);
        }
    }

    #[inline]
    fn at_record(&mut self, index: usize) {
        self.record = index;
    }

    fn rejected(&mut self, rejection: Rejection) {
        self.skipped.add(rejection.reason, || {
            let (path, rejection) = files::locate(&self.args.files, rejection);
            format!("{}: {rejection}", path.display())
        });
    }

    #[inline]
    fn observed(&mut self, track: &RiskState) {
        if track.history().newest_time().is_some_and(|time| time < self.watcher.since()) {
            return;
        }
        self.watcher.observed(track);
        if self.args.report.is_some() {
            self.recording.observe(track);
        }
    }
}

impl HistoryArgs {
    /// The config's rules, under the options given here and in `more`.
    pub fn rules(&self, more: Overrides) -> Result<Rules> {
        let levels = Some(self.level.clone()).filter(|levels| !levels.is_empty());
        let options = Overrides { levels, bar: self.bar, returns: self.returns, side: self.side, ..more };
        if let Some((_, fault)) = options.faults().pop() {
            bail!(fault);
        }
        let mut rules = Config::load(self.config.as_deref(), Purpose::Analysis)?.with_positions()?.rules();
        (rules.from, rules.to) = (self.from.unwrap_or(Time::MIN), self.to.map_or(Time::MAX, |end| end.0));
        ensure!(rules.from <= rules.to, "--from is after --to");
        rules.overrides.push(options);
        Ok(rules)
    }

    /// Refuses a report, or the `other` output, that would overwrite an input or each other.
    pub fn check_outputs(&self, others: &[&Option<PathBuf>]) -> Result<()> {
        let outputs: Vec<&PathBuf> = self.report.iter().chain(others.iter().copied().flatten()).collect();
        for (index, output) in outputs.iter().enumerate() {
            let (is_output, path) = (|other: &PathBuf| files::is_same_file(other, output), output.display());
            ensure!(
                !self.files.iter().chain(&self.config).any(is_output),
                "{path} is an input, and would be overwritten"
            );
            let is_repeated = outputs[..index].iter().copied().any(is_output);
            ensure!(!is_repeated, "{path} is given for two outputs: give each a path of its own");
        }
        Ok(())
    }

    /// Whether any input is a pipe.
    pub fn has_stream(&self) -> bool {
        self.files.iter().any(|path| files::is_stream(path))
    }

    /// `watcher` is called again if the files turn out to need sorting.
    pub fn replay<W: Watcher>(&self, rules: &Rules, watcher: impl Fn() -> Result<W>) -> Result<Replayed<'_, W>> {
        self.check_outputs(&[])?;
        let begin = || {
            let seen = Seen {
                args: self,
                watcher: watcher()?,
                events: Vec::new(),
                skipped: Skipped::default(),
                record: 0,
                causes: Vec::new(),
                recording: Recording::default(),
            };
            Ok(Replayed { engine: Engine::new(rules.clone()), seen, notes: Vec::new() })
        };
        let bytes = self.files.iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum();
        let progress = progress_bar(bytes, "Reading");
        let mut pass = Pass::new(begin)?;
        let readings = pass.read(&self.read_options(rules), &progress)?;
        progress.finish_and_clear();

        let mut replayed = pass.finish();
        let note = |(path, reading): (&PathBuf, files::Reading)| {
            format!("Read {}: {}.", path.display(), reading.notes.join("; "))
        };
        replayed.notes = self.files.iter().zip(readings).map(note).collect();
        if replayed.engine.tally().accepted == 0 {
            bail!(
                "no record could be used{}\n{}",
                if self.to.is_some() { " up to --to" } else { "" },
                replayed.input_notes().join("\n")
            );
        }
        if !self.allow_skips {
            let outcome = files::refuse_many_skips(replayed.seen.skipped.counts(), replayed.engine.tally().accepted);
            outcome.map_err(|error| anyhow!("{error}\n{}", replayed.input_notes().join("\n")))?;
        }
        Ok(replayed)
    }

    /// Replays the files and keeps every loss. It tells the user how they were read.
    pub fn replay_losses(&self) -> Result<Replayed<'_, Losses>> {
        let replayed = self.replay(&self.rules(Overrides::default())?, || Ok(Losses::default()))?;
        replayed.input_notes().iter().for_each(|note| eprintln!("{note}"));
        Ok(replayed)
    }

    /// A setting that says what to do with some values settles the reader's doubt about them.
    fn read_options(&self, rules: &Rules) -> ReadOptions {
        let has_bars = rules.overrides.iter().any(|overrides| matches!(overrides.bar, Some(Bar::Every(_))));
        ReadOptions {
            allow_repeats: self.reading.allow_repeats || has_bars,
            returns_are_set: rules.overrides.iter().any(|overrides| overrides.returns == Some(ReturnKind::Difference)),
            ..self.reading.clone()
        }
    }
}

/// Settings that are each in range, and yet cannot work together.
pub fn refuse_conflicts(rules: &Rules) -> Result<()> {
    let mut resolver = Resolver::new(rules.clone());
    let mut names = rules.overrides.iter().map(|overrides| overrides.pattern.as_deref().unwrap_or(""));
    names.find_map(|name| resolver.settings(name).conflicts().next()).map_or(Ok(()), |conflict| bail!(conflict))
}

/// Shown on a terminal only.
pub fn progress_bar(length: u64, label: &'static str) -> ProgressBar {
    let template = if length == 0 { "{prefix} {bytes}" } else { "{prefix} {wide_bar} {percent}%, {eta} left" };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    ProgressBar::new(length).with_style(style).with_prefix(label).with_finish(indicatif::ProgressFinish::AndClear)
}

impl<W> Replayed<'_, W> {
    pub fn input_notes(&self) -> Vec<String> {
        [self.notes.clone(), self.seen.skipped.lines()].concat()
    }

    pub fn events_by_series(&self) -> HashMap<&str, Vec<&Event>> {
        let mut events = HashMap::<_, Vec<_>>::default();
        self.seen.events.iter().for_each(|event| events.entry(event.series.as_str()).or_default().push(event));
        events
    }

    pub fn valuation(&self, name: &str) -> Option<crate::engine::Valuation> {
        Some((*self.engine.exposure(name)?.valuation()).clone())
    }
}
