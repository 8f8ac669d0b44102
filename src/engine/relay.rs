//! Carries what series' samplers have to say to their tracks.
//!
//! A sampler never depends on its track, so many records are sampled before any of their losses is judged. Knowing the
//! coming losses tells exactly which memory they will need, and with many series waiting for that is most of the work.

use fearless_simd::{Level, dispatch};

use super::{Arrival, Detail, Observer, SharedSeries, Tally, Track, roster::edit};
use crate::{
    record::Rejection,
    returns::{Loss, Step},
    stats::cache::Depth,
    time::Time,
};

/// News is delivered when there is this much, which fits in the cache.
const FULL: usize = 1024;
/// This many series fit in the fastest cache.
pub const CACHED_SERIES: usize = 16;
/// Memory is asked for in steps of this many items. A page that is not at hand stalls the asking, so stalls must overlap.
const STRIDE: usize = 32;

#[derive(Debug)]
pub enum News {
    Loss(Loss),
    Rare(Box<Rare>),
}

#[derive(Debug)]
pub enum Rare {
    Step(Step),
    Rejected(Rejection),
    Resumed { time: Time, last_time: Time },
}

/// A series' position, and the index in its batch of the record that led to the news.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin {
    pub position: u32,
    pub record: u32,
}

type Item = (Origin, News);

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
            step => self.rare(Rare::Step(step)),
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
            Self::Step(Step::Discarded(rejection)) => {
                tally.count(rejection.reason, 1, arrival);
                observer.discarded(rejection.clone().of(track().name()));
            }
            Self::Step(Step::Gap(gap)) => track().observe_gap(*gap, arrival, observer),
            Self::Step(Step::Jump(jump)) => track().observe_jump(*jump, arrival, observer),
            Self::Step(Step::Accepted | Step::Loss(_)) => unreachable!("these are not rare"),
            &Self::Resumed { time, last_time } => {
                observer.event(track().event(time, Detail::SeriesResumed { last_time }))
            }
        }
    }
}

/// Runs ahead of the delivery and asks for memory: a track, then what it points to, and then what that points to.
struct Scout {
    /// A bit for each item of the next stride, set if its loss will change a window's tail.
    busy: u32,
}

impl Scout {
    fn set_out(all: &[SharedSeries], waiting: &[Item]) -> Self {
        waiting.iter().take(2 * STRIDE).filter_map(|item| loss_in(all, item)).for_each(|(track, _)| track.prefetch());
        Self { busy: look_into(all, waiting) }
    }

    #[inline(always)]
    fn advance(&mut self, all: &[SharedSeries], waiting: &[Item], index: usize) {
        if index % STRIDE == 0 {
            self.take_stride(all, &waiting[index..]);
        }
        if let Some((track, _)) = waiting.get(index + 2 * STRIDE).and_then(|item| loss_in(all, item)) {
            track.prefetch();
        }
    }

    #[inline(never)]
    fn take_stride(&mut self, all: &[SharedSeries], ahead: &[Item]) {
        prefetch_tails(all, ahead, self.busy, Depth::Far);
        self.busy = look_into(all, ahead.get(STRIDE..).unwrap_or_default());
    }
}

/// Asks for what the tracks of the first stride point to, and returns which of them are busy.
fn look_into(all: &[SharedSeries], items: &[Item]) -> u32 {
    let mut busy = 0;
    for (index, item) in items.iter().take(STRIDE).enumerate() {
        busy |= u32::from(loss_in(all, item).is_some_and(|(track, loss)| track.prefetch_for(loss))) << index;
    }
    prefetch_tails(all, items, busy, Depth::Near);
    busy
}

fn prefetch_tails(all: &[SharedSeries], items: &[Item], mut busy: u32, depth: Depth) {
    while let Some((track, loss)) =
        items.get(busy.trailing_zeros() as usize).filter(|_| busy != 0).and_then(|item| loss_in(all, item))
    {
        track.prefetch_tails(loss, depth);
        busy &= busy - 1;
    }
}

#[inline(always)]
fn loss_in<'a>(all: &'a [SharedSeries], item: &Item) -> Option<(&'a Track, f64)> {
    match item {
        (origin, News::Loss(loss)) => Some((all[origin.position as usize].track(), loss.loss)),
        _ => None,
    }
}
