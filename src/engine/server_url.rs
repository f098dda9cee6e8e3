//! What the URLs of ClickHouse and MySQL have in common. No error quotes one, as it can hold a password.

use url::Url;

use super::SourceSettings;
use super::credentials::{SplitUrl, UrlStyle, decoded};
use crate::error::{Error, Result};

pub(super) struct ServerUrl {
    pub scheme: String,
    /// An IPv6 address keeps its brackets.
    pub host: String,
    pub port: Option<u16>,
    /// Without its first slash.
    pub path: String,
    pub user: Option<String>,
    pub password: Option<String>,
    /// All but `user` and `password`.
    pub parameters: Vec<(String, String)>,
}

impl ServerUrl {
    pub fn parse(text: &str, style: &UrlStyle, settings: &SourceSettings, example: &str) -> Result<Self> {
        let malformed = || {
            Error::config(format!(
                "`url` must name one server, such as {example}; a password with special characters goes in `password`"
            ))
        };
        let split = SplitUrl::new(text, style, settings)?;
        let url = Url::parse(&split.without_credentials()).map_err(|_| malformed())?;
        let host = url.host_str().filter(|host| !host.is_empty() && !host.contains(',')).ok_or_else(malformed)?;
        let parameters: Vec<(String, String)> = url.query_pairs().into_owned().collect();
        // A password with a bare `?` spills into the parts that follow it.
        if parameters.iter().any(|(name, _)| name.contains('@')) {
            return Err(malformed());
        }
        Ok(Self {
            user: split.credentials.user,
            password: split.credentials.password.map(|password| password.expose().to_owned()),
            scheme: url.scheme().to_owned(),
            host: host.to_owned(),
            port: url.port_or_known_default(),
            path: decoded(url.path().trim_start_matches('/')),
            parameters,
        })
    }
}

/// The value of a parameter that is on or off.
pub(super) fn switch(name: &str, value: &str) -> Result<bool> {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" => Ok(false),
        _ => Err(Error::config(format!("`{name}` in `url` must be true or false"))),
    }
}
