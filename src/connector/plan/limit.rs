//! `offset` and `limit`

use super::{Operator, Relation, Wanted};
use crate::budget::Budget;
use crate::error::Result;
use crate::view::View;

pub(crate) struct Limit {
    pub offset: usize,
    pub count: Option<usize>,
}

impl Operator for Limit {
    fn describe(&self, _view: &View) -> (&'static str, String) {
        let count = self.count.map_or_else(|| "all".to_owned(), |count| count.to_string());
        ("Limit", if self.offset == 0 { count } else { format!("{count} after {}", self.offset) })
    }

    fn apply(&self, mut inputs: Vec<Relation>, _view: &View, _budget: &Budget) -> Result<Relation> {
        let rows = inputs.remove(0);
        let kept: Vec<usize> = (self.offset..rows.len()).take(self.count.unwrap_or(usize::MAX)).collect();
        Ok(rows.take(&kept))
    }

    /// What is wanted above it applies after it, so that says nothing about its input.
    fn pass_down(&self, _wanted: Wanted, _view: &View) -> Option<Wanted> {
        Some(Wanted { limit: self.count.map(|count| count.saturating_add(self.offset)), ..Wanted::default() })
    }
}
