//! Bytes to a JSON value, with errors that name what a paste or an editor did.

use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::Syntax;
use crate::error::{Code, Error, Result, quoted};
use crate::frame;

pub(crate) fn parse_json(body: &[u8], syntax: Syntax) -> Result<Value> {
    let text = str::from_utf8(body).map_err(|error| Error::new(Code::InvalidJson, format!("not UTF-8: {error}")))?;
    let text = text.trim_start_matches('\u{feff}');
    let value = parse(text, syntax)?;
    // Read first as it was sent, so that an error has its own line and column.
    match long_numbers_quoted(text) {
        Some(quoted) => parse(&quoted, syntax),
        None => Ok(value),
    }
}

/// JSON or GraphQL, with quotes around each number that a float would round. `None` if it has none.
///
/// A request takes text wherever it takes a number, and so the digits also outlast a job's stored record.
pub(crate) fn long_numbers_quoted(json: &str) -> Option<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let text_name_or_comment = r#"(?s:""".*?""")|"(?:[^"\\]|\\.)*"|[A-Za-z_][A-Za-z_0-9]*|#.*"#;
        Regex::new(&format!("{text_name_or_comment}|-?[0-9][-+.0-9eE]*")).expect("the pattern is valid")
    });
    let mut runs = json.as_bytes().split(|byte| !byte.is_ascii_digit() && *byte != b'.');
    if runs.all(|run| run.len() <= f64::DIGITS as usize) {
        return None;
    }
    let requoted = TOKEN.replace_all(json, |found: &Captures<'_>| {
        let token = &found[0];
        let has_fraction = token.contains(['.', 'e', 'E']);
        let is_kept = !token.starts_with(|first: char| first == '-' || first.is_ascii_digit())
            || token.parse::<i64>().is_ok()
            || has_fraction && frame::Value::Decimal(token).as_exact_f64().is_some();
        if is_kept { token.to_owned() } else { format!("\"{token}\"") }
    });
    (requoted.len() > json.len()).then(|| requoted.into_owned())
}

fn parse(text: &str, syntax: Syntax) -> Result<Value> {
    serde_json::from_str(text).map(|Unique(value)| value).map_err(|error| {
        if error.is_data() {
            return Error::invalid(error.to_string());
        }
        if error.to_string().starts_with("recursion limit") {
            return Error::limit("the request is nested too deeply", syntax.filter_depth, "filter_depth");
        }
        let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
        let (before, rest) = line.split_at(line.floor_char_boundary(error.column().saturating_sub(1)));
        let message = error.to_string();
        let cause = match rest.chars().next() {
            _ if text.trim().is_empty() => "the request is empty".to_owned(),
            _ if error.is_eof() => "the JSON ends too early; is a quote or a bracket not closed?".to_owned(),
            Some(mark @ ('“' | '”' | '‘' | '’' | '\'')) => {
                format!("{mark} must be a straight double quote (\")")
            }
            Some(mark @ ('！'..='～' | '、' | '【' | '】')) => format!("the full-width {mark} must be ASCII"),
            Some(space) if space.is_whitespace() && !space.is_ascii() => format!("{space:?} must be a plain space"),
            Some('/' | '#') => "JSON has no comments".to_owned(),
            _ => message.split(" at line ").next().unwrap_or_default().to_owned(),
        };
        Error::new(Code::InvalidJson, format!("{cause} (line {}, column {})", error.line(), before.chars().count() + 1))
    })
}

/// A value none of whose objects repeats a key: a second `where` would silently replace the first.
struct Unique(Value);

impl<'de> Deserialize<'de> for Unique {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UniqueVisitor).map(Self)
    }
}

struct UniqueVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> Visitor<'de> for UniqueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).map(|item| item.map(|Unique(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            if object.contains_key(&key) {
                return Err(de::Error::custom(format!("the key {} is given twice", quoted(&key))));
            }
            object.insert(key, entries.next_value::<Unique>()?.0);
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_a_float_would_round_are_quoted() {
        for long in ["9223372036854775808", "100000000000000000000", "-0.10000000000000000001", "9007199254740993.0"] {
            assert_eq!(long_numbers_quoted(&format!("[1, {long}]")), Some(format!(r#"[1, "{long}"]"#)));
        }
        for kept in [
            "[-9223372036854775808, 0.30000000000000004, 1.500000000000000000e3]",
            r#"{"a\" 99999999999999999999": "99999999999999999999"}"#,
            r#"{ a99999999999999999999(b: """ " 99999999999999999999 """) } # 99999999999999999999"#,
        ] {
            assert_eq!(long_numbers_quoted(kept), None, "{kept}");
        }
    }
}
