//! `/metrics`: each metric's newest whole bucket, in Prometheus's text format.

use std::fmt::Write;

use futures_util::future::try_join_all;
use indexmap::{IndexMap, IndexSet};

use super::buckets::{Buckets, Instant};
use super::evaluate::{Number, Vector};
use super::listings::help;
use super::names::{self, escaped};
use super::parameters::{Parameters, text};
use super::selector::Selector;
use super::topic::Topic;
use crate::connector::off_the_runtime;
use crate::dsl::parse_json;
use crate::error::Result;
use crate::view::{DimensionId, MetricId, View};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

impl Topic<'_> {
    /// Samples carry no time, so that Prometheus takes them however late the table is, and notices when one is gone.
    pub async fn scrape(&self, parameters: &Parameters) -> Result<String> {
        parameters.allow(&["metric", "groups", "where", "granularity", "lookback_delta"])?;
        let (view, instant) = (&self.view, Instant::new(self.now, parameters)?);
        let mut shape = Selector::default();
        for label in listed(parameters, "groups") {
            shape.group_by(names::dimension(view, label)?);
        }
        if let Some(filter) = parameters.optional("where", text)? {
            shape.filters.push(parse_json(filter.as_bytes(), self.catalog.syntax()).map_err(|it| it.within("where"))?);
        }
        let mut metrics: IndexSet<_> =
            listed(parameters, "metric").map(|name| names::metric(view, name)).collect::<Result<_>>()?;
        if metrics.is_empty() {
            metrics.extend(names::metrics(view));
        }
        // A metric that lags holds no other back, and those with the same bucket share a request.
        let mut reads: IndexMap<Buckets, Selector> = IndexMap::new();
        for metric in metrics {
            let bucket = self.instant(&[Selector { metrics: vec![metric], ..shape.clone() }], instant).await?;
            reads.entry(bucket).or_insert_with(|| shape.clone()).metrics.push(metric);
        }
        let vectors = try_join_all(reads.iter().map(|(bucket, selector)| self.select(selector, bucket))).await?;

        let mut out = String::new();
        self.warnings().iter().for_each(|warning| _ = writeln!(out, "# warning: {}", one_line(warning)));
        let rows = vectors.iter().map(Vector::len).sum();
        off_the_runtime(rows, || vectors.iter().for_each(|it| write_series(view, &shape.groups, it, &mut out)));
        let present = reads.keys().zip(&vectors).flat_map(|(bucket, it)| it.keys().map(move |key| (key.0, bucket)));
        let present: IndexMap<_, _> = present.filter_map(|(metric, bucket)| Some((metric?, bucket.span))).collect();
        write_times(view, "start", present.iter().map(|(metric, span)| (*metric, span.start)), &mut out);
        write_times(view, "end", present.iter().map(|(metric, span)| (*metric, span.end)), &mut out);
        Ok(out)
    }
}

/// A key may be repeated, and may hold a list with commas.
fn listed<'a>(parameters: &'a Parameters, key: &'a str) -> impl Iterator<Item = &'a str> {
    parameters.all(key).flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty())
}

fn write_series(view: &View, groups: &[DimensionId], vector: &Vector, out: &mut String) {
    let mut described = None;
    for ((metric, values), samples) in vector {
        let Some(metric) = *metric else { continue };
        let name = escaped(&view[metric].name);
        if described.replace(metric) != Some(metric) {
            let unit = view[metric].unit.as_ref().map(|unit| format!(" ({unit})")).unwrap_or_default();
            write_heading(&name, &(help(&view[metric]) + &unit), out);
        }
        let label = |(name, value): (_, std::borrow::Cow<'_, str>)| {
            format!("{name}=\"{}\"", one_line(&value).replace('"', "\\\""))
        };
        let labels = names::labels(view, None, groups, values).map(label).collect::<Vec<_>>().join(",");
        let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
        _ = writeln!(out, "{name}{labels} {}", Number(samples[0].1));
    }
}

fn write_times(view: &View, edge: &str, times: impl Iterator<Item = (MetricId, i64)>, out: &mut String) {
    let name = format!("metricgate_bucket_{edge}_timestamp_seconds");
    write_heading(&name, &format!("The {edge} of the time that a metric's values cover"), out);
    times.for_each(|(metric, time)| _ = writeln!(out, "{name}{{metric=\"{}\"}} {time}", escaped(&view[metric].name)));
}

fn write_heading(name: &str, help: &str, out: &mut String) {
    _ = writeln!(out, "# HELP {name} {}\n# TYPE {name} gauge", one_line(help));
}

fn one_line(text: &str) -> String {
    text.replace('\\', r"\\").replace('\n', r"\n")
}
