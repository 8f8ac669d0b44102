//! A book's loss so far in its open period, kept up to date at the cost of the legs that a record touches.

use foldhash::HashMap;
use smol_str::SmolStr;

use super::{
    Book,
    calendar::{GIVEN_UP_AFTER, Period, Profile},
    members::{Grid, Members, Stretch, look_up},
    pricing::Pricing,
    sales::Market,
};
use crate::{
    engine::{Context, Series, SeriesTable},
    returns::{OpenLoss, is_daily},
    stats::forecast::Marks,
    time::{Span, Time},
};

/// Closes that make no period yet are judged after this long, in case the rest of the book is on its way.
const PATIENCE: Span = Span::SECOND.times(5);

/// A figure by the latest marks, and by the marks that one wrong one cannot make.
type Reading = [f64; 2];

#[derive(Debug, Clone, Copy, Default)]
struct InputChange {
    /// Its change without its newest open period, and the state of the member that this is for.
    settled: Option<(f64, (u64, u64, Time))>,
    change: Reading,
    has_gap: bool,
    is_current: bool,
}

#[derive(Debug, Clone)]
pub struct OpenTotals {
    /// The periods whose moves it holds.
    span: Stretch,
    /// The money in each leg when they began.
    values: Vec<f64>,
    /// What each instrument that was traded in them adds to the loss, and the sum of that. `None` until it is needed.
    sold: Option<(HashMap<SmolStr, f64>, f64)>,
    inputs: Vec<InputChange>,
    /// The inputs whose latest records are not in the totals yet. Closes wait here, since most never need to be.
    outdated: Vec<usize>,
    legs: Vec<(Pricing, Reading)>,
    loss: Reading,
    /// The risk that has come to it across a pause, and all the risk.
    across_gaps: (f64, f64),
    lacks_hedge: bool,
    /// The data's time since which the loss has been bad enough to report, and has waited for a hedge's marks.
    alarming_since: Option<Time>,
    /// The clock at which it is judged without a mark, and the data's time for that.
    pub judge_at: Time,
    unjudged: Option<Time>,
    marked_at: Option<Time>,
}

impl Default for OpenTotals {
    fn default() -> Self {
        Self {
            span: (Time::MAX, Time::MAX),
            values: Vec::new(),
            sold: None,
            inputs: Vec::new(),
            outdated: Vec::new(),
            legs: Vec::new(),
            loss: [0.0; 2],
            across_gaps: (0.0, 0.0),
            lacks_hedge: false,
            alarming_since: None,
            judge_at: Time::MAX,
            unjudged: None,
            marked_at: None,
        }
    }
}

impl OpenTotals {
    /// Its loss means nothing while it does.
    fn waits_for_hedge(&self) -> bool {
        self.lacks_hedge || self.alarming_since.is_some()
    }

    pub fn is_due(&self, clock: Option<Time>) -> bool {
        clock.is_some_and(|now| self.judge_at <= now)
    }

    /// The data's time, if closes have waited long enough to be judged by themselves.
    pub fn take_due(&mut self, clock: Option<Time>) -> Option<Time> {
        let now = clock.filter(|_| self.unjudged.is_some())?;
        self.judge_at = self.judge_at.min(now + PATIENCE);
        self.unjudged.filter(|_| self.judge_at <= now)
    }
}

impl Book {
    /// The open period is the newest of the `pending` ones, or else whatever has come since the last.
    pub(super) fn reset_open_period(&mut self, members: &Members<'_>, pending: &[Period], lacks_hedge: bool) {
        let span = match pending {
            [] => (self.progress.closed, Time::MAX),
            [only] => (self.progress.closed, only.name),
            [.., before, newest] => (before.name, newest.name),
        };
        let old = std::mem::take(&mut self.open);
        let is_same = old.span.0 == span.0;
        self.open = OpenTotals {
            span,
            values: self.values_at(members, span.0),
            inputs: vec![InputChange::default(); members.series.len()],
            outdated: (0..members.series.len()).collect(),
            legs: self.layout.active_legs().iter().map(|leg| (members.pricing(leg), [0.0; 2])).collect(),
            across_gaps: (0.0, self.weights.iter().map(|weight| weight.risk).sum()),
            lacks_hedge: lacks_hedge && pending.is_empty(),
            alarming_since: old.alarming_since.filter(|_| is_same),
            judge_at: if is_same { old.judge_at } else { Time::MAX },
            ..OpenTotals::default()
        };
    }

    /// An input has changed. Returns the time to judge the loss at, if that was by a mark and not by a close.
    pub(super) fn note_change(&mut self, index: usize, member: &Series, grid: Grid<'_>) -> Option<Time> {
        if grid.is_marking(member) || self.open.alarming_since.is_some() {
            return self.take_change(index, member, grid);
        }
        if std::mem::take(&mut self.open.inputs.get_mut(index)?.is_current) {
            self.open.outdated.push(index);
        }
        None
    }

    /// A series that it may have traded has changed.
    pub(super) fn note_sold_change(&mut self, name: &SmolStr, market: Market<'_>) {
        if let Some((old, sum)) = self.open.sold.as_mut().and_then(|(each, sum)| Some((each.get_mut(name)?, sum))) {
            let new = self.sales.loss_on(name, self.open.span, true, market);
            *sum += new - std::mem::replace(old, new);
        }
    }

    /// Brings the totals up to date.
    fn catch_up(&mut self, own: usize, table: &SeriesTable) {
        let Some(grid) = self.grid(&table.all()[own].risk) else { return };
        let (span, market) = (self.open.span, self.market(grid, table));
        let unjudged = &mut self.open.unjudged;
        self.open.sold.get_or_insert_with(|| {
            let traded = self.sales.sold_after(span.0);
            let each: Vec<_> = traded.map(|it| (it.clone(), self.sales.loss_on(it, span, true, market))).collect();
            let sum = each.iter().map(|part| part.1).sum::<f64>() + 0.0;
            // No further mark may come to have this judged.
            let times = each.iter().filter(|part| part.1 != 0.0).filter_map(|part| table.get(&part.0)?.last_time());
            *unjudged = times.max().max(*unjudged);
            (each.into_iter().collect(), sum)
        });
        for index in std::mem::take(&mut self.open.outdated) {
            self.open.inputs[index].is_current = true;
            if let Some(member) = table.get(&self.layout.inputs[index]) {
                self.take_change(index, member, grid);
            }
        }
    }

    fn take_change(&mut self, index: usize, member: &Series, grid: Grid<'_>) -> Option<Time> {
        let (open, reach) = (&mut self.open, self.progress.reach(index)?);
        let (input, (after, until)) = (open.inputs.get_mut(index)?, open.span);
        if reach.period <= after && input.change == [0.0; 2] {
            return None;
        }
        let (sampling, time) = (member.sampling(), member.last_time()?);
        let newest = member.sampler.open_loss(sampling).filter(|_| after < reach.period && reach.period <= until);
        let key = (member.risk.count(), member.risk.revision, newest.map_or(time, |newest| newest.period));
        let was_gap = input.has_gap;
        let settled = input.settled.filter(|settled| settled.1 == key).map(|settled| settled.0).unwrap_or_else(|| {
            let changes =
                grid.newest_first(member).skip(newest.is_some().into()).take_while(|it| it.period.name > after);
            changes
                .filter(|it| it.period.name <= until)
                .inspect(|it| input.has_gap |= it.period.is_gap)
                .map(|it| it.change)
                .sum()
        });
        input.settled = Some((settled, key));
        input.has_gap |= newest.is_some_and(|newest| newest.gap_since.is_some()) && !is_daily(grid.length);
        let change =
            |loss: Option<f64>| settled + loss.map_or(0.0, |it| sampling.additive_change(member.risk.kind(), it));
        input.change = [change(newest.map(|newest| newest.latest)), change(newest.and_then(|newest| newest.confirmed))];
        if input.has_gap && !was_gap {
            open.across_gaps.0 += self.weights.get(index).map_or(0.0, |weight| weight.risk);
        }
        for &at in &self.layout.legs_reading[index] {
            let (leg, (pricing, old)) = (&self.layout.legs[at], &mut open.legs[at]);
            let (own, fx) = (open.inputs[leg.member].change, leg.fx.map_or([0.0; 2], |fx| open.inputs[fx].change));
            let new = [0, 1].map(|reading| open.values[at] * pricing.unit_loss(own[reading], fx[reading]));
            open.loss = [0, 1].map(|reading| open.loss[reading] + (new[reading] - old[reading]));
            *old = new;
        }
        let is_mark = newest.is_some_and(|newest| newest.confirmed.is_some()) || grid.is_finer(member);
        let is_judged = reach.period > after && (is_mark || newest.is_none());
        open.unjudged = open.unjudged.max(is_judged.then_some(time));
        if is_judged && is_mark {
            (open.judge_at, open.marked_at) = (Time::MIN, open.marked_at.max(Some(time)));
        }
        (is_judged && (is_mark || open.alarming_since.is_some())).then_some(time)
    }

    pub(super) fn publish_open_loss(&mut self, own: usize, table: &mut SeriesTable) {
        self.catch_up(own, table);
        let offset = self.open.sold.as_ref().map_or(0.0, |sold| sold.1);
        if table.all()[own].risk.loss_offset() != offset {
            table.edit(own).risk.set_loss_offset(offset);
        }
        let shown = (self.open.loss[0] + 0.0, self.open.waits_for_hedge(), self.open.marked_at);
        if table.all()[own].book.as_ref().is_some_and(|it| (it.open_loss, it.lacks_hedge, it.marked_at) != shown) {
            table.edit(own).book.iter_mut().for_each(|it| (it.open_loss, it.lacks_hedge, it.marked_at) = shown);
        }
    }

    /// Holds the open loss against the shock's bar and the limits. `time` is the data's.
    pub(super) fn judge_open_loss(
        &mut self,
        time: Time,
        own: usize,
        table: &mut SeriesTable,
        context: &mut Context<'_>,
    ) {
        self.publish_open_loss(own, table);
        (self.open.judge_at, self.open.unjudged) = (Time::MAX, None);
        let OpenTotals { span: (after, _), loss: [latest, confirmed], across_gaps, .. } = self.open;
        let marks = self.length.is_some_and(is_daily).then(|| {
            let mut marks = Marks::default();
            marks.add(confirmed);
            marks
        });
        // The period's name is not known before most of the risk is in it, but it lies just after the last.
        let (period, gap_since) = (after + Span(1), (across_gaps.0 > 0.1 * across_gaps.1).then_some(after));
        let open = OpenLoss {
            time,
            period,
            latest,
            confirmed: Some(confirmed),
            is_young: false,
            gap_since,
            announced: false,
            marks,
        };
        let risk = &table.all()[own].risk;
        let is_alarming = risk.open_shock(&open).is_some() || risk.would_pass_loss_limit(confirmed);
        let since = is_alarming.then(|| self.open.alarming_since.unwrap_or(time));
        self.open.alarming_since = since.filter(|&since| self.lacks_hedge_since(since, table));
        // A hedge's first mark shows in the latest loss before it does in the confirmed one.
        let is_unsettled = is_alarming && risk.open_shock(&open).is_none() && !risk.would_pass_loss_limit(latest);
        if !self.open.waits_for_hedge() && !is_unsettled {
            table.edit(own).risk.observe_open(&open, context);
        }
        self.publish_open_loss(own, table);
    }

    /// Whether a hedge has had no record since then, so that it may have moved the other way unseen.
    fn lacks_hedge_since(&self, since: Time, table: &SeriesTable) -> bool {
        let is_behind = |member: &Option<&Series>| {
            member.and_then(Series::last_time).is_some_and(|last| (since - GIVEN_UP_AFTER..since).contains(&last))
        };
        let inputs = look_up(self.layout.active_inputs(), table).into_iter().zip(self.weights.iter());
        let behind = inputs.filter(|(member, _)| is_behind(member)).map(|(_, weight)| weight);
        Profile::sum(self.weights.iter()).is_unhedged_without(&Profile::sum(behind))
    }
}
