//! A table's columns, and the first few of its rows.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::spelling::Spelling;
use super::versions;
use crate::calculator::dialect_of;
use crate::config::EngineKind;
use crate::connector::Context;
use crate::engine::{Batch, Source, Statement};
use crate::error::{Error, Result};
use crate::frame::{self, Value};

/// A bare `LIMIT` ends the read early on every engine, and needs no job on Hive.
pub(super) const SAMPLE_ROWS: usize = 1_000;
/// How many rows are read of the time column alone, where the first sample is too short.
pub(super) const LONG_SAMPLE_ROWS: usize = 100_000;

pub(super) struct Table {
    /// Without its database.
    pub name: String,
    /// Its whole name, as SQL.
    pub from: String,
    pub engine: EngineKind,
    pub columns: Vec<Column>,
}

#[derive(Clone, Default)]
pub(super) struct Column {
    pub name: String,
    /// Its type, in the engine's words.
    pub declared: String,
    pub class: Class,
    pub comment: String,
    pub is_in_primary_key: bool,
    pub is_partition: bool,
    /// The engine goes by it to drop a row's old versions.
    pub marks_versions: bool,
    pub sample: frame::Column,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Class {
    Instant,
    Datetime,
    Date,
    Integer,
    Float,
    Decimal,
    Boolean,
    Text,
    #[default]
    Other,
}

impl Table {
    pub async fn read(source: &Arc<Source>, typed: &str) -> Result<Self> {
        static PART: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"`([^`]+)`|"([^"]+)"|([^.]+)"#).expect("the pattern is valid"));
        let (engine, dialect) = (source.settings.engine, dialect_of(source.settings.engine));
        let parts: Vec<&str> = PART.captures_iter(typed.trim()).map(|part| part.extract::<1>().1[0]).collect();
        let name = parts.last().copied().unwrap_or_default().to_owned();
        let from = parts.iter().map(|part| dialect.name(part)).collect::<Vec<_>>().join(".");
        let describe = match engine {
            EngineKind::Sqlite => format!("SELECT name, type, pk FROM pragma_table_xinfo({})", dialect.text(&name)),
            EngineKind::Mysql => format!("SHOW FULL COLUMNS FROM {from}"),
            _ => format!("DESCRIBE {from}"),
        };
        let mut table = Self { name, from, engine, columns: described(&fetch(source, describe).await?, engine) };
        if table.columns.is_empty() {
            return Err(Error::invalid("there is no such table"));
        }
        if engine == EngineKind::Clickhouse {
            let marks = versions::columns(source, parts.iter().rev().nth(1).copied(), &table.name).await?;
            table.columns.iter_mut().for_each(|column| column.marks_versions = marks.contains(&column.name));
        }
        let is_read = |column: &Column| column.class != Class::Other || engine == EngineKind::Sqlite;
        let read: Vec<Column> = table.columns.iter().filter(|column| is_read(column)).cloned().collect();
        if !read.is_empty() {
            let sampled = table.sampled(source, read, SAMPLE_ROWS).await?;
            table.columns.iter_mut().filter(|column| is_read(column)).zip(sampled).for_each(|(old, new)| *old = new);
        }
        Ok(table)
    }

    /// These columns, with their values in the first rows.
    async fn sampled(&self, source: &Arc<Source>, mut columns: Vec<Column>, rows: usize) -> Result<Vec<Column>> {
        // Bytes that are not text would fail the whole statement.
        let readable = |column: &Column| match (self.engine, column.class, self.quoted(column)) {
            (EngineKind::Sqlite, _, name) => format!("CASE typeof({name}) WHEN 'blob' THEN '\u{fffd}' ELSE {name} END"),
            (EngineKind::Clickhouse, Class::Text, name) => format!("toValidUTF8(toString({name}))"),
            (.., name) => name,
        };
        let list = columns.iter().map(readable).collect::<Vec<_>>().join(", ");
        let batch = fetch(source, format!("SELECT {list} FROM {} LIMIT {rows}", self.from)).await?;
        for (column, sample) in columns.iter_mut().zip(batch.columns) {
            column.sample = sample;
            if self.engine == EngineKind::Sqlite {
                column.class = column.class_of_values();
            }
        }
        Ok(columns)
    }

    /// The times in the first [`LONG_SAMPLE_ROWS`] rows of a column. None, if they are not all spelt alike.
    pub async fn long_sample_of_times(&self, source: &Arc<Source>, column: &Column) -> Result<Vec<Option<i64>>> {
        let longer = self.sampled(source, vec![column.clone()], LONG_SAMPLE_ROWS).await?;
        Ok(Spelling::of(self, &longer[0]).map(|spelling| spelling.seconds).unwrap_or_default())
    }

    pub fn quoted(&self, column: &Column) -> String {
        dialect_of(self.engine).name(&column.name)
    }
}

/// A sample is as good with a row's old versions, and cheaper.
pub(super) async fn fetch(source: &Arc<Source>, sql: String) -> Result<Batch> {
    source.fetch(Statement { is_raw: true, ..Context::of_operator().statement(source, sql) }).await
}

fn described(batch: &Batch, engine: EngineKind) -> Vec<Column> {
    let (mut columns, mut lists_partitions) = (Vec::<Column>::new(), false);
    for row in 0..batch.len() {
        let text = |place: usize| batch.columns[place].get(row).to_string();
        let named = |name: &str| batch.names.iter().position(|it| it.eq_ignore_ascii_case(name)).map(text);
        // Hive pads its answer, and lists the partition keys again under a heading.
        let (name, declared) = (if engine == EngineKind::Hive { text(0).trim().to_owned() } else { text(0) }, text(1));
        if engine == EngineKind::Hive && (lists_partitions || name.is_empty() || name.starts_with('#')) {
            lists_partitions = true;
            columns.iter_mut().filter(|column| column.name == name).for_each(|column| column.is_partition = true);
            continue;
        }
        // ClickHouse stores nothing for it.
        if named("default_type").is_some_and(|kind| kind == "EPHEMERAL") {
            continue;
        }
        let comment = named("comment").filter(|comment| comment.trim() != "from deserializer").unwrap_or_default();
        columns.push(Column {
            name,
            class: Class::of(&declared, engine),
            declared: declared.trim().to_owned(),
            comment: comment.trim().to_owned(),
            is_in_primary_key: named("key").is_some_and(|key| key == "PRI") || named("pk").is_some_and(|it| it != "0"),
            is_partition: named("extra").is_some_and(|extra| extra == "partition key"),
            ..Column::default()
        });
    }
    columns
}

impl Class {
    pub fn of(declared: &str, engine: EngineKind) -> Self {
        static TYPE: LazyLock<Regex> = LazyLock::new(|| {
            let wrappers = r"(?:nullable\(|lowcardinality\(|simpleaggregatefunction\(\w+, *)*";
            Regex::new(&format!(r"^{wrappers}([a-z]*)[0-9]*(.*)")).expect("the pattern is valid")
        });
        let declared = declared.trim().to_lowercase();
        let [base, rest] = TYPE.captures(&declared).map_or(["", ""], |parts| parts.extract().1);
        match (base, engine) {
            ("datetime", EngineKind::Clickhouse) | ("timestamp", EngineKind::Mysql) => Self::Instant,
            ("timestamp", _) if rest.contains("with ") => Self::Instant,
            ("timestamp" | "datetime", _) => Self::Datetime,
            ("date", _) => Self::Date,
            ("int" | "uint" | "integer" | "tinyint" | "smallint" | "mediumint" | "bigint" | "year", _) => Self::Integer,
            ("decimal" | "numeric", _) if rest.replace(' ', "").contains(",0)") => Self::Integer,
            ("decimal" | "numeric" | "money", _) => Self::Decimal,
            ("float" | "double" | "real", _) => Self::Float,
            ("bit", _) if rest == "(1)" => Self::Boolean,
            ("bool" | "boolean", _) => Self::Boolean,
            ("string" | "fixedstring" | "char" | "varchar" | "enum" | "set" | "uuid" | "ipv" | "ipaddress", _) => {
                Self::Text
            }
            _ if base.ends_with("text") => Self::Text,
            _ => Self::Other,
        }
    }
}

impl Column {
    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        self.sample.iter().filter(|value| !matches!(value, Value::Null | Value::Text("")))
    }

    /// Whether its type is for integers that pass 64 bits.
    pub fn is_wide(&self) -> bool {
        static WIDE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)int(128|256)|(decimal|numeric)\((19|[2-9][0-9]),").expect("the pattern is valid")
        });
        WIDE.is_match(&self.declared)
    }

    /// The words of its name: `maxSpeed_5m` has max, speed and 5m.
    pub fn words(&self) -> Vec<String> {
        static WORD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\p{Lu}*[\p{Ll}\p{Lo}\p{N}]+|\p{Lu}+").expect("the pattern is valid"));
        WORD.find_iter(&self.name).map(|word| word.as_str().to_lowercase()).collect()
    }

    /// Whether its name has one of these words, which are separated by spaces.
    pub fn is_called(&self, words: &str) -> bool {
        self.words().iter().any(|word| words.split(' ').any(|it| it == word))
    }

    /// On SQLite, a column holds whatever it was given.
    fn class_of_values(&self) -> Class {
        let all = |holds: fn(Value<'_>) -> bool| self.values().all(holds);
        match self.class {
            declared if self.values().next().is_none() => declared,
            Class::Float | Class::Decimal if all(|value| value.as_f64().is_some()) => self.class,
            // The sample has mixed values as text.
            Class::Boolean if all(|value| value.as_boolean().is_some() || matches!(value, Value::Text("t" | "f"))) => {
                Class::Boolean
            }
            Class::Text => Class::Text,
            // A column of mixed values is read as text.
            _ if all(|value| value.to_string().parse::<i64>().is_ok()) => Class::Integer,
            _ if all(|value| value.to_string().parse::<f64>().is_ok()) => Class::Float,
            _ => Class::Text,
        }
    }
}
