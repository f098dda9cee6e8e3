//! The values that a view lists for a dimension, with no table read.

use super::{ColumnName, Operator, Plan, Relation};
use crate::budget::Budget;
use crate::error::Result;
use crate::frame::{Column, Frame, Join, Scalar};
use crate::view::{DimensionId, View};

pub(crate) struct List(pub DimensionId);

impl Operator for List {
    fn describe(&self, view: &View) -> (&'static str, String) {
        ("List", format!("the view's values of {}", view[self.0].name))
    }

    fn columns(&self, _inputs: &[Plan]) -> Vec<ColumnName> {
        vec![ColumnName::Group(self.0)]
    }

    fn apply(&self, _inputs: Vec<Relation>, view: &View, _budget: &Budget) -> Result<Relation> {
        let listed: Column = view[self.0].values.iter().flatten().map(Scalar::as_value).collect();
        let distinct = Join::new([&Frame::new([listed])], 1).into_keys();
        Ok(Relation::new(self.columns(&[]), distinct))
    }
}
