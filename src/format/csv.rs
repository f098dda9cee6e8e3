//! CSV (RFC 4180) that a spreadsheet opens safely.

use std::fmt::Write as _;
use std::ops::Range;

use super::encoder::unwritable;
use super::{ColumnType, Heading};
use crate::error::Result;
use crate::frame::{Frame, Value};
use crate::time::Zone;

/// Without it Excel reads the file in the machine's legacy code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) struct RowWriter {
    kinds: Vec<ColumnType>,
    zone: Zone,
}

impl RowWriter {
    /// Writes the line of names.
    pub fn begin(headings: &[Heading], zone: &Zone, out: &mut Vec<u8>) -> Result<Self> {
        out.extend_from_slice(BYTE_ORDER_MARK.as_bytes());
        let names = headings.iter().map(|heading| format!("{}{}", guard(&heading.name), heading.name));
        writer(out).write_record(names).map_err(unwritable)?;
        Ok(Self { kinds: headings.iter().map(|heading| heading.kind).collect(), zone: zone.clone() })
    }

    pub fn write_rows(&self, frame: &Frame, rows: Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        let (mut writer, mut field) = (writer(out), String::new());
        for row in rows {
            for (kind, value) in self.kinds.iter().zip(frame.row(row)) {
                field.clear();
                match value {
                    Value::Integer(instant) if *kind == ColumnType::Time => field = self.zone.format(instant),
                    Value::Text(text) => field.extend([guard(text), text]),
                    _ => write!(field, "{value}").map_err(unwritable)?,
                }
                writer.write_field(&field).map_err(unwritable)?;
            }
            writer.write_record(None::<&str>).map_err(unwritable)?;
        }
        Ok(())
    }
}

/// It flushes when it is dropped, which cannot fail in memory.
fn writer(out: &mut Vec<u8>) -> csv::Writer<&mut Vec<u8>> {
    csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out)
}

/// An apostrophe for text that a spreadsheet would run as a formula. A lone sign or a plain number is none.
fn guard(text: &str) -> &'static str {
    const STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let is_plain = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let text = text.trim_start();
    if text.starts_with(STARTS) && !text.strip_prefix(['+', '-']).is_some_and(is_plain) { "'" } else { "" }
}
