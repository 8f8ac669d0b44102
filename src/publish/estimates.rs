//! The CSV of estimates that `replay --estimates` writes.

use std::{borrow::Cow, io::Write};

use rayon::prelude::*;

use crate::{
    engine::{Monitor, RiskState, Settings},
    stats::{Level, Risk, bands::bands},
    time::Time,
};

/// Rows wait until their windows hold this many losses, and then get their bands on every core.
const PENDING_LOSSES: usize = 1 << 19;

struct Row {
    time: Time,
    series: smol_str::SmolStr,
    level: Level,
    risk: Risk,
    forecast: Risk,
    cusum_ratio: f64,
    settings: std::sync::Arc<Settings>,
    window: std::ops::Range<usize>,
}

pub struct Estimates<W: Write> {
    out: W,
    rows: Vec<Row>,
    losses: Vec<f64>,
}

impl<W: Write> Estimates<W> {
    pub fn new(mut out: W) -> std::io::Result<Self> {
        writeln!(
            out,
            "time,series,level,var,es,es_lower,es_upper,var_lower,var_upper,cusum_ratio,forecast_var,forecast_es"
        )?;
        Ok(Self { out, rows: Vec::new(), losses: Vec::new() })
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
            Some(Row {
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
        if self.losses.len() >= PENDING_LOSSES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> std::io::Result<()> {
        let parts: Vec<csv::Result<Vec<u8>>> =
            self.rows.par_chunks(32).map(|rows| render(rows, &self.losses)).collect();
        parts.into_iter().try_for_each(|part| self.out.write_all(&part?))?;
        self.rows.clear();
        self.losses.clear();
        self.out.flush()
    }
}

fn render(rows: &[Row], losses: &[f64]) -> csv::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    for Row { time, series, level, risk, forecast, cusum_ratio, settings, window } in rows {
        let found = bands(&losses[window.clone()], *risk, *level, settings.band, settings.confidence);
        let (var, es) = (found.var, found.es);
        let figures =
            [risk.var, risk.es, es.lower, es.upper, var.lower, var.upper, *cusum_ratio, forecast.var, forecast.es];
        writer.serialize((time, as_text(series), level, figures))?;
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}

/// A spreadsheet would run a cell that begins like a formula. An apostrophe stops that, and is itself escaped.
fn as_text(name: &str) -> Cow<'_, str> {
    if name.starts_with(['=', '+', '-', '@', '\t', '\r', '\'']) { format!("'{name}").into() } else { name.into() }
}
