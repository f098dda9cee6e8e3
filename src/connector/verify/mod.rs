//! Finds where a topic's tables disagree with each other, or with their view.

mod edges;
mod pairs;

use serde::Serialize;

use super::scope::Scope;
use super::{Context, DefaultConnector};
use crate::error::{Error, Result};
use crate::frame::Scalar;
use crate::time::{Anchors, Edge, Moment, Span};
use crate::view::TableId;

/// What to compare. An absent end is as far as the tables go.
pub(crate) struct Verification {
    pub start: Option<Moment>,
    pub end: Option<(Moment, Edge)>,
    /// The share of the larger value by which two may differ.
    pub tolerance: f64,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Report {
    /// How many values were compared.
    pub compared: usize,
    pub differences: Vec<Difference>,
    /// What was not compared, and what is harmless but may not be meant.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Difference {
    pub topic: String,
    pub table: String,
    /// The finer table that it differs from. With none, it differs from its view.
    pub against: Option<String>,
    pub metric: Option<String>,
    pub message: String,
    pub buckets: Vec<Mismatch>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Mismatch {
    pub start: String,
    pub value: Scalar,
    pub expected: Scalar,
    /// `value` less `expected`, where a missing one counts as 0.
    pub difference: Option<f64>,
}

impl DefaultConnector {
    /// Adds one topic to `report`. `begin` is told what each step does.
    pub(crate) async fn verify(
        &self,
        topic: &str,
        wanted: &Verification,
        report: &mut Report,
        begin: &dyn Fn(String),
    ) -> Result<()> {
        let (catalog, context) = (self.catalog(), unlimited(super::now()));
        let scope = Scope::open(&self.0, &catalog, topic, &context).await?;
        let view = scope.view;
        let anchors = Anchors { now: context.now, latest: context.now, zone: &view.zone, week_start: view.week_start };
        let start = wanted.start.as_ref().map_or(Span::ALL.start, |start| start.resolve(Edge::Start, &anchors));
        let range =
            Span::new(start, wanted.end.as_ref().map_or(Span::ALL.end, |(end, edge)| end.resolve(*edge, &anchors)));
        if range.is_empty() {
            return Err(Error::invalid("the time range ends before it starts"));
        }
        let mut rows = Vec::new();
        for table in view.table_ids() {
            begin(format!("{}: the first and last rows of {}", view.topic, view[table].name));
            rows.push((table, scope.verify_edges(table, range, report).await?));
        }
        rows.sort_by_key(|(table, _)| view[*table].granularity.seconds());
        for (place, coarse) in rows.iter().enumerate() {
            for fine in &rows[..place] {
                begin(format!("{}: {} against {}", view.topic, view[coarse.0].name, view[fine.0].name));
                // A context of its own, so that the memory of one pair is given back before the next.
                let own = unlimited(context.now);
                let scope = Scope::open(&self.0, &catalog, topic, &own).await?;
                scope.verify_pair([*coarse, *fine], range, wanted.tolerance, report).await?;
            }
        }
        Ok(())
    }
}

/// A table, and the time from its first row to its last.
type Extent = (TableId, Span);

/// Like a job, it may take long, and must see the engines and not the cache.
fn unlimited(now: i64) -> Context {
    let mut context = Context::of_operator();
    (context.now, context.is_job) = (now, true);
    context
}
