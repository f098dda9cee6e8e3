//! `metricgate.yaml`.

mod scalars;
mod source;

pub(crate) use scalars::{Period, Secret, Size};
pub(crate) use source::{EngineKind, SourceSettings};
