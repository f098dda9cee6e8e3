//! Answers a query by brute force over the events that count.

use std::cmp::Ordering;

use serde_json::{Value as Json, json};

use super::calendar::{NEVER, Span, is_within, overlaps};
use super::metrics::{value, value_of_nothing};
use super::periods::{Case, Counted, Period};
use super::world::Event;

/// A query, and what each part of its answer counts.
pub struct Oracle<'a> {
    pub case: &'a Case<'a>,
    pub present: Period<'a>,
    pub earlier: Option<Period<'a>>,
    pub ranking: Option<Counted<'a>>,
}

/// The values of the groups, or *Other*, which has those of the series that it leaves out.
enum Series {
    Of(Vec<Json>),
    Other(Vec<Vec<Json>>),
}

/// A bucket of a period, and the time that its values stand on.
struct Cell {
    bucket: Span,
    window: Span,
    /// The time of the events that it takes, which for the last bucket includes what is counted past the end.
    takes: Span,
}

/// One for each metric of a period.
type Values = Vec<Option<f64>>;

pub fn names(list: &Json) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|name| name.as_str().unwrap()).collect()
}

pub fn columns(query: &Json) -> Vec<String> {
    let mut columns = Vec::from_iter(query["granularity"].is_string().then_some("timeBucket"));
    columns.extend(names(&query["groups"]));
    columns.extend((query["top"]["other"] == true).then_some("isOther"));
    let mut columns: Vec<String> = columns.into_iter().map(str::to_owned).collect();
    let suffixes: &[&str] = if query["compare"].is_null() { &[""] } else { &["", "_previous", "_change"] };
    for metric in names(&query["metrics"]) {
        columns.extend(suffixes.iter().map(|suffix| format!("{metric}{suffix}")));
    }
    columns
}

impl Oracle<'_> {
    pub fn rows(&self) -> Vec<Json> {
        let query = self.case.query;
        let mut rows = self.all_rows();
        if query["having"].is_object() {
            let having = self.with_times_resolved(&query["having"]);
            rows.retain(|row| matches(&having, &|name| row[name].clone()));
        }

        let asked = query["orders"].as_array().into_iter().flatten();
        let asked = asked.map(|order| (order["name"].as_str().unwrap(), order["sort"] == "desc"));
        let ties = ["timeBucket", "isOther"].into_iter().chain(names(&query["groups"]));
        let orders: Vec<_> = asked.chain(ties.map(|name| (name, false))).collect();
        rows.sort_by(|a, b| first_difference(orders.iter().map(|&(name, desc)| order(&a[name], &b[name], desc))));

        let columns = columns(query);
        let shown = |row: Json| {
            let value = |name: &str| match row[name].as_i64() {
                Some(at) if name == "timeBucket" => json!(self.case.calendar.text(at)),
                _ => row[name].clone(),
            };
            columns.iter().map(|name| (name.clone(), value(name))).collect()
        };
        let count = |key: &str, absent| query[key].as_u64().map_or(absent, |count| count as usize);
        rows.into_iter().skip(count("offset", 0)).take(count("limit", usize::MAX)).map(shown).collect()
    }

    /// The buckets of which only a part was read.
    pub fn partial_buckets(&self) -> Vec<String> {
        let is_partial = |cell: &&Cell| {
            self.present.metrics.iter().any(|metric| {
                let is_whole = |span: &Span| {
                    span.end <= self.case.world.now && metric.covered.iter().any(|it| is_within(span, it))
                };
                [&cell.bucket, &cell.window].iter().any(|span| overlaps(&metric.covered, span) && !is_whole(span))
            })
        };
        let cells = if self.case.buckets.is_some() { self.cells(&self.present) } else { Vec::new() };
        cells.iter().filter(is_partial).map(|cell| self.case.calendar.text(cell.bucket.start)).collect()
    }

    fn with_times_resolved(&self, filter: &Json) -> Json {
        let mut filter = filter.clone();
        if filter["name"] == "timeBucket" {
            filter["value"] = json!(self.case.moment(&filter["value"], 0));
        } else if let Some(filters) = filter["filters"].as_array() {
            filter["filters"] = filters.iter().map(|inner| self.with_times_resolved(inner)).collect();
        } else if filter["filter"].is_object() {
            filter["filter"] = self.with_times_resolved(&filter["filter"]);
        }
        filter
    }

    fn all_rows(&self) -> Vec<Json> {
        let cells = self.cells(&self.present);
        let earlier_cells = self.earlier.as_ref().map_or_else(Vec::new, |earlier| self.cells(earlier));
        let partner = |cell: &Cell| {
            let bucket = if self.case.buckets.is_some() { self.case.partner(cell.bucket.start)? } else { 0..NEVER };
            earlier_cells.iter().position(|earlier| earlier.bucket == bucket)
        };
        let partners: Vec<Option<usize>> = cells.iter().map(partner).collect();

        let mut rows = Vec::new();
        for series in self.series() {
            let line = self.line(&series, &self.present, &cells);
            let earlier_line = self.earlier.as_ref().map_or_else(Vec::new, |it| self.line(&series, it, &earlier_cells));
            for ((cell, values), partner) in cells.iter().zip(&line).zip(&partners) {
                let previous = partner.and_then(|index| Some((&earlier_cells[index], earlier_line[index].as_ref()?)));
                if values.is_some() || previous.is_some() {
                    rows.push(self.row(&series, cell, values.as_ref(), previous));
                }
            }
        }
        rows
    }

    fn row(&self, series: &Series, cell: &Cell, values: Option<&Values>, previous: Option<(&Cell, &Values)>) -> Json {
        let mut row = json!({ "timeBucket": cell.bucket.start, "isOther": matches!(series, Series::Other(_)) });
        if let Series::Of(key) = series {
            for (group, value) in names(&self.case.query["groups"]).into_iter().zip(key) {
                row[group] = value.clone();
            }
        }
        let present = |index: usize| values.and_then(|values| values[index]);
        for (index, metric) in self.present.metrics.iter().enumerate() {
            row[metric.name] = json!(present(index));
        }
        let Some((earlier, (earlier_cell, earlier_values))) = self.earlier.as_ref().zip(previous) else { return row };
        for (index, metric) in earlier.metrics.iter().enumerate() {
            let is_lacking = overlaps(&self.present.metrics[index].lacking, &cell.window)
                || overlaps(&metric.lacking, &earlier_cell.window);
            let both = present(index).or(value_of_nothing(metric.name)).zip(earlier_values[index]);
            let change = both.filter(|_| !is_lacking).map(|(now, before)| (now - before) / before.abs());
            row[format!("{}_previous", metric.name)] = json!(earlier_values[index]);
            row[format!("{}_change", metric.name)] = json!(change);
        }
        row
    }

    fn series(&self) -> Vec<Series> {
        let (groups, top) = (names(&self.case.query["groups"]), &self.case.query["top"]);
        let shown = &self.present.metrics[..self.case.shown().len()];
        let metrics = shown.iter().chain(self.earlier.iter().flat_map(|it| &it.metrics)).chain(&self.ranking);
        let mut keys = Vec::from_iter(groups.is_empty().then(Vec::new));
        for event in metrics.flat_map(|metric| &metric.events) {
            let key = key_of(&groups, event);
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        let Some(ranking) = &self.ranking else { return keys.into_iter().map(Series::Of).collect() };

        let with_size = |key: Vec<Json>| {
            let events: Vec<_> = ranking.events.iter().filter(|it| key_of(&groups, it) == key).copied().collect();
            (json!(value(ranking.name, &events, false)), key)
        };
        let mut ranked: Vec<_> = keys.into_iter().map(with_size).collect();
        let by_key = |a: &[Json], b: &[Json]| first_difference(a.iter().zip(b).map(|(a, b)| order(a, b, false)));
        ranked.sort_by(|a, b| order(&a.0, &b.0, true).then_with(|| by_key(&a.1, &b.1)));
        let best: Vec<_> = ranked.into_iter().take(top["n"].as_u64().unwrap() as usize).map(|(_, key)| key).collect();
        let other = (top["other"] == true).then(|| Series::Other(best.clone()));
        best.into_iter().map(Series::Of).chain(other).collect()
    }

    fn cells(&self, period: &Period<'_>) -> Vec<Cell> {
        let Some(grid) = &self.case.buckets else {
            return vec![Cell { bucket: 0..NEVER, window: 0..NEVER, takes: 0..NEVER }];
        };
        let window = &self.case.query["window"];
        let cell = |bucket: Span| {
            let has_window = !window.is_null() && bucket.start < period.horizon;
            let start = match window["rolling"].as_i64() {
                _ if !has_window => bucket.start,
                Some(count) => grid.first_of(count, bucket.start),
                None => period.span.start,
            };
            let end = if bucket.end < period.span.end { bucket.end } else { NEVER };
            let takes = if window.is_null() || has_window { start..end } else { 0..0 };
            Cell { window: start..bucket.end, bucket, takes }
        };
        grid.buckets(&period.span).into_iter().map(cell).collect()
    }

    /// One series' values in each cell where it has a row.
    fn line(&self, series: &Series, period: &Period<'_>, cells: &[Cell]) -> Vec<Option<Values>> {
        let (groups, shown) = (names(&self.case.query["groups"]), self.case.shown().len());
        let is_own = |event: &&Event| match series {
            Series::Of(key) => key_of(&groups, event) == *key,
            Series::Other(best) => !best.contains(&key_of(&groups, event)),
        };
        let own: Vec<Vec<&Event>> =
            period.metrics.iter().map(|metric| metric.events.iter().copied().filter(is_own).collect()).collect();
        let values_in = |cell: &Cell| {
            let (mut values, mut has_row) = (Values::new(), false);
            for (index, metric) in period.metrics.iter().enumerate() {
                let events: Vec<_> = own[index].iter().filter(|it| cell.takes.contains(&it.at)).copied().collect();
                has_row |= index < shown && !events.is_empty();
                values.push(value(metric.name, &events, overlaps(&metric.covered, &cell.bucket)));
            }
            has_row.then_some(values)
        };
        let mut line: Vec<_> = cells.iter().map(values_in).collect();
        let exists = groups.is_empty() || line.iter().any(Option::is_some);
        if let Some(with) = self.case.query["fill"].as_str().filter(|_| exists) {
            fill(&mut line, with, period, cells);
        }
        line
    }
}

fn key_of(groups: &[&str], event: &Event) -> Vec<Json> {
    groups.iter().map(|group| event.dimension(group)).collect()
}

fn fill(line: &mut [Option<Values>], with: &str, period: &Period<'_>, cells: &[Cell]) {
    let mut filler = vec![(with == "zero").then_some(0.0); period.metrics.len()];
    for (values, cell) in line.iter_mut().zip(cells) {
        match values {
            Some(values) if with == "previous" => filler.clone_from(values),
            Some(_) => {}
            None => {
                let held = period.metrics.iter().map(|metric| overlaps(&metric.covered, &cell.bucket));
                *values = Some(filler.iter().zip(held).map(|(value, is_held)| value.filter(|_| is_held)).collect());
            }
        }
    }
}

pub fn totals(period: &Period<'_>) -> Json {
    let has_rows = period.metrics.iter().any(|metric| !metric.events.is_empty());
    let total = |metric: &Counted<'_>| value(metric.name, &metric.events, has_rows && !metric.covered.is_empty());
    period.metrics.iter().map(|metric| (metric.name.to_owned(), json!(total(metric)))).collect()
}

pub fn matches(filter: &Json, value_of: &dyn Fn(&str) -> Json) -> bool {
    let own = || value_of(filter["name"].as_str().unwrap());
    let against = |wanted: &Json| order(&own(), wanted, false);
    let mut inner = filter["filters"].as_array().into_iter().flatten().map(|inner| matches(inner, value_of));
    match filter["operator"].as_str().unwrap() {
        "and" => inner.all(|it| it),
        "or" => inner.any(|it| it),
        "not" => !matches(&filter["filter"], value_of),
        "in" => filter["values"].as_array().unwrap().iter().any(|wanted| against(wanted).is_eq()),
        "eq" => against(&filter["value"]).is_eq(),
        "ne" => against(&filter["value"]).is_ne(),
        _ if own().is_null() => false,
        "regex" => own().as_str().unwrap().contains(filter["pattern"].as_str().unwrap()),
        "gt" => against(&filter["value"]).is_gt(),
        "ge" => against(&filter["value"]).is_ge(),
        "lt" => against(&filter["value"]).is_lt(),
        _ => against(&filter["value"]).is_le(),
    }
}

/// Nulls are last in both directions.
pub fn order(a: &Json, b: &Json, is_descending: bool) -> Ordering {
    let ascending = (a.as_f64(), a.as_str(), a.as_bool()).partial_cmp(&(b.as_f64(), b.as_str(), b.as_bool())).unwrap();
    a.is_null().cmp(&b.is_null()).then(if is_descending { ascending.reverse() } else { ascending })
}

fn first_difference(mut orderings: impl Iterator<Item = Ordering>) -> Ordering {
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}
