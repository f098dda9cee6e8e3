//! `getTopics`, `getDimensions` and `getMetrics`

use futures_util::future::join_all;

use super::default::Shared;
use super::scope::Scope;
use super::{Catalog, Context};
use crate::config::Permission;
use crate::format::{Answer, ColumnType, Heading};
use crate::frame::{Frame, Value};
use crate::time::{EARLIEST, Span};
use crate::view::{Metric, MetricId, TableId, View};

pub(super) async fn topics(shared: &Shared, catalog: &Catalog, context: &Context) -> Answer {
    let scopes = join_all(catalog.views().map(|view| Scope::open(shared, catalog, &view.topic, context))).await;
    let row = |scope: Scope<'_>| {
        let view = scope.view;
        let finest = view.tables.iter().map(|table| table.granularity).min_by_key(|it| it.seconds());
        let held: Vec<_> = view.table_ids().filter_map(|table| scope.held(table)).collect();
        let start = held.iter().map(|held| held.0).min().flatten();
        let end = held.iter().map(|held| held.1).collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max());
        let [start, end] = [start, end].map(|edge| edge.map(|edge| view.zone.format(edge)));
        let (zone, finest) = (view.zone.to_string(), finest.map(|finest| finest.to_string()));
        [Some(view.topic.clone()), view.alias.clone(), view.description.clone(), Some(zone), finest, start, end]
    };
    let names = ["topic", "alias", "description", "timezone", "granularity", "start", "end"];
    let mut answer = listing(names, scopes.into_iter().flatten().map(row), context);
    answer.headings[5..].iter_mut().for_each(|heading| heading.kind = ColumnType::Time);
    answer
}

pub(super) fn dimensions(view: &View, context: &Context) -> Answer {
    let rows = view
        .dimensions
        .iter()
        .map(|it| [Some(it.name.clone()), it.alias.clone(), it.description.clone(), Some(it.kind.name().to_owned())]);
    listing(["name", "alias", "description", "type"], rows, context)
}

pub(super) fn metrics(view: &View, context: &Context) -> Answer {
    let row = |id: MetricId| {
        let Metric { name, alias, description, kind, unit, formula, .. } = &view[id];
        let sql = view.tables.iter().find_map(|table| table.measures.get(&id)).map(|measure| measure.text());
        let sql = sql.filter(|_| context.caller.may(Permission::Debug));
        let rule = formula.as_ref().map(|formula| formula.text.as_str()).or(sql).map(str::to_owned);
        [Some(name.clone()), alias.clone(), description.clone(), Some(kind.name().to_owned()), unit.clone(), rule]
    };
    listing(["name", "alias", "description", "type", "unit", "rule"], view.metric_ids().map(row), context)
}

fn listing<const N: usize>(
    names: [&str; N],
    rows: impl Iterator<Item = [Option<String>; N]>,
    context: &Context,
) -> Answer {
    context.usage().expire_by(context.now + 1);
    let rows: Vec<_> = rows.collect();
    let column = |place: usize| rows.iter().map(|row| row[place].as_deref().map_or(Value::Null, Value::Text)).collect();
    let headings = names.map(|name| Heading::new(name, ColumnType::String)).into();
    Answer { headings, frame: Frame::new((0..N).map(column)), ..Answer::default() }
}

impl Scope<'_> {
    /// The start and end of what a table holds, each unless it is open. `None` where it holds nothing.
    pub fn held(&self, id: TableId) -> Option<(Option<i64>, Option<i64>)> {
        let (span, holding) = (self.held_span(id), &self.view[id].holding);
        let start = Some(span.start).filter(|&start| holding.has_start() && start > EARLIEST);
        (!span.is_empty()).then_some((start, holding.has_end().then_some(span.end)))
    }

    pub fn held_span(&self, id: TableId) -> Span {
        let table = &self.view[id];
        let place = table.place.as_ref().or(table.measures.values().map(|measure| &measure.place).next());
        place.map_or(Span::new(0, 0), |place| self.router(&[], &[]).held(id, place, None))
    }
}
