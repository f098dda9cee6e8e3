//! Sends an answer that is too large to keep while it is encoded, so that its bytes are never all in memory.

use std::io::Write;
use std::mem::take;
use std::sync::Arc;

use axum::body::Body;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use crate::budget::{Budget, Reservation};
use crate::error::{Error, Result};
use crate::format::{Answer, Format};

/// Enough to be worth a trip to another thread.
const ROWS_AT_ONCE: usize = 8192;
/// How many pieces are encoded side by side, while earlier ones are sent.
const PIECES_AHEAD: usize = 4;
const GZIP_BYTES_AT_ONCE: usize = 1 << 20;

type Gzip = GzEncoder<Vec<u8>>;

fn gzip() -> Gzip {
    GzEncoder::new(Vec::new(), Compression::fast())
}

pub(super) fn gzipped(bytes: &[u8], budget: &Budget) -> Result<Vec<u8>> {
    let mut gzip = gzip();
    for piece in bytes.chunks(GZIP_BYTES_AT_ONCE) {
        budget.check()?;
        gzip.write_all(piece).map_err(Error::internal)?;
    }
    gzip.finish().map_err(Error::internal)
}

/// `memory` is held until the client has read the end, or has left.
pub(super) fn body(answer: Answer, format: Format, gzips: bool, budget: Budget, memory: Reservation) -> Body {
    let pieces: BoxStream<'static, Result<Vec<u8>>> = Box::pin(async_stream::try_stream! {
        let _memory = memory;
        let (answer, mut gzip) = (Arc::new(answer), gzips.then(gzip));
        let starts = (0..answer.frame.len().max(1)).step_by(ROWS_AT_ONCE);
        let encode = |start| encoded(answer.clone(), format, start, &budget);
        let mut pieces = stream::iter(starts).map(encode).buffered(PIECES_AHEAD);
        while let Some(mut piece) = pieces.try_next().await? {
            if let Some(compressor) = gzip.take() {
                (piece, gzip) = budget.compute(ROWS_AT_ONCE, move |_| compressed(&piece, compressor)).await?;
            }
            yield piece;
        }
        if let Some(gzip) = gzip {
            yield gzip.finish().map_err(Error::internal)?;
        }
    });
    Body::from_stream(pieces)
}

async fn encoded(answer: Arc<Answer>, format: Format, start: usize, budget: &Budget) -> Result<Vec<u8>> {
    let end = answer.frame.len().min(start + ROWS_AT_ONCE);
    budget.compute(ROWS_AT_ONCE, move |budget| answer.encode_piece(format, start..end, budget)).await
}

/// Gives the compressor back, for the next piece.
fn compressed(piece: &[u8], mut gzip: Gzip) -> Result<(Vec<u8>, Option<Gzip>)> {
    gzip.write_all(piece).map_err(Error::internal)?;
    Ok((take(gzip.get_mut()), Some(gzip)))
}
