//! Reads JSON tables an entry at a time, so that a bad entry spoils only itself. Keys ignore case,
//! and a value may be a number where the vendors write a string.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

const MAX_ENTRIES: usize = 100_000;
const LARGEST_ENTRY_KIB: usize = 256;
const MAX_FIELDS: usize = 2000;
const MAX_NAME_LENGTH: usize = 256;

pub fn decode(bytes: &[u8]) -> Result<&str, String> {
    let text = str::from_utf8(bytes).map_err(|error| format!("{error}; save the file as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

fn parse<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| format!("not valid JSON for a table: {error}"))
}

/// The elements of a file that is an array, or an object with an array under `key`.
pub fn entries<'a>(bytes: &'a [u8], key: &str) -> Result<Vec<&'a RawValue>, String> {
    let mut text = decode(bytes)?;
    if text.trim_start().starts_with('{') {
        let members: BTreeMap<String, &RawValue> = parse(text)?;
        let array = members
            .into_iter()
            .find(|(written, _)| written.trim().eq_ignore_ascii_case(key));
        text = array
            .ok_or(format!(
                "expected an array of entries, [{{…}}, …], or an object with \"{key}\""
            ))?
            .1
            .get();
    }
    let entries: Vec<&RawValue> = parse(text)?;
    if entries.len() > MAX_ENTRIES {
        return Err(format!(
            "holds more than the limit of {MAX_ENTRIES} entries"
        ));
    }
    Ok(entries)
}

/// How messages name the entry at `position` of its file.
pub fn label(position: usize, entry: &Entry) -> String {
    let keys = ["EventName", "MetricName", "ArchStdEvent"];
    match keys.iter().find_map(|key| entry.name(key).ok()) {
        Some(name) => format!("entry {} ({name})", position + 1),
        None => format!("entry {}", position + 1),
    }
}

/// A decimal or `0x` number.
pub fn integer(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// One JSON object, without its null and blank fields.
#[derive(Clone, Debug, Default)]
pub struct Entry(Vec<(String, Value)>);

impl Entry {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > LARGEST_ENTRY_KIB * 1024 {
            return Err(format!(
                "is larger than the limit of {LARGEST_ENTRY_KIB} KiB"
            ));
        }
        match parse(text)? {
            Value::Object(fields) => Self::new(fields),
            _ => Err("expected an object, {…}".to_owned()),
        }
    }

    fn new(fields: Map<String, Value>) -> Result<Self, String> {
        if fields.len() > MAX_FIELDS {
            return Err(format!("has more than the limit of {MAX_FIELDS} fields"));
        }
        let is_blank = |value: &Value| {
            value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
        };
        let filled = fields.into_iter().filter(|(_, value)| !is_blank(value));
        Ok(Self(
            filled
                .map(|(key, value)| (key.trim().to_owned(), value))
                .collect(),
        ))
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.0
            .iter()
            .find(|(written, _)| written.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// `None` if the field is absent, null or blank.
    pub fn text(&self, key: &str) -> Result<Option<String>, String> {
        Ok(match self.get(key) {
            None => None,
            Some(Value::String(text)) => Some(text.trim().to_owned()),
            Some(Value::Number(number)) => Some(number.to_string()),
            Some(&Value::Bool(flag)) => Some(u8::from(flag).to_string()),
            Some(_) => return Err(format!("{key} must be a string")),
        })
    }

    pub fn required(&self, key: &str) -> Result<String, String> {
        self.text(key)?.ok_or_else(|| format!("has no {key}"))
    }

    pub fn name(&self, key: &str) -> Result<String, String> {
        let name = self.required(key)?;
        if name.len() > MAX_NAME_LENGTH {
            return Err(format!(
                "{key} is longer than the limit of {MAX_NAME_LENGTH} bytes"
            ));
        }
        Ok(name)
    }

    /// The number, or the first of a list of alternatives such as `0xB7, 0xBB`. Absent is 0.
    pub fn integer(&self, key: &str) -> Result<u64, String> {
        let Some(text) = self
            .text(key)?
            .filter(|text| text != "na" && text != "null")
        else {
            return Ok(0);
        };
        text.split(',')
            .next()
            .and_then(integer)
            .ok_or_else(|| format!("{key} '{text}' is not a whole number"))
    }

    pub fn real(&self, key: &str) -> Result<Option<f64>, String> {
        let real = |text: String| {
            text.parse()
                .map_err(|_| format!("{key} '{text}' is not a number"))
        };
        self.text(key)?.map(real).transpose()
    }

    /// The words of a `;` list. No name can hold a comma, so that separates too.
    pub fn list(&self, key: &str) -> Result<Vec<String>, String> {
        let text = self.text(key)?.unwrap_or_default();
        Ok(text
            .split([';', ','])
            .map(str::trim)
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect())
    }

    pub fn object(&self, key: &str) -> Result<Entry, String> {
        self.get(key)
            .map_or(Ok(Entry::default()), |value| as_entry(key, value))
    }

    pub fn objects(&self, key: &str) -> Result<Vec<Entry>, String> {
        match self.get(key) {
            None => Ok(Vec::new()),
            Some(Value::Array(values)) => values.iter().map(|value| as_entry(key, value)).collect(),
            Some(_) => Err(format!("{key} must be an array")),
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.0
            .retain(|(written, _)| !written.eq_ignore_ascii_case(key));
    }

    /// Takes from `shared` the fields that this entry lacks.
    pub fn inherit(&mut self, shared: &Entry) {
        self.0.extend_from_slice(&shared.0);
    }
}

fn as_entry(key: &str, value: &Value) -> Result<Entry, String> {
    Entry::new(
        value
            .as_object()
            .ok_or_else(|| format!("{key} must hold objects, {{…}}"))?
            .clone(),
    )
}
