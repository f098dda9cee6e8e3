//! A named source: its driver, and the rules that hold whichever engine it is.

use std::sync::Arc;

use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use super::{Batch, Batches, Engine, Statement};
use crate::config::SourceSettings;
use crate::error::{Code, Error, Result};

pub(crate) struct Source {
    pub name: String,
    pub settings: SourceSettings,
    engine: Box<dyn Engine>,
}

impl Source {
    /// Does no I/O with the server, so one that is down does not stop the start.
    pub fn open(name: &str, settings: SourceSettings) -> Result<Self> {
        let engine = super::open(&settings, settings.url.as_ref().map_or("", |url| url.expose()))?;
        Ok(Self { name: name.to_owned(), settings, engine })
    }

    /// Runs a statement. Errors name the source.
    pub fn run(self: &Arc<Self>, statement: Statement) -> Batches {
        let source = self.clone();
        let limit = self.settings.query_timeout.filter(|_| !statement.is_job);
        let mut batches = self.engine.run(statement);
        let timed = async_stream::try_stream! {
            let began = Instant::now();
            while let Some(batch) = match limit {
                None => batches.next().await,
                Some(limit) => timeout_at(began + limit.0, batches.next()).await.map_err(|_| {
                    Error::new(Code::Timeout, format!("the statement ran for more than {limit} (query_timeout)"))
                })?,
            } {
                yield batch?;
            }
        };
        timed
            .map(move |batch: Result<Batch>| batch.map_err(|error| error.within(format!("source {}", source.name))))
            .boxed()
    }

    /// Runs a statement whose result is small, and returns it as one batch.
    pub async fn fetch(self: &Arc<Self>, statement: Statement) -> Result<Batch> {
        let (mut batches, mut whole) = (self.run(statement), Batch::default());
        while let Some(batch) = batches.next().await {
            whole.append(batch?);
        }
        Ok(whole)
    }

    /// See [`Engine::cancel`].
    pub async fn cancel(&self, handle: &str) -> Result<()> {
        self.engine.cancel(handle).await
    }
}
