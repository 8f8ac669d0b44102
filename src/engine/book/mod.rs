//! Books: linear positions over other series.
//!
//! A book is itself a series. Its history is a function of its positions and of its members' records, and of nothing
//! else: it keeps no sums of its own, and reads each period from the members. A period that closes without a member is
//! worked out again when that member comes, so how long it waited changes no figure.
//!
//! | File | Job |
//! |---|---|
//! | `layout` | Positions and child books, flattened to legs on instruments |
//! | `members`, `columns` | The members' moves, by the book's periods |
//! | `pricing` | A move as a loss of money |
//! | `calendar` | Which periods exist, and the book's loss in them |
//! | `plan`, `update` | Closing periods, and restating those that changed |
//! | `progress` | When an update is worth making |
//! | `open` | The loss so far in the open period |
//! | `held`, `sales` | What was really lost in the latest periods, on the positions of the time |
//! | `es_log` | ES at the previous day's close |
//! | `status` | What is unpriced or stale |
//! | `valuation`, `study`, `stress` | What readers ask: contributions, the worst periods and scenarios |

mod calendar;
mod columns;
mod es_log;
mod held;
mod layout;
mod members;
mod open;
mod plan;
mod pricing;
mod progress;
mod sales;
mod status;
mod stress;
mod study;
mod update;
mod valuation;

use std::sync::{Arc, OnceLock};

use calendar::Weight;
pub(super) use layout::{Flattener, Layout};
use members::{Grid, Members, length_for, look_up};
use open::OpenTotals;
use progress::Readiness;
pub use sales::Sales;
use smol_str::SmolStr;
pub use stress::StressResult;
pub use valuation::{EsChange, Exposure, Holding, Valuation};

use super::{
    Positions, RiskState, SeriesTable,
    facts::{BookFacts, EsLog},
};
use crate::time::{Span, Time};

#[derive(Debug, Clone)]
pub struct Book {
    name: SmolStr,
    pub(super) positions: Arc<Positions>,
    layout: Arc<Layout>,
    /// The money in each leg that the book's losses are for. `None` if they are for other positions.
    values: Option<Vec<f64>>,
    /// Shared, so that a reader's copy of the book is quick to make.
    sales: Arc<Sales>,
    /// The length of its periods, once a member has one.
    length: Option<Span>,
    /// For each input, what it matters to the calendar.
    weights: Arc<Vec<Weight>>,
    /// The book's count of losses at which the weights are next measured.
    reweigh_at: u64,
    progress: Readiness,
    open: OpenTotals,
    /// For each input, the share of the book's window in which it has no price.
    unpriced: Vec<f64>,
    is_status_outdated: bool,
    pub(super) es_log: EsLog,
    traded_at: Option<Time>,
    held_since: Option<Time>,
    pub(super) day_ends: Option<Time>,
    /// Readers fill it, and it is replaced whenever the book changes.
    valuation: Arc<OnceLock<Arc<Valuation>>>,
}

impl Book {
    /// It holds nothing until it is given a layout.
    pub(super) fn restore(
        BookFacts { name, positions, values, es_log, sales, traded_at, held_since, day_ends }: BookFacts,
    ) -> Self {
        let (layout, weights, progress, open, unpriced, valuation) = Default::default();
        Self {
            name,
            positions: positions.into(),
            layout,
            values,
            sales: sales.into(),
            length: None,
            weights,
            reweigh_at: 0,
            progress,
            open,
            unpriced,
            is_status_outdated: true,
            es_log,
            traded_at,
            held_since,
            day_ends,
            valuation,
        }
    }

    /// A copy with its positions and nothing else.
    pub(super) fn outline(&self) -> Self {
        Self {
            positions: self.positions.clone(),
            ..Self::restore(BookFacts { name: self.name.clone(), ..Default::default() })
        }
    }

    pub(super) fn facts(&self) -> BookFacts {
        let (name, positions, values) = (self.name.clone(), (*self.positions).clone(), self.values.clone());
        BookFacts {
            name,
            positions,
            values,
            es_log: self.es_log,
            sales: (*self.sales).clone(),
            traded_at: self.traded_at,
            held_since: self.held_since,
            day_ends: self.day_ends,
        }
    }

    pub(super) fn holds(&self, layout: &Layout) -> bool {
        layout.holds_the_same_as(&self.layout)
    }

    /// Whether it has yet to be given its first positions.
    pub(super) fn is_new(&self) -> bool {
        self.values.is_none() && self.traded_at.is_none() && self.is_flat()
    }

    /// Call before it trades to `layout`, so that what it has lost so far stays lost.
    pub(super) fn record_trade(&mut self, layout: &Layout, now: Time, table: &mut SeriesTable) {
        let Some(own) = table.position(&self.name).filter(|_| !self.holds(layout)) else { return };
        let risk = &table.all()[own].risk;
        let coarsest = || look_up(layout.active_inputs(), table).into_iter().flatten().filter_map(length_for).max();
        if let Some(length) = self.length.or(risk.horizon()).or_else(coarsest) {
            let (grid, closed) =
                (Grid { length, settings: risk.settings() }, risk.last_loss().map_or(Time::MIN, |it| it.time));
            Arc::make_mut(&mut self.sales).record([&self.layout, layout], closed, now, table, grid);
        }
        table.edit(own).risk.begin_trade();
    }

    /// `traded_at` is the clock, if a change in what it holds is a trade and so outdates its losses.
    pub(super) fn set_layout(&mut self, mut layout: Layout, traded_at: Option<Time>) {
        layout.also_read(self.sales.names().into_iter());
        if !self.holds(&layout) {
            self.traded_at = traded_at.or(self.traded_at);
            self.held_since = self.held_since.or(traded_at.filter(|&time| time > Time::default()));
            self.values.take_if(|values| traded_at.is_some() || values.len() != layout.active_legs().len());
            (self.progress, self.open) = (Readiness::new(layout.active_inputs().len()), OpenTotals::default());
            (self.weights, self.reweigh_at) = (Arc::default(), 0);
        }
        self.layout = layout.into();
        self.outdate_status();
    }

    /// Its losses are for members that are no longer as they were.
    pub(super) fn revise(&mut self) {
        self.values = None;
    }

    /// Something about a member has changed that is not in its moves.
    pub(super) fn outdate_status(&mut self) {
        self.is_status_outdated = true;
        self.forget_valuation();
    }

    fn forget_valuation(&mut self) {
        if self.valuation.get().is_some() || Arc::strong_count(&self.valuation) > 1 {
            self.valuation = Arc::default();
        }
    }

    /// The inputs that bear on its losses, once it has periods.
    fn members<'a>(&self, table: &'a SeriesTable) -> Option<Members<'a>> {
        Some(Members {
            grid: self.grid(&table.get(&self.name)?.risk)?,
            series: look_up(self.layout.active_inputs(), table),
        })
    }

    /// A flat book keeps the periods that it had.
    fn grid<'a>(&self, risk: &'a RiskState) -> Option<Grid<'a>> {
        Some(Grid { length: self.length.or(risk.horizon())?, settings: risk.settings() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn positions(&self) -> &Positions {
        &self.positions
    }

    pub(super) fn is_flat(&self) -> bool {
        self.layout.active_legs().is_empty()
    }

    /// The names of the series that it reads, of which the first few bear on its losses, and how many those are.
    pub(super) fn inputs(&self) -> (&[SmolStr], usize) {
        (&self.layout.inputs, self.layout.active_inputs().len())
    }
}
