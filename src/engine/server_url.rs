//! What the URLs of ClickHouse and MySQL have in common. No error quotes one, as it can hold a password.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::config::SourceSettings;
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
    /// The source's own `user` and `password` come before the URL's.
    pub fn parse(text: &str, settings: &SourceSettings, example: &str) -> Result<Self> {
        let malformed = || {
            Error::config(format!(
                "`url` must name one server, such as {example}; a password with special characters goes in `password`"
            ))
        };
        let url = Url::parse(text).map_err(|_| malformed())?;
        let host = url.host_str().filter(|host| !host.is_empty() && !host.contains(',')).ok_or_else(malformed)?;
        let mut parameters: Vec<(String, String)> = url.query_pairs().into_owned().collect();
        // A password with a bare `/`, `?` or `#` spills into the parts that follow it.
        let spilt = url.path().contains('@') || parameters.iter().any(|(name, _)| name.contains('@'));
        if spilt || url.fragment().is_some() {
            return Err(malformed());
        }
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut credential = |name: &str, setting: Option<&str>, before_host| {
            let parameter = parameters.extract_if(.., |(key, _)| key == name).last().map(|(_, value)| value);
            setting.map(str::to_owned).or(parameter).or(Option::map(before_host, decoded))
        };
        Ok(Self {
            user: credential("user", settings.user.as_deref(), Some(url.username()).filter(|user| !user.is_empty())),
            password: credential("password", settings.password.as_ref().map(|secret| secret.expose()), url.password()),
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
