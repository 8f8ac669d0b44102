//! Carries what series' samplers have to say to their tracks.
//!
//! A sampler never depends on its track, so many records are sampled before any of their losses is judged. Knowing the
//! coming losses tells exactly which memory they will need, and with many series waiting for that is most of the work.

use fearless_simd::{Level, dispatch};

use super::{Arrival, Detail, Observer, SharedSeries, Tally, roster::edit, scout::Scout};
use crate::{
    record::Rejection,
    returns::{Gap, Jump, Loss, Step},
    time::Time,
};

/// News is delivered when there is this much, which fits in the cache.
const FULL: usize = 1024;
/// This many series fit in the fastest cache.
pub const CACHED_SERIES: usize = 16;

#[derive(Debug)]
pub enum News {
    Loss(Loss),
    Rare(Box<Rare>),
}

#[derive(Debug)]
pub enum Rare {
    Gap(Gap),
    Jump(Jump),
    Discarded(Rejection),
    Rejected(Rejection),
    Resumed { time: Time, last_time: Time },
}

/// A series' position, and the index in its batch of the record that led to the news.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin {
    pub position: u32,
    pub record: u32,
}

pub type Item = (Origin, News);

#[derive(Debug, Default)]
pub struct Relay {
    /// Of whatever is reported next.
    pub origin: Origin,
    accepted: u64,
    waiting: Vec<Item>,
}

impl Relay {
    #[inline(always)]
    pub fn step(&mut self, step: Step) {
        match step {
            Step::Accepted => self.accepted += 1,
            Step::Loss(loss) => self.waiting.push((self.origin, News::Loss(loss))),
            Step::Gap(gap) => self.rare(Rare::Gap(gap)),
            Step::Jump(jump) => self.rare(Rare::Jump(jump)),
            Step::Discarded(rejection) => self.rare(Rare::Discarded(rejection)),
        }
    }

    #[cold]
    pub fn rare(&mut self, rare: Rare) {
        self.waiting.push((self.origin, News::Rare(rare.into())));
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.waiting.len() >= FULL
    }

    /// `after_loss` hears of each loss, with its series' position, once the track has taken it.
    #[inline(never)]
    pub fn deliver<All: AsMut<[SharedSeries]> + ?Sized, O: Observer>(
        &mut self,
        all: &mut All,
        arrival: Arrival,
        tally: &mut Tally,
        observer: &mut O,
        mut after_loss: impl FnMut(&mut All, &mut O, usize, &Loss),
    ) {
        tally.accepted += if arrival.warm_start { 0 } else { self.accepted };
        self.accepted = 0;
        let mut scout = (all.as_mut().len() > CACHED_SERIES).then(|| Scout::set_out(all.as_mut(), &self.waiting));
        let waiting = &self.waiting[..];
        dispatch!(Level::new(), simd => for (index, (origin, news)) in waiting.iter().enumerate() {
            if let Some(scout) = &mut scout {
                scout.advance(all.as_mut(), waiting, index);
            }
            observer.at_record(origin.record as usize);
            let position = origin.position as usize;
            match news {
                News::Loss(loss) => {
                    edit(&mut all.as_mut()[position]).track.observe(simd, loss, &arrival, observer);
                    after_loss(all, observer, position, loss);
                }
                News::Rare(rare) => rare.deliver(all.as_mut().get_mut(position), arrival, tally, observer),
            }
        });
        self.waiting.clear();
    }
}

impl Rare {
    /// A rejection needs no series, and there may be none.
    #[cold]
    fn deliver(
        &self,
        series: Option<&mut SharedSeries>,
        arrival: Arrival,
        tally: &mut Tally,
        observer: &mut impl Observer,
    ) {
        let track = || &mut edit(series.expect("only a rejection outlives its series")).track;
        match self {
            Self::Rejected(rejection) => {
                tally.count(rejection.reason, 1, arrival);
                observer.rejected(rejection.clone());
            }
            Self::Discarded(rejection) => {
                tally.count(rejection.reason, 1, arrival);
                observer.discarded(rejection.clone().of(track().name()));
            }
            Self::Gap(gap) => track().observe_gap(*gap, arrival, observer),
            Self::Jump(jump) => track().observe_jump(*jump, arrival, observer),
            &Self::Resumed { time, last_time } => {
                observer.event(track().event(time, Detail::SeriesResumed { last_time }))
            }
        }
    }
}
