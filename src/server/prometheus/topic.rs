//! One caller's way to one topic. All it reads goes through the same checked request as `/v1/query`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexSet;
use serde_json::Value as Json;

use super::buckets::{Buckets, interval, of_seconds};
use super::evaluate::{Sample, Vector};
use super::selector::{Selector, absent};
use crate::connector::{Catalog, off_the_runtime};
use crate::dsl::Request;
use crate::error::{Error, Result};
use crate::format::{Answer, Meta};
use crate::frame::Value;
use crate::server::Call;
use crate::time::Span;
use crate::view::View;

pub(super) struct Topic<'a> {
    call: &'a Call,
    pub now: i64,
    pub catalog: Arc<Catalog>,
    pub view: Arc<View>,
    warnings: Mutex<IndexSet<String>>,
}

/// An answer's rows, by the values of their labels.
type Rows = BTreeMap<Vec<String>, Vec<usize>>;

impl<'a> Topic<'a> {
    pub fn open(call: &'a Call, name: &str) -> Result<Self> {
        let catalog = call.app.connector.catalog();
        let view = catalog.view(name, &call.context.caller)?.clone();
        call.trace.notes().topic = Some(view.topic.as_str().into());
        Ok(Self { call, now: call.context.now, catalog, view, warnings: Mutex::default() })
    }

    pub fn warn(&self, warning: String) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(warning);
    }

    pub fn warnings(&self) -> IndexSet<String> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub async fn foresee(&self, request: &Json) -> Result<Meta> {
        self.call.app.connector.foresee(&Request::read(request, self.catalog.syntax())?, &self.call.context).await
    }

    pub async fn ask(&self, request: &Json) -> Result<Answer> {
        let answer = self.call.answer(&Request::read(request, self.catalog.syntax())?).await?;
        for warning in answer.warnings() {
            let of =
                if warning.metrics.is_empty() { String::new() } else { format!(" ({})", warning.metrics.join(", ")) };
            self.warn(format!("{}{of}: {}", warning.code(), warning.message()));
        }
        Ok(answer)
    }

    /// A selector's series, with a sample for each whole bucket that has a value.
    pub async fn select(&self, selector: &Selector, buckets: &Buckets) -> Result<Vector> {
        let (grid, offset) = (&buckets.grid, selector.offset);
        if buckets.rounded(offset) != offset {
            let [asked, used] = [offset, buckets.rounded(offset)].map(of_seconds);
            self.warn(format!(
                "the offset {asked} is rounded to {used}, which is whole buckets of {}",
                grid.granularity
            ));
        }
        let moved = || grid.buckets(buckets.span).map(|it| (buckets.moved(it.end, offset).start, it.end)).collect();
        let times: Vec<(i64, i64)> = off_the_runtime(grid.count(buckets.span) as usize, moved);
        let (Some(first), Some(last)) = (times.first(), times.last()) else { return Ok(Vector::new()) };
        let span = Span::new(first.0, grid.next(last.0));

        // Null and empty text are two rows but one series, and a rate cannot be added up from them. So such series
        // are asked for again, without their absent labels. Fewer absent labels sort first, and are then replaced.
        let (mut vector, mut pending) = (Vector::new(), BTreeSet::from([vec![false; selector.groups.len()]]));
        while let Some(is_absent) = pending.pop_first() {
            let mut part = Selector { groups: Vec::new(), ..selector.clone() };
            for (&group, &is_absent) in selector.groups.iter().zip(&is_absent) {
                if is_absent { part.filters.push(absent(&self.view[group])) } else { part.groups.push(group) }
            }
            let answer = self.ask(&part.request(&self.view, interval(span), Some(grid.granularity))).await?;
            self.warn_of_partial_buckets(&answer);
            off_the_runtime(answer.frame.len(), || {
                for (labels, rows) in by_labels(&answer, &is_absent) {
                    let time = |row: usize| answer.frame.columns[0].get(row);
                    if rows.windows(2).any(|pair| time(pair[0]) == time(pair[1])) {
                        let wider: Vec<bool> = labels.iter().map(String::is_empty).collect();
                        if wider == is_absent {
                            return Err(Error::invalid("two series have the same labels, as values of two types"));
                        }
                        pending.insert(wider);
                        continue;
                    }
                    for (column, &metric) in (1 + part.groups.len()..).zip(&selector.metrics) {
                        let samples = samples(&answer, column, &rows, &times)?;
                        vector.insert((Some(metric).filter(|_| !selector.is_summed), labels.clone()), samples);
                    }
                }
                Ok(())
            })?;
        }
        vector.retain(|_, samples| !samples.is_empty());
        Ok(vector)
    }

    fn warn_of_partial_buckets(&self, answer: &Answer) {
        for &start in &answer.meta.partial_buckets {
            self.warn(format!(
                "the bucket from {} is left out, as only a part of it is held",
                answer.zone.format(start)
            ));
        }
    }
}

/// The answer has a column for each label that is not absent.
fn by_labels(answer: &Answer, is_absent: &[bool]) -> Rows {
    let mut rows = Rows::new();
    for row in 0..answer.frame.len() {
        let mut values = answer.frame.row(row).skip(1).map(|value| value.to_string());
        let labels = is_absent.iter().map(|&absent| if absent { None } else { values.next() }.unwrap_or_default());
        rows.entry(labels.collect()).or_default().push(row);
    }
    rows
}

/// `times` pairs the start of a bucket with the time of the sample that it gives.
fn samples(answer: &Answer, column: usize, rows: &[usize], times: &[(i64, i64)]) -> Result<Vec<Sample>> {
    let mut samples = Vec::with_capacity(rows.len());
    for &row in rows {
        let (start, value) = (answer.frame.columns[0].get(row).as_i64(), answer.frame.columns[column].get(row));
        let start = start.filter(|start| answer.meta.partial_buckets.binary_search(start).is_err());
        let Some(start) = start.filter(|_| value != Value::Null) else { continue };
        let number = value.as_f64().or_else(|| value.as_i64().map(|whole| whole as f64)).ok_or_else(|| {
            Error::invalid(format!("{} has values that are not numbers", answer.headings[column].name))
        })?;
        let pairs = times[times.partition_point(|pair| pair.0 < start)..].iter().take_while(|pair| pair.0 == start);
        samples.extend(pairs.map(|&(_, time)| (time, number)));
    }
    Ok(samples)
}
