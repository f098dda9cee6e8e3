//! Evaluates formulas over columns.

use std::collections::HashMap;
use std::sync::Arc;

use crate::frame::Column;
use crate::view::{MetricId, View};

/// A metric's column, given one for each of its bases, in their order.
pub(crate) fn compute(view: &View, metric: MetricId, bases: &[Arc<Column>]) -> Arc<Column> {
    if view[metric].formula.is_none() {
        return bases[0].clone();
    }
    let floats = |column: &Arc<Column>| column.iter().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect();
    let mut known = view[metric].bases.iter().copied().zip(bases.iter().map(floats)).collect();
    let values = evaluate(view, metric, bases[0].len(), &mut known);
    Arc::new(Column::Float(values.into_iter().map(|value| value.is_finite().then_some(value)).collect()))
}

/// Each formula is computed once, however many others use it.
fn evaluate(view: &View, metric: MetricId, rows: usize, known: &mut HashMap<MetricId, Vec<f64>>) -> Vec<f64> {
    if let Some(formula) = view[metric].formula.as_ref().filter(|_| !known.contains_key(&metric)) {
        let values = formula.evaluate(rows, |&part| evaluate(view, part, rows, known));
        known.insert(metric, values);
    }
    known[&metric].clone()
}
