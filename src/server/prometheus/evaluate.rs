//! Arithmetic and comparisons between series, by PromQL's rules. No I/O.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;

use super::expression::{Operator, Term};
use crate::budget::Budget;
use crate::error::Result;
use crate::view::MetricId;

/// A time, and the value of the bucket that ends then.
pub(super) type Sample = (i64, f64);

/// Samples in order of time, by the metric, where a series still has its name, and the values of its labels.
pub(super) type Vector = BTreeMap<(Option<MetricId>, Vec<String>), Vec<Sample>>;

/// About what a series takes beside its samples, until it has been written.
pub(super) fn series_bytes(labels: &[String]) -> usize {
    const FOR_A_SERIES: usize = 256;
    const FOR_A_LABEL: usize = 96;
    FOR_A_SERIES + labels.iter().map(|value| FOR_A_LABEL + value.len()).sum::<usize>()
}

pub(super) fn count_samples(vector: &Vector) -> usize {
    vector.values().map(Vec::len).sum()
}

/// The value of a term.
pub(super) enum Operand {
    Scalar(f64),
    Vector(Vector),
}

impl Term {
    /// `selected` has the series of each selector, and gives them up.
    pub fn evaluate(&self, selected: &mut [Vector], budget: &Budget) -> Result<Operand> {
        Ok(match self {
            Self::Number(number) => Operand::Scalar(*number),
            Self::Selector(index) => Operand::Vector(std::mem::take(&mut selected[*index])),
            Self::Binary(left, operator, right) => {
                let left = left.evaluate(selected, budget)?;
                let right = right.evaluate(selected, budget)?;
                budget.check()?;
                operator.combine(left, right)
            }
        })
    }

    /// How many terms it is made of, itself included.
    pub fn size(&self) -> usize {
        match self {
            Self::Binary(left, _, right) => 1 + left.size() + right.size(),
            _ => 1,
        }
    }
}

impl Operator {
    fn combine(self, left: Operand, right: Operand) -> Operand {
        use Operand::{Scalar, Vector};
        match (left, right) {
            // The parser lets two scalars be compared only with `bool`.
            (Scalar(a), Scalar(b)) => Scalar(self.apply(a, b, a).unwrap_or(f64::NAN)),
            (Vector(left), Scalar(b)) => self.map(left, |_, (_, a)| self.apply(a, b, a)),
            (Scalar(a), Vector(right)) => self.map(right, |_, (_, b)| self.apply(a, b, b)),
            (Vector(left), Vector(right)) => {
                let right: BTreeMap<_, _> = right.into_iter().map(|((_, labels), samples)| (labels, samples)).collect();
                self.map(left, |labels, (time, a)| {
                    let samples = right.get(labels)?;
                    let index = samples.binary_search_by_key(&time, |sample| sample.0).ok()?;
                    self.apply(a, samples[index].1, a)
                })
            }
        }
    }

    /// `kept` is what a filter lets through.
    fn apply(self, a: f64, b: f64, kept: f64) -> Option<f64> {
        match self {
            Self::Arithmetic(compute) => Some(compute(a, b)),
            Self::Filter(holds) => holds(&a, &b).then_some(kept),
            Self::Test(holds) => Some(holds(&a, &b).into()),
        }
    }

    fn map(self, vector: Vector, value_of: impl Fn(&[String], Sample) -> Option<f64>) -> Operand {
        let series = vector.into_iter().filter_map(|((metric, labels), mut samples)| {
            samples.retain_mut(|sample| value_of(&labels, *sample).map(|value| sample.1 = value).is_some());
            let metric = metric.filter(|_| matches!(self, Self::Filter(_)));
            (!samples.is_empty()).then_some(((metric, labels), samples))
        });
        Operand::Vector(series.collect())
    }
}

/// A value as Prometheus writes it.
#[derive(JsonSchema)]
#[schemars(inline, with = "String")]
pub(in crate::server) struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            f64::INFINITY => f.write_str("+Inf"),
            f64::NEG_INFINITY => f.write_str("-Inf"),
            number => number.fmt(f),
        }
    }
}

impl serde::Serialize for Number {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
