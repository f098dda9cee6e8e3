//! Whether a column holds times, and how it spells them.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use regex::Regex;

use super::table::{Class, Column, Table};
use crate::calculator::dialect_of;
use crate::config::EngineKind;
use crate::frame::Value;
use crate::time::{ClockFormat, Moment, Unit, Zone, reading_of};

/// From 1990 to 2100: a number outside is not taken for a time.
const LIKELY: std::ops::Range<i64> = 631_152_000..4_102_444_800;

pub(super) struct Spelling {
    /// The keys of a view's `time`.
    pub column: String,
    pub kind: &'static str,
    pub format: Option<String>,
    /// The zone that its text names.
    pub zone: Option<Zone>,
    pub resolution: Unit,
    /// For each row of the sample, an instant or a clock reading.
    pub seconds: Vec<Option<i64>>,
}

impl Spelling {
    pub fn of(table: &Table, column: &Column) -> Option<Self> {
        // A view takes a name with any of these for SQL.
        let name = if column.name.contains(['.', '(', '`', '"']) { table.quoted(column) } else { column.name.clone() };
        let typed = |kind, resolution| {
            let second = |value: Value<'_>| match value.to_string().parse() {
                Ok(Moment::Instant(second) | Moment::Reading(second) | Moment::Date(second)) => Some(second),
                _ => None,
            };
            let seconds = column.sample.iter().map(second).collect();
            Some(Self { column: name.clone(), kind, format: None, zone: None, resolution, seconds })
        };
        match column.class {
            Class::Instant => typed("instant", Unit::Second),
            Class::Datetime => typed("datetime", Unit::Second),
            Class::Date => typed("date", Unit::Day),
            Class::Text => Self::of_text(table, column, name),
            Class::Integer | Class::Float if is_named_as_time(column) => {
                // These compare no number with text.
                let is_strict = matches!(table.engine, EngineKind::Trino | EngineKind::Presto);
                let text =
                    if is_strict { dialect_of(table.engine).exact_text(&table.quoted(column)) } else { name.clone() };
                Self::of_text(table, column, text).or_else(|| Self::of_epoch(table, column, name))
            }
            _ => None,
        }
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.kind, "datetime" | "date" | "string")
    }

    fn of_text(table: &Table, column: &Column, sql: String) -> Option<Self> {
        let first = column.values().next()?.to_string();
        let (format, offset, _) = shape(&first)?;
        let reading = |value: Value<'_>| match value {
            Value::Null | Value::Text("") => Some(None),
            _ => shape(&value.to_string()).filter(|it| it.0 == format && it.1 == offset).map(|it| Some(it.2)),
        };
        let seconds = column.sample.iter().map(reading).collect::<Option<_>>()?;
        if first.bytes().all(|byte| byte.is_ascii_digit()) && !is_named_as_time(column) {
            return None;
        }
        let (resolution, zone) = (format.parse::<ClockFormat>().ok()?.resolution(), offset.parse().ok());
        let is_sqlites = table.engine == EngineKind::Sqlite && format == "%Y-%m-%d %H:%M:%S" && zone.is_none();
        let (kind, format) = if is_sqlites { ("datetime", None) } else { ("string", Some(format)) };
        Some(Self { column: sql, kind, format, zone, resolution, seconds })
    }

    fn of_epoch(table: &Table, column: &Column, name: String) -> Option<Self> {
        let in_units = |per_second: f64| {
            // Zero often stands for no time.
            let second = |value: Value<'_>| Some((value.as_f64().filter(|it| *it != 0.0)? / per_second).floor() as i64);
            let seconds: Vec<_> = column.sample.iter().map(second).collect();
            let known = || seconds.iter().flatten();
            (known().next().is_some() && known().all(|second| LIKELY.contains(second))).then_some((per_second, seconds))
        };
        let (per_second, seconds) = [1.0, 1e3, 1e6, 1e9].into_iter().find_map(in_units)?;
        let kind = if per_second == 1.0 { "epoch_seconds" } else { "epoch_millis" };
        let sql = if per_second <= 1e3 { name } else { format!("({} / {})", table.quoted(column), per_second / 1e3) };
        Some(Self { column: sql, kind, format: None, zone: None, resolution: Unit::Second, seconds })
    }
}

fn is_named_as_time(column: &Column) -> bool {
    let name = column.name.to_lowercase();
    column.is_partition
        || column.is_called("t ts dt ds pt at when bucket period created updated")
        || "time date day hour minute month epoch second milli stamp 日期 时间 時間"
            .split(' ')
            .any(|part| name.contains(part))
}

/// A written time's strftime format, the zone that it names, and its reading.
///
/// A fraction and a zone are no part of the format: text that goes on after a literal still sorts after it.
fn shape(text: &str) -> Option<(String, String, i64)> {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        let time = "(?:([日T /_-]{0,2})(##)(?:([:时時]?)(##)(?:([:分]?)(##)(?:[.]#+)?)?)?)?";
        let pattern = format!("^()(####)([-/.年]?)(##)(?:([-/.月]?)(##){time})?([月日时時分秒]?) ?(Z|UTC|[-+]##:##)?$");
        Regex::new(&pattern.replace('#', "[0-9]")).expect("the pattern is valid")
    });
    let parts = SHAPE.captures(text)?;
    let (mut format, mut numbers) = (String::new(), [0, 1, 1, 0, 0, 0]);
    for (place, code) in ["%Y", "%m", "%d", "%H", "%M", "%S"].into_iter().enumerate() {
        let Some(digits) = parts.get(2 * place + 2) else { break };
        format.extend([&parts[2 * place + 1], code]);
        numbers[place] = digits.as_str().parse::<i16>().ok()?;
    }
    let [month, day, hour, minute, second] = std::array::from_fn(|place| numbers[place + 1] as i8);
    let civil = DateTime::new(numbers[0], month, day, hour, minute, second, 0).ok();
    let reading = reading_of(civil.filter(|civil| (1900..2200).contains(&civil.year()))?);
    Some((format + &parts[13], parts.get(14).map_or("", |zone| zone.as_str()).to_owned(), reading))
}
