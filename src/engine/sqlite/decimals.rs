//! Exact numbers for SQLite, which has none: it keeps a decimal as an integer, a float or text.

use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, Error, Result};

use crate::frame::{Decimal, Value};

/// `decimal(x)` gives a number's digits, which the collation `decimal` compares. `decimal_sum(x)` adds exactly.
pub(super) fn register(connection: &Connection) -> Result<()> {
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function("decimal", 1, pure, |call| Ok(argument(call)?.map(|it| it.to_string())))?;
    connection.create_collation("decimal", |a, b| Decimal::parse(a).cmp(&Decimal::parse(b)))?;
    connection.create_window_function("decimal_sum", 1, pure, Sum)
}

/// `None` is null.
fn argument(call: &Context<'_>) -> Result<Option<Decimal>> {
    let decimal = match call.get_raw(0) {
        ValueRef::Null => return Ok(None),
        ValueRef::Integer(integer) => Decimal::of(Value::Integer(integer)),
        ValueRef::Real(float) => Decimal::intended_by(float),
        ValueRef::Text(text) => str::from_utf8(text).ok().and_then(|text| Decimal::parse(text.trim())),
        ValueRef::Blob(_) => None,
    };
    decimal.map(Some).ok_or_else(|| Error::UserFunctionError("a value of a decimal is not a number".into()))
}

struct Sum;

/// The sum so far, and how many values are in it.
#[derive(Clone, Default)]
struct Total {
    sum: Decimal,
    count: usize,
}

impl Total {
    /// A number wherever one holds it, so that the statement can go on to compare it.
    fn cell(&self) -> Cell {
        match (self.count, self.sum.to_i64()) {
            (0, _) => Cell::Null,
            (_, Some(integer)) if self.sum.is_whole() => Cell::Integer(integer),
            _ if Decimal::intended_by(self.sum.to_f64()).as_ref() == Some(&self.sum) => Cell::Real(self.sum.to_f64()),
            _ => Cell::Text(self.sum.to_string()),
        }
    }
}

impl Aggregate<Total, Cell> for Sum {
    fn init(&self, _call: &mut Context<'_>) -> Result<Total> {
        Ok(Total::default())
    }

    fn step(&self, call: &mut Context<'_>, total: &mut Total) -> Result<()> {
        if let Some(value) = argument(call)? {
            *total = Total { sum: total.sum.plus(&value), count: total.count + 1 };
        }
        Ok(())
    }

    fn finalize(&self, _call: &mut Context<'_>, total: Option<Total>) -> Result<Cell> {
        Ok(total.unwrap_or_default().cell())
    }
}

impl WindowAggregate<Total, Cell> for Sum {
    fn value(&self, total: Option<&mut Total>) -> Result<Cell> {
        Ok(total.map_or(Cell::Null, |total| total.cell()))
    }

    fn inverse(&self, call: &mut Context<'_>, total: &mut Total) -> Result<()> {
        if let Some(value) = argument(call)? {
            *total = Total { sum: total.sum.plus(&value.negated()), count: total.count - 1 };
        }
        Ok(())
    }
}
