//! When a period closes, and the loss that it then gives.

use super::Sampler;
use crate::{
    record::{Kind, MAX_MAGNITUDE},
    returns::{
        Gap, Loss, Notice, Sampling, Step,
        facts::{Close, OddRun, OpenPeriod, Tick},
        is_daily,
    },
    stats::forecast::Marks,
    time::{Span, Time},
};

/// Records older than this on arrival are taken for history, until they prove to be a delayed feed.
const HISTORY_AGE: Span = Span::HOUR;
/// History's last bar closes after this much silence.
const HISTORY_PATIENCE: Span = Span::SECOND.times(5);
/// A lone record that no other follows within this time is judged as the close that it may be.
const STANDING_TIME: Span = Span::SECOND.times(3);
/// This many like spacings in a row show that the records have changed. Days need fewer, since trading is not thin.
const TELLING_RUN: u32 = 8;
const TELLING_DAILY_RUN: u32 = 3;

impl Sampler {
    #[inline]
    pub(super) fn close_ended_by(&mut self, time: Time, sampling: &Sampling, steps: &mut Vec<Step>) {
        while self.records.open.first().is_some_and(|period| period.end <= time) {
            let period = self.records.open.remove(0);
            self.close(&period, period.is_presumed_whole, sampling, steps);
        }
    }

    /// When the clock will close or judge a period, if the latest record arrived at `heard` and no other comes.
    pub fn deadline(&self, heard: Time, sampling: &Sampling) -> Option<Time> {
        let (run_out, presumed) = self.deadlines(heard, sampling)?;
        let stands = self.may_have_its_close(sampling).then_some(heard + STANDING_TIME);
        Some(run_out.min(presumed).min(stands.unwrap_or(Time::MAX)))
    }

    /// When the oldest period's time will have run out, and when it is presumed to be complete.
    ///
    /// The data's time is taken to run on from the latest record, so a delayed feed keeps its whole period.
    fn deadlines(&self, heard: Time, sampling: &Sampling) -> Option<(Time, Time)> {
        let (period, newest) = (self.records.open.first()?, self.records.newest?.time);
        let due = period.end + sampling.lateness;
        let is_bar = period.is_presumed_whole || self.inferred_period(sampling).is_none();
        let records_are_bars = period.records == 1 && !self.records.is_off_grid && self.records.steps_on_grid >= 2;
        let is_short = sampling.bar_length(self.kind) < Some(Span::HOUR);
        let is_history = heard - newest > HISTORY_AGE && !self.records.is_delayed && (is_short || records_are_bars);
        let presumed = [records_are_bars.then_some(due), is_history.then_some(heard + HISTORY_PATIENCE)];
        Some((heard + (due - newest), presumed.into_iter().flatten().min().filter(|_| is_bar).unwrap_or(Time::MAX)))
    }

    /// Closes the periods whose deadline has passed.
    pub fn advance(&mut self, now: Time, heard: Time, sampling: &Sampling, steps: &mut Vec<Step>) {
        while let Some((run_out, _)) = self.deadlines(heard, sampling).filter(|due| due.0.min(due.1) <= now) {
            let period = self.records.open.remove(0);
            self.close(&period, period.is_presumed_whole || now < run_out, sampling, steps);
        }
        if self.may_have_its_close(sampling) && heard + STANDING_TIME <= now {
            self.records.open.last_mut().into_iter().for_each(|period| period.has_stood = true);
            steps.push(Step::Mark);
        }
    }

    #[inline]
    pub(super) fn close(
        &mut self,
        period: &OpenPeriod,
        is_provisional: bool,
        sampling: &Sampling,
        steps: &mut Vec<Step>,
    ) {
        let (tick, start) = (period.latest, self.records.last_close.map(|close| close.tick));
        let marks = period.sampled.map(|_| self.marks_up_to(period, tick, start, sampling));
        let close = Close { end: period.end, tick, records: period.records, is_provisional };
        self.take_close(close, period.announced, marks, sampling, steps);
    }

    #[inline]
    pub(super) fn take_close(
        &mut self,
        close: Close,
        announced: bool,
        marks: Option<Marks>,
        sampling: &Sampling,
        steps: &mut Vec<Step>,
    ) {
        let Close { tick, end, .. } = close;
        let previous = self.records.last_close.replace(close);
        self.records.earlier_close = previous;
        let start = previous.map(|previous| previous.tick);
        let is_gap = previous.is_some_and(|previous| {
            let spacing = end - previous.end;
            let is_gap = self.is_gap(previous.tick, tick, spacing, sampling);
            if Some(spacing) != self.records.horizon || self.records.odd_run.is_some() {
                self.observe_spacing(previous.tick.time, tick.time, spacing, sampling, steps);
            }
            is_gap || self.is_coarse()
        });
        if tick.time < sampling.from || self.kind.is_level() && start.is_none() {
            self.records.first_close = Some(tick.time);
            return;
        }
        let loss = Loss {
            time: tick.time,
            loss: self.loss_between(start.unwrap_or(tick), tick, sampling),
            period: end,
            announced,
            usual_move: self.records.usual_move.get(),
            marks,
        };
        match start.filter(|_| is_gap) {
            Some(start) => {
                let looks_like_reset = self.looks_like_reset(start, tick, sampling);
                steps.push(Step::Gap(Gap { loss, since: start.time, looks_like_reset }));
            }
            None => {
                self.records.usual_move.observe(loss.loss);
                steps.push(Step::Loss(loss));
            }
        }
    }

    /// Learns the horizon, and afterwards watches for records that no longer fit it.
    #[inline(never)]
    fn observe_spacing(&mut self, since: Time, time: Time, spacing: Span, sampling: &Sampling, steps: &mut Vec<Step>) {
        let (records, stated) = (&mut self.records, sampling.stated_bar());
        let Some(horizon) = records.horizon else {
            let found = records.pace.observe(spacing).filter(|_| !records.untimed);
            // Under a stated bar, only data that is far slower has a horizon of its own.
            records.horizon = found.map(|found| stated.filter(|bar| found < bar.times(4)).unwrap_or(found));
            if let Some((bar, spacing)) = stated.zip(records.horizon).filter(|(bar, horizon)| bar != horizon) {
                steps.push(Step::Notice(Notice::BarMismatch { time, spacing, bar, has_ended: false }));
            }
            return;
        };
        let unmet_bar = stated.filter(|&bar| bar < horizon && spacing.times(2) <= horizon);
        if spacing < horizon.times(2) && unmet_bar.is_none() {
            records.odd_run = None;
            return;
        }
        let continues = |run: &OddRun| run.is_coarse || run.spacing.0.abs_diff(spacing.0) <= run.spacing.0 as u64 / 3;
        let run = records.odd_run.filter(continues).unwrap_or(OddRun { since, spacing, length: 0, is_coarse: false });
        let run = records.odd_run.insert(OddRun { length: run.length.saturating_add(1), ..run });
        // Holidays can make a few long spacings in a row, but not weeks of them.
        let is_weeks = run.length >= TELLING_DAILY_RUN && time - run.since >= Span::DAY.times(18);
        if run.is_coarse || run.length < TELLING_RUN && !(is_daily(horizon) && is_weeks) {
            return;
        }
        if let Some(bar) = unmet_bar {
            steps.push(Step::Retracted(Time::MIN));
            steps.push(Step::Notice(Notice::BarMismatch { time, spacing: horizon, bar, has_ended: true }));
            (records.horizon, records.odd_run, records.first_close) = (Some(bar), None, Some(since));
            records.usual_move = Default::default();
        } else {
            run.is_coarse = true;
            steps.push(Step::Notice(Notice::Coarser { since: run.since, time, spacing }));
        }
    }

    /// What `earlier` would be at `time` if nothing had moved, after any split or reset.
    #[inline]
    pub fn carried(&self, earlier: Tick, time: Time, sampling: &Sampling) -> f64 {
        match &sampling.daily_reset {
            _ if self.kind == Kind::Price => {
                let splits = sampling.splits.iter().chain(self.records.splits.iter().map(|known| &known.split));
                splits.fold(earlier.value, |price, split| split.restate(price, earlier.time, time))
            }
            Some(reset) if reset.falls_between(earlier.time, time) => 0.0,
            _ => earlier.value,
        }
    }

    #[inline]
    pub(super) fn change(&self, earlier: Tick, later: Tick, sampling: &Sampling) -> f64 {
        match self.kind {
            Kind::Price => sampling.returns.between(self.carried(earlier, later.time, sampling), later.value),
            Kind::CumulativePnl => later.value - self.carried(earlier, later.time, sampling),
            Kind::Return | Kind::Pnl => later.value,
        }
    }

    /// The loss from one close to the next. A return or a P&L is its own change, and needs no earlier one.
    #[inline]
    pub fn loss_between(&self, earlier: Tick, later: Tick, sampling: &Sampling) -> f64 {
        sampling.side.loss(self.change(earlier, later, sampling)).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    }

    /// Whether the change between two closes, whose periods lie `spacing` apart, must stay out of the window.
    #[inline]
    pub fn is_gap(&self, earlier: Tick, later: Tick, spacing: Span, sampling: &Sampling) -> bool {
        self.kind.is_level()
            && (self.is_long_pause(spacing, sampling)
                || self.looks_like_reset(earlier, later, sampling)
                || self.spans_a_close(earlier.time, later.time, sampling))
    }

    pub(super) fn is_long_pause(&self, pause: Span, sampling: &Sampling) -> bool {
        let usual = self.records.horizon.or(self.records.pace.known());
        usual.is_some_and(|usual| pause > usual && pause > usual.times(sampling.gap_multiple.into()))
    }

    fn looks_like_reset(&self, earlier: Tick, later: Tick, sampling: &Sampling) -> bool {
        self.kind == Kind::CumulativePnl
            && sampling.daily_reset.is_none()
            && later.value.abs() < 0.2 * earlier.value.abs()
            && self.horizon().is_some_and(|horizon| horizon <= Span::HOUR)
            && earlier.time.floor(Span::DAY) != later.time.floor(Span::DAY)
    }

    fn spans_a_close(&self, earlier: Time, later: Time, sampling: &Sampling) -> bool {
        let Some(hours) = &sampling.hours else { return false };
        !sampling.bar_length(self.kind).max(self.horizon()).is_some_and(is_daily)
            && !self.session.is_some_and(|session| session.holds(earlier) && session.holds(later))
            && hours.open_since(later).is_some_and(|open| earlier < open)
    }
}
