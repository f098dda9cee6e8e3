//! A query whose names and values have been checked against its view.

use std::sync::Arc;

use super::scope::Scope;
use crate::dsl::{Filter, Name, QueryRequest, Test};
use crate::error::{Code, Error, Result, quoted, unknown};
use crate::frame::{DataType, Direction, Scalar};
use crate::time::{Anchors, Edge, Grid, Moment, Span, Zone};
use crate::view::{DimensionId, IS_OTHER, MetricId, TIME_BUCKET, View};

pub(super) struct Query<'a> {
    pub request: &'a QueryRequest,
    pub zone: Zone,
    pub span: Span,
    pub buckets: Option<Grid>,
    /// With the caller's restriction.
    pub filter: Arc<Filter<DimensionId>>,
    pub groups: Vec<DimensionId>,
    /// Those that it filters or groups by.
    pub dimensions: Vec<DimensionId>,
    /// The answer's own, then those that only `having` and `orders` name.
    pub metrics: Vec<MetricId>,
    pub shown: usize,
    /// The metric of `top`.
    pub ranked_by: Option<MetricId>,
    pub columns: Vec<(String, Field)>,
    pub having: Option<Filter<Field>>,
    pub orders: Vec<(Field, Direction)>,
}

/// A column, with its place among the query's groups or metrics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Field {
    Time,
    Group(usize),
    IsOther,
    Metric(usize),
    Previous(usize),
    Change(usize),
}

impl Scope<'_> {
    pub fn check<'q>(&self, request: &'q QueryRequest) -> Result<Query<'q>> {
        let view = self.view;
        let metrics = distinct(&request.metrics, |name| metric(view, name))?;
        let groups = distinct(&request.groups, |name| dimension(view, name))?;
        let filter = self.filter(request.filter.as_ref())?;
        let ranked_by = request.top.as_ref().map(|top| {
            let name = top.by.as_ref().unwrap_or(&request.metrics[0]);
            metric(view, name).and_then(|metric| comparable(view, metric, name))
        });
        let mut query = Query {
            request,
            zone: request.zone.as_ref().unwrap_or(&view.zone).clone(),
            span: Span::ALL,
            buckets: None,
            dimensions: needed(&filter, &groups),
            filter: Arc::new(filter),
            columns: columns(view, request, &groups, &metrics)?,
            groups,
            shown: metrics.len(),
            metrics,
            ranked_by: ranked_by.transpose()?,
            having: None,
            orders: Vec::new(),
        };
        for (name, direction) in &request.orders {
            let field = query.field(view, name)?;
            if query.orders.iter().all(|(earlier, _)| *earlier != field) {
                query.orders.push((field, *direction));
            }
        }
        let having = request.having.as_ref().map(|having| {
            having.try_map(&mut |name, test| {
                let field = query.field(view, name)?;
                Ok((field, self.having_test(&query, field, name, test)?))
            })
        });
        query.having = having.transpose()?;
        if request.window.is_some() {
            refuse_unmergeable(view, &query.metrics)?;
        }
        (query.span, query.buckets) = self.interval(&query)?;
        Ok(query)
    }

    /// A request's `where`, narrowed to what the caller may see.
    pub fn filter(&self, filter: Option<&Filter<Name>>) -> Result<Filter<DimensionId>> {
        let Some(filter) = filter else { return Ok(self.restriction.clone()) };
        let filter = filter.try_map(&mut |name, test| {
            let id = dimension(self.view, name)?;
            Ok((id, typed(name, test, self.view[id].kind)?))
        })?;
        Ok(if self.restriction.is_all() { filter } else { self.restriction.clone().and(filter) })
    }

    fn having_test(&self, query: &Query<'_>, field: Field, name: &Name, test: &Test) -> Result<Test> {
        let number = Scalar::number;
        let week_start = query.request.week_start.unwrap_or(self.view.week_start);
        let anchors = Anchors { now: self.context.now, latest: self.context.now, zone: &query.zone, week_start };
        match field {
            Field::Group(place) => typed(name, test, self.view[query.groups[place]].kind),
            Field::Time => converted(name, test, "a time", |value| {
                let moment = value.as_value().to_string().parse::<Moment>().ok();
                let moment = moment.filter(|moment| !matches!(moment, Moment::Latest(_)))?;
                Some(Scalar::Integer(moment.resolve(Edge::Start, &anchors)))
            }),
            Field::IsOther => converted(name, test, "true or false", |value| {
                value.as_value().to_string().to_lowercase().parse().ok().map(Scalar::Boolean)
            }),
            _ => converted(name, test, "a number", number),
        }
    }
}

impl Query<'_> {
    /// What `having` or `orders` means by a name. A metric that is not shown is read too.
    fn field(&mut self, view: &View, name: &Name) -> Result<Field> {
        let shown = self.columns.iter().find(|(known, _)| *known == name.text).map(|(_, field)| *field);
        let field = shown.or_else(|| {
            let metric = view.metric(&name.text).ok()?;
            let known = self.metrics.iter().position(|known| *known == metric);
            Some(Field::Metric(known.unwrap_or_else(|| {
                self.metrics.push(metric);
                self.metrics.len() - 1
            })))
        });
        match field {
            Some(field @ (Field::Metric(place) | Field::Previous(place))) => {
                comparable(view, self.metrics[place], name).map(|_| field)
            }
            Some(field) => Ok(field),
            None if view.dimension(&name.text).is_ok() => {
                let detail =
                    format!("{} is not among the groups, so the answer has no such column", quoted(&name.text));
                Err(Error::invalid(detail).at(&name.pointer))
            }
            None => {
                let hidden = view.metric_ids().filter(|metric| !self.metrics[..self.shown].contains(metric));
                let names = self.columns.iter().map(|(name, _)| name.as_str());
                let names = names.chain(hidden.map(|metric| view[metric].name.as_str()));
                Err(Error::invalid(unknown("column or metric", &name.text, names)).at(&name.pointer))
            }
        }
    }
}

/// The dimensions that a table must have.
pub(super) fn needed(filter: &Filter<DimensionId>, groups: &[DimensionId]) -> Vec<DimensionId> {
    let mut dimensions: Vec<_> = filter.names().into_iter().chain(groups).copied().collect();
    dimensions.sort_unstable();
    dimensions.dedup();
    dimensions
}

fn distinct<T: PartialEq>(names: &[Name], find: impl Fn(&Name) -> Result<T>) -> Result<Vec<T>> {
    let mut found = Vec::new();
    for name in names {
        let id = find(name)?;
        if !found.contains(&id) {
            found.push(id);
        }
    }
    Ok(found)
}

fn metric(view: &View, name: &Name) -> Result<MetricId> {
    let error = |error| match view.dimension(&name.text) {
        Ok(_) => Error::new(Code::UnknownMetric, format!("{} is a dimension, not a metric", quoted(&name.text))),
        Err(_) => error,
    };
    view.metric(&name.text).map_err(|cause| error(cause).at(&name.pointer))
}

pub(super) fn dimension(view: &View, name: &Name) -> Result<DimensionId> {
    let error = |error| match view.metric(&name.text) {
        Ok(_) => {
            let detail = format!("{} is a metric, not a dimension; `having` filters by metrics", quoted(&name.text));
            Error::new(Code::UnknownDimension, detail)
        }
        Err(_) => error,
    };
    view.dimension(&name.text).map_err(|cause| error(cause).at(&name.pointer))
}

fn comparable(view: &View, metric: MetricId, name: &Name) -> Result<MetricId> {
    let refusal =
        || Error::invalid(format!("{} is an array, so it has no order", quoted(&name.text))).at(&name.pointer);
    if view[metric].kind == DataType::Floats { Err(refusal()) } else { Ok(metric) }
}

fn refuse_unmergeable(view: &View, metrics: &[MetricId]) -> Result<()> {
    let bases = metrics.iter().flat_map(|&metric| view[metric].bases.iter().map(move |&base| (metric, base)));
    let Some((metric, base)) = { bases }.find(|(_, base)| view[*base].merge.is_none()) else { return Ok(()) };
    let role = if metric == base { String::new() } else { format!(", a part of {},", view[metric].name) };
    let detail = format!("a window combines buckets, but {}{role} has no `merge`", view[base].name);
    Err(Error::new(Code::NotMergeable, detail).at("/window"))
}

fn columns(
    view: &View,
    request: &QueryRequest,
    groups: &[DimensionId],
    metrics: &[MetricId],
) -> Result<Vec<(String, Field)>> {
    let mut columns = Vec::new();
    columns.extend(request.has_buckets().then(|| (TIME_BUCKET.to_owned(), Field::Time)));
    columns.extend(groups.iter().enumerate().map(|(place, &group)| (view[group].name.clone(), Field::Group(place))));
    columns.extend(request.has_other().then(|| (IS_OTHER.to_owned(), Field::IsOther)));
    for (place, name) in view.names(metrics).into_iter().enumerate() {
        columns.push((name.clone(), Field::Metric(place)));
        if request.compare.is_some() {
            columns.push((format!("{name}_previous"), Field::Previous(place)));
            columns.push((format!("{name}_change"), Field::Change(place)));
        }
    }
    match (1..columns.len()).find(|&place| columns[..place].iter().any(|(name, _)| *name == columns[place].0)) {
        Some(place) => Err(Error::invalid(format!("two columns would be named {}", columns[place].0)).at("/compare")),
        None => Ok(columns),
    }
}

fn typed(name: &Name, test: &Test, kind: DataType) -> Result<Test> {
    match test {
        Test::Regex(_) if kind.takes_patterns() => Ok(test.clone()),
        _ => converted(name, test, kind.describe(), |value| value.convert(kind)),
    }
}

fn converted(name: &Name, test: &Test, what: &str, convert: impl Fn(&Scalar) -> Option<Scalar>) -> Result<Test> {
    let refusal = |key: String, why: String| {
        let filter = name.pointer.strip_suffix("name").unwrap_or_default();
        Error::invalid(format!("{} holds {what}, {why}", name.text)).at(format!("{filter}{key}"))
    };
    let convert = |value: &Scalar, place: Option<usize>| {
        if *value == Scalar::Null { Some(Scalar::Null) } else { convert(value) }.ok_or_else(|| {
            let key = place.map_or_else(|| "value".to_owned(), |place| format!("values/{place}"));
            refusal(key, format!("which {} is not", quoted(&value.as_value().to_string())))
        })
    };
    match test {
        Test::Compare(comparison, value) => Ok(Test::Compare(*comparison, convert(value, None)?)),
        Test::In(values) => {
            values.iter().zip(0..).map(|(it, place)| convert(it, Some(place))).collect::<Result<_>>().map(Test::one_of)
        }
        Test::Regex(_) => Err(refusal("pattern".to_owned(), "so a pattern cannot match it".to_owned())),
    }
}
