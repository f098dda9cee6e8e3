//! Takes the rows out of an answer's JSON as its bytes go by, so that a stored result of any size can be read again.

use std::mem::take;

/// It relies on the JSON being as [`json`](super::json) writes it, with no white space.
#[derive(Default)]
pub(crate) struct Splitter {
    /// The answer so far, without its rows.
    pub(super) outline: Vec<u8>,
    /// Where in the outline the rows would begin, once that is known.
    pub(super) rows_at: Option<usize>,
    row: Vec<u8>,
    depth: isize,
    is_in_rows: bool,
    is_in_text: bool,
    is_escaped: bool,
}

impl Splitter {
    /// The rows that the next piece completes, as NDJSON.
    pub fn lines(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut lines = Vec::with_capacity(piece.len());
        for &byte in piece {
            let is_between_rows = self.is_in_rows && self.row.is_empty();
            self.follow(byte);
            if is_between_rows && byte == b',' {
                continue;
            }
            self.is_in_rows &= self.depth > 1;
            if self.is_in_rows {
                self.row.push(byte);
                if self.depth == 2 {
                    self.row.push(b'\n');
                    lines.append(&mut self.row);
                }
            } else {
                self.outline.push(byte);
                if self.depth == 2 && !self.is_in_text && self.outline.ends_with(br#"],"rows":["#) {
                    (self.is_in_rows, self.rows_at) = (true, Some(self.outline.len()));
                }
            }
        }
        lines
    }

    fn follow(&mut self, byte: u8) {
        match byte {
            _ if take(&mut self.is_escaped) => {}
            b'\\' => self.is_escaped = true,
            b'"' => self.is_in_text ^= true,
            b'{' | b'[' if !self.is_in_text => self.depth += 1,
            b'}' | b']' if !self.is_in_text => self.depth -= 1,
            _ => {}
        }
    }
}
