//! What an answer says about itself: its tables, its partial buckets and its warnings. All follow from the plans.

use super::analysis::Windows;
use super::query::Query;
use super::steps::{Step, Steps};
use crate::format::{Meta, TableUse, Warning, WarningCode};
use crate::router::{Routing, Stretch};
use crate::time::{DAY, Grid, Span, Spans, Zone};
use crate::view::{MetricId, View};

pub(super) fn describe(view: &View, query: &Query<'_>, steps: &Steps) -> Meta {
    let mut meta = Meta {
        span: Some(query.span),
        granularity: query.buckets.as_ref().map(|buckets| buckets.granularity),
        partial_buckets: query.buckets.iter().flat_map(|grid| partial_buckets(query, grid, steps)).collect(),
        ..Meta::default()
    };
    for (step, plan) in steps.plans() {
        plan.reads.iter().for_each(|read| add_table(&mut meta, view, read.stretch, &read.metrics));
        for planned in &plan.metrics {
            add_warnings(&mut meta, step, &planned.routing, Some(&view[planned.metric].name), &query.zone);
        }
    }
    meta.tables.sort_by_key(|used| used.span);
    meta
}

pub(super) fn add_table(meta: &mut Meta, view: &View, stretch: Stretch, metrics: &[MetricId]) {
    let (table, span, names) = (&view[stretch.table], stretch.span, view.names(metrics));
    let source = table.source_of(metrics.first().copied());
    match meta.tables.iter_mut().find(|used| used.table == table.name && used.source == source && used.span == span) {
        Some(used) => names.into_iter().for_each(|name| add_name(&mut used.metrics, name)),
        None => {
            meta.tables.push(TableUse { table: table.name.clone(), source: source.to_owned(), metrics: names, span })
        }
    }
}

pub(super) fn add_warnings(meta: &mut Meta, step: Step, routing: &Routing, metric: Option<&String>, zone: &Zone) {
    use WarningCode::{InexactInterval, PartialCoverage};
    let missing =
        routing.missing.iter().map(|span| (PartialCoverage, span, "is left out, as no fit table can serve it"));
    let skipped = routing.skipped.map(|span| (InexactInterval, span, "is left out, as it starts inside a granule"));
    let added =
        routing.added.map(|span| (InexactInterval, span, "is counted too, as the interval ends inside a granule"));
    for (code, span, what) in missing.chain(skipped).chain(added) {
        let known = meta.warnings.iter().position(|warning| warning.code == code && warning.span == Some(span));
        let place = known.unwrap_or_else(|| {
            let purpose = match step {
                Step::Rows => "",
                Step::Ranking => "in ranking the series, ",
                Step::Previous => "in the earlier period, ",
                Step::Totals => "in the totals, ",
            };
            let message =
                format!("{purpose}the time from {} until {} {what}", zone.format(span.start), zone.format(span.end));
            meta.warnings.push(Warning { span: Some(span), ..Warning::new(code, message) });
            meta.warnings.len() - 1
        });
        metric.into_iter().for_each(|name| add_name(&mut meta.warnings[place].metrics, name.clone()));
    }
}

fn add_name(names: &mut Vec<String>, name: String) {
    if !names.contains(&name) {
        names.push(name);
    }
}

/// The buckets whose values stand on some, but not all, of their time.
fn partial_buckets(query: &Query<'_>, grid: &Grid, steps: &Steps) -> Vec<i64> {
    let (present, mut partial) = (&steps.present, Vec::new());
    // Where the month before is shorter, several days' ends are clamped to one, which cuts an earlier day's pair short.
    if let Some((earlier, length)) = steps.earlier.as_ref().zip(query.request.compare) {
        let cut = Some(earlier.span.end).filter(|&end| !grid.is_boundary(end)).map(|end| grid.floor(end));
        let last_days = (1..=3).map(|days| grid.floor(present.span.end - days * DAY));
        let is_cut = |&bucket: &i64| bucket >= present.span.start && Some(length.before(bucket, &query.zone)) == cut;
        partial.extend(last_days.filter(is_cut));
    }
    let windows = query.request.window.map(|window| Windows::new(window, grid, present));
    for routing in present.plan.metrics.iter().map(|planned| &planned.routing) {
        // The present second has not ended.
        let end = routing.covered.end().map_or(0, |end| end - i64::from(routing.running_until.is_some()));
        let gaps = Spans::from(Span::ALL).without(&routing.covered.intersect(&Span::ALL.before(end).into()));
        let edges = routing.covered.iter().flat_map(|span| [span.start, span.end - 1]).map(|edge| grid.bucket(edge));
        let edges = edges.filter(|bucket| !bucket.intersect(present.span).is_empty()).map(|it| (it.start, it));
        let all = edges.chain(windows.iter().flat_map(Windows::spans));
        partial.extend(all.filter(|&(_, span)| routing.covered.overlaps(span) && gaps.overlaps(span)).map(|it| it.0));
    }
    partial.sort_unstable();
    partial.dedup();
    partial
}
