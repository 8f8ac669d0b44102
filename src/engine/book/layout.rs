//! A book's positions and those of its child books, flattened to legs on instruments.
//!
//! A book is worked out from its own legs and never from its children's losses, so how a position is split among
//! children changes nothing.

use std::{collections::BTreeMap, rc::Rc};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::{
    engine::{Position, Positions, Resolver},
    returns::ReturnKind,
};

/// How much of an instrument is held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub amount: f64,
    /// The quantity times the multiplier.
    pub units: f64,
}

impl Size {
    pub const ZERO: Self = Self { amount: 0.0, units: 0.0 };

    pub fn plus(self, weight: f64, other: Self) -> Self {
        Self { amount: net(self.amount, weight * other.amount), units: net(self.units, weight * other.units) }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Leg {
    /// Indices of inputs.
    pub member: usize,
    pub fx: Option<usize>,
    pub size: Size,
}

/// One of the book's own positions, as legs.
#[derive(Debug, Clone)]
pub struct Part {
    pub name: SmolStr,
    pub is_book: bool,
    /// A child's legs are per unit of its weight.
    pub weight: f64,
    pub legs: SmallVec<[(usize, Size); 1]>,
}

/// Legs that net to nothing come last, as do the inputs that only they read. They are valued, and bear on no figure.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub inputs: Vec<SmolStr>,
    /// For each input of a leg, whether its settings make an amount of it a sensitivity and not money held.
    pub is_sensitivity: Vec<bool>,
    pub legs: Vec<Leg>,
    pub parts: Vec<Part>,
    active_inputs: usize,
    active_legs: usize,
    /// For each active input, the active legs that read it.
    pub legs_reading: Vec<SmallVec<[usize; 1]>>,
}

/// By the instrument's name and that of its exchange rate.
type Flat<'a> = BTreeMap<(&'a str, Option<&'a str>), Size>;

/// Flattens each book once, however many books hold it.
pub struct Flattener<'a> {
    books: HashMap<&'a str, &'a Positions>,
    known: HashMap<&'a str, Rc<Flat<'a>>>,
}

impl<'a> Flattener<'a> {
    /// No book may hold itself.
    pub fn new(books: impl Iterator<Item = (&'a str, &'a Positions)>) -> Self {
        Self { books: books.collect(), known: HashMap::default() }
    }

    /// The weight of a position, and its legs per unit of that.
    fn legs_of(&mut self, name: &'a str, position: &'a Position) -> (f64, Rc<Flat<'a>>) {
        let (fx, size) = match position {
            Position::Amount(weight) if self.books.contains_key(name) => return (*weight, self.flatten(name)),
            &Position::Amount(amount) => (None, Size { amount, units: 0.0 }),
            Position::Units(units) => {
                (units.fx.as_deref(), Size { amount: 0.0, units: units.quantity * units.multiplier })
            }
        };
        (1.0, Rc::new([((name, fx), size)].into()))
    }

    fn flatten(&mut self, book: &'a str) -> Rc<Flat<'a>> {
        if let Some(flat) = self.known.get(book) {
            return flat.clone();
        }
        // Damaged state could hold a cycle, which this ends.
        self.known.insert(book, Rc::default());
        let mut flat = Flat::new();
        for (name, position) in self.books[book] {
            let (weight, legs) = self.legs_of(name, position);
            for (&key, size) in legs.iter() {
                let sum = flat.entry(key).or_default();
                *sum = sum.plus(weight, *size);
            }
        }
        self.known.entry(book).insert_entry(flat.into()).get().clone()
    }

    pub fn layout(&mut self, book: &'a str, resolver: &mut Resolver) -> Layout {
        let (flat, mut layout) = (self.flatten(book), Layout::default());
        let (mut input_indices, mut leg_indices) = (HashMap::default(), HashMap::default());
        for is_active in [true, false] {
            for (&(name, fx), &size) in flat.iter().filter(|(_, size)| (**size != Size::ZERO) == is_active) {
                let mut input = |name: &'a str| {
                    *input_indices.entry(name).or_insert_with(|| {
                        layout.inputs.push(name.into());
                        layout.inputs.len() - 1
                    })
                };
                let leg = Leg { member: input(name), fx: fx.map(input), size };
                leg_indices.insert((name, fx), layout.legs.len());
                layout.legs.push(leg);
            }
            if is_active {
                (layout.active_inputs, layout.active_legs) = (layout.inputs.len(), layout.legs.len());
            }
        }
        let is_sensitivity = |name: &SmolStr| resolver.settings(name).sampling.returns == ReturnKind::Difference;
        layout.is_sensitivity = layout.inputs.iter().map(is_sensitivity).collect();
        layout.legs_reading = vec![SmallVec::new(); layout.active_inputs];
        for (index, leg) in layout.legs[..layout.active_legs].iter().enumerate() {
            let inputs = std::iter::once(leg.member).chain(leg.fx.filter(|&fx| fx != leg.member));
            inputs.for_each(|input| layout.legs_reading[input].push(index));
        }
        for (name, position) in self.books[book] {
            let (weight, legs) = self.legs_of(name, position);
            let legs = legs.iter().filter_map(|(key, &size)| Some((*leg_indices.get(key)?, size))).collect();
            layout.parts.push(Part { name: name.into(), is_book: self.books.contains_key(&**name), weight, legs });
        }
        layout
    }
}

impl Layout {
    pub fn active_inputs(&self) -> &[SmolStr] {
        &self.inputs[..self.active_inputs]
    }

    pub fn active_legs(&self) -> &[Leg] {
        &self.legs[..self.active_legs]
    }

    /// Makes inputs of those of `names` that are none yet.
    pub fn also_read<'a>(&mut self, names: impl Iterator<Item = &'a SmolStr>) {
        let known: HashSet<&SmolStr> = self.inputs.iter().collect();
        let more: Vec<SmolStr> = names.filter(|name| !known.contains(name)).cloned().collect();
        self.inputs.extend(more);
    }

    /// Whether what it holds changes in value with prices.
    pub fn has_quantities(&self) -> bool {
        self.active_legs().iter().any(|leg| leg.size.units != 0.0)
    }

    pub fn holds_the_same_as(&self, other: &Self) -> bool {
        (self.active_inputs(), self.active_legs()) == (other.active_inputs(), other.active_legs())
    }
}

/// Their sum, which is zero if only rounding keeps it from that.
fn net(one: f64, other: f64) -> f64 {
    if (one + other).abs() <= 1e-12 * other.abs() { 0.0 } else { one + other }
}
