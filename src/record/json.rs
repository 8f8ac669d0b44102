//! One JSON object on a line: a record in the documented form, or else a row of a table whose columns are its keys.

use std::{borrow::Cow, fmt};

use anyhow::Result;
use foldhash::HashMap;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::{
    Batch, Kind, MAX_JSON_DEPTH, Origin, Reason, Record, Rejection, excerpt,
    lines::Line,
    parse_number,
    plan::{
        Plan, plan,
        sample::{Sample, SampleRow},
    },
    rejection::Fault,
    shortcuts,
    table::{Carried, Row, Table},
    times::{Digits, LastTime, TimeNotation},
};
use crate::time::Time;

/// The keys of a record: its series, its time, and one for each [`Kind`].
const RECORD_KEYS: [&str; 6] = ["series", "time", "price", "return", "pnl", "cumulative_pnl"];
/// How many lines are looked at first, and then how many more that are spread over the rest.
const SAMPLED_LINES: usize = 200;
/// How many sets of keys are remembered, and how many keys a table may have.
const MOST_SHAPES: usize = 64;
const MOST_KEYS: usize = 10_000;

/// Values stay as written, so that a wrong type is reported as that field's fault, and a fractional epoch stays exact.
#[derive(Default)]
struct Object<'a>(SmallVec<[(Cow<'a, str>, &'a str); 8]>);

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        while let Some((Key(key), value)) = map.next_entry::<Key<'a>, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

impl<'a> Object<'a> {
    /// `None` for `null` too.
    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|field| field.0 == key).map(|field| field.1).filter(|&raw| raw != "null")
    }

    /// Other keys are passed over only if the record is complete without them.
    fn is_record(&self) -> bool {
        let has = |key: &&str| self.0.iter().any(|field| field.0 == *key);
        RECORD_KEYS[..2].iter().all(has) && RECORD_KEYS[2..].iter().any(has)
            || self.0.iter().all(|field| RECORD_KEYS.contains(&&*field.0))
    }

    fn keys(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|field| field.0.to_string())
    }

    fn row(&self, keys: &[String]) -> ObjectRow<'a> {
        // Keys nearly always come in the same order, which saves a search for each.
        let in_place = |index: usize| self.0.get(index).filter(|field| field.0 == keys[index] && field.1 != "null");
        ObjectRow(
            (0..keys.len())
                .map(|index| in_place(index).map(|field| field.1).or_else(|| self.get(&keys[index])))
                .collect(),
        )
    }
}

struct ObjectRow<'a>(SmallVec<[Option<&'a str>; 8]>);

impl Row for ObjectRow<'_> {
    fn text(&self, column: usize) -> Cow<'_, str> {
        match self.0.get(column).copied().flatten().and_then(text).unwrap_or_default() {
            Cow::Borrowed(text) => text.trim_ascii().into(),
            owned => owned,
        }
    }

    fn number(&self, column: usize) -> Option<f64> {
        parse_number((*self.0.get(column)?)?)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct JsonLines {
    times: TimeNotation,
    pub(super) last_time: LastTime,
    /// The lines in view have these fields, so a line without one has lost it.
    pub(super) needs_time: bool,
    needs_series: bool,
    /// The keys and table of every line, if those in view are no records.
    table: Option<(Vec<String>, Table)>,
    /// Otherwise a line that is no record is planned by itself, once for each set of keys.
    shapes: HashMap<Vec<String>, Table>,
}

impl JsonLines {
    pub fn opens(text: &str) -> bool {
        text.trim_ascii_start().starts_with('{')
    }

    /// Judges by the lines in view, and returns notes on what it assumes.
    pub fn plan(lines: &[Line<'_>], origin: &Origin) -> Result<(Self, Vec<String>)> {
        let (top, rest) = lines.split_at(lines.len().min(SAMPLED_LINES));
        let lines = top.iter().chain(rest.iter().step_by(rest.len() / SAMPLED_LINES + 1));
        let objects: Vec<_> = lines.filter_map(|&line| Some((line.number, object(line).ok()?))).collect();
        let mostly =
            |test: &dyn Fn(&Object<'_>) -> bool| 2 * objects.iter().filter(|it| test(&it.1)).count() > objects.len();
        let mut json = Self {
            times: TimeNotation::given(&origin.options),
            needs_time: origin.is_history && mostly(&|object| object.get("time").is_some()),
            needs_series: mostly(&|object| object.get("series").is_some()),
            ..Self::default()
        };
        let mut notes = vec!["JSON lines".to_owned()];
        // A number such as 20230102 or 44928 is more likely a date than an epoch.
        let could_be_date = |raw: &str| {
            Digits::of(raw) == Digits::Calendar
                || origin.is_history && (5..=6).contains(&raw.len()) && raw.parse::<u32>().is_ok()
        };
        let has_odd_time =
            |object: &Object<'_>| object.get("time").is_some_and(|raw| json.time(raw).is_none() || could_be_date(raw));
        let is_changed = origin.options.changes_fields() || origin.is_history && origin.options.kind.is_some();
        if mostly(&|object| is_changed || !object.is_record() || has_odd_time(object)) {
            let mut seen = foldhash::HashSet::default();
            let keys = objects.iter().flat_map(|it| it.1.keys()).filter(|key| seen.insert(key.clone()));
            let keys: Vec<String> = keys.take(MOST_KEYS).collect();
            let Plan { table, notes: more, .. } = plan_objects(&keys, &objects, origin)?;
            json.table = Some((keys, table));
            notes.extend(more);
        }
        Ok((json, notes))
    }

    pub fn table(&self) -> Option<&Table> {
        self.table.as_ref().map(|(_, table)| table)
    }

    pub fn table_mut(&mut self) -> Option<&mut Table> {
        self.table.as_mut().map(|(_, table)| table)
    }

    /// `None` once lines have been planned by themselves.
    pub fn carried(&self) -> Option<Carried> {
        let own = || Carried { decimal: None, last_time: self.last_time.clone() };
        self.shapes.is_empty().then(|| self.table().map_or_else(own, Table::carried))
    }

    #[inline]
    pub fn decode(&mut self, line: Line<'_>, origin: &Origin, batch: &mut Batch) -> Result<(), Fault> {
        if self.table.is_none() && shortcuts::plain_json::decode(self, line, batch).is_some() {
            return Ok(());
        }
        self.decode_any(line, origin, batch)
    }

    pub(super) fn decode_any(&mut self, line: Line<'_>, origin: &Origin, batch: &mut Batch) -> Result<(), Fault> {
        let object = object(line)?;
        match &mut self.table {
            Some((keys, table)) => table.decode(&object.row(keys), line.number, batch),
            None if object.is_record() => Ok(self.decode_record(&object, line.number, origin, batch)?),
            None => Ok(self.decode_alone(object, line.number, origin, batch)?),
        }
    }

    fn decode_alone(
        &mut self,
        object: Object<'_>,
        line: u64,
        origin: &Origin,
        batch: &mut Batch,
    ) -> Result<(), Rejection> {
        let keys: Vec<String> = object.keys().take(MOST_KEYS).collect();
        let row = object.row(&keys);
        let missing = |detail: String| Rejection::new(line, Reason::MissingField, detail);
        if !self.shapes.contains_key(&keys) {
            let origin = Origin { series: origin.series.clone().filter(|_| !self.needs_series), ..origin.clone() };
            let table =
                plan_objects(&keys, &[(line, object)], &origin).map_err(|error| missing(error.to_string()))?.table;
            if self.needs_time && table.layout.time.is_empty() {
                return Err(missing("the record has no time".to_owned()));
            }
            if self.shapes.len() == MOST_SHAPES {
                self.shapes.clear();
            }
            self.shapes.insert(keys.clone(), table);
        }
        let outcome = self.shapes.get_mut(&keys).map_or(Ok(()), |table| table.decode(&row, line, batch));
        outcome.map_err(|(Fault::Skip(rejection) | Fault::Stop(rejection))| rejection)
    }

    fn decode_record(
        &self,
        object: &Object<'_>,
        line: u64,
        origin: &Origin,
        batch: &mut Batch,
    ) -> Result<(), Rejection> {
        let mut fields = [None; RECORD_KEYS.len()];
        for (key, raw) in &object.0 {
            if let Some(place) = RECORD_KEYS.iter().position(|known| known == key)
                && fields[place].replace(*raw).is_some()
            {
                return Err(Rejection::new(line, Reason::Malformed, format!("the record has {key:?} twice")));
            }
        }
        let [series, time, values @ ..] = fields.map(|raw| raw.filter(|&raw| raw != "null"));
        let series = match (series, &origin.series) {
            (Some(raw), _) if raw.starts_with(|first: char| first == '"' || first.is_ascii_digit()) => text(raw),
            (None, Some(series)) if !self.needs_series => Some(series.into()),
            _ => None,
        };
        let missing = |detail| Rejection::new(line, Reason::MissingField, detail);
        let series = series.ok_or_else(|| missing("the record needs a \"series\" that is text"))?;
        let mut values = Kind::ALL.into_iter().zip(values).filter_map(|(kind, raw)| Some((kind, raw?)));
        let (kind, raw) = values.next().ok_or_else(|| Rejection::no_value(line).of(&series))?;
        if values.next().is_some() {
            return Err(Rejection::several_values(line).of(&series));
        }
        let value = text(raw).and_then(|text| parse_number(text.trim_ascii()));
        let value = value.ok_or_else(|| Rejection::bad_value(line, kind, bare(raw)).of(&series))?;
        let time = match time {
            Some(raw) => Some(self.time(raw).ok_or_else(|| Rejection::bad_time(line, bare(raw)).of(&series))?),
            None if self.needs_time => return Err(missing("the record has no time").of(&series)),
            None => None,
        };
        batch.push(Record { series: &series, time, kind, value, line });
        Ok(())
    }

    pub(super) fn time(&self, raw: &str) -> Option<Time> {
        let text = text(raw)?;
        let text = text.trim_ascii();
        // A JSON number is always an epoch, but the string "20200316" is a date.
        if self.times.digits == Digits::Epoch && raw.starts_with('"') && Digits::of(text) == Digits::Calendar {
            return TimeNotation { digits: Digits::Calendar, ..self.times.clone() }.parse(text, None);
        }
        self.times.parse(text, None)
    }
}

fn plan_objects(keys: &[String], objects: &[(u64, Object<'_>)], origin: &Origin) -> Result<Plan> {
    let row = |(line, object): &(u64, Object<'_>)| SampleRow::of(&object.row(keys), *line, keys.len());
    plan(&Sample::of(keys.to_vec(), objects.iter().map(row).collect()), origin)
}

fn object(line: Line<'_>) -> Result<Object<'_>, Rejection> {
    let malformed = |detail| Rejection::new(line.number, Reason::Malformed, detail);
    if !JsonLines::opens(line.text) {
        return Err(malformed(format!("{} is not a JSON object", excerpt(line.text))));
    }
    if is_too_deep(line.text.as_bytes()) {
        return Err(malformed(format!("the JSON is nested more than {MAX_JSON_DEPTH} deep")));
    }
    serde_json::from_str(line.text).map_err(|error| {
        // Python and JavaScript write these where JSON has no way to.
        let rest = line.text.get(error.column().saturating_sub(1)..).unwrap_or_default();
        if let Some(word) = ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word)) {
            return Rejection::new(line.number, Reason::BadValue, format!("{word} is not a finite number"));
        }
        malformed(format!("not valid JSON: {}", error.to_string().replace(" at line 1 column", " at column")))
    })
}

pub(crate) fn is_too_deep(line: &[u8]) -> bool {
    if line.len() <= 2 * MAX_JSON_DEPTH || memchr::memchr2_iter(b'{', b'[', line).nth(MAX_JSON_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    line.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_JSON_DEPTH
    })
}

/// A string's content, or any other value as written. `None` for an escape that names no character.
fn text(raw: &str) -> Option<Cow<'_, str>> {
    let bare = bare(raw);
    if bare.len() < raw.len() && bare.as_bytes().contains(&b'\\') {
        serde_json::from_str(raw).ok().map(Cow::Owned)
    } else {
        Some(bare.into())
    }
}

fn bare(raw: &str) -> &str {
    raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(raw)
}
