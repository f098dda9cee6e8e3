use super::Engine;
use crate::config::SourceSettings;
use crate::error::{Error, Result};

pub(super) fn open(_: &SourceSettings, _: &str) -> Result<Box<dyn Engine>> {
    Err(Error::config("this build has no trino driver"))
}
