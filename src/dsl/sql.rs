//! A request to run the caller's own SQL, which only a job can do.

use serde_json::Value;

use super::{Cursor, Syntax};
use crate::error::Result;

#[derive(Clone, Debug)]
pub(crate) struct SqlRequest {
    pub source: String,
    pub sql: String,
    pub session_id: Option<String>,
    pub strict: Option<bool>,
}

impl SqlRequest {
    pub(super) const KEYS: [&str; 5] = ["type", "source", "sql", "sessionId", "strict"];

    /// None for a request of another type.
    pub fn read(json: &Value, syntax: Syntax) -> Result<Option<Self>> {
        if !json["type"].as_str().is_some_and(|kind| kind.trim().eq_ignore_ascii_case("sql")) {
            return Ok(None);
        }
        let object = Cursor::root(json, syntax).object()?;
        object.allow(&Self::KEYS)?;
        Ok(Some(Self {
            source: object.required("source")?.text()?,
            sql: object.required("sql")?.text()?,
            session_id: object.optional("sessionId", Cursor::text)?,
            strict: object.optional("strict", Cursor::boolean)?,
        }))
    }
}
