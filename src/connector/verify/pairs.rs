//! Two tables, bucket by bucket.

use std::sync::Arc;

use super::{Difference, Extent, Mismatch, Report};
use crate::calculator::Part;
use crate::connector::plan::Selection;
use crate::connector::read::all;
use crate::connector::scope::Scope;
use crate::dsl::Filter;
use crate::error::Result;
use crate::frame::{Frame, Join, Value};
use crate::router::Stretch;
use crate::time::{Granularity, Grid, Span, Spans, Unit};
use crate::view::{MetricId, TableId};

/// Engines add floats up in different orders.
const ROUNDING: f64 = 1e-9;

impl Scope<'_> {
    pub(super) async fn verify_pair(
        &self,
        pair: [Extent; 2],
        range: Span,
        tolerance: f64,
        report: &mut Report,
    ) -> Result<()> {
        let (view, tables) = (self.view, pair.map(|(table, _)| table));
        let rows: Spans = pair.iter().map(|(_, rows)| *rows).collect();
        let Some(rows) = rows.iter().next().zip(rows.end()).map(|(first, end)| Span::new(first.start, end)) else {
            return Ok(());
        };
        let (selection, router) = (Selection::new(Arc::new(Filter::ALL), Vec::new()), self.router(&[], &[]));
        let [coarse, fine] = tables.map(|table| &view[table]);
        let mut parts: Vec<[Part; 2]> = Vec::new();
        for &metric in coarse.measures.keys().filter(|metric| fine.measures.contains_key(*metric)) {
            let measures = [&coarse.measures[&metric], &fine.measures[&metric]];
            let held = [0, 1].map(|side| router.held(tables[side], &measures[side].place, Some(metric)));
            // Rows that are still arriving would differ by the moment at which each table was read.
            let settled = self.context.now - self.shared.cache.settings.recent.0.as_secs() as i64;
            let shared = held[0].intersect(held[1]).intersect(range).before(settled);
            let Some(buckets) = common_buckets(measures.map(|it| &it.place.granules), shared.intersect(rows)) else {
                let (topic, metric) = (&view.topic, &view[metric].name);
                report.notes.push(format!(
                    "{topic}: the granules of {} and {} never line up, so {metric} is not compared",
                    coarse.name, fine.name
                ));
                continue;
            };
            let span = buckets.inside(shared).intersect(Span::new(buckets.floor(rows.start), buckets.ceil(rows.end)));
            let takes_it = |known: &&mut [Part; 2]| {
                let goes_with = |side: usize| known[side].measure().is_some_and(|it| it.goes_with(measures[side]));
                known[0].stretch.span == span && goes_with(0) && goes_with(1)
            };
            match parts.iter_mut().find(takes_it) {
                _ if span.is_empty() => {}
                Some(known) => known.iter_mut().for_each(|part| part.metrics.push(metric)),
                None => parts.push(tables.map(|table| {
                    selection.part(
                        view,
                        Stretch { table, span, elapsed: span.end },
                        vec![metric],
                        Some(buckets.clone()),
                    )
                })),
            }
        }
        for pair in parts {
            let frames = all(pair.clone().map(|part| self.read(part, false))).await?;
            self.compare(tables, &pair[0].metrics, &frames, tolerance, report);
        }
        Ok(())
    }

    fn compare(
        &self,
        tables: [TableId; 2],
        metrics: &[MetricId],
        frames: &[Frame],
        tolerance: f64,
        report: &mut Report,
    ) {
        let (view, join) = (self.view, Join::new(frames, 1));
        let mut rows = vec![[None; 2]; join.len()];
        for side in [0, 1] {
            join.rows_of(side).iter().enumerate().for_each(|(row, &joined)| rows[joined][side] = Some(row));
        }
        let (starts, [table, against]) = (join.into_keys(), tables.map(|table| &view[table].name));
        for (place, &metric) in metrics.iter().enumerate() {
            let mismatch = |(start, rows): (Value<'_>, &[Option<usize>; 2])| {
                let [value, expected] =
                    [0, 1].map(|side| rows[side].map_or(Value::Null, |row| frames[side].columns[1 + place].get(row)));
                let number = |value: Value<'_>| if value == Value::Null { Some(0.0) } else { value.as_f64() };
                (!is_close(value, expected, tolerance)).then(|| Mismatch {
                    start: view.zone.format(start.as_i64().unwrap_or_default()),
                    value: value.into(),
                    expected: expected.into(),
                    difference: number(value).zip(number(expected)).map(|(value, expected)| value - expected),
                })
            };
            let buckets: Vec<Mismatch> = starts.columns[0].iter().zip(&rows).filter_map(mismatch).collect();
            let name = &view[metric].name;
            report.compared += rows.len();
            report.differences.extend((!buckets.is_empty()).then(|| Difference {
                topic: view.topic.clone(),
                table: table.clone(),
                against: Some(against.clone()),
                metric: Some(name.clone()),
                message: format!(
                    "{name} in {table} differs from {against} in {} of {} buckets",
                    buckets.len(),
                    rows.len()
                ),
                buckets,
            }));
        }
    }
}

/// The shortest buckets that both tables' granules tile.
fn common_buckets(granules: [&Grid; 2], span: Span) -> Option<Grid> {
    let longer = [Unit::Hour, Unit::Day, Unit::Week, Unit::Month].map(|unit| Granularity::of(1, unit));
    let longer = longer.into_iter().flat_map(|granularity| granules.map(|grid| Grid { granularity, ..grid.clone() }));
    let is_tiled = |buckets: &Grid, by: &Grid| {
        by.granularity.seconds() <= buckets.granularity.seconds() && buckets.splits(by, span).is_none()
    };
    granules.map(Grid::clone).into_iter().chain(longer).find(|buckets| granules.iter().all(|by| is_tiled(buckets, by)))
}

fn is_close(a: Value<'_>, b: Value<'_>, tolerance: f64) -> bool {
    let within =
        |a: f64, b: f64, share: f64| (a - b).abs() <= share * a.abs().max(b.abs()) || (a.is_nan() && b.is_nan());
    match (a, b) {
        (Value::Integer(a), Value::Integer(b)) => a == b || (tolerance > 0.0 && within(a as f64, b as f64, tolerance)),
        (Value::Floats(a), Value::Floats(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| within(*a, *b, tolerance.max(ROUNDING)))
        }
        _ => a.as_f64().zip(b.as_f64()).map_or(a == b, |(a, b)| within(a, b, tolerance.max(ROUNDING))),
    }
}
