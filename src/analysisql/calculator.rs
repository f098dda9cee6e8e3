//! One of AnalysisQl's calculators as a source, a time column and a template.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::tables::Calculator;
use crate::config::{EngineKind, SourceSettings};
use crate::error::{Error, Result, unknown};

/// Each with the `time` of its tables.
const ENGINES: [(EngineKind, &str); 3] = [
    (EngineKind::Clickhouse, "{ column: fdate, type: instant }"),
    (EngineKind::Mysql, "{ column: fdate, type: datetime }"),
    (
        EngineKind::Presto,
        r#"{ column: fdate, type: string, format: "%Y-%m-%d %H:%M:%S", partitions: { fday: "%Y-%m-%d", fhour: "%H" } }"#,
    ),
];

impl Calculator {
    /// With the `time` of its table.
    pub fn engine(&self) -> Result<(EngineKind, &'static str)> {
        let engine = ENGINES.into_iter().find(|(engine, _)| engine.name().eq_ignore_ascii_case(self.engine.trim()));
        engine.ok_or_else(|| Error::config(unknown("avtc_type", &self.engine, ENGINES.map(|it| it.0.name()))))
    }

    pub fn source(&self) -> Result<SourceSettings> {
        let (engine, url) = (self.engine()?.0, self.url.expose());
        let url = if engine == EngineKind::Clickhouse { without_tuning(url) } else { url.to_owned() };
        Ok(SourceSettings {
            engine,
            url: Some(url.as_str().into()),
            user: Some(self.user.clone()).filter(|user| !user.is_empty()),
            password: Some(self.password.clone()).filter(|password| !password.expose().is_empty()),
            ..SourceSettings::default()
        })
    }

    /// AnalysisQl replaces `$METRIC` with the metric's name wherever it stands, and knows no Tera. Here it is only the
    /// alias of the value, so the name is written out wherever it cannot be that.
    pub fn template(&self, metric: &str) -> String {
        static TERA: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{+[{%#]"));
        static ALIAS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bAS\s+\$METRIC\b"));
        // A comment may hold a lone quote.
        static PIECE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"--.*|/\*(?s:.*?)\*/|'(?:[^'\\]|\\.)*'|\w+\$METRIC|\$METRIC\w"));
        let sql = self.sql.replace("`$METRIC`", "$METRIC").replace("\"$METRIC\"", "$METRIC");
        let mut sql = PIECE.replace_all(&sql, |piece: &Captures<'_>| piece[0].replace("$METRIC", metric)).into_owned();
        // Before the only alias, as in `sum($METRIC) AS $METRIC`, it can only be a column.
        if let [alias] = ALIAS.find_iter(&sql).collect::<Vec<_>>()[..]
            && sql.to_uppercase().matches("SELECT").count() == 1
        {
            sql = sql[..alias.start()].replace("$METRIC", metric) + &sql[alias.start()..];
        }
        TERA.replace_all(&sql, r#"{{ "$0" }}"#).trim_end().to_owned() + "\n"
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Leaves out the parameters that only tune ClickHouse's Java driver, which a source would refuse.
fn without_tuning(url: &str) -> String {
    const TUNING: [&str; 7] = ["timeout", "buffer", "time_zone", "keepalive", "maxtotal", "maxperroute", "decompress"];
    let Some((server, parameters)) = url.split_once('?') else { return url.to_owned() };
    let matters = |parameter: &&str| {
        let name = parameter.split('=').next().unwrap_or_default().to_lowercase();
        !TUNING.iter().any(|word| name.contains(word))
    };
    let kept: Vec<&str> = parameters.split('&').filter(matters).collect();
    if kept.is_empty() { server.to_owned() } else { format!("{server}?{}", kept.join("&")) }
}
