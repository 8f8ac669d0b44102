//! The engine's books, and the routing of members' losses to them.

use foldhash::HashMap;
use smol_str::SmolStr;

use super::{Arrival, Book, Observer, Roster};
use crate::{returns::Loss, time::Time};

#[derive(Debug, Default)]
pub struct Books {
    all: Vec<Book>,
    /// For each member, the books that hold it and its place in each.
    holders: HashMap<SmolStr, Vec<(usize, usize)>>,
}

impl Books {
    pub fn new(all: Vec<Book>) -> Self {
        let mut holders = HashMap::<_, Vec<_>>::default();
        for (index, book) in all.iter().enumerate() {
            for (slot, member) in book.members.iter().enumerate() {
                holders.entry(member.name.clone()).or_default().push((index, slot));
            }
        }
        Self { all, holders }
    }

    pub fn all(&self) -> &[Book] {
        &self.all
    }

    /// Passes a loss of the series at `position` on to its books.
    #[inline(never)]
    pub fn route(
        &mut self,
        position: usize,
        loss: Loss,
        roster: &mut Roster,
        arrival: Arrival,
        observer: &mut impl Observer,
    ) {
        for &(index, slot) in self.holders.get(roster.all()[position].track().name()).into_iter().flatten() {
            let book = &mut self.all[index];
            let share = book.share(slot, roster.all()[position].track(), loss, arrival);
            if let Some(own) = roster.position(&book.name) {
                book.add(share, roster.edit(own), arrival, observer);
            }
        }
    }

    pub fn close_rows(&mut self, now: Time, roster: &mut Roster, arrival: Arrival, observer: &mut impl Observer) {
        for book in self.all.iter_mut().filter(|book| book.has_row_due(now)) {
            if let Some(own) = roster.position(&book.name) {
                book.close_rows(now, roster.edit(own), arrival, observer);
            }
        }
    }

    pub fn outdate_holders_of(&mut self, member: &str) {
        self.holders.get(member).into_iter().flatten().for_each(|&(index, _)| self.all[index].outdated = true);
    }

    /// Works out the outdated books again. Their limits are then checked at the time `now`, or else at their own.
    pub fn refresh(&mut self, now: Option<Time>, roster: &mut Roster, arrival: Arrival, observer: &mut impl Observer) {
        for book in self.all.iter_mut().filter(|book| book.outdated) {
            let (past, horizon) = book.work_out(roster);
            let Some(series) = roster.position(&book.name).map(|own| roster.edit(own)) else { continue };
            series.track.assume_horizon(horizon);
            series.track.restate(past);
            series.liveness.heard = series.liveness.heard.max(arrival.clock.unwrap_or_default());
            if let Some(time) = now.or(series.last_time()).filter(|_| !arrival.warm_start) {
                series.track.check_limits(time, observer);
            }
        }
    }
}
