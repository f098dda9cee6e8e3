//! One of AnalysisQl's calculators as a source, a time column and a template.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::tables::Calculator;
use crate::config::SourceSettings;
use crate::engine::{AnalysisQlRules, EngineKind};
use crate::error::{Error, Result, unknown};

impl Calculator {
    pub fn engine(&self) -> Result<(EngineKind, &'static AnalysisQlRules)> {
        let with_rules = |engine: EngineKind| Some((engine, engine.features().analysisql.as_ref()?));
        let known = || EngineKind::ALL.into_iter().filter_map(with_rules);
        let found = known().find(|(engine, _)| engine.name().eq_ignore_ascii_case(self.engine.trim()));
        found.ok_or_else(|| Error::config(unknown("avtc_type", &self.engine, known().map(|(engine, _)| engine.name()))))
    }

    pub fn source(&self) -> Result<SourceSettings> {
        let (engine, rules) = self.engine()?;
        let url = without_tuning(self.url.expose(), rules.tuning_words);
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

/// Leaves out the parameters that only tune a Java driver.
fn without_tuning(url: &str, tuning_words: &[&str]) -> String {
    let Some((server, parameters)) = url.split_once('?') else { return url.to_owned() };
    let matters = |parameter: &&str| {
        let name = parameter.split('=').next().unwrap_or_default().to_lowercase();
        !tuning_words.iter().any(|word| name.contains(word))
    };
    let kept: Vec<&str> = parameters.split('&').filter(matters).collect();
    if kept.is_empty() { server.to_owned() } else { format!("{server}?{}", kept.join("&")) }
}
