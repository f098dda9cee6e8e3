//! How each engine spells what a statement needs.

mod clickhouse;
mod hive;
mod mysql;
mod sqlite;
mod trino;

use super::predicate::Predicate;
use crate::config::EngineKind;
use crate::dsl::Pattern;
use crate::engine::Features;
use crate::error::Result;
use crate::frame::Scalar;
use crate::time::civil;
use crate::view::TimeKind;

/// No method has a default, so that a new dialect inherits no guess.
///
/// Each takes and returns SQL that can stand as an operand.
pub(crate) trait Dialect: Sync {
    fn features(&self) -> &'static Features;

    fn name(&self, name: &str) -> String;

    /// A literal. This is the only way by which a caller's text reaches SQL.
    fn text(&self, text: &str) -> String;

    /// Any value as text that compares, groups and sorts by code point.
    fn exact_text(&self, sql: &str) -> String;

    /// Any number as the double that the driver would read for it, even if it is stored in 32 bits.
    fn exact_float(&self, sql: &str) -> String;

    /// Any number as one that compares, groups and sorts by all its digits.
    fn exact_decimal(&self, sql: &str) -> String;

    /// A literal for plain `digits`, to compare with an [`exact_decimal`](Self::exact_decimal).
    fn decimal(&self, digits: &str) -> String;

    /// A boolean, a number or a word such as `true`, as what equals `true` or `false`. Any number but 0 is true.
    fn exact_boolean(&self, sql: &str) -> String;

    /// Whether a column's own collation may call different texts equal.
    fn folds_text(&self) -> bool;

    /// Whether [`exact_text`](Self::exact_text) skips a column's index. A plain comparison is then put in front, to
    /// *narrow* the search.
    fn needs_narrowing(&self) -> bool;

    /// Another literal that narrowing must look for, where the engine would not take this text for a stored number.
    fn stored_as_number(&self, text: &Scalar) -> Option<String>;

    /// Whether an error says that a column cannot be compared with a narrowing literal.
    fn refuses_narrowing(&self, message: &str) -> bool;

    /// Whether `'200'` equals 200 in a numeric column.
    fn reads_text_as_number(&self) -> bool;

    /// `sql sign '200'`, for a column that may hold text or numbers. `number` is what the text says.
    fn compare_either(&self, sql: &str, sign: &str, text: &str, number: &str) -> String;

    fn matches(&self, text: &str, pattern: &Pattern) -> Result<String>;

    /// Whole seconds since 1970, with a clock reading counted as UTC. Text comes as `2020-03-16 08:00:00`.
    ///
    /// There may be a quicker way where the result is never negative.
    fn seconds(&self, sql: &str, kind: &TimeKind, may_be_negative: bool) -> String;

    /// Whole seconds since 1970 for a `clock` such as `2020-03-16 08:00:00`, and the `rest` of its text: perhaps a
    /// fraction, and then `Z`, `UTC`, `+08`, `+0800` or `+08:00`.
    fn seconds_with_offset(&self, clock: &str, rest: &str) -> String;

    /// Whether it has no type for times, so that an `instant` or a `datetime` is text like `2020-03-16 08:00:00`.
    fn keeps_times_as_text(&self) -> bool;

    /// Where a column of dates or times can hold zero dates, such as `0000-00-00` and `2020-03-00`: a test for the rest.
    fn is_real_date(&self, column: &str) -> Option<Predicate>;

    /// A literal that can share a `CASE` with any other 64-bit integer.
    fn integer(&self, integer: i64) -> String;

    /// A literal for a column of points in time.
    fn instant(&self, second: i64) -> String;

    /// A literal for a `column` of clock readings.
    fn datetime(&self, column: &str, reading: i64) -> String;

    fn date(&self, midnight: i64) -> String;

    /// Counts characters, from 1.
    fn substring(&self, sql: &str, position: usize, width: usize) -> String;

    fn concat(&self, pieces: &[String]) -> String;

    /// Null in place of NaN and infinity.
    fn finite(&self, sql: &str) -> String;

    fn nulls_last(&self, sql: &str, direction: &str) -> String;

    fn has_aliases_in_having(&self) -> bool;
}

pub(crate) fn dialect_of(engine: EngineKind) -> &'static dyn Dialect {
    match engine {
        EngineKind::Sqlite => &sqlite::Sqlite,
        EngineKind::Clickhouse => &clickhouse::ClickHouse,
        EngineKind::Mysql => &mysql::MySql,
        EngineKind::Trino | EngineKind::Presto => &trino::Trino,
        EngineKind::Hive => &hive::Hive,
    }
}

/// What comes before the offset, after a clock reading.
const BEFORE_OFFSET: &str = "'^[0-9.,: ]*'";
const TRUE_WORDS: &str = "('true', 't', 'yes', 'y', '1')";
const FALSE_WORDS: &str = "('false', 'f', 'no', 'n', '0')";

/// The branches of a `CASE` that read `text` as a boolean.
fn when_boolean_word(text: &str) -> String {
    format!("WHEN lower({text}) IN {TRUE_WORDS} THEN true WHEN lower({text}) IN {FALSE_WORDS} THEN false")
}

/// Between two of `mark`, which is doubled inside.
fn enclosed(mark: char, text: &str) -> String {
    format!("{mark}{}{mark}", text.replace(mark, &format!("{mark}{mark}")))
}

fn clock(seconds: i64) -> String {
    civil(seconds).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn day(seconds: i64) -> String {
    civil(seconds).strftime("%Y-%m-%d").to_string()
}
