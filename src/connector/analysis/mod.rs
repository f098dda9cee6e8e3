//! `top`, `window`, `fill` and `compare`, on columns.

mod compare;
mod fill;
mod top;
mod window;

pub(super) use compare::{compare, earlier_end};
pub(super) use fill::fill;
pub(super) use top::with_other;
pub(super) use window::{Windows, window_start};

use std::sync::Arc;

use crate::frame::{Frame, Ranks};

/// Numbers the series of a frame that has this many keys.
fn series_of(frame: &Frame, keys: usize) -> Ranks {
    Ranks::ascending(frame.len(), frame.columns[1..keys].iter().map(Arc::as_ref))
}

/// The place of each row's bucket among `starts`.
fn buckets_of(frame: &Frame, starts: &[i64]) -> Vec<usize> {
    let place = |bucket: Option<i64>| starts.partition_point(|start| Some(*start) <= bucket).saturating_sub(1);
    frame.columns[0].iter().map(|bucket| place(bucket.as_i64())).collect()
}
