//! The five requests, and the pipeline that answers them. It writes no SQL.
//!
//! A query is checked against its view (`query`), given its time (`interval`), routed (`plan`, `steps`), read
//! (`read`), and put together (`pipeline`, `analysis`, `finish`).

mod analysis;
mod caller;
mod catalog;
mod context;
mod default;
mod explain;
mod finish;
mod interval;
mod listings;
mod memory;
mod meta;
mod pipeline;
mod plan;
mod query;
mod read;
mod scope;
mod steps;
#[cfg(test)]
mod tests;
mod topic;
mod trial;
mod values;
mod verify;

use async_trait::async_trait;

pub(crate) use caller::Caller;
pub(crate) use catalog::{Catalog, Import};
pub(crate) use context::{Context, Outcome, now};
pub(crate) use default::within_timeout;
pub use default::{ConnectorBuilder, DefaultConnector};
pub(crate) use memory::{Reservation, off_the_runtime};
pub(crate) use verify::{Mismatch, Report, Verification};

use crate::config::Limits;
use crate::dsl::{Kind, QueryRequest, Request, ValuesRequest};
use crate::error::{Error, Result};
use crate::format::Answer;

impl QueryRequest {
    /// Reads one, within the default limits.
    pub fn from_json(json: &str) -> Result<Self> {
        let Kind::Query(query) = parse(json)?.kind else { return Err(Error::invalid("it is not a query").at("/type")) };
        Ok(*query)
    }
}

impl ValuesRequest {
    /// Reads one, within the default limits.
    pub fn from_json(json: &str) -> Result<Self> {
        let other = || Error::invalid("it is not a getDimensionValues").at("/type");
        let Kind::DimensionValues(values) = parse(json)?.kind else { return Err(other()) };
        Ok(*values)
    }
}

fn parse(json: &str) -> Result<Request> {
    Request::parse(json.as_bytes(), catalog::syntax(&Limits::default()))
}

/// Answers the five requests of the query language.
#[async_trait]
pub trait Connector: Send + Sync {
    /// `getTopics`
    async fn topics(&self) -> Result<Answer>;

    /// `getDimensions`
    async fn dimensions(&self, topic: &str) -> Result<Answer>;

    /// `getMetrics`
    async fn metrics(&self, topic: &str) -> Result<Answer>;

    /// `getDimensionValues`
    async fn dimension_values(&self, request: &ValuesRequest) -> Result<Answer>;

    /// `query`
    async fn query(&self, request: &QueryRequest) -> Result<Answer>;

    /// Reads a request from its JSON, and answers it.
    async fn request(&self, json: &str) -> Result<Answer> {
        let request = parse(json)?;
        let answer = match &request.kind {
            Kind::Topics => self.topics().await,
            Kind::Dimensions(topic) => self.dimensions(topic).await,
            Kind::Metrics(topic) => self.metrics(topic).await,
            Kind::DimensionValues(values) => self.dimension_values(values).await,
            Kind::Query(query) => self.query(query).await,
        };
        Ok(Answer { session_id: request.session_id, ..answer? })
    }
}
