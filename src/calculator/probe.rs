//! Asks a table about the time of its rows.

use super::SqlCalculator;
use super::predicate::Predicate;
use super::time_sql::TimeSql;
use crate::engine::Statement;
use crate::error::{Code, Error, Result};
use crate::frame::Value;
use crate::time::Span;
use crate::view::{ALIAS_PREFIX, Table};

#[derive(Clone, Copy)]
pub(crate) enum Which {
    Oldest,
    Newest,
    /// The one that costs least to find.
    Any,
}

impl SqlCalculator {
    /// The time of one of the table's rows in `span`, if it has any. `statement` lacks only its SQL.
    pub async fn row_time(&self, table: &Table, span: Span, which: Which, statement: Statement) -> Result<Option<i64>> {
        let time = table.place.as_ref().and_then(|place| place.time.as_ref());
        let (Some(time), Some(from)) = (time, &table.from) else { return Ok(None) };
        let time = TimeSql::new(self.dialect(), time);
        let mut tests = time.within(span);
        tests.push(Predicate::compare(&time.column, "IS NOT", "NULL"));
        let (seconds, column, tests) = (time.seconds(span), &time.column, Predicate::all(tests));
        let order = match which {
            Which::Oldest => format!(" ORDER BY {ALIAS_PREFIX}c"),
            Which::Newest => format!(" ORDER BY {ALIAS_PREFIX}c DESC"),
            Which::Any => String::new(),
        };
        let columns = format!("{seconds} AS {ALIAS_PREFIX}t, {column} AS {ALIAS_PREFIX}c");
        let sql = format!("SELECT {columns} FROM {from} WHERE {tests}{order} LIMIT 1");
        let batch = self.source.fetch(Statement { sql, ..statement }).await?;
        let Some(value) = batch.columns.first().and_then(|column| column.iter().next()) else { return Ok(None) };
        let unreadable = || {
            let stored = batch.columns.last().map_or(Value::Null, |column| column.get(0));
            let detail = format!("table {}: a row's time is not what the view's `time` says", table.name);
            Error::new(Code::EngineError, detail).quoting(stored)
        };
        value.as_i64().map(|value| Some(time.instant_of(value))).ok_or_else(unreadable)
    }
}
