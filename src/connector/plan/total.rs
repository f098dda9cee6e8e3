//! Merges all the rows of the inputs into one, so that totals come from the very reads that the rows do.

use super::{ColumnName, Operator, Plan, Relation, listed};
use crate::budget::Budget;
use crate::error::{Code, Error, Result};
use crate::frame::{Column, Merge};
use crate::view::View;

pub(crate) struct Total;

impl Operator for Total {
    fn describe(&self, _view: &View) -> (&'static str, String) {
        ("Total", "of all buckets and series".to_owned())
    }

    fn columns(&self, inputs: &[Plan]) -> Vec<ColumnName> {
        inputs[0].columns.iter().copied().filter(|name| !name.is_of_series()).collect()
    }

    fn apply(&self, inputs: Vec<Relation>, view: &View, _budget: &Budget) -> Result<Relation> {
        let rows = &inputs[0];
        let all = Vec::from_iter((rows.len() > 0).then_some(0..rows.len()));
        let mut total = Relation::default();
        total.set(ColumnName::Bucket, Column::Integer(vec![Some(0); all.len()]));
        for (name, column) in rows.columns().filter(|(name, _)| !name.is_key()) {
            let merged = match merge_of(name, view) {
                Some(merge) if rows.len() > 1 => column.merge_windows(&all, merge),
                _ => Some(column.take(all.iter().map(|rows| Some(rows.start)))),
            };
            let overflow = || Error::new(Code::EngineError, format!("the total of {} overflows", listed([name], view)));
            total.set(name, merged.ok_or_else(overflow)?);
        }
        Ok(total)
    }
}

/// How the values of a column of inputs combine.
pub(super) fn merge_of(name: ColumnName, view: &View) -> Option<Merge> {
    match name {
        ColumnName::Input(input) => view[input.metric].merge,
        _ => Some(Merge::Max),
    }
}
