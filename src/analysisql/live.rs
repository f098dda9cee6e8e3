//! Keeps a connector serving what the tables say now.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::tables::{self, Topics};
use super::views::Views;
use crate::connector::{Catalog, DefaultConnector, Import};
use crate::error::{Code, Error, Result};
use crate::time::Zone;

const DEFAULT_RELOAD: Duration = Duration::from_secs(60);
/// The longest pause between tries while the tables have never been read.
const RETRY: Duration = Duration::from_secs(2);
/// How long a start waits for them.
const FIRST_WAIT: Duration = Duration::from_secs(10);
/// A reload of the config can change when they are due.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Unlike the names in an imported config, so that a topic never reads through a source that only shares a name.
const SOURCE_PREFIX: &str = "analysisql/";

#[derive(Clone)]
pub(crate) struct Live {
    connector: DefaultConnector,
    served: Arc<Mutex<Option<(Topics, Zone)>>>,
}

impl Live {
    pub fn new(connector: DefaultConnector) -> Self {
        Self { connector, served: Arc::default() }
    }

    /// Reads the tables now, and again as the config says until `stopping`. A failure is only logged.
    pub async fn follow(&self, stopping: CancellationToken) {
        drop(self.connector.import(Import { is_awaited: true, ..Import::default() }));
        drop(timeout(FIRST_WAIT, self.refresh_or_log()).await);
        let live = self.clone();
        tokio::spawn(stopping.run_until_cancelled_owned(async move {
            let mut tried = Instant::now();
            loop {
                sleep(LOOK_EVERY).await;
                if live.pause().await.is_some_and(|pause| tried.elapsed() >= pause) {
                    drop(live.refresh_or_log().await);
                    tried = Instant::now();
                }
            }
        }));
    }

    /// Returns a note on each topic that needs a look, unless nothing has changed. An error changes nothing.
    pub async fn refresh(&self) -> Result<Vec<String>> {
        let mut served = self.served.clone().lock_owned().await;
        let present = read(&self.connector.catalog()).await.map_err(|error| error.within("AnalysisQl's tables"))?;
        if present == *served {
            return Ok(Vec::new());
        }
        let connector = self.connector.clone();
        let swap = move || {
            let views = present.as_ref().map(|(topics, zone)| Views::of(topics, zone, SOURCE_PREFIX));
            let (import, notes) = views.unwrap_or_default().into_import();
            for note in &notes {
                tracing::warn!(note, "one of AnalysisQl's topics needs a look");
            }
            tracing::info!(topics = import.views.len(), "AnalysisQl's tables were read");
            connector.import(Import { is_awaited: present.is_none(), ..import })?;
            *served = present;
            Ok(notes)
        };
        tokio::task::spawn_blocking(swap).await.map_err(Error::internal).flatten()
    }

    pub async fn refresh_or_log(&self) -> Result<()> {
        let log = |error: &Error| tracing::error!(error = error.to_string(), "AnalysisQl's topics stay as they were");
        self.refresh().await.map(drop).inspect_err(log)
    }

    async fn pause(&self) -> Option<Duration> {
        let reload = self.connector.catalog().config.settings.analysisql.as_ref()?.reload;
        let every = reload.map_or(DEFAULT_RELOAD, |period| period.0);
        Some(if self.served.lock().await.is_some() { every } else { every.min(RETRY) })
    }
}

async fn read(catalog: &Catalog) -> Result<Option<(Topics, Zone)>> {
    let Some(settings) = &catalog.config.settings.analysisql else { return Ok(None) };
    let limit = catalog.limits().timeout;
    let late = |_| Error::new(Code::Timeout, format!("reading them took more than {limit} (limits.timeout)"));
    let topics = timeout(limit.0, tables::read(catalog.source(&settings.source)?)).await.map_err(late)??;
    Ok(Some((topics, settings.zone())))
}
