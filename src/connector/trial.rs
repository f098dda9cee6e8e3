//! Tries a view's SQL on its engines, over the one second in which some row of each table lies.

use std::sync::Arc;

use futures_util::future::join_all;

use super::plan::Selection;
use super::scope::Scope;
use super::{Context, DefaultConnector};
use crate::calculator::{Part, Which};
use crate::dsl::Filter;
use crate::error::{Error, Result};
use crate::frame::{Column, DataType};
use crate::router::Stretch;
use crate::time::Span;
use crate::view::{DimensionId, MetricId, TableId};

impl DefaultConnector {
    /// Every fault of one table.
    pub(crate) async fn try_table(&self, topic: &str, table: TableId) -> Vec<Error> {
        let (catalog, context) = (self.catalog(), Context::of_operator());
        let trial = async { Scope::open(&self.0, &catalog, topic, &context).await?.try_table(table).await };
        super::within_timeout(catalog.limits(), trial).await.unwrap_or_else(|error| vec![error])
    }
}

impl Scope<'_> {
    async fn try_table(&self, id: TableId) -> Result<Vec<Error>> {
        let (view, table, held) = (self.view, &self.view[id], self.held_span(id));
        self.polled.get(&id).cloned().transpose()?;
        let mut second = None;
        if let Some(place) = &table.place {
            let calculator = self.topic.calculator(&place.source)?;
            let statement = self.context.statement(&calculator.source, String::new());
            second = calculator
                .row_time(table, if held.is_empty() { Span::ALL } else { held }, Which::Any, statement)
                .await?;
        }
        let second = second.unwrap_or(held.end.min(self.context.now) - 1);
        let stretch = Stretch { table: id, span: Span::new(second, second + 1), elapsed: second + 1 };
        let part = |metric: Option<MetricId>, groups: Vec<DimensionId>| {
            let place = metric.map(|metric| &table.measures[&metric].place).or(table.place.as_ref());
            let buckets = place.map(|place| place.granules.clone());
            Selection::new(Arc::new(Filter::ALL), groups).part(view, stretch, metric.into_iter().collect(), buckets)
        };
        let mut faults = Vec::new();
        let has_own_rows = table.from.is_some() && table.place.is_some();
        let carrier = table.measures.keys().next().copied().filter(|_| !has_own_rows);
        // One statement is enough unless it fails, and then one for each tells which dimension is at fault.
        if !table.dimensions.is_empty()
            && self.try_part(part(carrier, table.dimensions.keys().copied().collect())).await.is_err()
        {
            for &dimension in table.dimensions.keys() {
                let tried = self.try_part(part(carrier, vec![dimension])).await;
                faults.extend(tried.err().map(|error| error.within(format!("the dimension {}", view[dimension].name))));
            }
        }
        for metrics in table.measures.keys().collect::<Vec<_>>().chunks(4) {
            let tried = join_all(metrics.iter().map(|&&metric| self.try_part(part(Some(metric), Vec::new())))).await;
            let named = |(tried, &&metric): (Result<()>, &&MetricId)| {
                Some(tried.err()?.within(format!("the metric {}", view[metric].name)))
            };
            faults.extend(tried.into_iter().zip(metrics).filter_map(named));
        }
        Ok(faults)
    }

    async fn try_part(&self, part: Part) -> Result<()> {
        if part.is_calculated() {
            return Ok(());
        }
        let calculator = self.topic.calculator(part.source())?;
        let statement = self.context.statement(&calculator.source, calculator.sql(&part)?);
        let columns = calculator.columns(&part, statement, &|_, _| Ok(())).await?;
        let is_float = part.metrics.first().is_some_and(|&metric| self.view[metric].kind == DataType::Float);
        let divides =
            part.measure().is_some_and(|measure| measure.text().replace("/*", "").replace("*/", "").contains('/'));
        if is_float && divides && matches!(columns.last(), Some(Column::Integer(_))) {
            let cure = "multiply by 1e0 first, or make it a `formula`";
            return Err(Error::config(format!(
                "it divides and comes back as an integer, so its fraction is lost: {cure}"
            )));
        }
        part.typed(columns.into_iter()).map(drop)
    }
}
