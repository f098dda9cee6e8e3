//! `metricgate worker`

use std::path::PathBuf;
use std::process::ExitCode;

use tokio_util::sync::CancellationToken;
use tracing_subscriber::filter::LevelFilter;

use super::{ConfigFile, start_log, stop_signal};
use crate::config::Config;
use crate::connector::DefaultConnector;
use crate::error::{Error, Result};
use crate::job::Jobs;
use crate::server::on_change;

#[derive(clap::Args)]
#[command(
    after_help = "It takes the same config as the gateways, and reloads it as they do. SIGTERM hands its jobs back.

Example:
  metricgate worker --config /etc/metricgate/metricgate.yaml"
)]
pub(super) struct Worker {
    #[command(flatten)]
    config: ConfigFile,
}

impl Worker {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.config.load()?;
        start_log(config.settings.log, LevelFilter::INFO);
        let (signal, stop) = (stop_signal()?, CancellationToken::new());
        let connector = DefaultConnector::new(config)?;
        let jobs = Jobs::open(connector.clone())?;
        let (own, file) = (connector.clone(), self.config.config);
        on_change(&connector, &stop, move || reload(own.clone(), file.clone()));
        tracing::info!("waiting for jobs");
        tokio::join!(jobs.work(stop.clone()), async {
            signal.await;
            tracing::info!("stopping");
            stop.cancel();
        });
        Ok(ExitCode::SUCCESS)
    }
}

async fn reload(connector: DefaultConnector, file: PathBuf) {
    let reloading = tokio::task::spawn_blocking(move || connector.reload(Config::load(file)?));
    match reloading.await.map_err(Error::internal).flatten() {
        Ok(()) => tracing::info!("reloaded"),
        Err(error) => {
            tracing::error!(error = ?error.to_string(), "the reload failed, so the old catalog is still used")
        }
    }
}
