//! A metrics query proxy.

mod config;
mod engine;
mod error;
mod frame;

pub use error::{Code, Error, Result};
pub use frame::Value;
