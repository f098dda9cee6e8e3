//! The parts of an XLSX file (ECMA-376), compressed as they are written.
//!
//! So a workbook takes only the memory of the finished file, and can stop at any row.

use std::borrow::Cow;
use std::io::{BufWriter, Cursor, Result, Write};
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::{Captures, Regex};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

const DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
const SPREADSHEET: &str = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
const PACKAGE: &str = "http://schemas.openxmlformats.org/package/2006";
const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const MEDIA_TYPE: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml";

/// A place among the cell styles: the plain one, the header's, and then one for each number format.
const HEADER_STYLE: usize = 1;
const FIRST_NUMBER_STYLE: usize = 2;
/// Lower ids are Excel's own.
const FIRST_NUMBER_FORMAT: usize = 164;

/// A value as a sheet holds it.
pub(super) enum Cell<'a> {
    Empty,
    Boolean(bool),
    Number(f64),
    /// A number, and the pattern that shows it.
    Formatted(f64, Cow<'a, str>),
    Text(Cow<'a, str>),
}

/// A sheet, but for its rows.
pub(super) struct Sheet<'a> {
    pub name: &'static str,
    /// They make the first row, which is frozen.
    pub titles: &'a [String],
    /// How many rows follow.
    pub rows: usize,
    pub has_red_tab: bool,
}

/// Writes sheets one after the other, row by row.
pub(super) struct Workbook {
    zip: BufWriter<ZipWriter<Cursor<Vec<u8>>>>,
    sheet_names: Vec<&'static str>,
    number_formats: IndexSet<String>,
    /// Those of the open sheet, such as `A` and `AB`.
    column_letters: Vec<String>,
    last_row: usize,
}

impl Workbook {
    pub fn new() -> Self {
        Self {
            zip: BufWriter::with_capacity(64 << 10, ZipWriter::new(Cursor::default())),
            sheet_names: Vec::new(),
            number_formats: IndexSet::new(),
            column_letters: Vec::new(),
            last_row: 0,
        }
    }

    pub fn begin_sheet(&mut self, sheet: &Sheet<'_>) -> Result<()> {
        self.end_sheet()?;
        self.sheet_names.push(sheet.name);
        self.column_letters = (0..sheet.titles.len()).map(column_letters).collect();
        self.last_row = 1;
        self.begin_part(&format!("xl/worksheets/sheet{}.xml", self.sheet_names.len()))?;

        let out = &mut self.zip;
        write!(out, r#"<worksheet xmlns="{SPREADSHEET}">"#)?;
        if sheet.has_red_tab {
            write!(out, r#"<sheetPr><tabColor rgb="FFFF0000"/></sheetPr>"#)?;
        }
        let last_column = self.column_letters.last().map_or("A", String::as_str);
        write!(out, r#"<dimension ref="A1:{last_column}{}"/>"#, sheet.rows + 1)?;
        let pane = r#"<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>"#;
        write!(out, r#"<sheetViews><sheetView workbookViewId="0">{pane}</sheetView></sheetViews>"#)?;
        if !sheet.titles.is_empty() {
            write!(out, "<cols>")?;
            for (column, title) in (1..).zip(sheet.titles) {
                // Bytes stand in for width: a Chinese character is both longer and wider.
                let width = (title.len() + 2).clamp(20, 60);
                write!(out, r#"<col min="{column}" max="{column}" width="{width}" customWidth="1"/>"#)?;
            }
            write!(out, "</cols>")?;
        }
        write!(out, r#"<sheetData><row r="1">"#)?;
        for (letters, title) in self.column_letters.iter().zip(sheet.titles) {
            write!(out, r#"<c r="{letters}1" s="{HEADER_STYLE}""#)?;
            end_text_cell(title, out)?;
        }
        write!(out, "</row>")
    }

    pub fn write_row<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        self.last_row += 1;
        let (out, row) = (&mut self.zip, self.last_row);
        write!(out, r#"<row r="{row}">"#)?;
        for (letters, cell) in self.column_letters.iter().zip(cells) {
            if !matches!(cell, Cell::Empty) {
                write!(out, r#"<c r="{letters}{row}""#)?;
            }
            match cell {
                Cell::Empty => {}
                Cell::Boolean(boolean) => write!(out, r#" t="b"><v>{}</v></c>"#, u8::from(boolean))?,
                Cell::Number(number) => write!(out, "><v>{number}</v></c>")?,
                Cell::Formatted(number, pattern) => {
                    let known = self.number_formats.get_index_of(&*pattern);
                    let index = known.unwrap_or_else(|| self.number_formats.insert_full(pattern.into_owned()).0);
                    write!(out, r#" s="{}"><v>{number}</v></c>"#, FIRST_NUMBER_STYLE + index)?;
                }
                Cell::Text(text) => end_text_cell(&text, out)?,
            }
        }
        write!(out, "</row>")
    }

    /// How large the file is so far.
    pub fn bytes(&self) -> usize {
        self.zip.get_ref().get_ref().map_or(0, |file| file.get_ref().len())
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.end_sheet()?;
        self.write_styles()?;
        self.write_contents()?;
        Ok(self.zip.into_inner()?.finish()?.into_inner())
    }

    fn begin_part(&mut self, name: &str) -> Result<()> {
        self.zip.flush()?;
        self.zip.get_mut().start_file(name, SimpleFileOptions::default())?;
        writeln!(self.zip, "{DECLARATION}")
    }

    fn end_sheet(&mut self) -> Result<()> {
        if self.sheet_names.is_empty() { Ok(()) } else { write!(self.zip, "</sheetData></worksheet>") }
    }

    fn write_styles(&mut self) -> Result<()> {
        let mut formats = String::new();
        let mut styles = String::new();
        for (id, pattern) in (FIRST_NUMBER_FORMAT..).zip(&self.number_formats) {
            formats += &format!(r#"<numFmt numFmtId="{id}" formatCode="{}"/>"#, escaped(pattern));
            styles += &format!(r#"<xf numFmtId="{id}" fontId="0" fillId="0" borderId="0" applyNumberFormat="1"/>"#);
        }
        if !formats.is_empty() {
            formats = format!("<numFmts>{formats}</numFmts>");
        }
        self.begin_part("xl/styles.xml")?;
        write!(self.zip, include_str!("styles.xml"), formats = formats, styles = styles)
    }

    /// The parts that list the others.
    fn write_contents(&mut self) -> Result<()> {
        let media_type = |part: &str, kind: &str| {
            format!(r#"<Override PartName="/xl/{part}" ContentType="{MEDIA_TYPE}.{kind}+xml"/>"#)
        };
        let link = |id: usize, kind: &str, part: &str| {
            format!(r#"<Relationship Id="rId{id}" Type="{RELATIONSHIPS}/{kind}" Target="{part}"/>"#)
        };
        let mut media_types = media_type("workbook.xml", "sheet.main") + &media_type("styles.xml", "styles");
        let mut links = link(self.sheet_names.len() + 1, "styles", "styles.xml");
        let mut sheets = String::new();
        for (id, name) in (1..).zip(&self.sheet_names) {
            let part = format!("worksheets/sheet{id}.xml");
            media_types += &media_type(&part, "worksheet");
            links += &link(id, "worksheet", &part);
            sheets += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="rId{id}"/>"#);
        }

        self.begin_part("xl/workbook.xml")?;
        write!(self.zip, r#"<workbook xmlns="{SPREADSHEET}" xmlns:r="{RELATIONSHIPS}">"#)?;
        write!(self.zip, "<bookViews><workbookView/></bookViews><sheets>{sheets}</sheets></workbook>")?;
        let root_link = link(1, "officeDocument", "xl/workbook.xml");
        for (part, links) in [("xl/_rels/workbook.xml.rels", links), ("_rels/.rels", root_link)] {
            self.begin_part(part)?;
            write!(self.zip, r#"<Relationships xmlns="{PACKAGE}/relationships">{links}</Relationships>"#)?;
        }
        self.begin_part("[Content_Types].xml")?;
        let of_links = "application/vnd.openxmlformats-package.relationships+xml";
        write!(self.zip, r#"<Types xmlns="{PACKAGE}/content-types">"#)?;
        write!(self.zip, r#"<Default Extension="rels" ContentType="{of_links}"/>{media_types}</Types>"#)
    }
}

/// Text in a cell is never read as a formula.
fn end_text_cell(text: &str, out: &mut impl Write) -> Result<()> {
    let space = if text.trim() == text { "" } else { r#" xml:space="preserve""# };
    write!(out, r#" t="inlineStr"><is><t{space}>{}</t></is></c>"#, escaped(text))
}

/// A character that XML cannot hold is written like `_x0000_`, so text that looks like that has its `_` written so.
fn escaped(text: &str) -> Cow<'_, str> {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[&<>"\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}]|_x[[:xdigit:]]{4}"#).expect("the pattern is fixed")
    });
    SPECIAL.replace_all(text, |found: &Captures<'_>| match &found[0] {
        "&" => "&amp;".to_owned(),
        "<" => "&lt;".to_owned(),
        ">" => "&gt;".to_owned(),
        "\"" => "&quot;".to_owned(),
        lookalike if lookalike.starts_with('_') => {
            let is_closed = text[found.get_match().end()..].starts_with(|next: char| next == '_' || next < ' ');
            if is_closed { format!("_x005F{lookalike}") } else { lookalike.to_owned() }
        }
        other => other.chars().map(|character| format!("_x{:04X}_", u32::from(character))).collect(),
    })
}

/// `A` for 0, and `AA` for 26.
fn column_letters(column: usize) -> String {
    let mut letters = if column < 26 { String::new() } else { column_letters(column / 26 - 1) };
    letters.push(char::from(b'A' + (column % 26) as u8));
    letters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_lettered_as_in_excel() {
        assert_eq!([0, 25, 26, 701, 702, 16_383].map(column_letters), ["A", "Z", "AA", "ZZ", "AAA", "XFD"]);
    }

    #[test]
    fn any_text_is_read_back_as_it_was() {
        assert_eq!(escaped("<a & \"b\">\t\n"), "&lt;a &amp; &quot;b&quot;&gt;\t\n");
        assert_eq!(escaped("\0\r\u{ffff}"), "_x0000__x000D__xFFFF_");
        assert_eq!(escaped("_x0041_x0042_ size_x1024"), "_x005F_x0041_x005F_x0042_ size_x1024");
    }
}
