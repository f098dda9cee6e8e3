//! An Excel workbook: the rows, then the totals and the warnings on sheets of their own.

use std::io::Write;

use rust_xlsxwriter::{Color, Format as Style, FormatBorder, Workbook, Worksheet, XlsxError};

use super::encoder::unwritable;
use super::{Answer, ColumnType, Heading, Warning, WarningCode};
use crate::error::{Code, Error, Result};
use crate::frame::Value;
use crate::time::{DAY, Zone};

/// Below the header.
const MOST_ROWS: usize = 1_048_575;
const MOST_COLUMNS: usize = 16_384;
/// In UTF-16 units.
const LONGEST_CELL: usize = 32_767;
/// A spreadsheet rounds away any more.
const MOST_DIGITS: usize = 15;
const DATE_PATTERN: &str = "yyyy-mm-dd hh:mm:ss";

pub(super) struct Spreadsheet {
    book: Workbook,
    sheet: Worksheet,
    headings: Vec<Heading>,
    rows: usize,
    cells: Cells,
}

impl Spreadsheet {
    pub fn new(headings: &[Heading], zone: &Zone) -> Result<Self> {
        if headings.len() > MOST_COLUMNS {
            return Err(too_many("columns", MOST_COLUMNS));
        }
        let (mut book, mut cells) = (Workbook::new(), Cells::new(zone));
        let mut sheet = book.new_worksheet_with_constant_memory().map_err(unwritable)?;
        cells.header(&mut sheet, "Rows", headings).map_err(unwritable)?;
        Ok(Self { book, sheet, headings: headings.to_vec(), rows: 0, cells })
    }

    /// The type of a column, or of a total.
    pub fn kind_of(&self, name: &str) -> ColumnType {
        self.headings.iter().find(|heading| heading.name == name).map_or(ColumnType::Float, |heading| heading.kind)
    }

    pub fn check_height(rows: usize) -> Result<()> {
        if rows > MOST_ROWS { Err(too_many("rows", MOST_ROWS)) } else { Ok(()) }
    }

    pub fn write_row<'a>(&mut self, values: impl IntoIterator<Item = Value<'a>>) -> Result<()> {
        self.rows += 1;
        Self::check_height(self.rows)?;
        self.cells.row(&mut self.sheet, self.rows, &self.headings, values).map_err(unwritable)
    }

    pub fn finish(self, tail: &Answer, out: impl Write + Send) -> Result<()> {
        self.save(tail, out).map_err(unwritable)
    }

    fn save(mut self, tail: &Answer, out: impl Write + Send) -> Result<(), XlsxError> {
        self.book.push_worksheet(self.sheet);
        if let Some((names, totals)) = &tail.totals {
            let heading = |name: &String| {
                let known = self.headings.iter().find(|heading| heading.name == *name);
                known.cloned().unwrap_or_else(|| Heading::new(name, ColumnType::Float))
            };
            let (sheet, headings) = (self.book.add_worksheet(), names.iter().map(heading).collect::<Vec<_>>());
            self.cells.header(sheet, "Totals", &headings)?;
            self.cells.row(sheet, 1, &headings, totals.row(0))?;
        }
        let cut = self.cells.cut_warning();
        let warnings: Vec<&Warning> = tail.warnings().iter().chain(&cut).collect();
        if !warnings.is_empty() || !tail.meta.partial_buckets.is_empty() {
            self.cells.warnings(self.book.add_worksheet(), &warnings, &tail.meta.partial_buckets)?;
        }
        self.book.save_to_writer(out)
    }
}

fn too_many(what: &str, most: usize) -> Error {
    Error::new(Code::LimitExceeded, format!("too many {what} for XLSX: a sheet holds {most}; ask for CSV or NDJSON"))
}

/// Writes values as typed cells.
struct Cells {
    zone: Zone,
    date: Style,
    /// Shows every digit, where the general style would turn to an exponent.
    integer: Style,
    cut: usize,
}

impl Cells {
    fn new(zone: &Zone) -> Self {
        let (date, integer) = (Style::new().set_num_format(DATE_PATTERN), Style::new().set_num_format("0"));
        Self { zone: zone.clone(), date, integer, cut: 0 }
    }

    fn header(&mut self, sheet: &mut Worksheet, name: &str, headings: &[Heading]) -> Result<(), XlsxError> {
        let style = Style::new().set_bold().set_border_bottom(FormatBorder::Thin);
        sheet.set_name(name)?.set_freeze_panes(1, 0)?;
        for (column, heading) in (0..).zip(headings) {
            let name = heading.alias.as_ref().unwrap_or(&heading.name);
            let title = match (heading.kind, &heading.unit) {
                (ColumnType::Time, _) => format!("{name} ({})", self.zone),
                (_, Some(unit)) => format!("{name} ({unit})"),
                (_, None) => name.clone(),
            };
            // Bytes stand in for width: a Chinese character is both longer and wider.
            sheet.set_column_width(column, (title.len() + 2).clamp(20, 60) as f64)?;
            sheet.write_string_with_format(0, column, self.fitted(&title), &style)?;
        }
        Ok(())
    }

    fn row<'a>(
        &mut self,
        sheet: &mut Worksheet,
        row: usize,
        headings: &[Heading],
        values: impl IntoIterator<Item = Value<'a>>,
    ) -> Result<(), XlsxError> {
        let row = row as u32;
        for ((column, heading), value) in (0..).zip(headings).zip(values) {
            match value {
                Value::Null => continue,
                Value::Boolean(boolean) => sheet.write_boolean(row, column, boolean),
                Value::Integer(instant) if heading.kind == ColumnType::Time => match self.serial_date(instant) {
                    Some((days, None)) => sheet.write_number_with_format(row, column, days, &self.date),
                    Some((days, Some(style))) => sheet.write_number_with_format(row, column, days, &style),
                    None => sheet.write_string(row, column, self.zone.format(instant)),
                },
                Value::Integer(integer) if integer.unsigned_abs() < 10u64.pow(MOST_DIGITS as u32) => {
                    sheet.write_number_with_format(row, column, integer as f64, &self.integer)
                }
                Value::Float(float) => sheet.write_number(row, column, float),
                Value::Decimal(digits) if let Some(number) = exact(digits) => match digits.contains(['.', 'e', 'E']) {
                    true => sheet.write_number(row, column, number),
                    false => sheet.write_number_with_format(row, column, number, &self.integer),
                },
                _ => sheet.write_string(row, column, self.fitted(&value.to_string())),
            }?;
        }
        Ok(())
    }

    /// The local clock's reading in Excel's count of days, which is wrong before March 1900. A reading that occurs
    /// twice comes with a style that shows its offset.
    fn serial_date(&self, instant: i64) -> Option<(f64, Option<Style>)> {
        const DAYS_TO_1970: f64 = 25_569.0;
        const MARCH_1900: f64 = 61.0;
        let reading = self.zone.reading(instant);
        let days = DAYS_TO_1970 + reading as f64 / DAY as f64;
        let style = (self.zone.earlier(reading) != self.zone.later(reading)).then(|| {
            let text = self.zone.format(instant);
            Style::new().set_num_format(format!("{DATE_PATTERN}\"{}\"", &text[text.len() - "+00:00".len()..]))
        });
        (days >= MARCH_1900).then_some((days, style))
    }

    /// As much of `text` as a cell holds.
    fn fitted<'a>(&mut self, text: &'a str) -> &'a str {
        let mut units = 0;
        let overflow = text.find(|character: char| {
            units += character.len_utf16();
            units > LONGEST_CELL
        });
        self.cut += usize::from(overflow.is_some());
        &text[..overflow.unwrap_or(text.len())]
    }

    fn cut_warning(&self) -> Option<Warning> {
        let message = format!("text longer than {LONGEST_CELL} characters was cut in {} of the cells", self.cut);
        (self.cut > 0).then(|| Warning::new(WarningCode::Truncated, message))
    }

    fn warnings(&mut self, sheet: &mut Worksheet, warnings: &[&Warning], partial: &[i64]) -> Result<(), XlsxError> {
        use ColumnType::{String as Text, Time};
        let columns = [("code", Text), ("start", Time), ("end", Time), ("metrics", Text), ("message", Text)];
        let headings = columns.map(|(name, kind)| Heading::new(name, kind));
        self.header(sheet.set_tab_color(Color::Red), "Warnings", &headings)?;
        for (row, warning) in (1..).zip(warnings) {
            let [start, end] = warning.span.map_or([Value::Null; 2], |span| [span.start, span.end].map(Value::Integer));
            let metrics = warning.metrics.join(", ");
            let [code, metrics, message] = [warning.code(), &metrics, warning.message()].map(Value::Text);
            self.row(sheet, row, &headings, [code, start, end, metrics, message])?;
        }
        let [code, message] = ["partial_bucket", "this bucket was read only in part"].map(Value::Text);
        for (row, &bucket) in (1 + warnings.len()..).zip(partial) {
            self.row(sheet, row, &headings, [code, Value::Integer(bucket), Value::Null, Value::Null, message])?;
        }
        Ok(())
    }
}

/// The number, where a spreadsheet keeps all of its digits.
fn exact(digits: &str) -> Option<f64> {
    let significant = if digits.contains('.') { digits.trim_end_matches('0') } else { digits };
    let count = significant.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    digits.parse().ok().filter(|_| count <= MOST_DIGITS)
}
