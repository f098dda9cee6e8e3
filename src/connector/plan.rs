//! What to read for some metrics over a span, in as few statements as their routes allow.

use std::sync::Arc;

use crate::calculator::{Cut, Part};
use crate::dsl::Filter;
use crate::error::Result;
use crate::router::{Router, Routing, Stretch, prefer_one_table};
use crate::time::{Grid, Span};
use crate::view::{DimensionId, MetricId, View};

pub(super) struct Plan {
    pub buckets: Option<Grid>,
    pub metrics: Vec<Planned>,
    /// Stored metrics. One is here twice where a formula reads it over other time than the answer does.
    pub inputs: Vec<(MetricId, Vec<Stretch>)>,
    pub reads: Vec<Read>,
}

pub(super) struct Planned {
    pub metric: MetricId,
    pub span: Span,
    pub routing: Routing,
    /// The input of each of its bases.
    pub inputs: Vec<usize>,
}

/// One statement, or one call of a calculator.
pub(super) struct Read {
    pub stretch: Stretch,
    pub metrics: Vec<MetricId>,
}

/// Which rows a plan is read for.
#[derive(Clone)]
pub(super) struct Selection {
    pub filter: Arc<Filter<DimensionId>>,
    pub groups: Vec<DimensionId>,
    pub cut: Option<Cut>,
    /// Whether every row that is read ends up in the answer.
    pub keeps_all: bool,
}

impl Plan {
    pub fn new(
        router: Router<'_>,
        asked: impl IntoIterator<Item = (MetricId, Span)>,
        is_ranking: bool,
    ) -> Result<Self> {
        let asked: Vec<_> = asked.into_iter().collect();
        let mut routings =
            asked.iter().map(|&(metric, span)| router.route(metric, span)).collect::<Result<Vec<_>>>()?;
        if is_ranking {
            prefer_one_table(&mut routings);
        }
        let mut plan =
            Self { buckets: router.buckets.cloned(), metrics: Vec::new(), inputs: Vec::new(), reads: Vec::new() };
        for ((metric, span), routing) in asked.into_iter().zip(routings) {
            let bases = router.view[metric].bases.iter().zip(&routing.routes);
            let inputs = bases.map(|(&base, route)| plan.input(router.view, base, &route.stretches)).collect();
            plan.metrics.push(Planned { metric, span, routing, inputs });
        }
        Ok(plan)
    }

    fn input(&mut self, view: &View, base: MetricId, stretches: &[Stretch]) -> usize {
        if let Some(known) = self.inputs.iter().position(|input| input.0 == base && input.1 == stretches) {
            return known;
        }
        for &stretch in stretches {
            let measures = &view[stretch.table].measures;
            let takes_it = |read: &&mut Read| {
                read.stretch == stretch
                    && (read.metrics[0] == base || measures[&read.metrics[0]].goes_with(&measures[&base]))
            };
            match self.reads.iter_mut().find(takes_it) {
                Some(read) if read.metrics.contains(&base) => {}
                Some(read) => read.metrics.push(base),
                None => self.reads.push(Read { stretch, metrics: vec![base] }),
            }
        }
        self.inputs.push((base, stretches.to_vec()));
        self.inputs.len() - 1
    }

    /// Each read that has some of an input, with the input's place among that read's metrics.
    pub fn feeds(&self, input: usize) -> impl Iterator<Item = (usize, usize)> {
        let (base, stretches) = &self.inputs[input];
        let reads = self.reads.iter().enumerate().filter(|(_, read)| stretches.contains(&read.stretch));
        reads.filter_map(move |(place, read)| Some((place, read.metrics.iter().position(|metric| metric == base)?)))
    }

    /// A metric's place among the metrics of the only read, if that read alone gives all of it.
    pub fn column_of(&self, view: &View, place: usize) -> Option<usize> {
        let planned = &self.metrics[place];
        let is_stored = self.reads.len() == 1 && view[planned.metric].formula.is_none();
        self.feeds(planned.inputs[0]).next().filter(|_| is_stored).map(|(_, column)| column)
    }

    pub fn parts(&self, view: &Arc<View>, selection: &Selection) -> impl Iterator<Item = Part> {
        self.reads.iter().map(|read| selection.part(view, read.stretch, read.metrics.clone(), self.buckets.clone()))
    }
}

impl Selection {
    pub fn new(filter: Arc<Filter<DimensionId>>, groups: Vec<DimensionId>) -> Self {
        Self { filter, groups, cut: None, keeps_all: false }
    }

    /// How many columns stand before the metrics: the bucket and the groups.
    pub fn keys(&self) -> usize {
        1 + self.groups.len()
    }

    pub fn part(&self, view: &Arc<View>, stretch: Stretch, metrics: Vec<MetricId>, buckets: Option<Grid>) -> Part {
        let Self { filter, groups, cut, .. } = self.clone();
        Part { view: view.clone(), stretch, metrics, buckets, groups, filter, cut }
    }
}
