//! A source that is named on the command line, and its entry in a config that holds no secret.

use std::path::PathBuf;
use std::sync::Arc;

use crate::config::write::scalar;
use crate::config::{Period, Secret, SourceSettings};
use crate::engine::{EngineKind, Source, SplitUrl};
use crate::error::{Error, Result};

/// What a URL does not say.
#[derive(clap::Args)]
pub(super) struct Login {
    /// The environment variable that holds the password, in place of one in the URL
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pub password_env: Option<String>,
    /// A PEM file with the server's private CA
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_name { Ok(text.to_owned()) } else { Err("give the variable's name, such as DB_PASSWORD") }
}

impl Login {
    pub fn settings(&self, engine: EngineKind, url: &str) -> Result<SourceSettings> {
        let unset = |_| Error::invalid("the variable that --password-env names is not set");
        let password = self.password_env.as_ref().map(|name| std::env::var(name).map_err(unset)).transpose()?;
        let ca = self.ca.as_ref().map(std::path::absolute).transpose().map_err(Error::internal)?;
        let (url, password) = (Some(url.trim().into()), password.as_deref().map(Secret::from));
        Ok(SourceSettings { engine, url, password, ca, ..SourceSettings::default() })
    }
}

/// For a command that must not wait for ever.
pub(super) fn open(name: &str, settings: &SourceSettings) -> Result<Arc<Source>> {
    let query_timeout = settings.query_timeout.or(Some(Period::seconds(120)));
    Source::open(name, SourceSettings { query_timeout, ..settings.clone() }).map(Arc::new)
}

pub(super) struct Entry {
    /// Its lines under `sources`.
    pub text: String,
    /// The environment variable that holds its password or token.
    pub variable: Option<String>,
}

impl Entry {
    /// The settings must be those of a source that has opened, so that its URL is well formed.
    pub fn new(name: &str, settings: &SourceSettings, password_variable: Option<&str>) -> Result<Self> {
        let url = settings.url.as_ref().zip(settings.engine.features().url.as_ref());
        let split = url.map(|(url, style)| SplitUrl::new(url.expose(), style, settings)).transpose()?;
        let url = split.as_ref().map(SplitUrl::without_secrets);
        let credentials = split.map(|split| split.credentials).unwrap_or_default();
        let secret = credentials.password.map(|_| "password").or(credentials.token.map(|_| "token"));
        let variable = secret.map(|key| match password_variable {
            Some(variable) => variable.to_owned(),
            None => format!("{name}_{key}").to_uppercase(),
        });
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned());
        let keys = [
            ("engine", Some(settings.engine.name().to_owned())),
            ("url", url),
            ("path", path(&settings.path)),
            ("ca", path(&settings.ca)),
            ("user", credentials.user),
        ];
        let keys = keys.into_iter().filter_map(|(key, value)| Some((key, value?.replace("${", "$${"))));
        let keys = keys.chain(secret.zip(variable.as_ref().map(|variable| format!("${{{variable}}}"))));
        let lines: String = keys.map(|(key, value)| format!("    {key}: {}\n", scalar(&value))).collect();
        Ok(Self { text: format!("  {}:\n{lines}", scalar(name)), variable })
    }
}
