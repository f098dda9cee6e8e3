//! Keeps the rows that match a filter, such as `having`.

use super::{ColumnName, Operator, Relation, Wanted, listed};
use crate::budget::Budget;
use crate::dsl::{self, Test};
use crate::error::Result;
use crate::frame::{Column, DataType, Scalar};
use crate::view::View;

pub(crate) struct Filter(pub dsl::Filter<ColumnName>);

impl Operator for Filter {
    fn describe(&self, view: &View) -> (&'static str, String) {
        let mut names = self.0.names();
        names.dedup();
        ("Filter", format!("on {}", listed(names.into_iter().copied(), view)))
    }

    fn cost(&self, inputs: &[Relation]) -> usize {
        inputs[0].len().saturating_mul(self.0.size())
    }

    fn apply(&self, mut inputs: Vec<Relation>, _view: &View, budget: &Budget) -> Result<Relation> {
        let rows = inputs.remove(0);
        let filter = self.0.try_map(&mut |&name, test| {
            let column = &**rows.column(name);
            Ok((column, in_type_of(column, test)))
        })?;
        let mut kept = Vec::new();
        for row in 0..rows.len() {
            budget.check()?;
            if filter.matches(&|column| column.get(row)) {
                kept.push(row);
            }
        }
        Ok(rows.take(&kept))
    }

    fn pass_down(&self, wanted: Wanted, _view: &View) -> Option<Wanted> {
        wanted.having.is_none().then(|| Wanted { having: Some(self.0.clone()), ..wanted })
    }
}

/// A column of `type: any` shows its type only now.
fn in_type_of(column: &Column, test: &Test) -> Test {
    let convert = |value: &Scalar| {
        let converted = match (column, value) {
            (Column::Text(_), _) => value.convert(DataType::String),
            (Column::Integer(_) | Column::Float(_) | Column::Decimal(_), Scalar::Text(_)) => value.number(),
            _ => None,
        };
        converted.unwrap_or_else(|| value.clone())
    };
    match test {
        Test::Compare(comparison, value) => Test::Compare(*comparison, convert(value)),
        Test::In(values) => Test::one_of(values.iter().map(convert).collect()),
        Test::Regex(_) => test.clone(),
    }
}
