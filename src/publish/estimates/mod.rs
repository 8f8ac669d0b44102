//! The table of estimates that `replay --estimates` writes, as CSV or Parquet.

mod parquet;

use std::{borrow::Cow, io::Write, ops::Range, sync::Arc};

use rayon::prelude::*;
use smallvec::SmallVec;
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

/// Rows wait until there are this many, or their windows hold this many losses, and are then finished on every core.
const PENDING_ROWS: usize = 1 << 14;
const PENDING_LOSSES: usize = 1 << 19;

type Column = (&'static str, fn(&Estimate) -> f64);

/// The columns after `time` and `series`.
const FIGURES: [Column; 10] = [
    ("level", |row| row.level.get()),
    ("var", |row| row.risk.var),
    ("es", |row| row.risk.es),
    ("es_lower", |row| row.bands.map_or(f64::NAN, |bands| bands.es.lower)),
    ("es_upper", |row| row.bands.map_or(f64::NAN, |bands| bands.es.upper)),
    ("var_lower", |row| row.bands.map_or(f64::NAN, |bands| bands.var.lower)),
    ("var_upper", |row| row.bands.map_or(f64::NAN, |bands| bands.var.upper)),
    ("cusum_ratio", |row| row.cusum_ratio),
    ("forecast_var", |row| row.forecast.var),
    ("forecast_es", |row| row.forecast.es),
];

fn columns(has_bands: bool) -> Vec<Column> {
    FIGURES
        .into_iter()
        .filter(|(name, _)| has_bands || !(name.ends_with("_lower") || name.ends_with("_upper")))
        .collect()
}

struct Estimate {
    time: Time,
    series: SmolStr,
    level: Level,
    risk: Risk,
    bands: Option<Bands>,
    forecast: Risk,
    cusum_ratio: f64,
}

/// What a row's bands are worked out from.
struct Window {
    settings: Arc<Settings>,
    losses: Range<usize>,
}

enum Writer<W: Write + Send> {
    Csv(W),
    Parquet(Box<ParquetWriter<W>>),
}

pub struct Estimates<W: Write + Send> {
    writer: Writer<W>,
    has_bands: bool,
    rows: Vec<Estimate>,
    /// One for each row, or none without bands.
    windows: Vec<Window>,
    losses: Vec<f64>,
}

impl<W: Write + Send> Estimates<W> {
    pub fn csv(mut out: W, has_bands: bool) -> std::io::Result<Self> {
        let names: Vec<_> = columns(has_bands).into_iter().map(|(name, _)| name).collect();
        writeln!(out, "time,series,{}", names.join(","))?;
        Ok(Self::new(Writer::Csv(out), has_bands))
    }

    pub fn parquet(out: W, has_bands: bool) -> std::io::Result<Self> {
        Ok(Self::new(Writer::Parquet(ParquetWriter::new(out, columns(has_bands))?.into()), has_bands))
    }

    fn new(writer: Writer<W>, has_bands: bool) -> Self {
        Self { writer, has_bands, rows: Vec::new(), windows: Vec::new(), losses: Vec::new() }
    }

    /// Adds a row for each warm level.
    pub fn add(&mut self, track: &RiskState) -> std::io::Result<()> {
        let Some(time) = track.history().newest_time().filter(|_| track.is_warm()) else { return Ok(()) };
        let row = |(index, monitor): (usize, &Monitor)| {
            Some(Estimate {
                time,
                series: track.name().clone(),
                level: monitor.level(),
                risk: monitor.risk()?,
                bands: None,
                forecast: track.forecast_at_close(index)?,
                cusum_ratio: monitor.cusum_ratio(),
            })
        };
        self.rows.extend(track.monitors().iter().enumerate().filter_map(row));
        if self.has_bands {
            let (start, parts) = (self.losses.len(), track.history().losses.newest_slices(track.settings().window));
            parts.into_iter().for_each(|part| self.losses.extend_from_slice(part));
            let window = || Window { settings: track.settings().clone(), losses: start..self.losses.len() };
            self.windows.resize_with(self.rows.len(), window);
        }
        if self.rows.len() >= PENDING_ROWS || self.losses.len() >= PENDING_LOSSES {
            self.write_pending()
        } else {
            Ok(())
        }
    }

    pub fn finish(mut self) -> std::io::Result<()> {
        self.write_pending()?;
        match self.writer {
            Writer::Csv(mut out) => out.flush(),
            Writer::Parquet(writer) => writer.finish()?.flush(),
        }
    }

    fn write_pending(&mut self) -> std::io::Result<()> {
        self.rows.par_iter_mut().zip(self.windows.par_drain(..)).for_each(|(row, Window { settings, losses })| {
            row.bands = Some(bands(&self.losses[losses], row.risk, row.level, settings.band, settings.confidence));
        });
        self.losses.clear();
        match &mut self.writer {
            Writer::Csv(out) => {
                let columns = columns(self.has_bands);
                let parts: Vec<_> = self.rows.par_chunks(64).map(|rows| as_csv(rows, &columns)).collect();
                self.rows.clear();
                parts.into_iter().try_for_each(|part| out.write_all(&part?))?;
                out.flush()
            }
            Writer::Parquet(writer) => Ok(writer.write(&mut self.rows)?),
        }
    }
}

fn as_csv(rows: &[Estimate], columns: &[Column]) -> csv::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    for row in rows {
        let figures: SmallVec<[f64; FIGURES.len()]> = columns.iter().map(|(_, figure)| figure(row)).collect();
        writer.serialize((row.time, as_text(&row.series), &figures[..]))?;
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}

/// A spreadsheet would run a cell that begins like a formula. An apostrophe stops that, and is itself escaped.
fn as_text(name: &str) -> Cow<'_, str> {
    if name.starts_with(['=', '+', '-', '@', '\t', '\r', '\'']) { format!("'{name}").into() } else { name.into() }
}
