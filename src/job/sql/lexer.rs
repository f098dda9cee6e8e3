//! Tells code from quotes and comments as each engine does, so that nothing can hide from the guard inside them.

use std::iter::repeat_n;

use crate::config::EngineKind::{self, Clickhouse, Hive, Mysql, Sqlite};

/// A statement in two forms.
#[derive(Default)]
pub(super) struct Lexed {
    /// What the engine is sent. It has no comments, on whose ends engines disagree.
    pub text: String,
    /// What is parsed: strings are blank and names are in backticks, each at its own line and column.
    pub shape: String,
}

pub(super) fn lex(sql: &str, engine: EngineKind) -> Result<Lexed, String> {
    let (mut lexed, mut rest) = (Lexed::default(), sql.trim_start_matches('\u{feff}'));
    while let Some(first) = rest.chars().next() {
        let length = if let Some(length) = comment_length(rest, engine)? {
            lexed.push_comment(&rest[..length], engine)?;
            length
        } else if matches!(first, '\'' | '"' | '`') || (first, engine) == ('[', Sqlite) {
            let is_name = first != '\'' && !(first == '"' && matches!(engine, Mysql | Hive));
            let length = quote_length(rest, is_name, engine)?;
            lexed.push_quote(&rest[..length], is_name);
            length
        } else {
            lexed.push_code(first, engine)?;
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    if engine == Hive && lexed.text.contains("${") {
        return Err("Hive would replace ${…} with one of the server's variables".into());
    }
    lexed.text.truncate(lexed.text.trim_end_matches(|c: char| c == ';' || c.is_whitespace()).len());
    Ok(lexed)
}

impl Lexed {
    fn push_code(&mut self, mut character: char, engine: EngineKind) -> Result<(), String> {
        match character {
            '\n' => {}
            _ if character.is_whitespace() => character = ' ',
            '‘' | '’' | '“' | '”' => return Err(format!("{character} must be a straight quote")),
            '$' if engine == Clickhouse => return Err("write text in single quotes, not between $ signs".into()),
            _ if character.is_alphanumeric() || (character.is_ascii_graphic() && character != '#') => {}
            _ => return Err(format!("{character:?} cannot stand outside quotes")),
        }
        self.text.push(character);
        self.shape.push(character);
        Ok(())
    }

    fn push_quote(&mut self, quote: &str, is_name: bool) {
        let mark = if is_name { '`' } else { '\'' };
        let plain = |c: char| if c == '\n' || (is_name && c.is_alphanumeric()) { c } else { '_' };
        self.text.push_str(quote);
        self.shape.extend([mark].into_iter().chain(quote[1..quote.len() - 1].chars().map(plain)).chain([mark]));
    }

    fn push_comment(&mut self, comment: &str, engine: EngineKind) -> Result<(), String> {
        if engine == Mysql && (comment.starts_with("/*!") || comment.starts_with("/*M!")) {
            return Err("MySQL would run what is inside /*! … */".into());
        }
        let hint = comment.strip_prefix("/*+").and_then(|hint| hint.strip_suffix("*/"));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c.is_ascii_whitespace() || "_(),.@".contains(c);
        match hint.filter(|_| matches!(engine, Mysql | Hive)) {
            Some(hint) if hint.chars().all(is_plain) => self.text.push_str(comment),
            Some(_) => return Err("a hint may hold only names, commas and brackets".into()),
            // The engine's messages count lines.
            None => self.text.extend([' '].into_iter().chain(repeat_n('\n', comment.matches('\n').count()))),
        }
        self.shape.extend(comment.chars().map(|c| if c == '\n' { c } else { ' ' }));
        Ok(())
    }
}

/// The length of the comment with which `text` begins, if it does.
fn comment_length(text: &str, engine: EngineKind) -> Result<Option<usize>, String> {
    let to_line_end = || Ok(Some(text.find(['\n', '\r']).unwrap_or(text.len())));
    match (text.as_bytes(), engine) {
        // `1--1` is 2.
        ([b'-', b'-', next, ..], Mysql) if next.is_ascii_graphic() => Ok(None),
        ([b'-', b'-', ..], _) | ([b'#', ..], Mysql | Clickhouse) | ([b'/', b'/', ..], Clickhouse) => to_line_end(),
        ([b'/', b'*', ..], _) => {
            let (mut length, mut depth) = (2, 1);
            while depth > 0 {
                (length, depth) = match &text.as_bytes()[length..] {
                    [] => return Err("a comment is not closed".into()),
                    [b'*', b'/', ..] => (length + 2, depth - 1),
                    [b'/', b'*', ..] if engine == Clickhouse => (length + 2, depth + 1),
                    _ => (length + 1, depth),
                };
            }
            Ok(Some(length))
        }
        _ => Ok(None),
    }
}

/// The length of the string or name with which `text` begins, with its marks.
fn quote_length(text: &str, is_name: bool, engine: EngineKind) -> Result<usize, String> {
    let (bytes, mut length) = (text.as_bytes(), 1);
    let mark = if bytes[0] == b'[' { b']' } else { bytes[0] };
    loop {
        length += match (&bytes[length.min(bytes.len())..], engine) {
            ([], _) => return Err(format!("a {} is not closed", char::from(bytes[0]))),
            ([0, ..], _) => return Err("a NUL character cannot be sent".into()),
            ([b'\\', ..], Clickhouse) if is_name => return Err("a name cannot hold a backslash".into()),
            // Where it ends would depend on the server's `sql_mode`.
            ([b'\\', next, ..], Mysql) if *next == mark && !is_name => {
                return Err(format!("write a quote inside text as {0}{0}, not as \\{0}", char::from(mark)));
            }
            ([b'\\', ..], Clickhouse | Mysql | Hive) if !is_name => 2,
            ([this, next, ..], _) if *this == mark && *next == mark && mark != b']' => 2,
            ([this, ..], _) if *this == mark => return Ok(length + 1),
            _ => 1,
        };
    }
}
