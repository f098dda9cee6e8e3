//! `/query` and `/query_range`

use futures_util::future::try_join_all;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::buckets::{Buckets, Instant};
use super::evaluate::{Number, Operand, Sample, Vector};
use super::expression::Expression;
use super::names;
use super::parameters::{Parameters, length, text, time};
use super::reply::Reply;
use super::topic::Topic;
use crate::connector::off_the_runtime;
use crate::error::{Error, Result};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<T> {
    result_type: &'static str,
    result: T,
}

impl Topic<'_> {
    pub async fn query(&self, parameters: &Parameters) -> Result<Reply> {
        let expression = Expression::new(&self.view, &parameters.required("query", text)?)?;
        let time = parameters.optional("time", time)?.unwrap_or(self.now as f64);
        let stamp = if time.fract() == 0.0 { json!(time as i64) } else { json!(time) };
        let instant = Instant::new(time.floor() as i64, parameters)?;
        let bucket = if expression.selectors.is_empty() {
            None
        } else {
            Some(self.instant(&expression.selectors, instant).await?)
        };
        let reply = match self.evaluate(&expression, bucket.as_ref()).await? {
            Operand::Scalar(number) => Reply::new(&Data { result_type: "scalar", result: (stamp, Number(number)) }),
            Operand::Vector(vector) => {
                self.reply(&expression, &vector, ("vector", "value"), |samples| (&stamp, Number(samples[0].1)))
            }
        };
        let info = bucket.map(|Buckets { span, grid }| {
            format!("the values cover {} until {}", grid.zone.format(span.start), grid.zone.format(span.end))
        });
        Ok(Reply { info, ..reply })
    }

    pub async fn query_range(&self, parameters: &Parameters) -> Result<Reply> {
        let expression = Expression::new(&self.view, &parameters.required("query", text)?)?;
        let (start, end) = (parameters.required("start", time)?, parameters.required("end", time)?);
        let step = parameters.required("step", length)?;
        if end < start {
            return Err(Error::invalid("end is before start"));
        }
        let (start, end) = (start.ceil() as i64, end.floor() as i64);
        let buckets = match expression.selectors.as_slice() {
            [] => None,
            selectors => Some(self.range(selectors, start, end, step).await?),
        };
        let vector = match self.evaluate(&expression, buckets.as_ref()).await? {
            Operand::Vector(vector) => vector,
            Operand::Scalar(number) => self.constant(number, start, end, step.ceil() as i64)?,
        };
        let values =
            |samples: &[Sample]| samples.iter().map(|&(time, value)| (time, Number(value))).collect::<Vec<_>>();
        Ok(self.reply(&expression, &vector, ("matrix", "values"), values))
    }

    /// Only an expression with no selector has no buckets.
    async fn evaluate(&self, expression: &Expression, buckets: Option<&Buckets>) -> Result<Operand> {
        let reads = expression.selectors.iter().filter_map(|selector| Some(self.select(selector, buckets?)));
        let mut selected = try_join_all(reads).await?;
        Ok(off_the_runtime(selected.iter().map(size).sum(), || expression.root.evaluate(&mut selected)))
    }

    fn constant(&self, number: f64, start: i64, end: i64, step: i64) -> Result<Vector> {
        let count = (end - start).div_euclid(step) + 1;
        self.admit_steps(count)?;
        let samples = (0..count).map(|place| (start + place * step, number)).collect();
        Ok((count > 0).then_some(((None, Vec::new()), samples)).into_iter().collect())
    }

    fn reply<T: Serialize>(
        &self,
        expression: &Expression,
        vector: &Vector,
        (result_type, key): (&'static str, &'static str),
        written: impl Fn(&[Sample]) -> T,
    ) -> Reply {
        #[derive(Serialize)]
        struct Series<L, T> {
            metric: L,
            #[serde(flatten)]
            samples: IndexMap<&'static str, T>,
        }
        let groups = expression.groups.as_deref().unwrap_or_default();
        let series = vector.iter().map(|((metric, values), samples)| Series {
            metric: names::labels(&self.view, *metric, groups, values).collect::<IndexMap<_, _>>(),
            samples: [(key, written(samples))].into(),
        });
        off_the_runtime(size(vector), || Reply::new(&Data { result_type, result: series.collect::<Vec<_>>() }))
    }
}

fn size(vector: &Vector) -> usize {
    vector.values().map(Vec::len).sum()
}
