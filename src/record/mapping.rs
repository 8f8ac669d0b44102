//! Records from a vendor's own JSON messages, by paths such as `events[].trades[].price`.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Deserialize;
use serde_json::Value;
use smallvec::SmallVec;

use super::{
    Batch, Kind, MAX_JSON_DEPTH, Reason, Record, Rejection, json::is_too_deep, number::mid, parse_number, parse_time,
};

/// Keys between dots, with `[]` for each element of an array.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Path(Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    /// Also a position in an array.
    Key(String),
    Each,
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut steps = Vec::new();
        for part in text.split('.') {
            let key = part.trim_end_matches("[]");
            if part.is_empty() || key.contains(['[', ']']) {
                return Err(format!("{text:?} is not a path: write it like \"price\", \"data[].p\" or \"[].0\""));
            }
            steps.extend((!key.is_empty()).then(|| Step::Key(key.to_owned())));
            steps.extend(std::iter::repeat_n(Step::Each, (part.len() - key.len()) / 2));
        }
        Ok(Self(steps))
    }
}

impl Path {
    /// What lies at this path, taking each `[]` at the next of `places`.
    fn find<'a>(&self, message: &'a Value, places: &[usize]) -> Option<&'a Value> {
        let mut places = places.iter();
        let found = self.0.iter().try_fold(message, |value, step| match step {
            Step::Key(key) => child(value, key),
            Step::Each => value.get(places.next()?),
        });
        found.filter(|value| !value.is_null())
    }
}

fn child<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?))
}

/// Calls `visit` with each value at the end of `steps`, and its places in the arrays on the way.
fn walk(steps: &[Step], value: &Value, places: &mut Vec<usize>, visit: &mut impl FnMut(&Value, &[usize])) {
    match steps.split_first() {
        None => visit(value, places),
        Some((Step::Key(key), rest)) => {
            child(value, key).into_iter().for_each(|child| walk(rest, child, places, visit))
        }
        Some((Step::Each, rest)) => {
            for (place, element) in value.as_array().into_iter().flatten().enumerate() {
                places.push(place);
                walk(rest, element, places, visit);
                places.pop();
            }
        }
    }
}

fn text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Fields")]
pub struct Mapping {
    fields: Fields,
    /// The path of the value, or of the bid.
    value: Path,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    series: Path,
    value: Option<Path>,
    /// With `ask`, in place of `value`: the price is their mid.
    bid: Option<Path>,
    ask: Option<Path>,
    time: Option<Path>,
    /// A rising number, such as a trade's id, that puts the records of one message in order.
    sequence: Option<Path>,
    kind: Option<Kind>,
    /// Put before each name, to keep two venues' symbols apart.
    #[serde(default)]
    prefix: String,
    /// A value is a record only where each of these paths has this text.
    #[serde(default)]
    only: BTreeMap<Path, String>,
    /// A message in which any of these paths has this text is the vendor's report of a failure.
    #[serde(default)]
    failure: BTreeMap<Path, String>,
}

impl TryFrom<Fields> for Mapping {
    type Error = &'static str;

    fn try_from(fields: Fields) -> Result<Self, Self::Error> {
        match (&fields.value, &fields.bid, &fields.ask) {
            (Some(value), None, None) | (None, Some(value), Some(_)) => Ok(Self { value: value.clone(), fields }),
            _ => Err("a field mapping needs either `value`, or both `bid` and `ask`"),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Mapped {
    /// Records, or a control message.
    Taken,
    Failure,
}

impl Mapping {
    pub fn decode(&self, message: &[u8], number: u64, batch: &mut Batch) -> Mapped {
        let parsed = match is_too_deep(message) {
            true => Err(format!("the JSON is nested more than {MAX_JSON_DEPTH} deep")),
            false => serde_json::from_slice(message).map_err(|error| format!("not valid JSON: {error}")),
        };
        let message: Value = match parsed {
            Ok(message) => message,
            Err(detail) => {
                batch.reject(Rejection::new(number, Reason::Malformed, detail));
                return Mapped::Taken;
            }
        };
        let mut outcome = Mapped::Taken;
        for (path, wanted) in &self.fields.failure {
            walk(&path.0, &message, &mut Vec::new(), &mut |value, _| {
                if text(value) == *wanted {
                    outcome = Mapped::Failure;
                }
            });
        }
        // Where `only` says what a record is, one that lacks its value is a fault. Otherwise it is a control message.
        let to_record = self.value.0.iter().rposition(|step| *step == Step::Each).map_or(0, |last| last + 1);
        let mut records = Vec::new();
        walk(&self.value.0[..to_record], &message, &mut Vec::new(), &mut |_, places| {
            records.push(SmallVec::<[usize; 2]>::from_slice(places))
        });
        if let Some(sequence) = &self.fields.sequence {
            records.sort_by_cached_key(|places| text(sequence.find(&message, places)?).parse::<u128>().ok());
        }
        for places in &records {
            let find = |path: &Path| path.find(&message, places).map(text);
            let wanted = self.fields.only.iter().all(|(path, wanted)| find(path).is_some_and(|found| found == *wanted));
            if wanted
                && (!self.fields.only.is_empty() || find(&self.value).is_some())
                && let Err(rejection) = self.record(&find, number, batch)
            {
                batch.reject(rejection);
            }
        }
        outcome
    }

    fn record<'a>(
        &self,
        find: &impl Fn(&Path) -> Option<Cow<'a, str>>,
        line: u64,
        batch: &mut Batch,
    ) -> Result<(), Rejection> {
        let need = |path, field| {
            find(path).ok_or_else(|| {
                Rejection::new(line, Reason::MissingField, format!("the message has nothing at the path of `{field}`"))
            })
        };
        let series = self.fields.prefix.clone() + &need(&self.fields.series, "series")?;
        let kind = self.fields.kind.unwrap_or(Kind::Price);
        let fields = || {
            let number = |path, field| {
                let written = need(path, field)?;
                parse_number(&*written).ok_or_else(|| Rejection::bad_value(line, kind, &written))
            };
            let value = match &self.fields.ask {
                Some(ask) => mid(number(&self.value, "bid")?, number(ask, "ask")?)
                    .ok_or_else(|| Rejection::new(line, Reason::MissingField, "one side of the quote is zero"))?,
                None => number(&self.value, "value")?,
            };
            let written = self.fields.time.as_ref().map(|path| need(path, "time")).transpose()?;
            let time = written.map(|written| parse_time(&written).ok_or_else(|| Rejection::bad_time(line, &written)));
            Ok((time.transpose()?, value))
        };
        let (time, value) = fields().map_err(|rejection: Rejection| rejection.of(&series))?;
        batch.push(Record { series: &series, time, kind, value, line });
        Ok(())
    }
}
