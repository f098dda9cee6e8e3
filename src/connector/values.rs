//! `getDimensionValues`

use std::sync::Arc;

use super::finish::{for_column, matching};
use super::meta::{add_table, add_warnings};
use super::off_the_runtime;
use super::plan::Selection;
use super::query::{dimension, needed};
use super::read::all;
use super::scope::{Attempt, Scope};
use super::steps::Step;
use crate::calculator::{Cut, Part};
use crate::dsl::{Comparison, Filter, Pattern, Test, ValuesRequest};
use crate::error::{Error, Result};
use crate::format::{Answer, ColumnType, Heading, Meta, Warning, WarningCode};
use crate::frame::{Column, Frame, Join, Scalar, Value};
use crate::router::Routing;
use crate::time::{Anchors, Span, Zone};
use crate::view::DimensionId;

const DEFAULT_LIMIT: usize = 1_000;

pub(super) struct Values {
    pub zone: Zone,
    dimension: DimensionId,
    /// Without null, and with the caller's restriction.
    filter: Arc<Filter<DimensionId>>,
    limit: Option<usize>,
    /// With none, the view's list is the answer.
    pub routing: Option<Routing>,
    pub meta: Meta,
}

impl Scope<'_> {
    pub async fn values(&self, request: &ValuesRequest) -> Result<Answer> {
        self.context.usage().expire_by(self.context.now + 1);
        self.attempt::<_, Values>(request, request.strict == Some(true)).await
    }
}

impl Attempt<ValuesRequest> for Values {
    fn plan(scope: &Scope<'_>, request: &ValuesRequest, unreachable: &[String]) -> Result<Self> {
        let view = scope.view;
        let (id, zone) = (dimension(view, &request.dimension)?, request.zone.as_ref().unwrap_or(&view.zone).clone());
        let is_null = Filter::Test(id, Test::Compare(Comparison::Eq, Scalar::Null));
        let mut filter = scope.filter(request.filter.as_ref())?.and(Filter::Not(Box::new(is_null)));
        if let Some(search) = request.search.as_ref().filter(|search| !search.is_empty()) {
            let pattern = Pattern::containing(search).map_err(|cause| Error::invalid(cause).at("/search"))?;
            filter = filter.and(Filter::Test(id, Test::Regex(pattern)));
        }
        // A list cannot tell which of its values go with those of another dimension, so then a table is asked.
        let (dimensions, listed) = (needed(&filter, &[id]), view[id].values.as_ref());
        let (mut routing, mut meta) = (None, Meta::default());
        if listed.is_none() || dimensions.len() > 1 {
            filter =
                listed.into_iter().fold(filter, |filter, it| filter.and(Filter::Test(id, Test::one_of(it.clone()))));
            let router = scope.router(&dimensions, unreachable);
            let interval = request.interval.as_ref().map(|interval| {
                let latest = if interval.uses_latest() { router.latest(&[])? } else { router.now };
                let span =
                    interval.resolve(&Anchors { now: router.now, latest, zone: &zone, week_start: view.week_start })?;
                let grid = if interval.snap { router.finest_granules(&[], span)? } else { None };
                Ok::<_, Error>(grid.map_or(span, |grid| Span::new(grid.floor(span.start), grid.ceil(span.end))))
            });
            let routed = routing.insert(router.route_values(interval.transpose()?)?);
            routed.routes[0].stretches.iter().for_each(|&stretch| add_table(&mut meta, view, stretch, &[]));
            add_warnings(&mut meta, Step::Rows, routed, None, &zone);
        }
        Ok(Self { zone, dimension: id, filter: Arc::new(filter), limit: request.limit, routing, meta })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    async fn run(&self, scope: &Scope<'_>, _: &ValuesRequest) -> Result<Answer> {
        let dimension = &scope.view[self.dimension];
        let mut frames = all(self.parts(scope).map(|part| scope.read(part, false))).await?;
        if let (None, Some(listed)) = (&self.routing, &dimension.values) {
            let listed = Frame::new([Column::Null(listed.len()), listed.iter().map(Scalar::as_value).collect()]);
            let filter = self.filter.try_map(&mut |_, test| Ok((1, for_column(test, &listed.columns[1]))))?;
            frames.push(matching(listed, &filter));
        }
        frames.iter_mut().for_each(|frame| drop(frame.columns.remove(0)));
        let found = off_the_runtime(frames.iter().map(Frame::len).sum(), || Join::new(&frames, 1).into_keys());
        let rows = (0..found.len()).filter(|&row| found.columns[0].get(row) != Value::Null);
        let mut rows: Vec<usize> = rows.take(self.most() + 1).collect();
        let mut meta = self.meta.clone();
        if rows.len() > DEFAULT_LIMIT && self.limit.is_none() {
            let message = format!("only the first {DEFAULT_LIMIT} values are listed; set `limit` or `search`");
            meta.warnings.push(Warning::new(WarningCode::Truncated, message));
        }
        rows.truncate(self.most());
        scope.admit_rows(rows.len())?;
        let heading = Heading::new("value", ColumnType::of(dimension.kind, &found.columns[0]));
        let headings = vec![Heading { alias: dimension.alias.clone(), ..heading }];
        Ok(Answer { headings, frame: found.take(&rows), zone: self.zone.clone(), meta, ..Answer::default() })
    }
}

impl Values {
    fn most(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    /// The first values of all tables are among the first of each. One more shows that there are more.
    pub fn parts(&self, scope: &Scope<'_>) -> impl Iterator<Item = Part> {
        let cut = Some(Cut { having: None, orders: Vec::new(), limit: Some(self.most() + 1) });
        let selection = Selection { cut, ..Selection::new(self.filter.clone(), vec![self.dimension]) };
        let stretches = self.routing.iter().flat_map(|routing| &routing.routes[0].stretches);
        stretches.map(move |&stretch| selection.part(scope.view, stretch, Vec::new(), None))
    }
}
