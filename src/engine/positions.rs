//! What a book holds, and the scenarios that it is put through.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{
    record::{MAX_MAGNITUDE, MAX_NAME_BYTES},
    time::{End, Time},
};

pub const MAX_POSITIONS: usize = 50_000;
/// How many levels of books there may be.
pub const MAX_DEPTH: usize = 16;

/// By the name of a series or of a child book.
pub type Positions = BTreeMap<String, Position>;
pub type BookPositions = BTreeMap<String, Positions>;
/// Gives the positions of the book with that name, if there is one.
pub type BookLookup<'f, 'a> = &'f dyn Fn(&str) -> Option<&'a Positions>;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Position {
    /// Money, a sensitivity or a child book's weight.
    Amount(f64),
    /// Revalued as its price and its exchange rate move.
    Units(Units),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Units {
    pub quantity: f64,
    #[serde(default = "one")]
    pub multiplier: f64,
    /// The series of the book's currency per unit of the member's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fx: Option<String>,
}

fn one() -> f64 {
    1.0
}

impl From<f64> for Position {
    fn from(amount: f64) -> Self {
        Self::Amount(amount)
    }
}

/// Written out, because the error of an untagged enum would not name the faulty key.
impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Position;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an amount, or a quantity with perhaps a multiplier and fx")
            }

            fn visit_f64<E>(self, amount: f64) -> Result<Position, E> {
                Ok(Position::Amount(amount))
            }

            fn visit_i64<E>(self, amount: i64) -> Result<Position, E> {
                Ok(Position::Amount(amount as f64))
            }

            fn visit_u64<E>(self, amount: u64) -> Result<Position, E> {
                Ok(Position::Amount(amount as f64))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Position, A::Error> {
                Units::deserialize(de::value::MapAccessDeserializer::new(map)).map(Position::Units)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

impl Position {
    /// The position after `trade`. An error says why the two cannot be added.
    pub fn after(&self, trade: &Self) -> Result<Self, &'static str> {
        match (self, trade) {
            (Self::Amount(held), Self::Amount(traded)) => Ok(Self::Amount(held + traded)),
            (Self::Units(held), Self::Units(traded)) => {
                let is_same = |stated: bool, equal: bool| !stated || equal;
                let is_same_contract = is_same(traded.multiplier != 1.0, traded.multiplier == held.multiplier)
                    && is_same(traded.fx.is_some(), traded.fx == held.fx);
                let sum = Self::Units(Units { quantity: held.quantity + traded.quantity, ..held.clone() });
                is_same_contract.then_some(sum).ok_or("is held with another multiplier or fx")
            }
            (Self::Units(_), _) => Err("is held as a quantity, so trade it as {\"quantity\": …}"),
            (Self::Amount(_), _) => Err("is held as an amount, so trade it as an amount"),
        }
    }

    pub fn units(&self) -> Option<&Units> {
        if let Self::Units(units) = self { Some(units) } else { None }
    }

    pub fn fx(&self) -> Option<&str> {
        self.units()?.fx.as_deref()
    }

    /// Why it cannot be held in the series or book `name`.
    pub fn fault(&self, name: &str, books: BookLookup<'_, '_>) -> Option<String> {
        let is_finite = |number: f64| number.abs() <= MAX_MAGNITUDE;
        let is_name = |name: &str| (1..=MAX_NAME_BYTES).contains(&name.len());
        let problem = match self {
            _ if !is_name(name) => return Some(format!("a member's name has from 1 to {MAX_NAME_BYTES} bytes")),
            Self::Amount(amount) if !is_finite(*amount) => format!("is {amount}, not a finite amount"),
            Self::Units(_) if books(name).is_some() => "is in a book, which takes a weight and no quantity".into(),
            Self::Units(units) if !(units.multiplier > 0.0 && is_finite(units.quantity * units.multiplier)) => {
                "needs a finite quantity and a multiplier above zero".into()
            }
            Self::Units(Units { fx: Some(fx), .. }) if !is_name(fx) || books(fx).is_some() => {
                format!("has {fx:?} as its fx, which must be the name of a series of prices")
            }
            _ => return None,
        };
        Some(format!("the position in {name:?} {problem}"))
    }
}

/// Why `book` cannot hold the positions that `books` gives it.
pub fn position_faults<'a>(book: &'a str, books: BookLookup<'_, 'a>) -> Vec<String> {
    let Some(positions) = books(book) else { return Vec::new() };
    if positions.len() > MAX_POSITIONS {
        return vec![format!("a book holds at most {MAX_POSITIONS} positions")];
    }
    let faults = positions.iter().filter_map(|(name, position)| position.fault(name, books));
    faults.chain(depth(book, books, &mut Vec::new(), &mut BTreeMap::new()).err()).collect()
}

/// How many levels of books there are from `book` down. `path` leads to it.
fn depth<'a>(
    book: &'a str,
    books: BookLookup<'_, 'a>,
    path: &mut Vec<&'a str>,
    known: &mut BTreeMap<&'a str, usize>,
) -> Result<usize, String> {
    let Some(positions) = books(book) else { return Ok(0) };
    if let Some(start) = path.iter().position(|&earlier| earlier == book) {
        return Err(format!("a book cannot hold itself: {} holds {book}", path[start..].join(" holds ")));
    }
    if path.len() < MAX_DEPTH && !known.contains_key(book) {
        path.push(book);
        let below =
            positions.keys().try_fold(0, |most, name| depth(name, books, path, known).map(|it| most.max(it)))?;
        known.insert(book, below + 1);
        path.pop();
    }
    let fitting = known.get(book).copied().filter(|depth| path.len() + depth <= MAX_DEPTH);
    fitting.ok_or_else(|| format!("books nest at most {MAX_DEPTH} deep, and {book:?} lies deeper"))
}

/// The version of a positions file that is in force. The engine only stores it, so that it outlives a restart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PositionsSource {
    /// The books whose positions it gave.
    pub books: Vec<String>,
    /// It differs once another file has taken the path.
    pub identity: u64,
    pub ending: FileEnding,
}

/// How a whole file ended, by which a later version is known to be cut short.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FileEnding {
    pub rows: usize,
    pub last_book: String,
    pub last_series: String,
    /// How many rows that book had for that series.
    pub last_position_rows: usize,
    pub has_line_break: bool,
    pub has_end_row: bool,
}

/// A stretch of the past, or a set of moves, that is applied to today's positions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    #[serde(default)]
    pub from: Option<Time>,
    /// A date stands for the whole of that day.
    #[serde(default, deserialize_with = "end_of")]
    pub to: Option<Time>,
    /// By a series' name or a pattern: its simple return, or its change if it is a `difference` series or P&L.
    #[serde(default)]
    pub moves: BTreeMap<String, f64>,
}

fn end_of<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let whole_day = |time: Time| time.brief().parse::<End>().map_or(time, |end| end.0);
    Ok(Option::<Time>::deserialize(deserializer)?.map(whole_day))
}

impl Scenario {
    pub fn window(&self) -> Option<(Time, Time)> {
        self.from.zip(self.to)
    }

    pub fn fault(&self) -> Option<&'static str> {
        match (self.from, self.to, self.moves.is_empty()) {
            _ if !(1..=MAX_NAME_BYTES).contains(&self.name.len()) => Some("a scenario needs a name of up to 256 bytes"),
            (Some(from), Some(to), true) => (from > to).then_some("`from` is after `to`"),
            (None, None, false) => {
                self.moves.values().any(|it| it.is_nan() || it.abs() > MAX_MAGNITUDE).then_some("a move must be finite")
            }
            _ => Some("a scenario has either `from` and `to`, or `moves`"),
        }
    }
}
