//! One series' losses, and everything that is judged from them.

mod alarms;
mod limits;
mod restate;
mod sanity;
mod shocks;
mod stored;

use std::sync::Arc;

pub(super) use restate::Cause;
pub(super) use shocks::ratio_in_words;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{
    CHARTED, Context, Detail, Event, EventSettings, History, LimitStatus, Monitor, Settings, TimedLoss,
    facts::ShockRecord,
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

#[derive(Debug, Clone)]
pub struct RiskState {
    name: SmolStr,
    kind: Kind,
    is_book: bool,
    settings: Arc<Settings>,
    count: u64,
    /// How many times its past has been rewritten.
    pub(super) revision: u64,
    horizon: Option<Span>,
    intraday: bool,
    history: History,
    stressed: Vec<TimedLoss>,
    shape: Option<Box<DailyShape>>,
    forecaster: Forecaster,
    monitors: SmallVec<[Monitor; 1]>,
    /// The confirmed loss and the moves of a day that is still open.
    open_day: Option<(f64, Marks)>,
    period_loss: f64,
    /// Empty until a limit is first checked.
    limits: Vec<LimitStatus>,
    /// The share of a book's risk that its figures leave out.
    pub(super) unpriced_share: f64,
    shocks: ShockRecord,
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
            revision: 0,
            horizon: None,
            intraday: false,
            history: History::new(0),
            stressed: Vec::new(),
            shape: None,
            forecaster: Forecaster::new(&settings.levels),
            monitors: SmallVec::new(),
            open_day: None,
            period_loss: 0.0,
            limits: Vec::new(),
            unpriced_share: 0.0,
            shocks: ShockRecord::default(),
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
        let usual = (self.settings.window + CHARTED).max(self.settings.reference(self.intraday) + 100);
        if has_weekends { usual + usual / 2 } else { usual }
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
        let standing = self.analyse(loss, factor, context);
        self.check_sanity(loss.time, horizon, context);
        (self.open_day, self.period_loss) = (None, loss.loss);
        self.check_limits_on_data(loss.time, context);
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
        (self.open_day, self.period_loss) = (None, loss.loss);
        self.check_limits_on_data(loss.time, context);
        standing
    }

    /// The open period has a new mark.
    pub(super) fn observe_open(&mut self, open: &OpenLoss, context: &mut Context<'_>) {
        let Some(loss) = open.confirmed else { return };
        self.check_open_shock(open, context);
        (self.open_day, self.period_loss) = (open.marks.map(|marks| (loss, marks)), loss);
        self.check_limits_on_data(open.time, context);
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
        let may_be_shock =
            before.is_none_or(|risk| loss > risk.es) || step.announced || self.shocks.open_period.is_some();
        let is_shock = may_be_shock && self.check_shock(step, factor, false, context);
        self.keep(TimedLoss { time, loss }, marks);
        let adjusted = loss / factor;
        for index in 0..self.monitors.len() {
            let forecast = scaled(self.forecaster.risk(index), factor);
            let found = self.monitors[index].observe(loss, adjusted, forecast, &self.history.losses);
            if found.is_some() || self.monitors[index].record.alarm.is_some() {
                self.update_alarm(index, found, context);
            }
            if loss > forecast.var {
                self.check_forecast_backtest(index, time, context);
            }
        }
        self.forecaster.observe(adjusted, marks);
        before.map(|risk| Standing { is_beyond_var: adjusted > risk.var, is_shock, es: risk.es })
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

    pub fn horizon(&self) -> Option<Span> {
        self.horizon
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

    /// The share of a book's risk that its figures leave out.
    pub fn unpriced_share(&self) -> f64 {
        self.unpriced_share
    }

    /// How many shocks it has had, and the clock at the latest.
    pub fn shocks(&self) -> (u64, Option<Time>) {
        (self.shocks.count, self.shocks.last)
    }
}

fn scaled(Risk { var, es }: Risk, factor: f64) -> Risk {
    Risk { var: var * factor, es: es * factor }
}
