//! Reads `[jdbc:]hive2://host:port,host:port/database;options?settings#variables` together with the source's own keys.
//!
//! No error quotes the URL: in a mistyped one, any part may be a piece of the password.

use std::fmt;

use indexmap::IndexMap;

use super::features::URL_STYLE;
use crate::engine::SourceSettings;
use crate::engine::credentials::{Credentials, SplitUrl, decoded};
use crate::error::{Error, Result};
use crate::scalars::Secret;

const DEFAULT_PORT: u16 = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Host {
    pub name: String,
    pub port: u16,
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

#[derive(Debug, Default)]
pub(super) struct Address {
    pub hosts: Vec<Host>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub no_sasl: bool,
    pub tls: bool,
    /// What `OpenSession` is sent, under the prefixes that it reads.
    pub configuration: IndexMap<String, String>,
}

impl Address {
    /// The source's own keys win over the URL.
    pub fn read(settings: &SourceSettings, url: &str) -> Result<Self> {
        let split = SplitUrl::new(url, &URL_STYLE, settings)?;
        let url = &split.without_credentials();
        let Credentials { user, password, .. } = split.credentials;
        let rest = url.strip_prefix("jdbc:").unwrap_or(url).strip_prefix("hive2://").ok_or_else(misshapen)?;
        let (rest, variables) = rest.split_once('#').unwrap_or((rest, ""));
        let (rest, hive_settings) = rest.split_once('?').unwrap_or((rest, ""));
        let (rest, options) = rest.split_once(';').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
        if !database.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Err(misshapen());
        }

        let mut address = Self {
            hosts: hosts.split(',').map(|host| read_host(host).ok_or_else(misshapen)).collect::<Result<_>>()?,
            user,
            password,
            ..Self::default()
        };
        for (name, value) in pairs(options)? {
            address.take_option(&name, value, settings)?;
        }
        address.tls |= settings.tls || settings.ca.is_some();

        let database = settings.database.as_deref().unwrap_or(database);
        let hive_settings = pairs(hive_settings)?.into_iter().chain(settings.settings.clone());
        let configuration = &mut address.configuration;
        configuration.extend((!database.is_empty()).then(|| ("use:database".to_owned(), database.to_owned())));
        configuration.extend(hive_settings.map(|(name, value)| (setting_key(&name), value)));
        configuration.extend(pairs(variables)?.into_iter().map(|(name, value)| (format!("set:hivevar:{name}"), value)));
        Ok(address)
    }

    fn take_option(&mut self, name: &str, value: String, settings: &SourceSettings) -> Result<()> {
        let refuse = |advice: &str| Err(Error::config(advice));
        match (name.to_lowercase().as_str(), value.to_lowercase().as_str()) {
            ("auth", "nosasl") => self.no_sasl = true,
            ("ssl", "true") => self.tls = true,
            ("hive.server2.proxy.user", _) => drop(self.configuration.insert(name.to_lowercase(), value)),
            ("auth", "none" | "ldap" | "plain" | "custom" | "pam") | ("ssl", "false") | ("transportmode", "binary") => {
            }
            // These tune the JDBC driver itself.
            ("retries" | "fetchsize" | "sockettimeout" | "applicationname" | "httppath" | "zookeepernamespace", _) => {}
            ("ssltruststore" | "truststorepassword" | "truststoretype", _) if settings.ca.is_some() => {}
            ("ssltruststore" | "truststorepassword" | "truststoretype", _) => {
                return refuse("a Java trust store cannot be read: export its CA as PEM and name that file in `ca`");
            }
            ("transportmode", _) => {
                return refuse("Hive's HTTP transport is not supported: drop transportMode and give the binary port");
            }
            ("servicediscoverymode", _) => {
                return refuse("ZooKeeper is not supported: list the servers, as in hive2://a:10000,b:10000/database");
            }
            ("principal" | "auth" | "kerberosauthtype", _) => {
                return refuse("Kerberos and tokens are not supported: give `user` and `password`, or auth=noSasl");
            }
            _ => {
                return refuse(
                    "the Hive URL has an option other than user, password, auth, ssl and hive.server2.proxy.user; \
                     Hive's own settings go in `settings`",
                );
            }
        }
        Ok(())
    }
}

pub(super) fn setting_key(name: &str) -> String {
    format!("set:hiveconf:{name}")
}

fn misshapen() -> Error {
    Error::config(
        "write a Hive `url` as hive2://host:10000/database, with commas between several hosts; \
         a password with punctuation goes in `password`",
    )
}

fn read_host(text: &str) -> Option<Host> {
    let url = url::Url::parse(&format!("hive2://{}", text.trim())).ok()?;
    let name = url.host_str()?.trim_matches(['[', ']']).to_owned();
    (!name.is_empty()).then(|| Host { name, port: url.port().unwrap_or(DEFAULT_PORT) })
}

fn pairs(list: &str) -> Result<Vec<(String, String)>> {
    let pair = |pair: &str| pair.split_once('=').map(|(name, value)| (decoded(name.trim()), decoded(value)));
    list.split(';').filter(|text| !text.is_empty()).map(|text| pair(text).ok_or_else(misshapen)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jdbc_url_is_read_whole_and_the_sources_keys_win() {
        let url = "jdbc:hive2://a,[::1]:10001/logs;user=u;password=p%3Bw;ssl=true;auth=noSasl?x.y=1;z=2#v=3";
        let settings = SourceSettings { settings: [("z".into(), "9".into())].into(), ..Default::default() };
        let address = Address::read(&settings, url).unwrap();
        assert_eq!(address.hosts.iter().map(Host::to_string).collect::<Vec<_>>(), ["a:10000", "[::1]:10001"]);
        assert_eq!((address.user.unwrap().as_str(), address.password.unwrap().expose()), ("u", "p;w"));
        assert!(address.tls && address.no_sasl);
        let sent: Vec<_> = address.configuration.iter().map(|(key, value)| format!("{key}={value}")).collect();
        assert_eq!(sent, ["use:database=logs", "set:hiveconf:x.y=1", "set:hiveconf:z=9", "set:hivevar:v=3"]);
    }

    #[test]
    fn a_url_that_cannot_work_says_what_to_write_and_is_not_quoted() {
        for (url, advice) in [
            ("http://u:hunter2@h", "hive2://host:10000/database"),
            ("hive2://", "hive2://host:10000/database"),
            ("hive2://u:1/hunter2@h/db", "goes in `password`"),
            ("hive2://h/db;password=a;hunter2", "goes in `password`"),
            ("hive2://h/db;password=a;hunter2=b", "go in `settings`"),
            ("jdbc:hive2://h/;transportMode=http;httpPath=cliservice", "binary port"),
            ("jdbc:hive2://z:2181/;serviceDiscoveryMode=zooKeeper", "list the servers"),
            ("jdbc:hive2://h/db;principal=hive/_HOST@EXAMPLE.COM", "Kerberos"),
            ("jdbc:hive2://h/db;ssl=true;sslTrustStore=/a.jks;trustStorePassword=hunter2", "`ca`"),
        ] {
            let error = Address::read(&SourceSettings::default(), url).unwrap_err().to_string();
            assert!(error.contains(advice) && !error.contains("hunter2"), "{url}: {error}");
        }
    }
}
