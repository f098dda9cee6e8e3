//! How Hive spells what a statement needs.

use super::features::FEATURES;
use crate::dsl::Pattern;
use crate::engine::dialect::regex::{Flavour, spelt};
use crate::engine::dialect::{BEFORE_OFFSET, Dialect, Features, clock, day, enclosed, when_boolean_word};
use crate::error::Result;
use crate::frame::Scalar;
use crate::time::TimeKind;

pub(in crate::engine) struct Hive;

impl Dialect for Hive {
    fn features(&self) -> &'static Features {
        &FEATURES
    }

    fn name(&self, name: &str) -> String {
        enclosed('`', name)
    }

    /// Hive expands `${…}` even inside a literal, and later versions drop lines of one that look like comments. A
    /// statement is also copied into its job's XML, which cannot hold every character.
    fn text(&self, text: &str) -> String {
        let mut literal = String::from("'");
        for letter in text.chars() {
            match letter {
                '\\' | '\'' => literal.extend(['\\', letter]),
                '$' | ..' ' | '\u{fffe}' | '\u{ffff}' => literal.push_str(&format!(r"\u{:04x}", u32::from(letter))),
                _ => literal.push(letter),
            }
        }
        literal + "'"
    }

    fn exact_text(&self, sql: &str) -> String {
        format!("CAST({sql} AS STRING)")
    }

    fn exact_float(&self, sql: &str) -> String {
        format!("CAST(CAST({sql} AS STRING) AS DOUBLE)")
    }

    fn exact_decimal(&self, sql: &str) -> String {
        sql.to_owned()
    }

    fn decimal(&self, digits: &str) -> String {
        format!("{digits}BD")
    }

    /// A cast would take almost any word for true.
    fn exact_boolean(&self, sql: &str) -> String {
        format!("CASE {} ELSE CAST({sql} AS DOUBLE) <> 0 END", when_boolean_word(&self.exact_text(sql)))
    }

    fn folds_text(&self) -> bool {
        false
    }

    fn needs_narrowing(&self) -> bool {
        false
    }

    fn stored_as_number(&self, _text: &Scalar) -> Option<String> {
        None
    }

    fn refuses_narrowing(&self, _message: &str) -> bool {
        false
    }

    fn reads_text_as_number(&self) -> bool {
        true
    }

    fn compare_either(&self, sql: &str, sign: &str, text: &str, _number: &str) -> String {
        format!("{sql} {sign} {text}")
    }

    fn matches(&self, text: &str, pattern: &Pattern) -> Result<String> {
        Ok(format!("({text} RLIKE {})", self.text(&spelt(pattern, Flavour::Backtracking)?)))
    }

    /// Any other way to a timestamp's seconds goes through the server's zone.
    fn seconds(&self, sql: &str, kind: &TimeKind, _may_be_negative: bool) -> String {
        let parsed = |text: &str| format!("unix_timestamp(concat({text}, ' +0000'), 'yyyy-MM-dd HH:mm:ss Z')");
        match kind {
            TimeKind::EpochSeconds => format!("floor({sql})"),
            TimeKind::EpochMillis => format!("floor({sql} / 1000)"),
            TimeKind::Instant | TimeKind::Datetime => parsed(&format!("substr(CAST({sql} AS STRING), 1, 19)")),
            TimeKind::Date => format!("(datediff({sql}, '1970-01-01') * 86400L)"),
            TimeKind::Text(_) => parsed(sql),
        }
    }

    /// Each way to write an offset becomes `+0800`.
    fn seconds_with_offset(&self, clock: &str, rest: &str) -> String {
        let offset = format!("translate(upper(regexp_replace({rest}, {BEFORE_OFFSET}, '')), 'ZUTC:', '++')");
        format!("unix_timestamp(concat({clock}, rpad({offset}, 5, '0')), 'yyyy-MM-dd HH:mm:ssZ')")
    }

    fn keeps_times_as_text(&self) -> bool {
        false
    }

    fn is_real_date(&self, _column: &str) -> Option<String> {
        None
    }

    fn instant(&self, second: i64) -> String {
        format!("TIMESTAMP '{}'", clock(second))
    }

    fn datetime(&self, _column: &str, reading: i64) -> String {
        self.instant(reading)
    }

    fn date(&self, midnight: i64) -> String {
        format!("DATE '{}'", day(midnight))
    }

    fn substring(&self, sql: &str, position: usize, width: usize) -> String {
        format!("substr({sql}, {position}, {width})")
    }

    fn finite(&self, sql: &str) -> String {
        format!("if(abs({sql}) < CAST('Infinity' AS DOUBLE), {sql}, NULL)")
    }

    /// Only the alias of a bare aggregate is found.
    fn has_aliases_in_having(&self) -> bool {
        false
    }
}
