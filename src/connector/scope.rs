//! One request's hold on one topic.

use std::sync::Arc;

use super::default::Shared;
use super::topic::{Polled, Topic};
use super::{Catalog, Context};
use crate::config::Limits;
use crate::dsl::Filter;
use crate::error::{Error, Result};
use crate::format::{Answer, Meta, Warning, WarningCode};
use crate::frame::{Frame, Value};
use crate::router::{Router, Watermarks};
use crate::time::LATEST;
use crate::view::{DimensionId, View};

/// The only way to a topic's rows, so the caller's restriction is never left out.
pub(super) struct Scope<'a> {
    pub shared: &'a Shared,
    pub topic: &'a Topic,
    pub view: &'a Arc<View>,
    pub limits: &'a Limits,
    pub context: &'a Context,
    pub restriction: Filter<DimensionId>,
    pub polled: Polled,
    watermarks: Watermarks,
}

/// What a request will read, made anew when a source turns out to be unreachable.
pub(super) trait Attempt<R>: Sized {
    fn plan(scope: &Scope<'_>, request: &R, unreachable: &[String]) -> Result<Self>;

    fn meta(&self) -> &Meta;

    async fn run(&self, scope: &Scope<'_>, request: &R) -> Result<Answer>;
}

impl<'a> Scope<'a> {
    pub async fn open(shared: &'a Shared, catalog: &'a Catalog, name: &str, context: &'a Context) -> Result<Self> {
        let topic = catalog.topic(name, &context.caller)?;
        let restriction = context.caller.restriction(&topic.view)?;
        let polled = topic.watermarks(&shared.cache).await;
        // A table whose watermark is unknown is routed to as usual, and reading it then fails with the reason.
        let watermarks = polled.iter().map(|(table, end)| (*table, *end.as_ref().unwrap_or(&LATEST))).collect();
        Ok(Self {
            shared,
            topic,
            view: &topic.view,
            limits: catalog.limits(),
            context,
            restriction,
            polled,
            watermarks,
        })
    }

    pub fn router<'b>(&'b self, dimensions: &'b [DimensionId], unreachable: &'b [String]) -> Router<'b> {
        let (view, now, watermarks, ranking) = (self.view, self.context.now, &self.watermarks, &*self.shared.ranking);
        Router { view, now, watermarks, ranking, unreachable, dimensions, buckets: None }
    }

    /// Runs the best plan. Where its source is unreachable, runs the next that leaves out no more.
    pub async fn attempt<R, A: Attempt<R>>(&self, request: &R, is_strict: bool) -> Result<Answer> {
        let mut plan = A::plan(self, request, &[])?;
        if is_strict {
            plan.meta().refuse_warnings()?;
        }
        let (accepted, mut unreachable) = (plan.meta().warnings.clone(), Vec::new());
        let mut answer = loop {
            let error = match plan.run(self, request).await {
                Ok(answer) => break answer,
                Err(error) => error,
            };
            let source = error.unreachable_source().map(str::to_owned).filter(|it| !unreachable.contains(it));
            unreachable.push(source.ok_or_else(|| error.clone())?);
            let is_as_exact = |next: &A| next.meta().warnings.iter().all(|warning| accepted.contains(warning));
            plan = A::plan(self, request, &unreachable).ok().filter(is_as_exact).ok_or(error)?;
        };
        if !unreachable.is_empty() {
            let message = format!("the source {} cannot be reached, so other tables answered", unreachable.join(", "));
            answer.meta.warnings.push(Warning::new(WarningCode::Fallback, message));
        }
        if is_strict {
            answer.meta.refuse_warnings()?;
        }
        Ok(answer)
    }

    /// Refuses an answer of this many rows, if it is too large.
    pub fn admit_rows(&self, rows: usize) -> Result<()> {
        if rows > self.limits.rows && !self.context.is_job { Err(too_many_rows(self.limits)) } else { Ok(()) }
    }

    /// For the text and arrays of rows that are about to be repeated. `copies` gives each row, and how often.
    pub fn make_room_for_copies(&self, frame: &Frame, copies: impl Iterator<Item = (usize, usize)>) -> Result<()> {
        let bytes = |value| match value {
            Value::Text(text) => text.len(),
            Value::Floats(floats) => size_of_val(floats),
            _ => 0,
        };
        let all = copies.map(|(row, count)| frame.row(row).map(bytes).sum::<usize>().saturating_mul(count));
        self.context.memory.grow(all.fold(0, usize::saturating_add), self.limits)
    }

    /// Refuses too many rows, and reserves their memory, before the proxy makes them.
    pub fn make_room(&self, rows: usize, width: usize) -> Result<()> {
        self.admit_rows(rows)?;
        self.context.memory.grow(rows.saturating_mul(width * size_of::<Option<i64>>()), self.limits)
    }
}

pub(super) fn too_many_rows(limits: &Limits) -> Error {
    Error::limit("the answer has too many rows; narrow it, or run it as a job", limits.rows, "rows")
}
