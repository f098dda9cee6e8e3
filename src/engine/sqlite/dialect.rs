//! How SQLite spells what a statement needs.

use super::features::FEATURES;
use crate::dsl::Pattern;
use crate::engine::dialect::{Dialect, Features, clock, day, enclosed, hex, number, when_boolean_word};
use crate::error::Result;
use crate::frame::Scalar;
use crate::time::TimeKind;

pub(in crate::engine) struct Sqlite;

impl Dialect for Sqlite {
    fn features(&self) -> &'static Features {
        &FEATURES
    }

    /// An unknown name in double quotes would be read as text.
    fn name(&self, name: &str) -> String {
        enclosed('`', name)
    }

    fn text(&self, text: &str) -> String {
        // A NUL would end the statement.
        if text.contains('\0') { format!("CAST(X'{}' AS TEXT)", hex(text)) } else { enclosed('\'', text) }
    }

    fn exact_text(&self, sql: &str) -> String {
        format!("CAST({sql} AS TEXT) COLLATE BINARY")
    }

    fn exact_float(&self, sql: &str) -> String {
        sql.to_owned()
    }

    /// The driver supplies the function and the collation.
    fn exact_decimal(&self, sql: &str) -> String {
        format!("decimal({sql}) COLLATE decimal")
    }

    fn decimal(&self, digits: &str) -> String {
        self.text(digits)
    }

    fn exact_boolean(&self, sql: &str) -> String {
        format!("CASE WHEN typeof({sql}) <> 'text' THEN {sql} <> 0 {} END", when_boolean_word(sql))
    }

    fn folds_text(&self) -> bool {
        true
    }

    fn needs_narrowing(&self) -> bool {
        true
    }

    /// An expression, or a column with no declared type, converts nothing.
    fn stored_as_number(&self, text: &Scalar) -> Option<String> {
        text.number().as_ref().map(number)
    }

    fn refuses_narrowing(&self, _message: &str) -> bool {
        false
    }

    fn reads_text_as_number(&self) -> bool {
        false
    }

    fn compare_either(&self, sql: &str, sign: &str, text: &str, number: &str) -> String {
        let as_text = self.exact_text(sql);
        format!("CASE typeof({sql}) WHEN 'text' THEN {as_text} {sign} {text} ELSE {sql} {sign} {number} END")
    }

    /// The driver runs it with the `regex` crate.
    fn matches(&self, text: &str, pattern: &Pattern) -> Result<String> {
        Ok(format!("regexp({}, {text})", self.text(pattern.as_str())))
    }

    fn seconds(&self, sql: &str, kind: &TimeKind, _may_be_negative: bool) -> String {
        match kind {
            TimeKind::EpochSeconds => format!("CAST({sql} AS INTEGER)"),
            TimeKind::EpochMillis => format!("((CAST({sql} AS INTEGER) - ({sql} % 1000 + 1000) % 1000) / 1000)"),
            _ => format!("unixepoch({sql})"),
        }
    }

    /// `unixepoch` reads only `+08:00`.
    fn seconds_with_offset(&self, clock: &str, rest: &str) -> String {
        let offset = format!("upper(ltrim({rest}, '0123456789.,: '))");
        let digits = format!("replace(replace(replace({offset}, 'UTC', '+'), 'Z', '+'), ':', '') || '0000'");
        format!("unixepoch({clock} || substr({digits}, 1, 3) || ':' || substr({digits}, 4, 2))")
    }

    fn keeps_times_as_text(&self) -> bool {
        true
    }

    fn is_real_date(&self, _column: &str) -> Option<String> {
        None
    }

    fn instant(&self, second: i64) -> String {
        self.text(&clock(second))
    }

    fn datetime(&self, _column: &str, reading: i64) -> String {
        self.text(&clock(reading))
    }

    fn date(&self, midnight: i64) -> String {
        self.text(&day(midnight))
    }

    fn substring(&self, sql: &str, position: usize, width: usize) -> String {
        format!("substr({sql}, {position}, {width})")
    }

    fn concat(&self, pieces: &[String]) -> String {
        format!("({})", pieces.join(" || "))
    }

    /// It has no NaN, and reads 9e999 as infinity.
    fn finite(&self, sql: &str) -> String {
        format!("nullif(nullif({sql}, 9e999), -9e999)")
    }

    fn has_aliases_in_having(&self) -> bool {
        true
    }
}
