//! An answer, and the encodings in which it leaves.

mod answer;
mod json;

pub use answer::{Answer, Rows, Warning};
pub(crate) use answer::{ColumnType, Heading, Meta, TableUse, WarningCode};
