//! A `getDimensionValues` whose names and values have been checked against its view.

use std::sync::Arc;

use super::{Restriction, names};
use crate::connector::plan::Selection;
use crate::dsl::{Comparison, Filter, Interval, Pattern, Test, ValuesRequest};
use crate::error::{Error, Result};
use crate::frame::Scalar;
use crate::time::Zone;
use crate::view::{DimensionId, View};

pub(crate) struct ValuesQuery {
    pub dimension: DimensionId,
    /// Its filter leaves out null and what the search does not find, and has the caller's restriction.
    pub selection: Selection,
    /// Whether the view's list is the answer. A list cannot tell which values go with those of another dimension.
    pub is_listed: bool,
    pub interval: Option<Interval>,
    pub zone: Zone,
    pub limit: Option<usize>,
    pub is_strict: bool,
}

impl ValuesQuery {
    pub(super) fn bind(request: &ValuesRequest, view: &Arc<View>, restriction: &Restriction) -> Result<Self> {
        let dimension = names::dimension(view, &request.dimension)?;
        let is_null = Filter::Test(dimension, Test::Compare(Comparison::Eq, Scalar::Null));
        let mut filter = names::row_filter(view, request.filter.as_ref())?.and(Filter::Not(Box::new(is_null)));
        if let Some(search) = request.search.as_ref().filter(|search| !search.is_empty()) {
            let pattern = Pattern::containing(search).map_err(|cause| Error::invalid(cause).at("/search"))?;
            filter = filter.and(Filter::Test(dimension, Test::Regex(pattern)));
        }
        if let Some(listed) = &view[dimension].values {
            filter = filter.and(Filter::Test(dimension, Test::one_of(listed.clone())));
        }
        let mut selection = Selection::new(view, restriction, filter);
        selection.groups = vec![dimension];
        Ok(Self {
            dimension,
            is_listed: view[dimension].values.is_some() && selection.dimensions().len() == 1,
            selection,
            interval: request.interval.clone(),
            zone: request.zone.as_ref().unwrap_or(&view.zone).clone(),
            limit: request.limit,
            is_strict: request.strict == Some(true),
        })
    }
}
