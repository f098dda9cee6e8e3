//! Whether a column holds times, and how it spells them.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use regex::Regex;

use super::table::{Class, Column, Table};
use crate::frame::Value;
use crate::time::{ClockFormat, Moment, Unit, Zone, reading_of};

/// From 1990 to 2100: a number outside is not taken for a time.
const LIKELY: std::ops::Range<i64> = 631_152_000..4_102_444_800;

pub(super) struct Spelling {
    /// The keys of a view's `time`.
    pub column: String,
    pub kind: &'static str,
    pub format: Option<String>,
    /// The zone that its first text names.
    pub zone: Option<Zone>,
    /// Each text ends in an offset, and is read by it.
    pub has_offsets: bool,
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
            Some(Self { column: name.clone(), kind, format: None, zone: None, has_offsets: false, resolution, seconds })
        };
        match column.class {
            Class::Instant => typed("instant", Unit::Second),
            Class::Datetime => typed("datetime", Unit::Second),
            Class::Date => typed("date", Unit::Day),
            Class::Text => Self::of_text(table, column, name),
            Class::Integer | Class::Float | Class::Decimal if is_named_as_time(column) => {
                let text = match table.catalog().compares_numbers_with_text {
                    true => name.clone(),
                    false => table.dialect.exact_text(&table.quoted(column)),
                };
                Self::of_text(table, column, text).or_else(|| Self::of_epoch(table, column, name))
            }
            _ => None,
        }
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.kind, "datetime" | "date" | "string") && !self.has_offsets
    }

    fn of_text(table: &Table, column: &Column, sql: String) -> Option<Self> {
        let is_no_time = |text: &String| text.is_empty() || text.starts_with("0000-00-00");
        let texts: Vec<Option<String>> =
            column.sample.iter().map(|value| Some(value.to_string()).filter(|text| !is_no_time(text))).collect();
        let first_text = texts.iter().flatten().next()?;
        if first_text.bytes().all(|byte| byte.is_ascii_digit()) && !is_named_as_time(column) {
            return None;
        }
        let first = Shape::of(first_text)?;
        let clock_format = first.format.parse::<ClockFormat>().ok()?;
        let takes_offsets = clock_format.offset_position().is_some();
        let is_alike = |other: &Shape| match other.offset {
            Some(_) if takes_offsets => other.format.replace('T', " ") == first.format.replace('T', " "),
            _ => other.format == first.format && (takes_offsets || other.offset == first.offset),
        };
        let shape = |text: &Option<String>| match text {
            Some(text) => Shape::of(text).filter(is_alike).map(Some),
            None => Some(None),
        };
        let shapes: Vec<Option<Shape>> = texts.iter().map(shape).collect::<Option<_>>()?;
        let all_have_offsets = shapes.iter().flatten().all(|shape| shape.offset.is_some());
        let has_offsets = takes_offsets && all_have_offsets;
        let second = |shape: &Shape| shape.reading - shape.offset.filter(|_| has_offsets).unwrap_or(0);
        let seconds = shapes.iter().map(|shape| shape.as_ref().map(second)).collect();
        let zone = first.offset.filter(|_| all_have_offsets).and_then(zone_at);
        let is_engines_own =
            table.dialect.keeps_times_as_text() && clock_format == ClockFormat::sql() && zone.is_none();
        let (kind, format) = if is_engines_own { ("datetime", None) } else { ("string", Some(first.format)) };
        Some(Self { column: sql, kind, format, zone, has_offsets, resolution: clock_format.resolution(), seconds })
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
        Some(Self {
            column: sql,
            kind,
            format: None,
            zone: None,
            has_offsets: false,
            resolution: Unit::Second,
            seconds,
        })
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

/// The zone that is always this many seconds ahead of UTC.
pub(super) fn zone_at(offset: i64) -> Option<Zone> {
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
    if offset == 0 {
        Some(Zone::default())
    } else {
        format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60).parse().ok()
    }
}

/// One written time.
struct Shape {
    /// A fraction and an offset are no part of it: text that goes on after a literal still sorts after it.
    format: String,
    /// In seconds ahead of UTC.
    offset: Option<i64>,
    reading: i64,
}

impl Shape {
    fn of(text: &str) -> Option<Self> {
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
            let time = "(?:([日T /_-]{0,2})(##)(?:([:时時]?)(##)(?:([:分]?)(##)(?:[.]#+)?)?)?)?";
            let offset = "(?<offset>[Zz]|UTC|(?<sign>[-+])(?<hours>##)(?::?(?<minutes>##))?)?";
            let pattern = format!("^()(####)([-/.年]?)(##)(?:([-/.月]?)(##){time})?([月日时時分秒]?) ?{offset}$");
            Regex::new(&pattern.replace('#', "[0-9]")).expect("the pattern is valid")
        });
        let parts = SHAPE.captures(text)?;
        let (mut format, mut numbers) = (String::new(), [0, 1, 1, 0, 0, 0]);
        for (index, code) in ["%Y", "%m", "%d", "%H", "%M", "%S"].into_iter().enumerate() {
            let Some(digits) = parts.get(2 * index + 2) else { break };
            format.extend([&parts[2 * index + 1], code]);
            numbers[index] = digits.as_str().parse::<i16>().ok()?;
        }
        let [month, day, hour, minute, second] = std::array::from_fn(|index| numbers[index + 1] as i8);
        let civil = DateTime::new(numbers[0], month, day, hour, minute, second, 0).ok();
        let reading = reading_of(civil.filter(|civil| (1900..2200).contains(&civil.year()))?);
        let number = |name| parts.name(name).and_then(|digits| digits.as_str().parse::<i64>().ok()).unwrap_or(0);
        let sign = if parts.name("sign").is_some_and(|sign| sign.as_str() == "-") { -1 } else { 1 };
        let offset = parts.name("offset").map(|_| sign * (number("hours") * 3_600 + number("minutes") * 60));
        Some(Self { format: format + &parts[13], offset, reading })
    }
}
