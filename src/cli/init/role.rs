//! Guesses what a column is for, mostly from its name.

use super::table::{Class, Column, Table};
use crate::config::EngineKind;
use crate::frame::{DataType, Value};
use crate::view::is_reserved;

const SECRETS: &str = "password passwd pwd secret token salt";
/// These count only as a name's last word, as in `status_count`.
const AMOUNTS: &str = "count cnt num total sum bytes amount qty quantity";
const CODES: &str = "id uid key code status state type kind flag is has level version port zip no number category \
                     class rank year quarter month week weekday day hour minute";
const AVERAGES: &str = "avg mean average median p50 p75 p90 p95 p99 rate ratio pct percent share";
const LEVELS: &str = "price temp temperature latency duration speed delay score age lat lon lng latitude longitude";
const UNIQUES: &str = "uv dau mau uniq unique distinct users visitors";
/// Longer text is prose, not a label.
const LONGEST_LABEL: usize = 500;

pub(super) enum Role {
    Dimension {
        kind: DataType,
        guess: Option<&'static str>,
    },
    Metric(Metric),
    /// With the reason.
    LeftOut(String),
}

#[derive(Clone)]
pub(super) struct Metric {
    pub name: String,
    pub kind: DataType,
    pub merge: Option<&'static str>,
    pub sql: String,
    pub guess: Option<&'static str>,
    pub description: String,
}

impl Role {
    pub fn of(table: &Table, column: &Column) -> Self {
        let left_out = |why: &str| Self::LeftOut(why.to_owned());
        let any_text =
            |holds: fn(&str) -> bool| column.values().any(|it| matches!(it, Value::Text(text) if holds(text)));
        let is_amount = column.words().last().is_some_and(|last| AMOUNTS.split(' ').any(|word| word == last));
        let key_length = table.columns.iter().filter(|column| column.is_in_primary_key).count();
        let names_a_row = column.name.eq_ignore_ascii_case("id") || column.is_in_primary_key && key_length == 1;
        match column.class {
            _ if is_reserved(&column.name) || column.name.contains(char::is_control) => {
                left_out("a view cannot use this name")
            }
            Class::Other => Self::LeftOut(format!("its type is {:?}", column.declared)),
            Class::Instant | Class::Datetime | Class::Date => left_out("another time"),
            _ if names_a_row => left_out("it names one row"),
            Class::Text if column.is_called(SECRETS) => left_out("it may be a secret"),
            Class::Text if any_text(|text| text.contains('\u{fffd}')) => left_out("it holds bytes, not text"),
            Class::Text if any_text(|text| text.len() > LONGEST_LABEL) => left_out("it holds long text"),
            Class::Text | Class::Boolean => Self::Dimension { kind: DataType::String, guess: None },
            Class::Integer if column.is_in_primary_key || column.is_partition => {
                Self::Dimension { kind: DataType::Integer, guess: None }
            }
            Class::Integer if column.is_called(CODES) && !is_amount || column.declared == "tinyint(1)" => {
                Self::Dimension { kind: DataType::Integer, guess: Some("a code, not an amount") }
            }
            Class::Integer | Class::Float => Self::Metric(Metric::of(table, column, is_amount)),
        }
    }
}

impl Metric {
    pub fn rows() -> Self {
        let (name, sql, description) = ("rows".to_owned(), "count(*)".to_owned(), "The number of rows".to_owned());
        Self { name, kind: DataType::Integer, merge: Some("sum"), sql, guess: None, description }
    }

    fn of(table: &Table, column: &Column, is_amount: bool) -> Self {
        let (name, sql, description) = (column.name.clone(), table.quoted(column), column.comment.clone());
        let kind = if column.class == Class::Integer { DataType::Integer } else { DataType::Float };
        let merged = |function: &'static str, guess| {
            let (name, description) = (name.clone(), description.clone());
            Self { name, kind, merge: Some(function), sql: format!("{function}({sql})"), guess, description }
        };
        let averaged = |name, guess| {
            // The others round the average of integers or of decimals.
            let is_exact = matches!(table.engine, EngineKind::Clickhouse | EngineKind::Sqlite);
            let sql = format!("avg({sql}{})", if is_exact { "" } else { " * 1e0" });
            Self { name, kind: DataType::Float, merge: None, sql, guess: Some(guess), description: description.clone() }
        };
        let is_declared =
            |function: &&str| column.declared.starts_with(&format!("SimpleAggregateFunction({function},"));
        match ["sum", "min", "max"].into_iter().find(is_declared) {
            Some(function) => merged(function, None),
            None if column.is_called("max maximum peak") => merged("max", Some("the highest counts")),
            None if column.is_called("min minimum") => merged("min", Some("the lowest counts")),
            None if column.is_called(AVERAGES) && !is_amount => {
                averaged(name.clone(), "an average of averages, which is wrong unless rows weigh the same")
            }
            None if column.is_called(LEVELS) && !is_amount => {
                averaged(format!("{name}_avg"), "a level, so it is averaged")
            }
            None if column.is_called(UNIQUES) => merged("sum", Some("it adds up, which a distinct count does not")),
            None => merged("sum", Some("it adds up")),
        }
    }
}
