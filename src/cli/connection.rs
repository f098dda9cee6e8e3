//! A source that is named on the command line, and its entry in a config that holds no secret.

use std::path::PathBuf;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use crate::config::write::scalar;
use crate::config::{EngineKind, Period, Secret, SourceSettings};
use crate::engine::Source;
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
        let bare = settings.url.as_ref().map(|url| BareUrl::of(url.expose(), settings.engine)).transpose()?;
        let BareUrl { url, user, secret } = bare.unwrap_or_default();
        let secret = settings.password.as_ref().map(|_| "password").or(secret);
        let variable = secret.map(|key| match password_variable {
            Some(variable) => variable.to_owned(),
            None => format!("{name}_{key}").to_uppercase(),
        });
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned());
        let keys = [
            ("engine", Some(settings.engine.name().to_owned())),
            ("url", Some(url).filter(|url| !url.is_empty())),
            ("path", path(&settings.path)),
            ("ca", path(&settings.ca)),
            ("user", settings.user.clone().or(user)),
        ];
        let keys = keys.into_iter().filter_map(|(key, value)| Some((key, value?.replace("${", "$${"))));
        let keys = keys.chain(secret.zip(variable.as_ref().map(|variable| format!("${{{variable}}}"))));
        let lines: String = keys.map(|(key, value)| format!("    {key}: {}\n", scalar(&value))).collect();
        Ok(Self { text: format!("  {}:\n{lines}", scalar(name)), variable })
    }
}

#[derive(Default)]
struct BareUrl {
    url: String,
    user: Option<String>,
    /// The source's key for the secret that was taken out.
    secret: Option<&'static str>,
}

impl BareUrl {
    fn of(text: &str, engine: EngineKind) -> Result<Self> {
        let is_hive = engine == EngineKind::Hive;
        let marks: &[char] = if is_hive { &[';', '?', '#'] } else { &['?', '&'] };
        let (address, mut rest) =
            text.split_at(text.find(|mark| mark != '&' && marks.contains(&mark)).unwrap_or(text.len()));
        let (scheme, address) = address.split_once("://").unwrap_or(("", address));
        let (login, address) = address.rsplit_once('@').unwrap_or(("", address));
        if login.contains('/') {
            return Err(Error::config("a password with special characters must be percent-encoded in a URL"));
        }
        let decoded =
            |text: &str| Some(percent_decode_str(text).decode_utf8_lossy().into_owned()).filter(|it| !it.is_empty());
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let mut bare = Self {
            url: format!("{scheme}://{address}"),
            user: decoded(user),
            secret: decoded(password).map(|_| "password"),
        };
        // Where a list loses its first parameter, the next takes over its mark.
        let mut opening = None;
        while let Some(mark) = rest.chars().next() {
            let parameter;
            (parameter, rest) = rest[1..].split_at(rest[1..].find(marks).unwrap_or(rest.len() - 1));
            opening = Some(mark).filter(|mark| matches!(mark, '?' | '#')).or(opening);
            let Some((name, value)) = parameter.split_once('=') else { continue };
            match decoded(name).unwrap_or_default().trim().to_lowercase().as_str() {
                "user" => bare.user = decoded(&if is_hive { value.to_owned() } else { value.replace('+', " ") }),
                "password" if !value.is_empty() => bare.secret = Some("password"),
                "accesstoken" => bare.secret = Some("token"),
                name if ["password", "passwd", "secret", "token"].iter().any(|word| name.contains(word)) => {}
                _ => bare.url += &format!("{}{parameter}", opening.take().unwrap_or(mark)),
            }
        }
        Ok(bare)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_login_and_nothing_else() {
        use EngineKind::{Clickhouse, Hive, Mysql, Trino};
        for (engine, url, bare, user, secret) in [
            (Mysql, "mysql://a%40b:p@s;s&@db:1/x", "mysql://db:1/x", Some("a@b"), Some("password")),
            (
                Mysql,
                "jdbc:mysql://db/x?user=a&password=p&q&useSSL=1",
                "jdbc:mysql://db/x?useSSL=1",
                Some("a"),
                Some("password"),
            ),
            (Mysql, "jdbc:mysql://db/x?a=1&keyStorePassword=p&b=2", "jdbc:mysql://db/x?a=1&b=2", None, None),
            (Clickhouse, "jdbc:ch:https://[::1]/x?pass%77ord=p", "jdbc:ch:https://[::1]/x", None, Some("password")),
            (Clickhouse, "http://a:@db?password=", "http://db", Some("a"), None),
            (Trino, "trino://db/a/b?accessToken=p&SSL=true", "trino://db/a/b?SSL=true", None, Some("token")),
            (
                Hive,
                "hive2://a,b;user=u+v;PASSWORD=p@&;ssl=true?x=1;y=2#z=3",
                "hive2://a,b;ssl=true?x=1;y=2#z=3",
                Some("u+v"),
                Some("password"),
            ),
            (Hive, "hive2://u:p@a/x?fs.s3a.secret.key=p;y=2", "hive2://a/x?y=2", Some("u"), Some("password")),
        ] {
            let read = BareUrl::of(url, engine).unwrap();
            assert_eq!((read.url.as_str(), read.user.as_deref(), read.secret), (bare, user, secret));
        }
        assert!(BareUrl::of("http://a:12/p@db", Trino).is_err());
    }
}
