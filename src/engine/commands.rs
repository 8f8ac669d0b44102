//! What an operator can do to a running engine.

use super::{
    Act, Arrival, Command, Context, Detail, Engine, Event, EventId, Measure, Observer, Outcome, RaisedLimit, Refusal,
    RiskState, Series, SharedSeries, every_series,
};
use crate::time::Time;

/// Signs each event with the act that led to it.
struct Signer<'a> {
    act: &'a Act,
    observer: &'a mut dyn Observer,
}

impl Observer for Signer<'_> {
    fn event(&mut self, event: Event) {
        self.observer.event(Event { actor: self.act.actor.clone(), reason: self.act.reason.clone(), ..event });
    }

    fn observed(&mut self, risk: &RiskState) {
        self.observer.observed(risk);
    }
}

impl Engine {
    pub(super) fn apply_command(
        &mut self,
        command: &Command,
        act: &Act,
        observer: &mut dyn Observer,
    ) -> Result<(), Refusal> {
        let (now, context) =
            (act.time, &mut Context { arrival: Arrival::at(act.time), observer: &mut Signer { act, observer } });
        match command {
            Command::Announce(detail) => {
                context.observer.event(every_series().event(now, Detail::clone(detail)));
                return Ok(());
            }
            Command::Configure(rules) => self.configure(rules, now, context),
            &Command::Amend { ref series, time, kind, value } => {
                let own = self.table.get(series).filter(|it| !it.is_book()).map_or(kind, |series| series.risk.kind());
                if own != kind {
                    return Err(Refusal::Invalid(format!(
                        "{series:?} is a series of {}, not of {}",
                        own.name(),
                        kind.name()
                    )));
                }
                self.correct(series, Some(time), context, |series, context| {
                    series.correct(time, Some(value), now, context)
                })?;
            }
            &Command::Void { ref series, time } => {
                self.correct(series, Some(time), context, |series, context| series.correct(time, None, now, context))?;
            }
            &Command::DeclareSplit { ref series, split } => {
                self.correct(series, None, context, |series, context| series.declare_split(split, now, context))?;
            }
            Command::Remove { series } => {
                self.find_instrument(series, "take it out of the config")?;
                self.remove(series, false, now, context);
            }
            Command::SetPositions { book, positions } => self.set_positions(book, positions, now, context)?,
            Command::Acknowledge { event, series, note, close } => {
                self.acknowledge(event, series.as_deref(), note, *close, now, context)?;
            }
            &Command::RaiseLimit { ref series, measure, raised } => {
                self.raise_limit(series, measure, raised, now, context)?
            }
        }
        self.books.settle(&mut self.table, false, context);
        Ok(())
    }

    fn find(&self, series: &str) -> Result<usize, Refusal> {
        self.table.position(series).ok_or_else(|| Refusal::NotFound(format!("there is no series {series:?}")))
    }

    fn find_instrument(&self, series: &str, instead: &str) -> Result<usize, Refusal> {
        let position = self.find(series)?;
        match self.table.all()[position].is_book() {
            true => Err(Refusal::Invalid(format!("{series:?} is a book: {instead}"))),
            false => Ok(position),
        }
    }

    /// Corrects a series, and its companions too if they have a record at exactly `time` or there is no such time.
    fn correct(
        &mut self,
        name: &str,
        time: Option<Time>,
        context: &mut Context<'_>,
        correct: impl Fn(&mut Series, &mut Context<'_>) -> Result<Time, Refusal>,
    ) -> Result<(), Refusal> {
        let position = self.find_instrument(name, "correct the member's record")?;
        self.change_series(position, context, |series, output| correct(series, &mut output.context))?;
        let has_record = |&position: &usize| time.is_none_or(|time| self.table.all()[position].has_record_at(time));
        let companions = self.table.all()[position].companions().filter_map(|name| self.table.position(name));
        for position in companions.filter(has_record).collect::<Vec<_>>() {
            _ = self.change_series(position, context, |series, output| correct(series, &mut output.context));
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &str, expired: bool, now: Time, context: &mut Context<'_>) {
        for series in self.remove_with_companions(name) {
            context.observer.event(series.risk.event(now, Detail::SeriesRemoved { expired }));
        }
    }

    pub(super) fn remove_with_companions(&mut self, name: &str) -> Vec<SharedSeries> {
        let Some(series) = self.table.remove(name) else { return Vec::new() };
        let mut removed: Vec<_> = series.companions().filter_map(|name| self.table.remove(name)).collect();
        removed.insert(0, series);
        removed.iter().for_each(|series| self.books.revise_readers_of(series.name()));
        removed
    }

    fn acknowledge(
        &mut self,
        id: &EventId,
        series: Option<&str>,
        note: &str,
        close: bool,
        now: Time,
        context: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let with_alarm = || self.table.all().iter().position(|series| series.risk.alarm_with(id).is_some());
        let position = series.map_or_else(with_alarm, |name| self.table.position(name));
        let alarm = position.and_then(|position| self.table.all()[position].risk.alarm_with(id));
        if close && alarm.is_none() {
            return Err(Refusal::Invalid("only an alarm that is open can be closed, and this event is none".into()));
        }
        let detail = Detail::Acknowledged { acknowledged_id: id.clone(), note: note.to_owned() };
        let Some(position) = position else {
            if !self.fleets.acknowledge(id) && series.is_none() {
                return Err(Refusal::NotFound(format!("there is no event {id}")));
            }
            context.observer.event(every_series().event(now, detail));
            return Ok(());
        };
        let risk = &mut self.table.edit(position).risk;
        risk.acknowledge(id);
        context.observer.event(risk.event(now, detail));
        alarm.filter(|_| close).into_iter().for_each(|index| risk.clear(index, Outcome::Closed, now, context));
        Ok(())
    }

    fn raise_limit(
        &mut self,
        name: &str,
        measure: Measure,
        raised: RaisedLimit,
        now: Time,
        context: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let position = self.find(name)?;
        let Some(old_limit) = self.table.all()[position].risk.limit(measure) else {
            return Err(Refusal::NotFound(format!("{name:?} has no {}_limit to raise", measure.name())));
        };
        if !(raised.limit.is_finite() && raised.limit > 0.0 && raised.until > now) {
            return Err(Refusal::Invalid("a raised limit must be above zero, and last until a time to come".into()));
        }
        let risk = &mut self.table.edit(position).risk;
        risk.raise_limit(measure, raised);
        context.observer.event(risk.event(now, Detail::LimitRaised { measure, old_limit, raised }));
        risk.check_limits(now, context);
        Ok(())
    }
}
