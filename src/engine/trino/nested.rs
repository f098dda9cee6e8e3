//! Arrays, maps and rows as JSON text, the same from both servers.
//!
//! PrestoDB wraps every level of such a value in a string of its own. Only the type tells those from real text.

use std::str::Chars;

use serde_json::Value as Json;

/// As deep as JSON is read.
const MAX_DEPTH: usize = 128;

/// Where a type holds other values.
#[derive(Debug, Default)]
pub(super) enum Shape {
    #[default]
    Scalar,
    /// An array's elements, or a map's values.
    Each(Box<Shape>),
    Row(Vec<Shape>),
}

impl Shape {
    /// Reads a type such as `map(varchar(3), row("a(" array(bigint)))`.
    pub fn of(type_name: &str) -> Self {
        Self::list(&mut type_name.chars(), 0).pop().unwrap_or_default()
    }

    /// The types up to the closing bracket.
    fn list(rest: &mut Chars<'_>, depth: usize) -> Vec<Self> {
        let (mut shapes, mut shape, mut word) = (Vec::new(), Self::Scalar, String::new());
        while let Some(char) = rest.next() {
            match char {
                ')' => break,
                ',' => shapes.push(std::mem::take(&mut shape)),
                '"' => rest.take_while(|char| *char != '"').for_each(drop),
                '(' if depth < MAX_DEPTH => {
                    let mut inner = Self::list(rest, depth + 1);
                    shape = match word.as_str() {
                        "array" | "map" => Self::Each(inner.pop().unwrap_or_default().into()),
                        "row" => Self::Row(inner),
                        _ => Self::Scalar,
                    };
                }
                _ => {}
            }
            if char.is_alphabetic() { word.push(char) } else { word.clear() }
        }
        shapes.push(shape);
        shapes
    }

    pub fn plain_json(&self, json: &str) -> Option<String> {
        let mut value = json.parse().ok()?;
        self.unwrap(&mut value)?;
        Some(value.to_string())
    }

    fn unwrap(&self, value: &mut Json) -> Option<()> {
        if let (Self::Each(_) | Self::Row(_), Json::String(text)) = (self, &*value) {
            *value = text.parse().ok()?;
        }
        match (self, value) {
            (Self::Each(shape), Json::Array(values)) => values.iter_mut().try_for_each(|value| shape.unwrap(value)),
            (Self::Each(shape), Json::Object(map)) => map.values_mut().try_for_each(|value| shape.unwrap(value)),
            (Self::Row(shapes), Json::Array(values)) => {
                shapes.iter().zip(values).try_for_each(|(shape, value)| shape.unwrap(value))
            }
            _ => Some(()),
        }
    }
}
