//! The values that a filter holds, and how they take a declared type.

use schemars::JsonSchema;
use serde::Serialize;

use super::{DataType, Decimal, Value};

/// A value that a filter holds.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Scalar {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// Plain digits. JSON gets them as text, which no reader rounds.
    #[schemars(skip)]
    Decimal(String),
    Text(String),
}

impl Scalar {
    pub fn as_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(boolean) => Value::Boolean(*boolean),
            Self::Integer(integer) => Value::Integer(*integer),
            Self::Float(float) => Value::Float(*float),
            Self::Decimal(digits) => Value::Decimal(digits),
            Self::Text(text) => Value::Text(text),
        }
    }

    /// As the first of an integer, a float and a decimal that loses no digit.
    pub fn number(&self) -> Option<Self> {
        let exact = self.convert(DataType::Decimal)?;
        let Self::Decimal(digits) = &exact else { return Some(exact) };
        Some(Value::Decimal(digits).as_exact_f64().map_or(exact.clone(), Self::Float))
    }

    /// The same value in a declared type, or `None` where it has none.
    pub fn convert(&self, to: DataType) -> Option<Self> {
        let finite = |float: f64| float.is_finite().then_some(Self::Float(float));
        match (self, to) {
            (Self::Null, _) | (_, DataType::Any) | (Self::Text(_), DataType::String) => Some(self.clone()),
            // It has several spellings as text, and matches them all.
            (Self::Boolean(_), DataType::String) => Some(self.clone()),
            (Self::Integer(_) | Self::Decimal(_), DataType::String) => Some(Self::Text(self.as_value().to_string())),
            // JSON has one kind of number: 200.0 is 200, and a huge one has already lost its digits.
            (Self::Float(float), DataType::String) if float.abs() < 1e15 => Some(Self::Text(float.to_string())),
            (Self::Integer(_) | Self::Float(_), DataType::Integer) => self.as_value().as_i64().map(Self::Integer),
            (_, DataType::Integer) => self.decimal().filter(Decimal::is_whole).map(Self::from),
            (_, DataType::Decimal) => self.decimal().map(Self::from),
            (Self::Text(text), DataType::Float) => finite(text.trim().parse().ok()?),
            (_, DataType::Float) => finite(self.as_value().as_f64()?),
            (_, DataType::Boolean) => self.as_value().as_boolean().map(Self::Boolean),
            _ => None,
        }
    }

    fn decimal(&self) -> Option<Decimal> {
        let decimal =
            if let Self::Text(text) = self { Decimal::parse(text.trim()) } else { Decimal::of(self.as_value()) };
        decimal.map(Decimal::trimmed)
    }
}

impl From<Decimal> for Scalar {
    fn from(decimal: Decimal) -> Self {
        decimal.to_i64().map_or_else(|| Self::Decimal(decimal.to_string()), Self::Integer)
    }
}

impl From<Value<'_>> for Scalar {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Boolean(boolean) => Self::Boolean(boolean),
            Value::Integer(integer) => Self::Integer(integer),
            Value::Float(float) => Self::Float(float),
            Value::Decimal(digits) if let Some(decimal) = Decimal::parse(digits) => decimal.trimmed().into(),
            other => Self::Text(other.to_string()),
        }
    }
}
