//! Takes what a series' sampler has to say to its risk state.

use super::Series;
use crate::{
    engine::{
        Context, Event, Tally,
        breadth::Fleets,
        facts::ShockState,
        risk::{Cause, Standing, ratio_in_words},
    },
    returns::{Loss, Notice, Step},
    time::{Span, Time},
};

/// Where a series sends what comes of its input.
pub struct Output<'a> {
    pub context: Context<'a>,
    pub tally: Option<&'a mut Tally>,
    pub fleets: &'a mut Fleets,
    /// Empty between records. It is kept, so that a record costs no allocation.
    pub steps: &'a mut Vec<Step>,
}

impl Series {
    /// Returns the earliest time at which the steps changed anything.
    #[inline]
    pub(super) fn follow_steps(&mut self, output: &mut Output<'_>) -> Time {
        let (mut steps, mut changed_from) = (std::mem::take(output.steps), Time::MAX);
        for step in &steps {
            changed_from = changed_from.min(self.follow(step, output));
        }
        steps.clear();
        *output.steps = steps;
        changed_from
    }

    #[inline]
    fn follow(&mut self, step: &Step, output: &mut Output<'_>) -> Time {
        let context = &mut output.context;
        match step {
            &Step::Accepted(time) => {
                output.tally.iter_mut().for_each(|tally| tally.accepted += u64::from(!context.arrival.warm_start));
                return time;
            }
            Step::Loss(loss) => {
                let undone = self.undo_bad_prints(loss, context);
                let loss = undone.as_ref().map_or(loss, |(_, net)| net);
                let standing = self.risk.observe(loss, self.sampler.horizon(), context);
                context.observer.observed(&self.risk);
                self.count_in_fleet(loss, standing, output);
                return undone.map_or(Time::MAX, |(from, _)| from);
            }
            Step::Mark if self.sampler.is_confirmed(self.sampling()) => {
                self.sampler.open_loss(self.sampling()).iter().for_each(|open| self.risk.observe_open(open, context));
            }
            Step::Mark => {}
            Step::Gap(gap) => {
                let standing = self.risk.observe_gap(gap, context);
                self.count_in_fleet(&gap.loss, standing, output);
            }
            Step::Jump(jump) => self.risk.observe_jump(jump, context),
            &Step::Refuted(time) => {
                _ = self.risk.withdraw_shocks(|shock| shock == ShockState::Stands(time), time, context)
            }
            Step::Discarded(rejection) => {
                output.tally.iter_mut().for_each(|tally| tally.count(rejection.reason, 1, context.arrival));
                context.observer.discarded(rejection.clone().of(self.name()));
            }
            &Step::Retracted(after) => return self.retract(after, context),
            &Step::Reopened { time, end } => {
                self.risk.reopen(time, end);
                return self.retract(time - Span(1), context);
            }
            &Step::Notice(notice) => {
                context.observer.event(self.warning_of(notice));
                // Its books must look at it again, because it may now be in doubt.
                self.risk.revision += 1;
                if let Notice::Coarser { since, .. } = notice {
                    let mut moves = self.risk.history().moves();
                    moves.iter_mut().filter(|entry| entry.time > since).for_each(|entry| entry.is_gap = true);
                    self.risk.restate(moves, Cause::Correction, context);
                    return since;
                }
            }
        }
        Time::MAX
    }

    /// Takes back the moves after that time, and returns the first instant that this affects.
    #[cold]
    pub(super) fn retract(&mut self, after: Time, context: &mut Context<'_>) -> Time {
        if self.risk.history().moves_newest_first().next().is_some_and(|newest| newest.time > after) {
            let mut moves = self.risk.history().moves();
            moves.retain(|entry| entry.time <= after);
            if moves.is_empty() {
                self.risk.assume_horizon(self.sampler.horizon());
            }
            self.risk.restate(moves, Cause::Correction, context);
        }
        after + Span(1)
    }

    #[inline]
    fn count_in_fleet(&self, loss: &Loss, standing: Option<Standing>, output: &mut Output<'_>) {
        if let Some((standing, horizon)) = standing.zip(self.sampler.records().horizon) {
            let period = self.sampling().calendar(self.risk.kind()).period_of(loss.time, horizon);
            output.fleets.count(horizon, period, &self.risk, loss.loss, standing, !output.context.arrival.warm_start);
        }
    }

    #[cold]
    fn warning_of(&self, notice: Notice) -> Event {
        let horizon = self.sampler.horizon().unwrap_or_default();
        let (time, cause, advice) = match notice {
            Notice::Coarser { time, spacing, .. } => (
                time,
                "horizon_changed",
                format!(
                    "the usual spacing went from {horizon} to {spacing}, so these returns stay out of the window and \
                     the figures are no longer updated: mend the feed, or set bar to the new horizon"
                ),
            ),
            Notice::Finer { time } => (
                time,
                "horizon_changed",
                format!(
                    "the records now come more often than every {horizon}, which stays the horizon of the figures: \
                     for a shorter one set bar or also_watch"
                ),
            ),
            Notice::BarMismatch { time, spacing, bar, has_ended: false } => (
                time,
                "coarser_than_bar",
                format!("bar is {bar}, but the records are {spacing} apart, so the figures are for {spacing}"),
            ),
            Notice::BarMismatch { time, spacing, bar, has_ended: true } => (
                time,
                "restarted",
                format!(
                    "the records now fill bars of {bar}, so the returns over {spacing} no longer apply and the series \
                     warms up again: without bar it would keep them"
                ),
            ),
            Notice::WrongTime { time, wrong, dropped } => (
                time,
                "wrong_time",
                format!(
                    "the time {} was contradicted by the records after it, so {dropped} from it on were dropped",
                    wrong.brief()
                ),
            ),
            Notice::SuspectedSplit { time, ratio } => (
                time,
                "suspected_split",
                format!(
                    "the move looks like a {} split and is kept out of the window and of books: declare the split to \
                     confirm it, or declare a ratio of 1 if the move was real",
                    ratio_in_words(ratio)
                ),
            ),
        };
        self.risk.warning(time, cause, advice)
    }
}
