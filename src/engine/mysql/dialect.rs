//! How MySQL spells what a statement needs.

use super::features::FEATURES;
use crate::dsl::Pattern;
use crate::engine::dialect::regex::{Flavour, spelt};
use crate::engine::dialect::{Dialect, Features, clock, day, enclosed, hex, when_boolean_word};
use crate::error::Result;
use crate::frame::{DataType, Scalar};
use crate::time::TimeKind;

pub(in crate::engine) struct MySql;

impl Dialect for MySql {
    fn features(&self) -> &'static Features {
        &FEATURES
    }

    fn name(&self, name: &str) -> String {
        enclosed('`', name)
    }

    /// What a backslash means depends on `sql_mode`, so none is ever written.
    fn text(&self, text: &str) -> String {
        if text.contains(['\\', '\0']) { format!("_utf8mb4 X'{}'", hex(text)) } else { enclosed('\'', text) }
    }

    /// `utf8mb4_bin` would ignore trailing spaces. The text of a `BIT(1)` would be a control character.
    fn exact_text(&self, sql: &str) -> String {
        let is_bit = format!("CHARSET({sql}) = 'binary' AND CAST({sql} AS BINARY) IN (X'00', X'01')");
        format!(
            "IF({is_bit}, CONVERT(ORD({sql}) USING utf8mb4), CONVERT({sql} USING utf8mb4)) COLLATE utf8mb4_0900_bin"
        )
    }

    /// The text of a `FLOAT` has only six digits. Where those are too few, it gets the fewest that tell it apart.
    fn exact_float(&self, sql: &str) -> String {
        let shown = format!("CAST(CAST({sql} AS CHAR) AS DOUBLE)");
        let rounded = |digits: u8| format!("ROUND({sql}, {} - FLOOR(LOG10(ABS({sql}))))", digits - 1);
        let if_enough = |number: &String| format!("WHEN CAST({number} AS FLOAT) = {sql} THEN {number}");
        let tries = [shown.clone(), rounded(7), rounded(8)].each_ref().map(if_enough).join(" ");
        format!("CASE WHEN {shown} = {sql} THEN {shown} {tries} ELSE {} END", rounded(9))
    }

    fn exact_decimal(&self, sql: &str) -> String {
        sql.to_owned()
    }

    fn decimal(&self, digits: &str) -> String {
        digits.to_owned()
    }

    /// Numbers and bits have no character set.
    fn exact_boolean(&self, sql: &str) -> String {
        let text = format!("CONVERT({sql} USING utf8mb4)");
        format!("CASE WHEN CHARSET({sql}) = 'binary' THEN {sql} <> 0 {} END", when_boolean_word(&text))
    }

    fn folds_text(&self) -> bool {
        true
    }

    fn needs_narrowing(&self) -> bool {
        true
    }

    /// A `FLOAT` that shows 0.1 does not equal `'0.1'`, and the index of a `BIT(1)` does not find `'1'`.
    fn stored_as_number(&self, text: &Scalar) -> Option<String> {
        if let Scalar::Text(bit) = text
            && matches!(bit.as_str(), "0" | "1")
        {
            return Some(bit.clone());
        }
        let float = text.convert(DataType::Float)?.as_value().as_f64()?;
        (float.fract() != 0.0).then(|| format!("CAST({float:e} AS FLOAT)"))
    }

    /// As when a `latin1` column meets Chinese, or a `DATE` column meets a word.
    fn refuses_narrowing(&self, message: &str) -> bool {
        ["Illegal mix of collations", "Conversion from collation", "Incorrect DATE"]
            .iter()
            .any(|it| message.contains(it))
    }

    fn reads_text_as_number(&self) -> bool {
        true
    }

    fn compare_either(&self, sql: &str, sign: &str, text: &str, _number: &str) -> String {
        format!("{sql} {sign} {text}")
    }

    fn matches(&self, text: &str, pattern: &Pattern) -> Result<String> {
        Ok(format!("REGEXP_LIKE({text}, {}, 'c')", self.text(&spelt(pattern, Flavour::Backtracking)?)))
    }

    /// The driver sets the session's zone to UTC, which needs no zone tables.
    fn seconds(&self, sql: &str, kind: &TimeKind, _may_be_negative: bool) -> String {
        match kind {
            TimeKind::EpochSeconds => format!("CAST(FLOOR({sql}) AS SIGNED)"),
            TimeKind::EpochMillis => format!("CAST(FLOOR({sql} * 0.001) AS SIGNED)"),
            _ => format!("(TO_SECONDS({sql}) - 62167219200)"),
        }
    }

    /// `+01:30` becomes the number 13000, which is read as a time of day.
    fn seconds_with_offset(&self, clock: &str, rest: &str) -> String {
        let signed = format!("REGEXP_SUBSTR(CONVERT({rest} USING utf8mb4), '[-+].*')");
        let offset = format!("TIME_TO_SEC(CAST(RPAD(REPLACE({signed}, ':', ''), 7, '0') AS SIGNED))");
        format!("({} - coalesce({offset}, 0))", self.seconds(clock, &TimeKind::Datetime, true))
    }

    fn keeps_times_as_text(&self) -> bool {
        false
    }

    /// The second test is rarely reached. It keeps the values of a column that holds no dates at all.
    fn is_real_date(&self, column: &str) -> Option<String> {
        Some(format!("(TO_DAYS({column}) IS NOT NULL OR {column} NOT LIKE '%-00%')"))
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
        format!("SUBSTRING({sql}, {position}, {width})")
    }

    fn concat(&self, pieces: &[String]) -> String {
        format!("CONCAT({})", pieces.join(", "))
    }

    /// It has neither.
    fn finite(&self, sql: &str) -> String {
        sql.to_owned()
    }

    fn nulls_last(&self, sql: &str, direction: &str) -> String {
        format!("{sql} IS NULL, {sql} {direction}")
    }

    fn has_aliases_in_having(&self) -> bool {
        true
    }
}
