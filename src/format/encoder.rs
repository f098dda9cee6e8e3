//! Any format, a frame at a time.

use std::io::Write;
use std::ops::Range;

use super::json::RowWriter;
use super::xlsx::Spreadsheet;
use super::{Answer, Format, csv};
use crate::error::{Error, Result};
use crate::frame::Frame;

/// Encodes a result of any length in the memory of one frame.
///
/// It blocks. The text formats reach `out` as they go; XLSX waits in a temporary file until [`finish`](Self::finish).
pub(crate) struct Encoder<W> {
    out: W,
    /// Text that has not reached `out` yet.
    pending: Vec<u8>,
    body: Body,
}

enum Body {
    Json(RowWriter),
    Ndjson(RowWriter),
    Csv(csv::RowWriter),
    Xlsx(Box<Spreadsheet>),
}

impl<W: Write + Send> Encoder<W> {
    /// Takes the headings, the zone and the session id of `head`, and none of its rows.
    pub fn new(format: Format, head: &Answer, out: W) -> Result<Self> {
        let mut pending = Vec::new();
        let body = match format {
            Format::Json => {
                head.write_json_head(&mut pending);
                Body::Json(RowWriter::new(&head.headings, &head.zone))
            }
            Format::Ndjson => Body::Ndjson(RowWriter::new(&head.headings, &head.zone)),
            Format::Csv => Body::Csv(csv::RowWriter::begin(&head.headings, &head.zone, &mut pending)?),
            Format::Xlsx => Body::Xlsx(Box::new(Spreadsheet::new(&head.headings, &head.zone)?)),
        };
        Ok(Self { out, pending, body })
    }

    pub fn write(&mut self, frame: &Frame) -> Result<()> {
        const ROWS_AT_ONCE: usize = 4096;
        if let Body::Xlsx(_) = self.body {
            Spreadsheet::check_height(frame.len())?;
        }
        let mut starts = (0..frame.len()).step_by(ROWS_AT_ONCE);
        starts.try_for_each(|start| self.write_rows(frame, start..frame.len().min(start + ROWS_AT_ONCE)))
    }

    pub fn write_rows(&mut self, frame: &Frame, rows: Range<usize>) -> Result<()> {
        match &mut self.body {
            Body::Json(writer) => writer.write_rows(frame, rows, &mut self.pending),
            Body::Ndjson(writer) => writer.write_lines(frame, rows, &mut self.pending),
            Body::Csv(writer) => writer.write_rows(frame, rows, &mut self.pending)?,
            Body::Xlsx(spreadsheet) => rows.into_iter().try_for_each(|row| spreadsheet.write_row(frame.row(row)))?,
        }
        self.out.write_all(&self.pending).map_err(unwritable)?;
        self.pending.clear();
        Ok(())
    }

    /// For a caller that drains a buffer between frames.
    pub fn out(&mut self) -> &mut W {
        &mut self.out
    }

    /// Takes the totals and the meta of `tail`, and none of its rows. NDJSON and CSV have no place for either.
    pub fn finish(mut self, tail: &Answer) -> Result<W> {
        match self.body {
            Body::Json(_) => tail.write_json_tail(&mut self.pending),
            Body::Ndjson(_) | Body::Csv(_) => {}
            Body::Xlsx(spreadsheet) => spreadsheet.finish(tail, &mut self.out)?,
        }
        self.out.write_all(&self.pending).and_then(|()| self.out.flush()).map_err(unwritable)?;
        Ok(self.out)
    }
}

impl Answer {
    /// The whole answer in a format. XLSX is slow enough to keep off the async threads.
    pub(crate) fn encode(&self, format: Format) -> Result<Vec<u8>> {
        if format == Format::Json {
            return Ok(self.json_bytes());
        }
        let mut encoder = Encoder::new(format, self, Vec::new())?;
        encoder.write(&self.frame)?;
        encoder.finish(self)
    }
}

pub(super) fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("cannot write the result: {cause}"))
}
