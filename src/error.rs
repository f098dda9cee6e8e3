//! The one error type, shaped like the problem document that a caller receives.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The stable name of what went wrong, sorted by who must act: the caller, then the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Code {
    InvalidJson,
    InvalidRequest,
    UnknownMetric,
    UnknownDimension,
    UnknownTopic,
    UnknownJob,
    Unauthenticated,
    Forbidden,
    NoResult,
    NoTable,
    NotMergeable,
    LimitExceeded,
    PartialCoverage,
    InexactInterval,
    Truncated,
    Overloaded,
    InvalidConfig,
    EngineError,
    EngineUnavailable,
    StoreUnavailable,
    Timeout,
    Internal,
}

impl Code {
    /// The code as answers spell it, such as `unknown_topic`.
    pub fn as_str(self) -> &'static str {
        self.facts().0
    }

    fn facts(self) -> (&'static str, u16, &'static str) {
        match self {
            Self::InvalidJson => ("invalid_json", 400, "The request is not JSON"),
            Self::InvalidRequest => ("invalid_request", 400, "Invalid request"),
            Self::UnknownMetric => ("unknown_metric", 400, "Unknown metric"),
            Self::UnknownDimension => ("unknown_dimension", 400, "Unknown dimension"),
            Self::UnknownTopic => ("unknown_topic", 404, "Unknown topic"),
            Self::UnknownJob => ("unknown_job", 404, "Unknown job"),
            Self::Unauthenticated => ("unauthenticated", 401, "Credentials are needed"),
            Self::Forbidden => ("forbidden", 403, "Not allowed"),
            Self::NoResult => ("no_result", 409, "The job has no result"),
            Self::NoTable => ("no_table", 422, "No table can answer"),
            Self::NotMergeable => ("not_mergeable", 422, "The metric does not merge"),
            Self::LimitExceeded => ("limit_exceeded", 422, "A limit was exceeded"),
            Self::PartialCoverage => ("partial_coverage", 422, "Part of the interval is not held"),
            Self::InexactInterval => ("inexact_interval", 422, "The interval splits a granule"),
            Self::Truncated => ("truncated", 422, "The answer was cut short"),
            Self::Overloaded => ("overloaded", 429, "Too many requests"),
            Self::InvalidConfig => ("invalid_config", 500, "Invalid config or view"),
            Self::EngineError => ("engine_error", 502, "The engine failed"),
            Self::EngineUnavailable => ("engine_unavailable", 503, "The engine is unavailable"),
            Self::StoreUnavailable => ("store_unavailable", 503, "A store of jobs or results is unavailable"),
            Self::Timeout => ("timeout", 504, "The query took too long"),
            Self::Internal => ("internal", 500, "Internal error"),
        }
    }
}

/// Why a request, a config or a view was refused.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    code: Code,
    status: u16,
    detail: String,
    pointer: Option<String>,
    /// An engine's own words. They can quote SQL and data, so not every caller may see them.
    engine_message: Option<String>,
    source_name: Option<String>,
}

impl Error {
    /// An error whose `detail` names the cause.
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self {
            code,
            status: code.facts().1,
            detail: detail.into(),
            pointer: None,
            engine_message: None,
            source_name: None,
        }
    }

    /// What kind of error this is.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The HTTP status that the server answers with.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The JSON Pointer to the part of the request that is at fault.
    pub fn pointer(&self) -> Option<&str> {
        self.pointer.as_deref()
    }

    pub(crate) fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, detail)
    }

    pub(crate) fn config(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidConfig, detail)
    }

    pub(crate) fn internal(detail: impl fmt::Display) -> Self {
        Self::new(Code::Internal, detail.to_string())
    }

    /// `what` passed the setting `limits.{setting}`, whose value is `most`.
    pub(crate) fn limit(what: &str, most: impl fmt::Display, setting: &str) -> Self {
        Self::new(Code::LimitExceeded, format!("{what}: the limit is {most} (limits.{setting})"))
    }

    /// The engine was reached and said no. Sending the statement again would not help.
    pub(crate) fn engine(message: impl fmt::Display) -> Self {
        Self::new(Code::EngineError, "the engine reported an error").quoting(message)
    }

    /// A result's column holds what no [`Value`](crate::Value) can.
    pub(crate) fn unreadable(column: &str, what: impl fmt::Display) -> Self {
        Self::new(Code::EngineError, format!("cannot read the column {}: it has {what}", quoted(column)))
    }

    /// The engine could not be reached, or went away. A replica or a later try may succeed.
    pub(crate) fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(Code::EngineUnavailable, "the engine cannot be reached").quoting(message)
    }

    pub(crate) fn quoting(mut self, engine_message: impl fmt::Display) -> Self {
        self.engine_message = Some(engine_message.to_string());
        self
    }

    pub(crate) fn engine_message(&self) -> Option<&str> {
        self.engine_message.as_deref()
    }

    pub(crate) fn at(mut self, pointer: impl Into<String>) -> Self {
        self.pointer = Some(pointer.into());
        self
    }

    pub(crate) fn with_status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }

    /// Puts the place where it happened before the detail.
    pub(crate) fn within(mut self, context: impl fmt::Display) -> Self {
        self.detail = format!("{context}: {}", self.detail);
        self
    }

    pub(crate) fn of_source(mut self, name: &str) -> Self {
        self.source_name = Some(name.to_owned());
        self.within(format!("source {name}"))
    }

    /// The source that could not be reached, if that is the cause.
    pub(crate) fn unreachable_source(&self) -> Option<&str> {
        self.source_name.as_deref().filter(|_| self.code == Code::EngineUnavailable)
    }

    /// The same error for a caller who may not see what engines say.
    pub(crate) fn redacted(mut self) -> Self {
        self.engine_message = None;
        self
    }

    /// The RFC 9457 problem document that the server sends for it.
    pub fn to_json(&self) -> String {
        let (code, _, title) = self.code.facts();
        let problem = Problem { status: self.status, title, detail: self.to_string(), code, pointer: self.pointer() };
        serde_json::to_string(&problem).expect("plain data is written to memory")
    }
}

/// A problem document (RFC 9457).
#[derive(Serialize, JsonSchema)]
pub(crate) struct Problem<'a> {
    status: u16,
    title: &'a str,
    /// The cause and, for a misspelt name, the nearest right one.
    detail: String,
    /// Stable, such as unknown_metric or no_table.
    code: &'a str,
    /// A JSON Pointer to the part of the request that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pointer: Option<&'a str>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.engine_message {
            Some(message) => write!(f, "{}: {message}", self.detail),
            None => f.write_str(&self.detail),
        }
    }
}

/// The innermost cause. The layers above it say only that something failed, and can hold paths and URLs.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// A caller's text as a message quotes it: escaped, and cut short where it is long.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// "unknown metric "x"", then the nearest right name, or the choices where none is near.
pub(crate) fn unknown<'a>(kind: &str, name: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 20;
    let choices: Vec<&str> = choices.into_iter().collect();
    let typed: String = name.trim().chars().take(100).flat_map(char::to_lowercase).collect();
    let likeness = |choice: &str| strsim::normalized_damerau_levenshtein(&typed, &choice.to_lowercase());
    let nearest = choices.iter().rev().map(|choice| (likeness(choice), choice)).max_by(|a, b| a.0.total_cmp(&b.0));
    let head = format!("unknown {kind} {}", quoted(name));
    match nearest {
        None => format!("{head}; there are none"),
        Some((likeness, choice)) if likeness > 0.5 => format!("{head}; did you mean {}?", quoted(choice)),
        Some((_, choice)) if choices.len() > LISTED => format!("{head}; the nearest is {}", quoted(choice)),
        Some(_) => format!("{head}; expected one of: {}", choices.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_name_is_suggested_and_a_far_one_gets_the_list() {
        let metrics = ["flights", "delay_avg", "delay_max"];
        assert_eq!(unknown("metric", "delay_agv", metrics), r#"unknown metric "delay_agv"; did you mean "delay_avg"?"#);
        assert_eq!(
            unknown("metric", "zzz", metrics),
            r#"unknown metric "zzz"; expected one of: flights, delay_avg, delay_max"#
        );
    }

    #[test]
    fn redaction_drops_only_the_engines_words() {
        let error = Error::engine("no such column: salary").within("source hot");
        assert_eq!(error.to_string(), "source hot: the engine reported an error: no such column: salary");
        assert_eq!(error.redacted().to_string(), "source hot: the engine reported an error");
    }
}
