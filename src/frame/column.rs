//! One column: values of one type, any of which may be null.

use std::sync::Arc;

use super::texts::Texts;
use super::{DataType, Value};
use crate::error::quoted;

/// A column takes the type of the first value pushed, and widens when a later one needs it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Column {
    /// This many nulls, of no known type.
    Null(usize),
    Boolean(Vec<Option<bool>>),
    Integer(Vec<Option<i64>>),
    /// Never NaN or infinite.
    Float(Vec<Option<f64>>),
    Decimal(Texts),
    Text(Texts),
    Floats(Vec<Option<Arc<[f64]>>>),
}

impl Default for Column {
    fn default() -> Self {
        Self::Null(0)
    }
}

impl Column {
    pub fn len(&self) -> usize {
        match self {
            Self::Null(len) => *len,
            Self::Boolean(values) => values.len(),
            Self::Integer(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Decimal(texts) | Self::Text(texts) => texts.len(),
            Self::Floats(values) => values.len(),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        let value = match self {
            Self::Null(_) => None,
            Self::Boolean(values) => values[row].map(Value::Boolean),
            Self::Integer(values) => values[row].map(Value::Integer),
            Self::Float(values) => values[row].map(Value::Float),
            Self::Decimal(texts) => texts.get(row).map(Value::Decimal),
            Self::Text(texts) => texts.get(row).map(Value::Text),
            Self::Floats(values) => values[row].as_deref().map(Value::Floats),
        };
        value.unwrap_or(Value::Null)
    }

    pub fn iter(&self) -> impl Iterator<Item = Value<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    #[inline]
    pub fn push(&mut self, value: Value<'_>) {
        match (&mut *self, value) {
            (Self::Integer(values), Value::Integer(integer)) => values.push(Some(integer)),
            (Self::Float(values), Value::Float(float)) => values.push(float.is_finite().then_some(float)),
            (Self::Text(texts), Value::Text(text)) | (Self::Decimal(texts), Value::Decimal(text)) => {
                texts.push(Some(text));
            }
            (Self::Boolean(values), Value::Boolean(boolean)) => values.push(Some(boolean)),
            (Self::Floats(values), Value::Floats(floats)) => values.push(Some(floats.into())),
            (Self::Null(len), Value::Null) => *len += 1,
            (Self::Boolean(values), Value::Null) => values.push(None),
            (Self::Integer(values), Value::Null) => values.push(None),
            (Self::Float(values), Value::Null) => values.push(None),
            (Self::Decimal(texts) | Self::Text(texts), Value::Null) => texts.push(None),
            (Self::Floats(values), Value::Null) => values.push(None),
            _ => self.push_unlike(value),
        }
    }

    #[cold]
    fn push_unlike(&mut self, value: Value<'_>) {
        let is_long = |integer: &i64| Value::Integer(*integer).is_too_long_for_f64();
        let mut wider = match (&mut *self, value) {
            (Self::Float(values), Value::Integer(integer)) if !is_long(&integer) => return values.push(value.as_f64()),
            (Self::Decimal(texts), Value::Float(float)) if !float.is_finite() => return texts.push(None),
            (Self::Decimal(texts), Value::Integer(_) | Value::Float(_)) | (Self::Text(texts), _) => {
                return texts.push(Some(&value.to_string()));
            }
            (Self::Null(_), Value::Float(_)) => Self::Float(Vec::new()),
            (Self::Integer(values), Value::Float(_)) if !values.iter().flatten().any(is_long) => {
                Self::Float(Vec::new())
            }
            (Self::Null(_), Value::Boolean(_)) => Self::Boolean(Vec::new()),
            (Self::Null(_), Value::Integer(_)) => Self::Integer(Vec::new()),
            (Self::Null(_), Value::Floats(_)) => Self::Floats(Vec::new()),
            // Only digits hold both a long integer and a fraction.
            (
                Self::Null(_) | Self::Integer(_) | Self::Float(_),
                Value::Integer(_) | Value::Float(_) | Value::Decimal(_),
            ) => Self::Decimal(Texts::default()),
            _ => Self::Text(Texts::default()),
        };
        self.iter().chain([value]).for_each(|value| wider.push(value));
        *self = wider;
    }

    pub fn append(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Integer(values), Self::Integer(more)) => values.extend_from_slice(more),
            (Self::Float(values), Self::Float(more)) => values.extend_from_slice(more),
            (Self::Text(texts), Self::Text(more)) => texts.append(more),
            _ => other.iter().for_each(|value| self.push(value)),
        }
    }

    /// The given rows in the given order, with null for each `None`.
    pub fn take(&self, rows: impl Iterator<Item = Option<usize>>) -> Self {
        match self {
            Self::Null(_) => Self::Null(rows.count()),
            Self::Boolean(values) => Self::Boolean(rows.map(|row| values[row?]).collect()),
            Self::Integer(values) => Self::Integer(rows.map(|row| values[row?]).collect()),
            Self::Float(values) => Self::Float(rows.map(|row| values[row?]).collect()),
            Self::Decimal(texts) => Self::Decimal(texts.take(rows)),
            Self::Text(texts) => Self::Text(texts.take(rows)),
            Self::Floats(values) => Self::Floats(rows.map(|row| values[row?].clone()).collect()),
        }
    }

    /// The column in a declared type. The error quotes the first value that does not fit.
    pub fn cast(self, to: DataType) -> Result<Self, String> {
        match (&self, to) {
            (Self::Decimal(texts), DataType::Any) => {
                let whole = texts.iter().flatten().all(|digits| !digits.contains(['.', 'e']));
                self.cast(if whole { DataType::Integer } else { DataType::Float })
            }
            (Self::Null(_), _)
            | (_, DataType::Any)
            | (Self::Text(_), DataType::String)
            | (Self::Integer(_), DataType::Integer)
            | (Self::Float(_), DataType::Float)
            | (Self::Floats(_), DataType::Floats) => Ok(self),
            (Self::Integer(_) | Self::Decimal(_), DataType::String) => {
                let mut texts = Self::Text(Texts::default());
                self.iter().for_each(|value| texts.push(value));
                Ok(texts)
            }
            (_, DataType::Integer) => self.convert(|value| value.as_i64().map(Value::Integer)),
            (_, DataType::Float) => self.convert(|value| value.as_f64().map(Value::Float)),
            _ => self.convert(|_| None),
        }
    }

    fn convert(&self, convert: impl Fn(Value<'_>) -> Option<Value<'static>>) -> Result<Self, String> {
        self.iter()
            .map(|value| match value {
                Value::Null => Ok(Value::Null),
                Value::Text(text) => Err(quoted(text)),
                Value::Floats(_) => Err("an array".to_owned()),
                _ => convert(value).ok_or_else(|| value.to_string()),
            })
            .collect()
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Null(_) => 0,
            Self::Boolean(values) => size_of_val(&values[..]),
            Self::Integer(values) => size_of_val(&values[..]),
            Self::Float(values) => size_of_val(&values[..]),
            Self::Decimal(texts) | Self::Text(texts) => texts.bytes(),
            Self::Floats(values) => {
                size_of_val(&values[..]) + values.iter().flatten().map(|floats| size_of_val(&**floats)).sum::<usize>()
            }
        }
    }
}

impl<'a> FromIterator<Value<'a>> for Column {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let mut column = Self::default();
        values.into_iter().for_each(|value| column.push(value));
        column
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cast(values: &[Value<'_>], to: DataType) -> Result<Vec<String>, String> {
        let column = values.iter().copied().collect::<Column>().cast(to)?;
        Ok(column.iter().map(|value| format!("{value:?}")).collect())
    }

    #[test]
    fn a_column_widens_to_hold_every_value() {
        let mixed = [Value::Null, Value::Integer(1), Value::Float(2.5), Value::Float(f64::NAN)];
        assert_eq!(cast(&mixed, DataType::Any).unwrap(), ["Null", "Float(1.0)", "Float(2.5)", "Null"]);
    }

    #[test]
    fn decimals_become_exact_integers_or_are_refused() {
        let exact = [Value::Decimal("9007199254740993.000")];
        assert_eq!(cast(&exact, DataType::Integer).unwrap(), ["Integer(9007199254740993)"]);
        assert_eq!(cast(&[Value::Decimal("1.50")], DataType::Integer).unwrap_err(), "1.50");
        let unsigned = [Value::Integer(1), Value::Decimal("18446744073709551615")];
        assert_eq!(cast(&unsigned, DataType::Integer).unwrap_err(), "18446744073709551615");
        assert_eq!(cast(&unsigned, DataType::String).unwrap(), [r#"Text("1")"#, r#"Text("18446744073709551615")"#]);
    }

    #[test]
    fn text_is_never_read_as_a_number() {
        assert_eq!(cast(&[Value::Text("12")], DataType::Float).unwrap_err(), r#""12""#);
    }

    #[test]
    fn a_long_integer_keeps_its_digits_beside_a_float_unless_a_float_is_asked_for() {
        let (long, half) = (Value::Integer(9_007_199_254_740_993), Value::Float(0.5));
        let shown = |values: &[Value<'_>]| format!("{:?}", Vec::from_iter(Column::from_iter(values.to_vec()).iter()));
        assert_eq!(
            shown(&[long, half, Value::Float(f64::NAN)]),
            r#"[Decimal("9007199254740993"), Decimal("0.5"), Null]"#
        );
        assert_eq!(shown(&[half, long]), r#"[Decimal("0.5"), Decimal("9007199254740993")]"#);
        assert_eq!(cast(&[long, half], DataType::Float).unwrap(), ["Float(9007199254740992.0)", "Float(0.5)"]);
        assert_eq!(cast(&[long], DataType::Float).unwrap(), ["Float(9007199254740992.0)"]);
    }
}
