//! A metrics query proxy.

mod cache;
mod calculator;
mod config;
mod dsl;
mod engine;
mod error;
mod format;
mod frame;
mod router;
mod time;
mod view;

pub use error::{Code, Error, Result};
pub use frame::Value;
