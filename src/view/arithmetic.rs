//! What a formula's signs and functions do to floats, and to decimals.

use crate::frame::{Decimal, Value};

/// `round` takes no more places than this, either way.
const MAX_PLACES: f64 = 300.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unary {
    Negate,
    Abs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Coalesce,
    Round,
}

/// What a formula is computed in. It has a null, which is also the result of a division by zero.
pub(crate) trait Number: Clone {
    fn of(value: Value<'_>) -> Self;

    fn unary(self, unary: Unary) -> Self;

    fn binary(self, binary: Binary, right: Self) -> Self;
}

/// NaN stands for null.
impl Number for f64 {
    #[inline]
    fn of(value: Value<'_>) -> Self {
        value.as_f64().unwrap_or(Self::NAN)
    }

    #[inline]
    fn unary(self, unary: Unary) -> Self {
        match unary {
            Unary::Negate => 0.0 - self,
            Unary::Abs => self.abs(),
        }
    }

    #[inline]
    fn binary(self, binary: Binary, right: Self) -> Self {
        let value = match binary {
            Binary::Add => self + right,
            Binary::Subtract => self - right,
            Binary::Multiply => self * right,
            Binary::Divide => self / right,
            Binary::Coalesce if self.is_nan() => right,
            Binary::Coalesce => self,
            Binary::Round => {
                let scale = 10_f64.powf(places(right));
                if (self * scale).is_infinite() { self } else { (self * scale).round() / scale }
            }
        };
        // Adding zero turns -0 into 0.
        if value.is_finite() { value + 0.0 } else { Self::NAN }
    }
}

/// A value of a formula over decimals.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Exact {
    Null,
    /// Every digit is right.
    Digits(Decimal),
    /// It comes from a division or from a float's fraction, and has not been rounded since.
    Approximate(Decimal),
    Overflow,
}

impl Number for Exact {
    fn of(value: Value<'_>) -> Self {
        match (Decimal::of(value), value) {
            (Some(decimal), Value::Float(_)) if value.as_i64().is_none() => Self::Approximate(decimal),
            (Some(decimal), _) => Self::Digits(decimal),
            (None, Value::Decimal(_)) => Self::Overflow,
            (None, _) => Self::Null,
        }
    }

    fn unary(self, unary: Unary) -> Self {
        let apply = match unary {
            Unary::Negate => Decimal::negated,
            Unary::Abs => Decimal::abs,
        };
        match self {
            Self::Digits(decimal) => Self::Digits(apply(decimal)),
            Self::Approximate(decimal) => Self::Approximate(apply(decimal)),
            Self::Null | Self::Overflow => self,
        }
    }

    fn binary(self, binary: Binary, right: Self) -> Self {
        if binary == Binary::Coalesce {
            return if self == Self::Null { right } else { self };
        }
        let are_exact = matches!((&self, &right), (Self::Digits(_), Self::Digits(_)));
        let (left, right) = match (self, right) {
            (Self::Digits(left) | Self::Approximate(left), Self::Digits(right) | Self::Approximate(right)) => {
                (left, right)
            }
            (Self::Overflow, _) | (_, Self::Overflow) => return Self::Overflow,
            (Self::Null, _) | (_, Self::Null) => return Self::Null,
        };
        let (result, is_exact) = match binary {
            Binary::Add => (Some(left.plus(&right)), are_exact),
            Binary::Subtract => (Some(left.plus(&right.negated())), are_exact),
            Binary::Multiply => (Some(left.times(&right)), are_exact),
            Binary::Divide => (left.divided_by(&right), false),
            Binary::Coalesce => (Some(left), are_exact),
            Binary::Round => (Some(left.rounded(places(right.to_f64()) as i32)), true),
        };
        match result {
            None => Self::Null,
            Some(decimal) if decimal.is_too_long() => Self::Overflow,
            Some(decimal) if is_exact => Self::Digits(decimal),
            Some(decimal) => Self::Approximate(decimal),
        }
    }
}

fn places(asked: f64) -> f64 {
    asked.trunc().clamp(-MAX_PLACES, MAX_PLACES)
}
