//! Answers a query by brute force over the raw events. It shares no code with the product.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;

use jiff::{Timestamp, ToSpan};
use serde_json::{Value as Json, json};

use super::world::{Event, World};

pub struct Oracle<'a> {
    pub world: &'a World,
    pub query: &'a Json,
    /// Whether a metric counts a second, given that the interval does or does not hold it.
    pub counts: &'a dyn Fn(&str, i64, bool) -> bool,
}

struct Series<'a> {
    key: Vec<Json>,
    is_other: bool,
    events: Vec<&'a Event>,
}

type Values = Vec<Option<f64>>;

pub fn names(list: &Json) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect()
}

impl<'a> Oracle<'a> {
    /// Each row as a list, with every number as a float.
    pub fn rows(&self) -> Vec<Vec<Json>> {
        let (query, interval) = (self.query, self.interval());
        let earlier = self.week_before(interval.start)..self.week_before(interval.end);
        let mut rows = Vec::new();
        for series in self.series() {
            let previous = if query["compare"].is_null() { Vec::new() } else { self.line(&series, &earlier) };
            for (bucket, values) in self.line(&series, &interval) {
                let before = previous.iter().find(|(start, _)| *start == bucket.map(|at| self.week_before(at)));
                let mut row: Vec<Json> =
                    bucket.iter().map(|&at| json!(self.shown(at))).chain(series.key.clone()).collect();
                row.extend((query["top"]["other"] == true).then_some(json!(series.is_other)));
                for (place, &value) in values.iter().enumerate() {
                    let was = before.and_then(|(_, values)| values[place]);
                    let change = value.zip(was).map(|(value, was)| (value - was) / was.abs());
                    row.extend(
                        [value, was, change].map(|it| json!(it)).into_iter().take(if query["compare"].is_null() {
                            1
                        } else {
                            3
                        }),
                    );
                }
                rows.push((json!(values[0]), (bucket, series.is_other), series.key.clone(), row));
            }
        }
        rows.retain(|(first, ..)| query["having"].is_null() || matches(&query["having"], &|_| first.clone()));
        let sort = query["orders"][0]["sort"].as_str();
        rows.sort_by(|a, b| {
            let asked = sort.map_or(Ordering::Equal, |sort| order(&a.0, &b.0, sort == "desc"));
            asked.then(a.1.cmp(&b.1)).then_with(|| order_keys(&a.2, &b.2))
        });
        let count = |key: &str, absent| query[key].as_u64().map_or(absent, |count| count as usize);
        rows.into_iter().map(|(.., row)| row).skip(count("offset", 0)).take(count("limit", usize::MAX)).collect()
    }

    pub fn totals(&self) -> Vec<Json> {
        let total = |metric| json!(value(metric, &self.counted(metric, &self.matching(), &self.interval())));
        names(&self.query["metrics"]).into_iter().map(total).collect()
    }

    pub fn interval(&self) -> Range<i64> {
        self.query["interval"]["start"].as_i64().unwrap()..self.query["interval"]["until"].as_i64().unwrap()
    }

    fn matching(&self) -> Vec<&'a Event> {
        let filter = &self.query["where"];
        self.world
            .events
            .iter()
            .filter(|event| filter.is_null() || matches(filter, &|name| dimension(event, name)))
            .collect()
    }

    fn counted(&self, metric: &str, events: &[&'a Event], span: &Range<i64>) -> Vec<&'a Event> {
        events.iter().filter(|event| (self.counts)(metric, event.at, span.contains(&event.at))).copied().collect()
    }

    fn series(&self) -> Vec<Series<'a>> {
        let (groups, top) = (names(&self.query["groups"]), &self.query["top"]);
        let mut all =
            Vec::from_iter(groups.is_empty().then_some(Series { key: vec![], is_other: false, events: vec![] }));
        for event in self.matching() {
            let key: Vec<Json> = groups.iter().map(|group| dimension(event, group)).collect();
            match all.iter_mut().find(|series| series.key == key) {
                Some(series) => series.events.push(event),
                None => all.push(Series { key, is_other: false, events: vec![event] }),
            }
        }
        let Some(by) = top["by"].as_str() else { return all };
        let inside = |series: &Series<'a>| self.counted(by, &series.events, &self.interval());
        let (mut ranked, mut rest): (Vec<_>, Vec<_>) = all.into_iter().partition(|series| !inside(series).is_empty());
        let size = |series: &Series<'a>| json!(value(by, &inside(series)));
        ranked.sort_by(|a, b| order(&size(a), &size(b), true).then_with(|| order_keys(&a.key, &b.key)));
        rest.extend(ranked.split_off(ranked.len().min(top["n"].as_u64().unwrap() as usize)));
        let events = rest.into_iter().flat_map(|series| series.events).collect();
        ranked.extend((top["other"] == true).then_some(Series {
            key: vec![Json::Null; groups.len()],
            is_other: true,
            events,
        }));
        ranked
    }

    /// One series' rows over a span.
    fn line(&self, series: &Series<'a>, span: &Range<i64>) -> Vec<(Option<i64>, Values)> {
        let (world, metrics) = (self.world, names(&self.query["metrics"]));
        let row = |read: &Range<i64>, window: Range<i64>| {
            let near: Vec<_> = series.events.iter().filter(|event| window.contains(&event.at)).copied().collect();
            let counted: Vec<_> = metrics.iter().map(|metric| self.counted(metric, &near, read)).collect();
            let values = metrics.iter().zip(&counted).map(|(metric, events)| value(metric, events));
            counted.iter().any(|events| !events.is_empty()).then(|| values.collect::<Values>())
        };
        let Some(granularity) = self.query["granularity"].as_str() else {
            return Vec::from_iter(row(span, 0..i64::MAX).map(|values| (None, values)));
        };
        let back = |bucket, count| (1..count).fold(bucket, |at, _| world.floor(granularity, at - 1));
        let (first, rolling) = (world.floor(granularity, span.start), self.query["window"]["rolling"].as_u64());
        let read = rolling.map_or(span.start, |count| back(first, count))..span.end;
        let starts = std::iter::successors(Some(first), |&at| Some(world.next(granularity, at)));
        let mut line: Vec<_> = starts
            .take_while(|&at| at < span.end.min(world.now + 1))
            .map(|at| {
                let from = if self.query["window"] == "cumulative" { first } else { back(at, rolling.unwrap_or(1)) };
                // The last bucket also takes what a warning says is counted past the end.
                let until = Some(world.next(granularity, at)).filter(|&next| next < span.end).unwrap_or(i64::MAX);
                (Some(at), row(&read, from..until))
            })
            .collect();
        let has_rows = (series.key.is_empty() && !series.is_other) || line.iter().any(|(_, values)| values.is_some());
        if let Some(fill) = self.query["fill"].as_str().filter(|_| has_rows) {
            let mut filler = vec![(fill == "zero").then_some(0.0); metrics.len()];
            for (_, values) in &mut line {
                let values = values.get_or_insert_with(|| filler.clone());
                if fill == "previous" {
                    filler.clone_from(values);
                }
            }
        }
        line.into_iter().filter_map(|(bucket, values)| Some((bucket, values?))).collect()
    }

    fn week_before(&self, at: i64) -> i64 {
        let local = Timestamp::from_second(at).unwrap().to_zoned_datetime(self.world.zone.clone());
        (&local - 1.week()).timestamp().as_second()
    }

    fn shown(&self, at: i64) -> String {
        Timestamp::from_second(at).unwrap().to_zoned_datetime(self.world.zone.clone()).strftime("%FT%T%:z").to_string()
    }
}

fn value(metric: &str, events: &[&Event]) -> Option<f64> {
    let amounts = || events.iter().filter_map(|event| event.amount);
    let ratio = |a, b| Some(value(a, events)? / value(b, events)?).filter(|ratio| ratio.is_finite());
    match metric {
        _ if events.is_empty() => None,
        "orders" => Some(events.len() as f64),
        "revenue" => amounts().reduce(|a, b| a + b).map(|sum| sum as f64),
        "largest" => amounts().max().map(|largest| largest as f64),
        "prices" => Some(amounts().collect::<BTreeSet<_>>().len() as f64),
        "mean" => ratio("revenue", "orders"),
        _ => ratio("orders", "prices"),
    }
}

fn dimension(event: &Event, name: &str) -> Json {
    if name == "city" { json!(event.city) } else { json!(event.shop.map(|shop| shop as f64)) }
}

fn matches(filter: &Json, value_of: &dyn Fn(&str) -> Json) -> bool {
    let against = |wanted: &Json| order(&value_of(filter["name"].as_str().unwrap()), wanted, false);
    let mut inner = filter["filters"].as_array().into_iter().flatten().map(|inner| matches(inner, value_of));
    match filter["operator"].as_str().unwrap() {
        "and" => inner.all(|it| it),
        "or" => inner.any(|it| it),
        "not" => !matches(&filter["filter"], value_of),
        "in" => filter["values"].as_array().unwrap().iter().any(|wanted| against(wanted).is_eq()),
        "eq" => against(&filter["value"]).is_eq(),
        "ne" => against(&filter["value"]).is_ne(),
        _ if against(&Json::Null).is_eq() => false,
        "gt" => against(&filter["value"]).is_gt(),
        "ge" => against(&filter["value"]).is_ge(),
        "lt" => against(&filter["value"]).is_lt(),
        _ => against(&filter["value"]).is_le(),
    }
}

/// Nulls are last in both directions.
fn order(a: &Json, b: &Json, is_descending: bool) -> Ordering {
    let ascending = (a.as_f64(), a.as_str()).partial_cmp(&(b.as_f64(), b.as_str())).unwrap();
    a.is_null().cmp(&b.is_null()).then(if is_descending { ascending.reverse() } else { ascending })
}

fn order_keys(a: &[Json], b: &[Json]) -> Ordering {
    a.iter().zip(b).fold(Ordering::Equal, |so_far, (a, b)| so_far.then(order(a, b, false)))
}
