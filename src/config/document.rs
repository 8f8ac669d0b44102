//! A TOML document that gathers all its faults, where a parser would stop at the first.

use std::{fs::File, io::Read, ops::Range, path::Path};

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer},
};

const MAX_BYTES: u64 = 64 << 20;
const MAX_FAULTS: usize = 100;

pub fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(File::open(path)?)
        .take(MAX_BYTES)
        .read_to_string(&mut text)?;
    ensure!((text.len() as u64) < MAX_BYTES, "a config may have at most {MAX_BYTES} bytes");
    Ok(text)
}

pub struct Document<'a> {
    text: &'a str,
    root: Spanned<DeTable<'a>>,
    /// Each fault has its offset in the text.
    faults: Vec<(usize, String)>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (mut root, errors) = DeTable::parse_recoverable(text);
        root.get_mut().iter_mut().for_each(|(_, value)| dates_to_text(value.get_mut()));
        let faults = errors.iter().map(|error| (error.span().unwrap_or_default().start, error.message().to_owned()));
        Self { text, root, faults: faults.collect() }
    }

    /// Reads all that is valid. Each entry that is not is noted as a fault and taken out.
    pub fn read_valid<T: DeserializeOwned + Default>(&mut self) -> T {
        let mut removed: Vec<String> = Vec::new();
        while self.faults.len() < MAX_FAULTS {
            let error = match T::deserialize(Deserializer::from(self.root.clone())) {
                Ok(value) => return value,
                Err(error) => error,
            };
            let span = error.span().unwrap_or_default();
            let key = remove(self.root.get_mut(), &span);
            // A required entry that was taken out has been reported already.
            if !removed.iter().any(|key| error.message() == format!("missing field `{key}`")) {
                let place = key
                    .as_ref()
                    .filter(|key| {
                        !error.message().contains(" field `") && !error.message().contains(&format!("`{key}`"))
                    })
                    .map_or(String::new(), |key| format!("{key}: "));
                self.faults.push((span.start, place + &without_value(error.message())));
            }
            let Some(key) = key else { break };
            removed.push(key);
        }
        T::default()
    }

    /// Notes a fault at a key of the `index`th table of that name, or at the table if it lacks the key.
    pub fn fault(&mut self, table: &str, index: usize, key: &str, message: impl ToString) {
        let table = self.root.get_ref().get(table).map(|value| value.get_ref().get(index).unwrap_or(value));
        let place = table.map(|table| table.get_ref().get(key).unwrap_or(table));
        self.faults.push((place.map_or(0, |place| place.span().start), message.to_string()));
    }

    /// Whether a fault lies in the `index`th table of that name or after it, so that it may have lost a key.
    pub fn has_faults_from(&self, table: &str, index: usize) -> bool {
        let start = self.root.get_ref().get(table).and_then(|value| Some(value.get_ref().get(index)?.span().start));
        self.faults.iter().any(|fault| Some(fault.0) >= start)
    }

    /// Fails with the list of faults, if there are any. The text is not quoted, since a line may hold a secret.
    pub fn report(mut self, path: &Path) -> Result<()> {
        self.faults.sort();
        self.faults.dedup_by_key(|fault| fault.clone());
        let line = |offset: usize| 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let list = self
            .faults
            .iter()
            .take(MAX_FAULTS)
            .map(|(offset, message)| format!("\n  {}:{}: {message}", path.display(), line(*offset)));
        match self.faults.len() {
            0 => Ok(()),
            1 => bail!("the config has a fault:{}", list.collect::<String>()),
            count => bail!("the config has {count} faults:{}", list.collect::<String>()),
        }
    }
}

/// Takes out the value that serde quotes, because it may be a secret in the wrong place. The line says where it is.
fn without_value(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    let kind = found.split(['`', '"']).next().unwrap_or_default().trim_end();
    let is_word =
        |key: &str| key.len() <= 32 && key.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_');
    match kind {
        "unknown field" if is_word(found[kind.len()..].trim_matches([' ', '`'])) => message.to_owned(),
        "unknown variant" => format!("unknown value, expected {expected}"),
        _ => format!("{kind}, expected {expected}"),
    }
}

/// Lets dates and times be written with quotes or without.
fn dates_to_text(value: &mut DeValue<'_>) {
    match value {
        DeValue::Datetime(datetime) => *value = DeValue::String(datetime.to_string().into()),
        DeValue::Array(items) => items.iter_mut().for_each(|item| dates_to_text(item.get_mut())),
        DeValue::Table(table) => table.iter_mut().for_each(|(_, item)| dates_to_text(item.get_mut())),
        _ => {}
    }
}

fn covers(outer: Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Takes out the innermost entry that covers `span`, and returns its key.
fn remove(table: &mut DeTable<'_>, span: &Range<usize>) -> Option<String> {
    for (key, value) in table.iter_mut() {
        let inner = match value.get_mut() {
            DeValue::Table(inner) => remove(inner, span),
            DeValue::Array(items) => items
                .iter_mut()
                .find_map(|item| if let DeValue::Table(inner) = item.get_mut() { remove(inner, span) } else { None })
                .or_else(|| {
                    let index = items.iter().position(|item| {
                        item.get_ref().is_table() && covers(item.span(), span) && !covers(key.span(), span)
                    })?;
                    *items =
                        items.iter().enumerate().filter(|item| item.0 != index).map(|item| item.1.clone()).collect();
                    Some(key.get_ref().to_string())
                }),
            _ => None,
        };
        if inner.is_some() {
            return inner;
        }
    }
    let key = table
        .iter()
        .find(|(key, value)| covers(key.span(), span) || covers(value.span(), span))?
        .0
        .get_ref()
        .to_string();
    table.remove(key.as_str());
    Some(key)
}
