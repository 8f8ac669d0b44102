//! One series' losses, and everything that is judged from them.

mod alarms;
mod held;
mod limits;
mod reconcile;
mod restate;
mod sanity;
mod shocks;
mod stored;

pub use sanity::FREQUENCY_CHECK;

use std::sync::Arc;

pub(super) use restate::Cause;
pub(super) use shocks::ratio_in_words;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{
    CHARTED, Context, Detail, Event, EventSettings, History, LimitStatus, Measure, Monitor, Settings, TimedLoss,
    facts::{AsHeld, ShockRecord},
};
use crate::{
    record::Kind,
    returns::{Bar, Gap, Loss, OpenLoss},
    stats::{
        Risk,
        bands::Bands,
        forecast::{Forecaster, Marks},
        shape::DailyShape,
    },
    time::{Span, Time},
};

/// A series keeps at most this many losses for the scenarios.
const MOST_STRESSED: usize = 100_000;
/// Two copies this many losses apart both lie within the least that a series usually keeps.
const FORECASTER_KEPT_EVERY: u64 = 512;
/// A book's forecast rests on at most this many periods, and its start moves on in steps of [`ANCHOR_STEP`].
const BOOK_FORECAST_PERIODS: usize = 1000;
const ANCHOR_STEP: i64 = 32;

#[derive(Debug, Clone)]
pub struct RiskState {
    name: SmolStr,
    kind: Kind,
    is_book: bool,
    settings: Arc<Settings>,
    count: u64,
    /// How many of those it had when it last took a live one, or ended a warm start.
    watched: u64,
    /// How many times its past has been rewritten.
    pub(super) revision: u64,
    horizon: Option<Span>,
    intraday: bool,
    history: History,
    stressed: Vec<TimedLoss>,
    shape: Option<Box<DailyShape>>,
    forecaster: Forecaster,
    /// The forecaster as it was after the losses at two earlier times, from which a correction runs it again.
    earlier_forecasters: Vec<(Time, Forecaster)>,
    monitors: SmallVec<[Monitor; 1]>,
    /// The confirmed loss and the moves of a day that is still open.
    open_day: Option<(f64, Marks)>,
    period_loss: f64,
    /// What a book lost in its open period on positions that it has since traded away, less that on those it has gained.
    loss_offset: f64,
    /// Empty until a limit is first checked.
    limits: Vec<LimitStatus>,
    /// The share of a book's risk that its figures leave out.
    pub(super) unpriced_share: f64,
    shocks: ShockRecord,
    as_held: Vec<AsHeld>,
    /// A loss that a book had before it sold is no shock unless it is one against this ES too.
    es_before_trades: f64,
    needs_review: bool,
}

/// How a loss stood against the figures before it, at the first level.
#[derive(Debug, Clone, Copy)]
pub struct Standing {
    pub is_beyond_var: bool,
    pub is_shock: bool,
    pub es: f64,
}

impl RiskState {
    pub(super) fn new(name: SmolStr, kind: Kind, is_book: bool, settings: Arc<Settings>) -> Self {
        let mut state = Self {
            name,
            kind,
            is_book,
            count: 0,
            watched: 0,
            revision: 0,
            horizon: None,
            intraday: false,
            history: History::new(0),
            stressed: Vec::new(),
            shape: None,
            forecaster: Forecaster::new(&settings.levels),
            earlier_forecasters: Vec::new(),
            monitors: SmallVec::new(),
            open_day: None,
            period_loss: 0.0,
            loss_offset: 0.0,
            limits: Vec::new(),
            unpriced_share: 0.0,
            shocks: ShockRecord::default(),
            as_held: Vec::new(),
            es_before_trades: 0.0,
            needs_review: false,
            settings,
        };
        state.start_from(History::new(state.retention(false)));
        state
    }

    /// Takes `history` as its own, with estimates from it and detectors that have seen nothing.
    fn start_from(&mut self, history: History) {
        let settings = &self.settings;
        let monitor = |&level| Monitor::new(settings.detector(level, self.intraday), settings.window, &history.losses);
        self.monitors = settings.levels.iter().map(monitor).collect();
        self.history = history;
    }

    /// How many losses it keeps. One that trades at weekends keeps more, to reach as far back as a book of weekdays.
    fn retention(&self, has_weekends: bool) -> usize {
        let reaching = |periods: usize| if has_weekends { periods + periods / 2 } else { periods };
        (reaching(self.settings.window) + CHARTED).max(reaching(self.settings.reference(self.intraday)) + 100)
    }

    /// A period has closed.
    #[inline]
    pub(super) fn observe(
        &mut self,
        loss: &Loss,
        horizon: Option<Span>,
        context: &mut Context<'_>,
    ) -> Option<Standing> {
        if self.needs_review {
            self.restate(self.history.moves(), Cause::Revision, context);
        }
        let factor = self.learn_shape(loss);
        let books_es = self.is_book.then(|| self.es_in_period());
        let standing = self.analyse(loss, factor, context);
        self.end_period(loss.loss);
        if !context.arrival.warm_start {
            self.watched = self.count;
        }
        if let Some(es) = books_es {
            self.keep_as_held(loss.time, false, es);
            self.es_before_trades = 0.0;
            self.anchor_forecast(false);
        }
        self.check_sanity(loss.time, horizon, context);
        // A book checks its limits itself, once it has revalued its quantities.
        if !self.is_book {
            self.check_limits_on_data(loss.time, false, context);
        }
        standing
    }

    /// A period has closed after a pause.
    pub(super) fn observe_gap(&mut self, gap: &Gap, context: &mut Context<'_>) -> Option<Standing> {
        let Gap { loss, since, looks_like_reset } = *gap;
        context.report(self.event(loss.time, Detail::Gap { loss: loss.loss, since }));
        if looks_like_reset {
            self.keep_gap(&loss);
            let advice = "the running total went back to about zero on a new day: set daily_reset";
            context.report(self.warning(loss.time, "looks_like_reset", advice));
            return None;
        }
        let standing = self.analyse_gap(&loss, since, context);
        self.end_period(loss.loss);
        if self.is_book {
            self.keep_as_held(loss.time, true, self.es_in_period());
        }
        self.check_limits_on_data(loss.time, false, context);
        standing
    }

    /// `loss` is the period's on the positions of its end.
    pub(super) fn end_period(&mut self, loss: f64) {
        (self.open_day, self.period_loss) = (None, loss + std::mem::take(&mut self.loss_offset));
    }

    /// The latest period, which closed at `time`, is about to be taken back, and will then be known as `period`.
    pub(super) fn reopen(&mut self, time: Time, period: Time) {
        self.carry_shock_over(time, period);
        self.limits.get_mut(Measure::Loss as usize).into_iter().for_each(|status| status.is_period_open = true);
    }

    /// The open period has a new mark.
    pub(super) fn observe_open(&mut self, open: &OpenLoss, context: &mut Context<'_>) {
        let Some(loss) = open.confirmed else { return };
        self.check_open_shock(open, context);
        (self.open_day, self.period_loss) = (open.marks.map(|marks| (loss, marks)), loss + self.loss_offset);
        self.check_limits_on_data(open.time, true, context);
    }

    /// Returns how many times the usual a loss at that time of day is expected to be.
    #[inline]
    fn learn_shape(&mut self, loss: &Loss) -> f64 {
        if !(self.intraday && self.settings.daily_shape) || self.count < sanity::FREQUENCY_CHECK {
            return 1.0;
        }
        let begin = || Box::new(DailyShape::new(self.history.newest_time().unwrap_or(loss.time).whole_seconds()));
        self.shape.get_or_insert_with(begin).observe(loss.time.whole_seconds(), loss.loss)
    }

    fn shape_at(&self, time: Time) -> f64 {
        self.shape.as_ref().map_or(1.0, |shape| shape.factor(time.whole_seconds()))
    }

    /// All that follows from a loss but limits, so that it serves for the past too.
    #[inline]
    fn analyse(&mut self, step: &Loss, factor: f64, context: &mut Context<'_>) -> Option<Standing> {
        let Loss { time, loss, marks, .. } = *step;
        self.count += 1;
        let before = self.monitors[0].risk();
        let may_be_shock = before.is_none_or(|risk| loss + self.loss_offset > risk.es)
            || step.announced
            || self.shocks.open_period.is_some();
        let is_shock = may_be_shock && self.check_shock(step, factor, false, context);
        self.keep(TimedLoss { time, loss }, marks);
        let adjusted = loss / factor;
        for index in 0..self.monitors.len() {
            let (forecast, monitor) = (scaled(self.forecaster.risk(index), factor), &mut self.monitors[index]);
            let found = monitor.observe(loss, adjusted, forecast, &self.history.losses);
            if found.is_some() || monitor.open_alarm().is_some() {
                self.update_alarm(index, found, context);
            }
            if loss > forecast.var {
                self.check_forecast_backtest(index, time, context);
            }
        }
        self.forecaster.observe(adjusted, marks);
        if self.count.is_multiple_of(FORECASTER_KEPT_EVERY) && !self.is_book {
            self.earlier_forecasters.drain(..self.earlier_forecasters.len().saturating_sub(1));
            self.earlier_forecasters.reserve_exact(1);
            self.earlier_forecasters.push((time, self.forecaster.clone()));
        }
        before.map(|risk| Standing { is_beyond_var: adjusted > risk.var, is_shock, es: risk.es })
    }

    /// Starts a book's forecast again near the start of its window, if that place has moved or `is_forced`.
    ///
    /// The place follows from the periods' times alone, so a trade can always work the same forecast out again. With a
    /// longer memory it would jump at the smallest trade.
    fn anchor_forecast(&mut self, is_forced: bool) {
        let periods = BOOK_FORECAST_PERIODS.min(self.retention(false) - 1);
        let (Some(horizon), true) = (self.horizon, self.count > periods as u64) else { return };
        let stretch = |time: Time| time.floor(horizon.times(ANCHOR_STEP));
        let [first, before] = [periods - 1, periods].map(|age| self.history.time_before(age).map(stretch));
        if is_forced || first != before || self.count == periods as u64 + 1 {
            self.forecaster = Forecaster::new(&self.settings.levels);
            for TimedLoss { time, loss } in self.history.timed(periods) {
                if Some(stretch(time)) > first {
                    self.forecaster.observe(loss / self.shape_at(time), None);
                }
            }
        }
    }

    fn analyse_gap(&mut self, loss: &Loss, since: Time, context: &mut Context<'_>) -> Option<Standing> {
        self.keep_gap(loss);
        let is_shock = self.check_shock(loss, self.gap_allowance(loss.time - since), true, context);
        self.monitors[0].risk().map(|risk| Standing { is_beyond_var: is_shock, is_shock, es: risk.es })
    }

    #[inline]
    fn keep(&mut self, entry: TimedLoss, marks: Option<Marks>) {
        // The epoch was a Thursday. A Sunday is not enough, since Monday's date in Asia begins on it.
        let is_saturday = || entry.time.0.div_euclid(Span::DAY.0).rem_euclid(7) == 2;
        if self.horizon == Some(Span::DAY) && is_saturday() && self.history.losses.capacity() < self.retention(true) {
            self.history = self.history.resized(self.retention(true));
        }
        self.history.push(entry, marks);
        self.keep_if_stressed(entry);
    }

    fn keep_gap(&mut self, &Loss { time, loss, .. }: &Loss) {
        self.history.push_gap(TimedLoss { time, loss });
        self.keep_if_stressed(TimedLoss { time, loss });
    }

    fn keep_if_stressed(&mut self, entry: TimedLoss) {
        if self.is_stressed(entry.time) && self.stressed.len() < MOST_STRESSED {
            self.stressed.push(entry);
        }
    }

    /// Whether a loss at `time` may lie in a scenario's window. A local day can reach into the UTC days beside it.
    fn is_stressed(&self, time: Time) -> bool {
        let holds = |&(from, to): &(Time, Time)| (from - Span::DAY..=to + Span::DAY).contains(&time);
        !self.is_book && self.settings.stress_windows.iter().any(holds)
    }

    pub(super) fn event(&self, time: Time, detail: Detail) -> Event {
        let Settings { window, budget, fall_budget, clear_after, shock_multiple, ref sampling, .. } = *self.settings;
        let settings = EventSettings {
            kind: self.kind,
            window,
            reference: self.settings.reference(self.intraday),
            budget,
            fall_budget,
            clear_after,
            shock_multiple,
            bar: sampling.bar_length(self.kind).map(Bar::Every),
            returns: sampling.returns,
            side: sampling.side,
            critical: self.is_book || self.settings.critical,
        };
        Event::new(self.name.clone(), time, self.count, detail, settings)
    }

    pub(super) fn warning(&self, time: Time, cause: &str, advice: impl Into<String>) -> Event {
        self.event(time, Detail::Warning { cause: cause.into(), advice: advice.into() })
    }

    pub fn name(&self) -> &SmolStr {
        &self.name
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// How many losses it has had.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// It changes whenever the past is rewritten.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn horizon(&self) -> Option<Span> {
        self.horizon
    }

    /// The loss of the latest period that has closed, which for a book is on what it held then.
    pub fn last_loss(&self) -> Option<TimedLoss> {
        self.as_held.last().map(|held| TimedLoss { time: held.real.time, loss: held.real.loss }).or(self.history.last())
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// The losses and gaps that it keeps for the scenarios, oldest first.
    pub(super) fn stressed(&self) -> &[TimedLoss] {
        &self.stressed
    }

    /// One for each level.
    pub fn monitors(&self) -> &[Monitor] {
        &self.monitors
    }

    pub fn is_warm(&self) -> bool {
        self.monitors.iter().any(|monitor| monitor.risk().is_some())
    }

    /// Computed on the first call after a loss.
    pub fn bands(&self, monitor: &Monitor) -> Option<Bands> {
        monitor.bands(&self.settings, &self.history, self.count)
    }

    /// VaR and ES of the next loss, at the level with that index. A wild day raises it before it closes.
    pub fn forecast(&self, level_index: usize) -> Option<Risk> {
        let at_close = self.forecast_at_close(level_index)?;
        Some(self.open_day.map_or(at_close, |(loss, marks)| self.forecaster.risk_during(level_index, loss, marks)))
    }

    /// The forecast as it stood at the latest close, which the next loss is backtested against.
    pub fn forecast_at_close(&self, level_index: usize) -> Option<Risk> {
        self.monitors[level_index].risk()?;
        let next = self.history.newest_time()? + self.horizon.unwrap_or_default();
        Some(scaled(self.forecaster.risk(level_index), self.shape_at(next)))
    }

    /// How much more a book has lost in its open period, trade by trade, than its present positions would have.
    pub fn loss_offset(&self) -> f64 {
        self.loss_offset
    }

    /// The share of a book's risk that its figures leave out.
    pub fn unpriced_share(&self) -> f64 {
        self.unpriced_share
    }

    /// How many shocks it has had, and the clock at the latest.
    pub fn shocks(&self) -> (u64, Option<Time>) {
        (self.shocks.count, self.shocks.last)
    }
}

/// Adds `item` to `latest`, and forgets all but the last `most`.
fn remember<T>(latest: &mut Vec<T>, most: usize, item: T) {
    latest.drain(..(latest.len() + 1).saturating_sub(most));
    latest.push(item);
}

fn scaled(Risk { var, es }: Risk, factor: f64) -> Risk {
    Risk { var: var * factor, es: es * factor }
}
