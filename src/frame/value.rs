//! Single values, and the types that a view can declare for them.

use std::cmp::Ordering;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A float holds every integer up to this.
const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// One cell of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    /// NaN and infinity are stored as null.
    Float(f64),
    /// The exact digits of a number that may fit neither an `i64` nor an `f64`, such as `-12.50`.
    Decimal(&'a str),
    Text(&'a str),
    /// An array, such as the levels of a percentile. NaN stands for a null in it.
    Floats(&'a [f64]),
}

impl Value<'_> {
    /// The number that an engine prints for a 32-bit float: 0.1, not 0.10000000149011612.
    pub(crate) fn from_f32(float: f32) -> Self {
        Self::Float(zmij::Buffer::new().format(float).parse().unwrap_or(f64::NAN))
    }

    pub(crate) fn as_f64(self) -> Option<f64> {
        match self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Float(float) => Some(float),
            Self::Decimal(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    /// Whether [`as_f64`](Self::as_f64) gives another number, as it can from 2^53 on.
    pub(crate) fn is_too_long_for_f64(self) -> bool {
        match self {
            Self::Integer(integer) => integer as f64 as i128 != integer.into(),
            Self::Decimal(digits) => self.as_f64().is_some_and(|float| {
                let scale = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
                float.abs() >= EXACT && format!("{float:.scale$}") != digits
            }),
            _ => false,
        }
    }

    /// The value as an integer, where that loses nothing.
    pub(crate) fn as_i64(self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Boolean(boolean) => Some(boolean.into()),
            Self::Float(float) if float.fract() == 0.0 && float.abs() <= EXACT => Some(float as i64),
            Self::Decimal(digits) => {
                let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
                whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
            }
            _ => None,
        }
    }

    /// `None` where either is null, or the two are of kinds that do not compare.
    pub(crate) fn compare(self, other: Value<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a), Value::Integer(b)) => Some(a.cmp(&b)),
            (Self::Text(a), Value::Text(b)) => Some(a.cmp(b)),
            (Self::Boolean(a), Value::Boolean(b)) => Some(a.cmp(&b)),
            (a, b) => a.as_f64()?.partial_cmp(&b.as_f64()?),
        }
    }
}

/// Text as it is, null as nothing, and the rest as JSON writes it.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => Ok(()),
            Self::Boolean(boolean) => write!(f, "{boolean}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => f.write_str(zmij::Buffer::new().format(float)),
            Self::Decimal(text) | Self::Text(text) => f.write_str(text),
            Self::Floats(floats) => write!(f, "{}", serde_json::Value::from(floats)),
        }
    }
}

/// A value that a filter holds.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Scalar {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(String),
}

impl Scalar {
    pub fn as_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(boolean) => Value::Boolean(*boolean),
            Self::Integer(integer) => Value::Integer(*integer),
            Self::Float(float) => Value::Float(*float),
            Self::Text(text) => Value::Text(text),
        }
    }

    /// As an integer if it is one, else as a float.
    pub fn number(&self) -> Option<Self> {
        self.convert(DataType::Integer).or_else(|| self.convert(DataType::Float))
    }

    /// The same value in a declared type, or `None` where it has none.
    pub fn convert(&self, to: DataType) -> Option<Self> {
        let finite = |float: f64| float.is_finite().then_some(Self::Float(float));
        match (self, to) {
            (Self::Null, _) | (_, DataType::Any) | (Self::Text(_), DataType::String) => Some(self.clone()),
            (Self::Boolean(_) | Self::Integer(_), DataType::String) => Some(Self::Text(self.as_value().to_string())),
            // JSON has one kind of number: 200.0 is 200, and a huge one has already lost its digits.
            (Self::Float(float), DataType::String) if float.abs() < 1e15 => Some(Self::Text(float.to_string())),
            (Self::Text(text), DataType::Integer) => Value::Decimal(text.trim()).as_i64().map(Self::Integer),
            (Self::Integer(_) | Self::Float(_), DataType::Integer) => self.as_value().as_i64().map(Self::Integer),
            (Self::Text(text), DataType::Float) => finite(text.trim().parse().ok()?),
            (_, DataType::Float) => finite(self.as_value().as_f64()?),
            _ => None,
        }
    }
}

impl From<Value<'_>> for Scalar {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Boolean(boolean) => Self::Boolean(boolean),
            Value::Integer(integer) => Self::Integer(integer),
            Value::Float(float) => Self::Float(float),
            other => Self::Text(other.to_string()),
        }
    }
}

/// The type that a view declares for a dimension or a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DataType {
    String,
    Integer,
    Float,
    /// An array of floats, for percentiles.
    Floats,
    /// Values go as the request has them, and come back in the engine's type.
    Any,
}

impl DataType {
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Floats => "floats",
            Self::Any => "any",
        }
    }
}

/// How two parts of a value combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Merge {
    Sum,
    Min,
    Max,
}

impl Merge {
    /// Null gives way to the other side, as in SQL. `None` is an overflow, or values that are not numbers.
    pub fn apply<'a>(self, a: Value<'a>, b: Value<'a>) -> Option<Value<'a>> {
        Some(match (self, a, b) {
            (_, Value::Null, other) | (_, other, Value::Null) => other,
            (Self::Sum, Value::Integer(a), Value::Integer(b)) => Value::Integer(a.checked_add(b)?),
            (Self::Sum, a, b) => Value::Float(a.as_f64()? + b.as_f64()?),
            (Self::Min, a, b) if b.compare(a)?.is_lt() => b,
            (Self::Max, a, b) if b.compare(a)?.is_gt() => b,
            (Self::Min | Self::Max, a, _) => a,
        })
    }
}
