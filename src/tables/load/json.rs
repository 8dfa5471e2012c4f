//! Reads JSON tables one entry at a time, so that a bad entry does not affect the others.
//!
//! Keys ignore letter case, and a value may be a number where the vendors write a string.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::spec::parse_number;

const MAX_ENTRIES: usize = 100_000;
const MAX_ENTRY_KIB: usize = 256;
const MAX_FIELDS: usize = 2000;
const MAX_NAME_LENGTH: usize = 256;

/// The text of a table file: UTF-8, or what its byte-order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let encoding = encoding.name();
        return Err(format!("is not valid {encoding}; save the file as UTF-8"));
    }
    Ok(text)
}

fn parse<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| format!("not valid JSON for a table: {error}"))
}

/// The unparsed elements of a file that is an array, or an object with an array under `key`.
pub fn split_entries<'a>(mut text: &'a str, key: &str) -> Result<Vec<&'a RawValue>, String> {
    if text.trim_start().starts_with('{') {
        let members: BTreeMap<String, &RawValue> = parse(text)?;
        let mut members = members.into_iter();
        let Some((_, array)) = members.find(|(name, _)| name.trim().eq_ignore_ascii_case(key))
        else {
            return Err(format!(
                "expected an array of entries, [{{…}}, …], or an object with \"{key}\""
            ));
        };
        text = array.get();
    }

    let entries: Vec<&RawValue> = parse(text)?;
    if entries.len() > MAX_ENTRIES {
        return Err(format!(
            "holds more than the limit of {MAX_ENTRIES} entries"
        ));
    }
    Ok(entries)
}

/// Parses a decimal or `0x` number, which may have white space around it.
pub fn parse_integer(text: &str) -> Option<u64> {
    parse_number(text.trim())
}

/// One JSON object of a table, without its null and blank fields.
#[derive(Clone, Debug, Default)]
pub struct JsonEntry {
    /// Of two fields with the same key, the first counts.
    fields: Vec<(String, Value)>,
}

impl JsonEntry {
    /// Parses the text of one object.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_ENTRY_KIB * 1024 {
            return Err(format!("is larger than the limit of {MAX_ENTRY_KIB} KiB"));
        }

        match parse(text)? {
            Value::Object(object) => Self::from_object(object),
            _ => Err("expected an object, {…}".to_owned()),
        }
    }

    fn from_object(object: Map<String, Value>) -> Result<Self, String> {
        if object.len() > MAX_FIELDS {
            return Err(format!("has more than the limit of {MAX_FIELDS} fields"));
        }

        let is_blank = |value: &Value| {
            value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
        };
        let fields = object
            .into_iter()
            .filter(|(_, value)| !is_blank(value))
            .map(|(key, value)| (key.trim().to_owned(), value))
            .collect();
        Ok(Self { fields })
    }

    fn from_field(key: &str, value: &Value) -> Result<Self, String> {
        match value {
            Value::Object(object) => Self::from_object(object.clone()),
            _ => Err(format!("{key} must hold objects, {{…}}")),
        }
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.fields
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
    }

    /// The name of the event or metric that the entry defines, if it has a valid one.
    pub fn defined_name(&self) -> Option<String> {
        let keys = ["EventName", "MetricName", "ArchStdEvent"];
        keys.iter().find_map(|key| self.name(key).ok())
    }

    /// How messages refer to the entry, if it is at `position` of its file.
    pub fn label(&self, position: usize) -> String {
        match self.defined_name() {
            Some(name) => format!("entry {} ({name})", position + 1),
            None => format!("entry {}", position + 1),
        }
    }

    /// The keys of the fields, as they are written.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(key, _)| key.as_str())
    }

    /// Whether the field is present.
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// The field as trimmed text; `None` if it is absent.
    pub fn text(&self, key: &str) -> Result<Option<String>, String> {
        match self.get(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.trim().to_owned())),
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(&Value::Bool(flag)) => Ok(Some(u8::from(flag).to_string())),
            Some(_) => Err(format!("{key} must be a string")),
        }
    }

    /// The text of a field that must be present.
    pub fn required(&self, key: &str) -> Result<String, String> {
        self.text(key)?.ok_or_else(|| format!("has no {key}"))
    }

    /// The text of a field that must be present and short enough for a name.
    pub fn name(&self, key: &str) -> Result<String, String> {
        let name = self.required(key)?;
        if name.len() > MAX_NAME_LENGTH {
            return Err(format!(
                "{key} is longer than the limit of {MAX_NAME_LENGTH} bytes"
            ));
        }
        Ok(name)
    }

    /// The field as a number, or the first of a list of alternatives such as `0xB7, 0xBB`.
    ///
    /// An absent field is 0, as are perfmon's `na` and `null`.
    pub fn integer(&self, key: &str) -> Result<u64, String> {
        match self.text(key)?.as_deref() {
            None | Some("na" | "null") => Ok(0),
            Some(text) => text
                .split(',')
                .next()
                .and_then(parse_integer)
                .ok_or_else(|| format!("{key} '{text}' is not a whole number")),
        }
    }

    /// The field as a real number; `None` if it is absent.
    pub fn real(&self, key: &str) -> Result<Option<f64>, String> {
        let Some(text) = self.text(key)? else {
            return Ok(None);
        };
        match text.parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(format!("{key} '{text}' is not a number")),
        }
    }

    /// The words of a `;` list. No name can hold a comma, so a comma separates too.
    pub fn list(&self, key: &str) -> Result<Vec<String>, String> {
        let text = self.text(key)?.unwrap_or_default();
        let words = text.split([';', ',']).map(str::trim);
        Ok(words
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect())
    }

    /// The field as an object, which is empty if the field is absent.
    pub fn object(&self, key: &str) -> Result<Self, String> {
        match self.get(key) {
            None => Ok(Self::default()),
            Some(value) => Self::from_field(key, value),
        }
    }

    /// The field as an array of objects, which is empty if the field is absent.
    pub fn objects(&self, key: &str) -> Result<Vec<Self>, String> {
        match self.get(key) {
            None => Ok(Vec::new()),
            Some(Value::Array(values)) => values
                .iter()
                .map(|value| Self::from_field(key, value))
                .collect(),
            Some(_) => Err(format!("{key} must be an array")),
        }
    }

    /// Removes a field.
    pub fn remove(&mut self, key: &str) {
        self.fields
            .retain(|(name, _)| !name.eq_ignore_ascii_case(key));
    }

    /// Copies from `other` the fields that this entry lacks.
    pub fn inherit(&mut self, other: &Self) {
        self.fields.extend_from_slice(&other.fields);
    }
}
