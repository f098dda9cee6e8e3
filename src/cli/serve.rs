//! `metricgate serve`

use std::process::ExitCode;

use tracing_subscriber::filter::LevelFilter;

use super::{ConfigFile, start_log, stop_signal};
use crate::config::Config;
use crate::connector::DefaultConnector;
use crate::error::Result;
use crate::server::Server;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  metricgate serve
  metricgate serve --config /etc/metricgate/metricgate.yaml --listen 127.0.0.1:9000")]
pub(super) struct Serve {
    #[command(flatten)]
    config: ConfigFile,
    /// The address to serve on [default: the config's, else 127.0.0.1:8080]
    #[arg(short, long, value_name = "ADDR")]
    listen: Option<String>,
}

impl Serve {
    pub async fn run(self) -> Result<ExitCode> {
        serve(self.config.load()?, self.listen.as_deref(), |_| {}).await
    }
}

/// Serves until a signal. `announce` is given the server's URL once it is listening.
pub(super) async fn serve(config: Config, listen: Option<&str>, announce: impl FnOnce(&str)) -> Result<ExitCode> {
    start_log(config.settings.log, LevelFilter::INFO);
    let stop = stop_signal()?;
    let server = Server::bind(DefaultConnector::new(config)?, listen).await?;
    announce(&server.url());
    server.run(stop).await;
    Ok(ExitCode::SUCCESS)
}
