//! JSON to [`Request`]: the syntax is checked here, and names are left to the connector. No I/O.

mod cursor;
mod filter;
mod json;
mod pattern;
mod purge;
mod query;
mod schema;
mod sql;

use serde_json::Value;

pub(crate) use cursor::Name;
use cursor::{Cursor, Object};
pub(crate) use filter::{Comparison, Filter, Test};
pub(crate) use json::{long_numbers_quoted, parse_json};
pub(crate) use pattern::Pattern;
pub(crate) use purge::PurgeRequest;
pub use query::QueryRequest;
pub(crate) use query::{Buckets, Fill, Interval, Window};
pub(crate) use schema::{JobRequest, any_case};
pub(crate) use sql::SqlRequest;

use crate::error::Result;
use crate::time::Zone;

/// How a request is read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Syntax {
    pub filter_depth: usize,
    pub filter_values: usize,
    /// AnalysisQl's clients send keys of their own.
    pub ignores_unknown_keys: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub session_id: Option<String>,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Topics,
    Dimensions(String),
    Metrics(String),
    DimensionValues(Box<ValuesRequest>),
    Query(Box<QueryRequest>),
}

/// A `getDimensionValues` request whose syntax has been checked.
#[derive(Clone, Debug)]
pub struct ValuesRequest {
    pub(crate) topic: String,
    pub(crate) dimension: Name,
    pub(crate) filter: Option<Filter<Name>>,
    pub(crate) interval: Option<Interval>,
    pub(crate) zone: Option<Zone>,
    pub(crate) search: Option<String>,
    pub(crate) limit: Option<usize>,
    pub(crate) strict: Option<bool>,
}

const TOPICS_KEYS: [&str; 2] = ["type", "sessionId"];
const TOPIC_KEYS: [&str; 3] = ["type", "sessionId", "topic"];

type Reader = fn(&Object<'_>) -> Result<Kind>;

const TYPES: [(&str, Reader); 7] = [
    ("query", |object| Ok(Kind::Query(Box::new(QueryRequest::read(object)?)))),
    ("getTopics", |object| object.allow(&TOPICS_KEYS).map(|()| Kind::Topics)),
    ("getMetrics", |object| topic_alone(object).map(Kind::Metrics)),
    ("getDimensions", |object| topic_alone(object).map(Kind::Dimensions)),
    ("getDimensionValues", ValuesRequest::read),
    ("getDimentions", |object| topic_alone(object).map(Kind::Dimensions)),
    ("getDimentionValues", ValuesRequest::read),
];

impl Request {
    pub fn parse(body: &[u8], syntax: Syntax) -> Result<Self> {
        Self::read(&parse_json(body, syntax)?, syntax)
    }

    pub fn read(json: &Value, syntax: Syntax) -> Result<Self> {
        let object = Cursor::root(json, syntax).object()?;
        let read = object.required("type")?.choice("type", &TYPES)?;
        Ok(Self { kind: read(&object)?, session_id: object.optional("sessionId", Cursor::text)? })
    }

    /// The topic as the caller wrote it.
    pub fn topic(&self) -> Option<&str> {
        match &self.kind {
            Kind::Topics => None,
            Kind::Dimensions(topic) | Kind::Metrics(topic) => Some(topic),
            Kind::DimensionValues(request) => Some(request.topic()),
            Kind::Query(request) => Some(request.topic()),
        }
    }
}

fn topic_alone(object: &Object<'_>) -> Result<String> {
    object.allow(&TOPIC_KEYS)?;
    object.required("topic")?.text()
}

impl ValuesRequest {
    pub(crate) const KEYS: [&str; 10] =
        ["type", "sessionId", "topic", "dimension", "where", "interval", "timezone", "search", "limit", "strict"];

    /// The topic's name or alias, as the caller wrote it.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    fn read(object: &Object<'_>) -> Result<Kind> {
        // AnalysisQl spells it with a t.
        let key = if object.get("dimention").is_some() { "dimention" } else { "dimension" };
        object.allow(&Self::KEYS.map(|known| if known == "dimension" { key } else { known }))?;
        Ok(Kind::DimensionValues(Box::new(Self {
            topic: object.required("topic")?.text()?,
            dimension: object.required(key)?.name()?,
            filter: object.optional("where", Filter::read)?,
            interval: object.optional("interval", Interval::read)?,
            zone: object.optional("timezone", Cursor::parsed)?,
            search: object.optional("search", Cursor::text)?,
            limit: object.optional("limit", |limit| limit.whole(0))?,
            strict: object.optional("strict", Cursor::boolean)?,
        })))
    }
}
