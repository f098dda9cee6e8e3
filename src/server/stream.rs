//! Sends an answer that is too large to keep while it is encoded, so that its bytes are never all in memory.

use std::io::Write;
use std::mem::take;

use axum::body::Body;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream::BoxStream;

use crate::connector::Reservation;
use crate::error::{Error, Result};
use crate::format::{Answer, Encoder, Format};

/// So few that other requests need not wait.
const ROWS_AT_ONCE: usize = 1024;

pub(super) fn gzip() -> GzEncoder<Vec<u8>> {
    GzEncoder::new(Vec::new(), Compression::fast())
}

/// `memory` is held until the client has read the end, or has left.
pub(super) fn body(answer: Answer, format: Format, gzips: bool, memory: Reservation) -> Body {
    let plain: BoxStream<'static, Result<Vec<u8>>> = Box::pin(async_stream::try_stream! {
        let (_memory, rows) = (memory, answer.frame.len());
        let mut encoder = Encoder::new(format, &answer, Vec::new())?;
        for start in (0..rows).step_by(ROWS_AT_ONCE) {
            encoder.write_rows(&answer.frame, start..rows.min(start + ROWS_AT_ONCE))?;
            yield take(encoder.out());
            tokio::task::yield_now().await;
        }
        yield encoder.finish(&answer)?;
    });
    if !gzips {
        return Body::from_stream(plain);
    }
    let packed: BoxStream<'static, Result<Vec<u8>>> = Box::pin(async_stream::try_stream! {
        let mut packer = gzip();
        for await piece in plain {
            packer.write_all(&piece?).map_err(Error::internal)?;
            yield take(packer.get_mut());
        }
        yield packer.finish().map_err(Error::internal)?;
    });
    Body::from_stream(packed)
}
