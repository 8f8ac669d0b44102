//! The table of estimates that `replay --estimates` writes, as CSV or Parquet.

mod parquet;

use std::{borrow::Cow, io::Write};

use rayon::prelude::*;
use smol_str::SmolStr;

use self::parquet::ParquetWriter;
use crate::{
    engine::{Monitor, RiskState, Settings},
    stats::{
        Level, Risk,
        bands::{Bands, bands},
    },
    time::Time,
};

/// Rows wait until their windows hold this many losses, and then get their bands on every core.
const PENDING_LOSSES: usize = 1 << 19;

type Figure = fn(&Estimate) -> f64;

/// The columns after `time` and `series`.
const FIGURES: [(&str, Figure); 10] = [
    ("level", |row| row.level.get()),
    ("var", |row| row.risk.var),
    ("es", |row| row.risk.es),
    ("es_lower", |row| row.bands.es.lower),
    ("es_upper", |row| row.bands.es.upper),
    ("var_lower", |row| row.bands.var.lower),
    ("var_upper", |row| row.bands.var.upper),
    ("cusum_ratio", |row| row.cusum_ratio),
    ("forecast_var", |row| row.forecast.var),
    ("forecast_es", |row| row.forecast.es),
];

struct Estimate {
    time: Time,
    series: SmolStr,
    level: Level,
    risk: Risk,
    bands: Bands,
    forecast: Risk,
    cusum_ratio: f64,
}

/// An estimate that has no bands yet.
struct Pending {
    time: Time,
    series: SmolStr,
    level: Level,
    risk: Risk,
    forecast: Risk,
    cusum_ratio: f64,
    settings: std::sync::Arc<Settings>,
    window: std::ops::Range<usize>,
}

impl Pending {
    fn with_bands(&self, losses: &[f64]) -> Estimate {
        let Self { time, level, risk, forecast, cusum_ratio, .. } = *self;
        let bands = bands(&losses[self.window.clone()], risk, level, self.settings.band, self.settings.confidence);
        Estimate { time, series: self.series.clone(), level, risk, bands, forecast, cusum_ratio }
    }
}

enum Writer<W: Write + Send> {
    Csv(W),
    Parquet(Box<ParquetWriter<W>>),
}

pub struct Estimates<W: Write + Send> {
    writer: Writer<W>,
    rows: Vec<Pending>,
    losses: Vec<f64>,
}

impl<W: Write + Send> Estimates<W> {
    pub fn csv(mut out: W) -> std::io::Result<Self> {
        writeln!(out, "time,series,{}", FIGURES.map(|(name, _)| name).join(","))?;
        Ok(Self { writer: Writer::Csv(out), rows: Vec::new(), losses: Vec::new() })
    }

    pub fn parquet(out: W) -> std::io::Result<Self> {
        Ok(Self { writer: Writer::Parquet(ParquetWriter::new(out)?.into()), rows: Vec::new(), losses: Vec::new() })
    }

    /// Adds a row for each warm level.
    pub fn add(&mut self, track: &RiskState) -> std::io::Result<()> {
        let Some(time) = track.history().newest_time().filter(|_| track.is_warm()) else { return Ok(()) };
        let start = self.losses.len();
        track
            .history()
            .losses
            .newest_slices(track.settings().window)
            .into_iter()
            .for_each(|part| self.losses.extend_from_slice(part));
        let row = |(index, monitor): (usize, &Monitor)| {
            let (series, settings, window) = (track.name().clone(), track.settings().clone(), start..self.losses.len());
            Some(Pending {
                time,
                series,
                level: monitor.level(),
                risk: monitor.risk()?,
                forecast: track.forecast_at_close(index)?,
                cusum_ratio: monitor.cusum_ratio(),
                settings,
                window,
            })
        };
        self.rows.extend(track.monitors().iter().enumerate().filter_map(row));
        if self.losses.len() >= PENDING_LOSSES { self.write_pending() } else { Ok(()) }
    }

    pub fn finish(mut self) -> std::io::Result<()> {
        self.write_pending()?;
        match self.writer {
            Writer::Csv(mut out) => out.flush(),
            Writer::Parquet(writer) => writer.finish()?.flush(),
        }
    }

    fn write_pending(&mut self) -> std::io::Result<()> {
        let losses = &self.losses;
        let rows = self.rows.par_iter().map(|row| row.with_bands(losses));
        match &mut self.writer {
            Writer::Csv(out) => {
                let parts: Vec<csv::Result<Vec<u8>>> = rows.chunks(32).map(|rows| as_csv(&rows)).collect();
                parts.into_iter().try_for_each(|part| out.write_all(&part?))?;
                out.flush()?;
            }
            Writer::Parquet(writer) => writer.write(rows.collect())?,
        }
        self.rows.clear();
        self.losses.clear();
        Ok(())
    }
}

fn as_csv(rows: &[Estimate]) -> csv::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    for row in rows {
        writer.serialize((row.time, as_text(&row.series), FIGURES.map(|(_, figure)| figure(row))))?;
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}

/// A spreadsheet would run a cell that begins like a formula. An apostrophe stops that, and is itself escaped.
fn as_text(name: &str) -> Cow<'_, str> {
    if name.starts_with(['=', '+', '-', '@', '\t', '\r', '\'']) { format!("'{name}").into() } else { name.into() }
}
