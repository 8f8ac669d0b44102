//! Faults that only a series' run of prices shows, and that sampling them to bars would hide.

use jiff::{civil::Weekday, tz::TimeZone};

use super::{Batch, Kind, Origin, Reason, Record, Rejection, SeriesMap, UnitJumps};
use crate::time::{Span, Time};

/// Pounds and pence, or dollars and cents.
const UNIT_RATIO: f64 = 100.0;
/// A switch of units and that period's own move together lie within this factor of [`UNIT_RATIO`].
const UNIT_TOLERANCE: f64 = 1.4;
/// After this many times that are whole minutes apart, rows are bars and not trades.
const BAR_EVIDENCE: usize = 4;
/// An endless feed of new names must not fill the memory.
const MOST_SERIES: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct PriceChecks {
    is_history: bool,
    allows_repeats: bool,
    unit_jumps: Option<UnitJumps>,
    /// The latest time, and how many different ones have come, for as long as all are whole minutes apart.
    bars: Option<(Time, usize)>,
    series: SeriesMap<Latest>,
}

#[derive(Debug, Clone, Copy)]
struct Latest {
    time: Option<Time>,
    value: f64,
    /// The power of [`UNIT_RATIO`] by which the unit differs from the first price's.
    unit: i32,
    /// How many prices in a row have had another unit than the first.
    strays: u32,
}

impl PriceChecks {
    pub fn new(origin: &Origin) -> Self {
        // Live input comes in parts, so it has no first price whose unit the others could be given.
        let unit_jumps = if origin.is_history { origin.options.unit_jumps } else { Some(UnitJumps::Keep) };
        Self {
            is_history: origin.is_history,
            allows_repeats: origin.options.allow_repeats,
            unit_jumps,
            bars: Some((Time::MIN, 0)),
            series: SeriesMap::default(),
        }
    }

    /// Takes records that are in order of time within each series. Returns the batch again if its values had to change.
    pub fn check(&mut self, batch: &Batch) -> Result<Option<Batch>, Rejection> {
        let mut mended = (self.unit_jumps == Some(UnitJumps::Undo)).then(|| batch.alike());
        if !batch.records().any(|record| record.kind == Kind::Price) {
            return Ok(None);
        }
        let forbids_repeats = !self.allows_repeats && self.are_bars(batch.times().flatten());
        if !forbids_repeats && self.unit_jumps == Some(UnitJumps::Keep) {
            return Ok(None);
        }
        if self.series.len() > MOST_SERIES {
            self.series = SeriesMap::default();
        }
        for mut record in batch.records() {
            if record.kind == Kind::Price {
                let first = || Latest { time: None, value: record.value, unit: 0, strays: 0 };
                let (_, latest) = self.series.entry(record.series, first);
                if forbids_repeats
                    && record.time.is_some()
                    && record.time == latest.time
                    && record.value != latest.value
                {
                    return Err(repeated(record, latest.value));
                }
                if latest.follow(record) && self.unit_jumps.is_none() {
                    return Err(switched(record));
                }
                if latest.unit != 0 {
                    record.value /= UNIT_RATIO.powi(latest.unit);
                }
            }
            if let Some(mended) = &mut mended {
                mended.push(record);
            }
        }
        mended.iter_mut().for_each(|mended| batch.rejections().iter().for_each(|it| mended.reject(it.clone())));
        Ok(mended)
    }

    /// Trades may share a time, and the last of them is the price. Bars may not.
    fn are_bars(&mut self, times: impl Iterator<Item = Time>) -> bool {
        let step = |(last, count): (Time, usize), time: Time| match time == last {
            true => Some((last, count)),
            false => (count == 0 || (time - last).0 % Span::MINUTE.0 == 0).then_some((time, count + 1)),
        };
        self.bars = self.bars.and_then(|bars| times.into_iter().try_fold(bars, step));
        // Two live trades may fall on midnight, but a file whose rows all do has only dates.
        self.bars.is_some_and(|(last, count)| count >= BAR_EVIDENCE || self.is_history && last.floor(Span::DAY) == last)
    }
}

impl Latest {
    /// Says whether this price ends a stretch in another unit. One such price alone is a bad print, which the engine
    /// sets aside.
    #[inline]
    fn follow(&mut self, record: Record<'_>) -> bool {
        self.time = record.time;
        if record.value <= 0.0 || self.value <= 0.0 {
            self.value = record.value;
            return false;
        }
        let before = std::mem::replace(&mut self.value, record.value);
        let is_jump =
            |from: f64, to: f64| to > from * (UNIT_RATIO / UNIT_TOLERANCE) && to < from * (UNIT_RATIO * UNIT_TOLERANCE);
        self.unit += i32::from(is_jump(before, record.value)) - i32::from(is_jump(record.value, before));
        let strays = if self.unit == 0 { 0 } else { self.strays.saturating_add(1) };
        std::mem::replace(&mut self.strays, strays) > 1 && self.unit == 0
    }
}

#[cold]
fn repeated(record: Record<'_>, before: f64) -> Rejection {
    let time = record.time.unwrap_or_default();
    let wall = TimeZone::UTC.to_datetime(time.timestamp());
    let advice = if wall.weekday() == Weekday::Sunday && (1..=3).contains(&wall.hour()) {
        "if the clocks went back, give the times' zone, such as --zone America/New_York"
    } else {
        "if the rows are of several series, give --series-column; if they are periods in their order, --time-column none"
    };
    let detail = format!(
        "there are two prices for {}, {before} and {}: {advice}; or take the last with --allow-repeats",
        time.brief(),
        record.value
    );
    Rejection::new(record.line, Reason::Conflict, detail).of(record.series)
}

#[cold]
fn switched(record: Record<'_>) -> Rejection {
    let detail = format!(
        "the price jumped by a factor of about {UNIT_RATIO} and here jumps back, as between pounds and pence: give \
         --unit-jumps undo, or --unit-jumps keep if the moves are real"
    );
    Rejection::new(record.line, Reason::BadPrint, detail).of(record.series)
}
