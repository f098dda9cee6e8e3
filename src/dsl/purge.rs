//! What to drop from the cache.

use super::{Cursor, Interval, Syntax, parse_json};
use crate::error::Result;
use crate::time::Zone;

/// What is left out means all: every topic, or all time.
#[derive(Default)]
pub(crate) struct PurgeRequest {
    pub topic: Option<String>,
    pub interval: Option<Interval>,
    pub zone: Option<Zone>,
}

impl PurgeRequest {
    pub(super) const KEYS: [&str; 3] = ["topic", "interval", "timezone"];

    pub fn parse(body: &[u8], syntax: Syntax) -> Result<Self> {
        if body.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let json = parse_json(body, syntax)?;
        let object = Cursor::root(&json, syntax).object()?;
        object.allow(&Self::KEYS)?;
        Ok(Self {
            topic: object.optional("topic", Cursor::text)?,
            interval: object.optional("interval", Interval::read)?,
            zone: object.optional("timezone", Cursor::parsed)?,
        })
    }
}
