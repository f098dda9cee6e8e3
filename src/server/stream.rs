//! Sends an answer that is too large to keep while it is encoded, so that its bytes are never all in memory.

use std::io::Write;
use std::mem::take;

use axum::body::Body;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream::BoxStream;

use crate::budget::{Budget, Reservation};
use crate::error::{Error, Result};
use crate::format::{Answer, Encoder, Format};

/// Enough to be worth a trip to another thread.
const ROWS_AT_ONCE: usize = 8192;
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

/// An answer that is being sent.
struct Sender {
    answer: Answer,
    encoder: Encoder,
    gzip: Option<Gzip>,
    _memory: Reservation,
}

impl Sender {
    /// The bytes of the rows from `start` on.
    fn piece(&mut self, start: usize, budget: &Budget) -> Result<Vec<u8>> {
        let end = self.answer.frame.len().min(start + ROWS_AT_ONCE);
        self.encoder.write(&self.answer.frame, start..end, budget)?;
        let plain = self.encoder.take();
        let Some(gzip) = &mut self.gzip else { return Ok(plain) };
        gzip.write_all(&plain).map_err(Error::internal)?;
        Ok(take(gzip.get_mut()))
    }

    fn last_piece(self) -> Result<Vec<u8>> {
        let plain = self.encoder.finish(&self.answer)?;
        let Some(mut gzip) = self.gzip else { return Ok(plain) };
        gzip.write_all(&plain).map_err(Error::internal)?;
        gzip.finish().map_err(Error::internal)
    }
}

/// `memory` is held until the client has read the end, or has left.
pub(super) fn body(answer: Answer, format: Format, gzips: bool, budget: Budget, memory: Reservation) -> Body {
    let pieces: BoxStream<'static, Result<Vec<u8>>> = Box::pin(async_stream::try_stream! {
        let rows = answer.frame.len();
        let encoder = Encoder::new(format, &answer)?;
        let mut sender = Sender { answer, encoder, gzip: gzips.then(gzip), _memory: memory };
        for start in (0..rows).step_by(ROWS_AT_ONCE) {
            let encode = move |budget: &Budget| Ok((sender.piece(start, budget)?, sender));
            let (piece, returned) = budget.compute(ROWS_AT_ONCE, encode).await?;
            sender = returned;
            yield piece;
        }
        yield sender.last_piece()?;
    });
    Body::from_stream(pieces)
}
