//! The operations. Their doc comments are the schema's descriptions.

use async_graphql::{Context, ID, Json, Object, Result, Subscription};
use futures_util::{Stream, StreamExt};
use serde_json::Value;

use super::Operation;
use super::job::QueryJob;
use crate::dsl::parse_json;
use crate::error::Code;
use crate::job::Job;

pub(super) struct Query;

#[Object]
impl Query {
    /// One of the caller's jobs, or null if there is none with this id.
    async fn get_query_status(&self, context: &Context<'_>, job_id: ID) -> Result<Option<QueryJob>> {
        let Operation { call, .. } = context.data()?;
        match call.app.jobs.get(&job_id, &call.context.caller).await {
            Err(error) if error.code() == Code::UnknownJob => Ok(None),
            found => shown(context, found),
        }
    }
}

pub(super) struct Mutation;

#[Object]
impl Mutation {
    /// Runs SQL on the source in `jobs.hive_source`, else on the only one that allows raw SQL.
    async fn submit_hive_query(&self, context: &Context<'_>, query: String) -> Result<Option<QueryJob>> {
        let operation @ Operation { call, .. } = context.data()?;
        let submit = async {
            operation.take_turn()?;
            call.app.jobs.submit_sql(query, &call.context).await
        };
        shown(context, submit.await)
    }

    /// Runs any request that `POST /v1/jobs` takes, given as an object or as its JSON text.
    async fn submit_query(
        &self,
        context: &Context<'_>,
        request: Json<Value>,
        idempotency_key: Option<String>,
    ) -> Result<Option<QueryJob>> {
        let operation @ Operation { call, .. } = context.data()?;
        let submit = async {
            operation.take_turn()?;
            let request = match request.0 {
                Value::String(text) => parse_json(text.as_bytes(), call.app.connector.catalog().syntax())?,
                object => object,
            };
            call.app.jobs.submit(request, idempotency_key.as_deref(), &call.context).await
        };
        shown(context, submit.await)
    }

    /// Stops a job on its engine. One that has ended stays as it is.
    async fn cancel_query(&self, context: &Context<'_>, job_id: ID) -> Result<Option<QueryJob>> {
        let Operation { call, .. } = context.data()?;
        shown(context, call.app.jobs.cancel(&job_id, &call.context.caller).await)
    }
}

pub(super) struct Subscription;

#[Subscription]
impl Subscription {
    /// The job as it is, then after each change, until it has ended.
    async fn watch_query(&self, context: &Context<'_>, job_id: ID) -> Result<impl Stream<Item = Result<QueryJob>>> {
        let operation: &Operation = context.data()?;
        let jobs = operation.call.app.jobs.watch(job_id.0, &operation.call.context.caller);
        Ok(jobs.map(|job| job.map(QueryJob).map_err(|error| operation.refusal(error))))
    }
}

fn shown(context: &Context<'_>, job: crate::error::Result<Job>) -> Result<Option<QueryJob>> {
    let operation: &Operation = context.data()?;
    job.map(|job| Some(QueryJob(job))).map_err(|error| operation.refusal(error))
}
