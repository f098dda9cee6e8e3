//! Takes the credentials out of a source's URL. No error quotes the URL, as any part of it may be a password.

use percent_encoding::percent_decode_str;

use super::SourceSettings;
use crate::error::{Error, Result};
use crate::scalars::Secret;

/// A parameter whose name has one of these is left out of a URL that is written to a file.
const SECRET_WORDS: [&str; 4] = ["password", "passwd", "secret", "token"];

/// How an engine's URLs are written.
pub(crate) struct UrlStyle {
    /// Those that tell the engine, beside its own name.
    pub schemes: &'static [&'static str],
    /// Whether parameters are set apart by `;`, in lists that `;`, `?` and `#` open. Otherwise it has a query string.
    pub has_semicolons: bool,
    /// The parameter for a bearer token, in lower case.
    pub token_parameter: Option<&'static str>,
}

/// Who signs in. None of its parts is empty.
#[derive(Debug, Default)]
pub(crate) struct Credentials {
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub token: Option<Secret>,
}

/// A URL, with its credentials set apart.
pub(crate) struct SplitUrl<'a> {
    pub credentials: Credentials,
    /// Up to the parameters.
    address: String,
    /// Each with the mark before it. Of those that were credentials, only the mark is left.
    parameters: Vec<(char, &'a str)>,
}

impl<'a> SplitUrl<'a> {
    /// The source's own `user`, `password` and `token` win over the URL's.
    pub fn new(url: &'a str, style: &UrlStyle, settings: &SourceSettings) -> Result<Self> {
        let url = url.trim();
        let (openers, separators): (&[char], &[char]) =
            if style.has_semicolons { (&[';', '?', '#'], &[';', '?', '#']) } else { (&['?'], &['&']) };
        let (address, mut rest) = url.split_at(url.find(openers).unwrap_or(url.len()));
        let (scheme, server) = address.split_at(address.find("://").map_or(0, |start| start + 3));
        let (login, server) = server.rsplit_once('@').unwrap_or(("", server));
        if login.contains('/') || (url.contains('#') && !style.has_semicolons) {
            return Err(Error::config(
                "a password with special characters goes in `password`; in `url`, write / as %2F and # as %23",
            ));
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (mut user, mut password, mut token) = (decoded(user), decoded(password), String::new());

        let mut parameters = Vec::new();
        while let Some(mark) = rest.chars().next() {
            let parameter;
            (parameter, rest) = rest[1..].split_at(rest[1..].find(separators).unwrap_or(rest.len() - 1));
            let (credential, value) = match name_and_value(parameter) {
                Some((name, value)) if name == "user" => (&mut user, value),
                Some((name, value)) if name == "password" => (&mut password, value),
                Some((name, value)) if style.token_parameter == Some(&name) => (&mut token, value),
                _ => {
                    parameters.push((mark, parameter));
                    continue;
                }
            };
            *credential = if style.has_semicolons { decoded(value) } else { decoded(&value.replace('+', " ")) };
            parameters.push((mark, ""));
        }

        let secret = |own: &Option<Secret>, from_url: &str| {
            let text = own.as_ref().map_or(from_url, Secret::expose);
            (!text.is_empty()).then(|| Secret::from(text))
        };
        let credentials = Credentials {
            user: Some(settings.user.clone().unwrap_or(user)).filter(|user| !user.is_empty()),
            password: secret(&settings.password, &password),
            token: secret(&settings.token, &token),
        };
        Ok(Self { credentials, address: format!("{scheme}{server}"), parameters })
    }

    /// The rest of the URL, for a driver to read.
    pub fn without_credentials(&self) -> String {
        self.keeping(|parameter| !parameter.is_empty())
    }

    /// Also without other secrets, such as a key store's password, or what may be the tail of one.
    pub fn without_secrets(&self) -> String {
        let is_secret = |name: &str| SECRET_WORDS.iter().any(|word| name.contains(word));
        self.keeping(|parameter| name_and_value(parameter).is_some_and(|(name, _)| !is_secret(&name)))
    }

    fn keeping(&self, keeps: impl Fn(&str) -> bool) -> String {
        let mut url = self.address.clone();
        // Where a list loses its first parameter, the next takes over its mark.
        let mut opening = None;
        for &(mark, parameter) in &self.parameters {
            if matches!(mark, '?' | '#') {
                opening = Some(mark);
            }
            if keeps(parameter) {
                url.push(opening.take().unwrap_or(mark));
                url.push_str(parameter);
            }
        }
        url
    }
}

/// The name is decoded and in lower case.
fn name_and_value(parameter: &str) -> Option<(String, &str)> {
    let (name, value) = parameter.split_once('=')?;
    Some((decoded(name).trim().to_lowercase(), value))
}

pub(super) fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::EngineKind::{self, Clickhouse, Hive, Mysql, Trino};

    fn split(engine: EngineKind, url: &str) -> Result<SplitUrl<'_>> {
        SplitUrl::new(url, engine.features().url.as_ref().unwrap(), &SourceSettings::default())
    }

    #[test]
    fn a_url_loses_its_secrets_and_nothing_else() {
        for (engine, url, bare, credentials) in [
            (Mysql, "mysql://a%40b:p@s;s&@db:1/x", "mysql://db:1/x", ["a@b", "p@s;s&", ""]),
            (Mysql, "jdbc:mysql://db/x?user=a+b&password=p&q&useSSL=1", "jdbc:mysql://db/x?useSSL=1", ["a b", "p", ""]),
            (Mysql, "jdbc:mysql://db/x?a=1&keyStorePassword=p&b=2", "jdbc:mysql://db/x?a=1&b=2", ["", "", ""]),
            (Clickhouse, "jdbc:ch:https://[::1]/x?pass%77ord=p?q", "jdbc:ch:https://[::1]/x", ["", "p?q", ""]),
            (Clickhouse, "http://a:@db?password=", "http://db", ["a", "", ""]),
            (Trino, "trino://db/a/b?accessToken=p&SSL=true", "trino://db/a/b?SSL=true", ["", "", "p"]),
            (
                Hive,
                "hive2://a,b;user=u+v;PASSWORD=p@&;ssl=1?x=1;y=2#z=3",
                "hive2://a,b;ssl=1?x=1;y=2#z=3",
                ["u+v", "p@&", ""],
            ),
            (Hive, "hive2://u:p@a/x?fs.s3a.secret.key=p;y=2", "hive2://a/x?y=2", ["u", "p", ""]),
        ] {
            let split = split(engine, url).unwrap();
            let Credentials { user, password, token } = &split.credentials;
            let read = [user.as_deref(), password.as_ref().map(Secret::expose), token.as_ref().map(Secret::expose)];
            assert_eq!((split.without_secrets().as_str(), read.map(Option::unwrap_or_default)), (bare, credentials));
        }
        assert!(split(Trino, "http://a:12/p@db").is_err());
    }
}
