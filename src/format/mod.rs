//! An answer, and the encodings in which it leaves.

mod analysisql;
mod answer;
mod csv;
mod encoder;
mod json;
mod kind;
mod reprint;
mod splitter;
#[cfg(test)]
mod tests;
mod xlsx;

pub(crate) use analysisql::RowForm;
pub use answer::{Answer, Rows, Warning};
pub(crate) use answer::{ColumnType, Heading, Meta, TableUse, WarningCode};
pub(crate) use encoder::Encoder;
pub(crate) use kind::Format;
pub(crate) use reprint::{Captions, Reprint};
pub(crate) use splitter::Splitter;
