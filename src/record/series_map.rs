//! Something for each series, found by name.
//!
//! A table repeats one name, or goes through all in the same order, so the next series is guessed and seldom hashed.

use foldhash::HashMap;
use smol_str::SmolStr;

/// Its entries have places from zero on, in the order in which their names came.
#[derive(Debug)]
pub(crate) struct SeriesMap<T> {
    entries: Vec<(SmolStr, T)>,
    places: HashMap<SmolStr, usize>,
    guess: Guess,
}

/// The place that was found last, and how far on the next is expected.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Guess {
    place: usize,
    step: usize,
}

impl<T> Default for SeriesMap<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: HashMap::default(), guess: Guess::default() }
    }
}

impl<T> SeriesMap<T> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn name(&self, place: usize) -> &str {
        &self.entries[place].0
    }

    #[inline]
    pub fn find(&self, name: &str, guess: &mut Guess) -> Option<usize> {
        if self.entries.get(guess.place + guess.step).is_some_and(|entry| entry.0 == name) {
            guess.place += guess.step;
        } else {
            let place = *self.places.get(name)?;
            *guess = Guess { place, step: usize::from(place != guess.place) };
        }
        Some(guess.place)
    }

    /// The place and value of that series, which `first` gives if it is new.
    #[inline]
    pub fn entry(&mut self, name: &str, first: impl FnOnce() -> T) -> (usize, &mut T) {
        let mut guess = self.guess;
        let place = self.find(name, &mut guess).unwrap_or_else(|| self.add(name, first()));
        self.guess = guess;
        (place, &mut self.entries[place].1)
    }

    #[cold]
    fn add(&mut self, name: &str, value: T) -> usize {
        self.places.insert(name.into(), self.entries.len());
        self.entries.push((name.into(), value));
        self.entries.len() - 1
    }
}
