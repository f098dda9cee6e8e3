//! Gathers tables into topics, and writes their views.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::gaps;
use super::role::{Metric, Role};
use super::table::{Column, Table};
use super::time::Time;
use crate::config::write::{list, mapping, scalar};
use crate::engine::Source;
use crate::error::{Result, quoted};
use crate::frame::DataType;
use crate::time::Zone;

const HEAD: &str = "\
# A first view, from the columns' names and types and a sample of rows. Check each line that says `guess`.
# A dimension or a metric may also have an `alias` and a `description`, and a metric a `unit`.
";

/// One table, with all that was guessed about it.
pub(super) struct Draft {
    pub table: Table,
    time: Time,
    is_sparse: bool,
    dimensions: IndexMap<String, Dimension>,
    metrics: IndexMap<String, Metric>,
    /// Columns, each with the reason.
    left_out: Vec<(String, String)>,
}

struct Dimension {
    kind: DataType,
    guess: Option<&'static str>,
    description: String,
}

/// A table, and then its rollups.
pub(super) struct Topic(Vec<Draft>);

impl Draft {
    pub async fn read(source: &Arc<Source>, name: &str, zone: Option<&Zone>) -> Result<Self> {
        let table = Table::read(source, name).await?;
        let time = Time::guess(source, &table, zone).await?;
        let days_zone = time.zone.as_ref().or(zone).cloned().unwrap_or_default();
        let is_sparse = gaps::are_common(source, &table, &time, &days_zone).await?;
        let (mut dimensions, mut metrics, mut left_out) = (IndexMap::new(), IndexMap::new(), Vec::new());
        let mut add_metric = |mut metric: Metric, own: Option<&Column>| {
            let is_anothers = |name: &str| table.columns.iter().any(|column| column.name == name);
            while metrics.contains_key(&metric.name)
                || own.is_none_or(|it| it.name != metric.name) && is_anothers(&metric.name)
            {
                metric.name.push('_');
            }
            metrics.insert(metric.name.clone(), metric);
        };
        add_metric(Metric::rows(), None);
        for (index, column) in table.columns.iter().enumerate().filter(|(index, _)| *index != time.index) {
            let is_time = time.others.contains(&index) || time.partitions.iter().any(|it| it.0 == index);
            match if is_time { Role::LeftOut("another time".to_owned()) } else { Role::of(&table, column) } {
                Role::Dimension { kind, guess } => {
                    dimensions
                        .insert(column.name.clone(), Dimension { kind, guess, description: column.comment.clone() });
                }
                Role::Metric(metric) => add_metric(metric, Some(column)),
                Role::LeftOut(why) => left_out.push((column.name.clone(), why)),
            }
        }
        Ok(Self { table, time, is_sparse, dimensions, metrics, left_out })
    }

    /// It is named alike, is coarser, has no other dimension, and shares a column that merges.
    fn is_rollup_of(&self, base: &Self) -> bool {
        let family = |draft: &Self| draft.table.name.to_lowercase().split(['_', '-']).next().map(str::to_owned);
        let is_shared =
            |(name, own): (&String, &Dimension)| base.dimensions.get(name).is_some_and(|it| it.kind == own.kind);
        family(self) == family(base)
            && self.time.granularity.seconds() > base.time.granularity.seconds()
            && self.dimensions.iter().all(is_shared)
            && self
                .metrics
                .values()
                .skip(1)
                .any(|own| base.metrics.get(&own.name).is_some_and(|it| merge_alike(own, it)))
    }

    fn text(&self, source: &str, view_zone: &Zone) -> String {
        let Self { table, time, .. } = self;
        let mut text = format!("    source: {source}\n    from: {}\n    time:\n", scalar(&table.from));
        let names = |indexes: &[usize]| {
            indexes.iter().map(|&it| quoted(&table.columns[it].name)).collect::<Vec<_>>().join(", ")
        };
        let rivals =
            if time.others.is_empty() { "the only time".to_owned() } else { format!("or {}", names(&time.others)) };
        text += &line(6, "column", &scalar(&time.spelling.column), Some(&rivals));
        let meaning = match time.spelling.kind {
            "instant" => None,
            "epoch_seconds" | "epoch_millis" => Some("from the size of its numbers"),
            _ if time.spelling.has_offsets => None,
            _ if time.zone.is_some() => Some("all its text names one zone"),
            _ => Some("clock readings in the view's zone; if they are in another, add `timezone` here"),
        };
        text += &line(6, "type", time.spelling.kind, meaning);
        text.extend(
            time.spelling.format.iter().map(|format| line(6, "format", &scalar(format), Some("fits the sample"))),
        );
        if let Some(zone) = time.zone.as_ref().filter(|zone| *zone != view_zone) {
            text += &line(6, "timezone", &scalar(&zone.to_string()), Some("the zone of its granules"));
        }
        text += &self.partitions();
        let evidence = match time.seen {
            0 => "the sample has no time".to_owned(),
            1 => "the sample has only one time, so it may be finer".to_owned(),
            seen => format!("the coarsest that fits the sample's {seen} times"),
        };
        text += &line(4, "granularity", &time.granularity.to_string(), Some(&evidence));
        if self.is_sparse {
            text += &line(4, "sparse", "true", Some("many days have no rows, so a day with none is no fault"));
        }
        text += &format!("    dimensions: {}\n    metrics:\n", list(self.dimensions.keys().map(String::as_str)));
        text.extend(self.metrics.values().map(|metric| line(6, &metric.name, &scalar(&metric.sql), None)));
        text.extend(self.left_out.iter().map(|(name, why)| format!("    # Left out: {} ({why})\n", quoted(name))));
        text
    }

    /// A wrong partition loses rows, so one that the sample has not seen change is only offered.
    fn partitions(&self) -> String {
        let columns = &self.table.columns;
        let Some((first, _)) = self.time.partitions.first() else {
            let is_scanned = columns.iter().any(|it| it.is_partition) && !columns[self.time.index].is_partition;
            let advice = "      # No partition key follows this time in the sample, so each query reads them all.\n";
            return if is_scanned { advice.to_owned() } else { String::new() };
        };
        let formats =
            mapping(self.time.partitions.iter().map(|(index, it)| (&*columns[*index].name, Some(scalar(it)))));
        let has_changed = columns[*first].values().map(|value| value.to_string()).collect::<HashSet<_>>().len() > 1;
        // Partitions may follow each row's own offset, which a sample from one season does not show.
        let may_shift = self.time.spelling.has_offsets && self.time.spelling.zone != Some(Zone::default());
        if has_changed && !may_shift {
            line(6, "partitions", &formats, Some("they follow the time in every row of the sample"))
        } else {
            let advice = "the sample is too small to tell; if they always follow the time, this spares a full scan";
            format!("      # guess: {advice}\n      # partitions: {formats}\n")
        }
    }
}

/// A rollup often keeps its sums in a wide decimal, whatever they are sums of.
fn merge_alike(a: &Metric, b: &Metric) -> bool {
    let are_alike = a.kind == b.kind || a.kind == DataType::Decimal || b.kind == DataType::Decimal;
    a.merge.is_some() && a.merge == b.merge && are_alike
}

impl Topic {
    pub fn gather(mut drafts: Vec<Draft>) -> Vec<Self> {
        drafts.sort_by_key(|draft| draft.time.granularity.seconds());
        let mut topics: Vec<Self> = Vec::new();
        for mut draft in drafts {
            let Some(Self(tables)) = topics.iter_mut().find(|topic| draft.is_rollup_of(&topic.0[0])) else {
                topics.push(Self(vec![draft]));
                continue;
            };
            // A rollup's own rows are not the rows that the topic counts.
            draft.metrics.shift_remove_index(0);
            let clashes = |name: &String, own: &mut Metric| {
                let differs = |other: &Draft| other.metrics.get(name).is_some_and(|it| !merge_alike(own, it));
                tables.iter().any(|other| other.dimensions.contains_key(name) || differs(other))
            };
            let why = |(name, _)| (name, "it would not give the finer table's number".to_owned());
            draft.left_out.extend(draft.metrics.extract_if(.., clashes).map(why));
            tables.push(draft);
        }
        topics
    }

    pub fn name(&self) -> &str {
        &self.0[0].table.name
    }

    pub fn summary(&self) -> String {
        let table = |it: &Draft| {
            format!("{} by {} ({})", it.table.name, it.table.columns[it.time.index].name, it.time.granularity)
        };
        let tables = self.0.iter().map(table).collect::<Vec<_>>().join(", ");
        format!("{tables}; dimensions: {}, metrics: {}", self.0[0].dimensions.len(), self.metrics().len())
    }

    pub fn text(&self, name: &str, source: &str, given: Option<&Zone>) -> String {
        let zones = self.0.iter().filter_map(|draft| draft.time.zone.as_ref());
        let zone = given.or(zones.into_iter().find(|zone| **zone != Zone::default())).cloned().unwrap_or_default();
        let mut text = format!("{HEAD}topic: {}\n", scalar(name));
        let guess = given.is_none().then_some("where days begin, and the zone of clock readings");
        text += &line(0, "timezone", &scalar(&zone.to_string()), guess);

        let described = |text: &str| ("description", (!text.is_empty()).then(|| scalar(text)));
        let typed = |kind: DataType, default| ("type", (kind != default).then(|| kind.name().to_owned()));
        let dimensions = &self.0[0].dimensions;
        text += if dimensions.is_empty() {
            "\ndimensions: {}\n"
        } else {
            "\n# What queries filter and group by.\ndimensions:\n"
        };
        for (name, it) in dimensions {
            text += &line(2, name, &mapping([typed(it.kind, DataType::String), described(&it.description)]), it.guess);
        }
        text += "\n# `merge` says how two parts of a value combine. Write a ratio as { formula: errors / requests }.\nmetrics:\n";
        for it in self.metrics().into_values() {
            let keys =
                [typed(it.kind, DataType::Float), ("merge", it.merge.map(Into::into)), described(&it.description)];
            text += &line(2, &it.name, &mapping(keys), it.guess);
        }
        text += "\ntables:\n";
        let mut names = crate::view::FileNames::default();
        for (index, draft) in self.0.iter().enumerate() {
            if index > 0 {
                text += "\n  # guess: a rollup of the same facts, which is asked first. If it is not, give it a view of its own.\n";
            }
            text += &format!("  {}:\n{}", scalar(&names.take(&draft.table.name)), draft.text(source, &zone));
        }
        text
    }

    /// Each as its finest table has it, or one that has it in a type which holds more.
    fn metrics(&self) -> IndexMap<&str, &Metric> {
        let mut metrics: IndexMap<&str, &Metric> = IndexMap::new();
        for metric in self.0.iter().flat_map(|draft| draft.metrics.values()) {
            let known = metrics.entry(metric.name.as_str()).or_insert(metric);
            if known.kind != metric.kind && (known.kind == DataType::Integer || metric.kind == DataType::Float) {
                *known = metric;
            }
        }
        metrics
    }
}

fn line(indent: usize, key: &str, value: &str, guess: Option<&str>) -> String {
    let guess = guess.map(|guess| format!("  # guess: {guess}")).unwrap_or_default();
    format!("{:indent$}{}: {value}{guess}\n", "", scalar(key))
}
