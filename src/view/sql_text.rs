//! Tells code from quoted text and comments in a view's SQL.

use crate::config::EngineKind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Code(&'a str),
    /// A literal, a quoted name, an optimiser hint or a Tera tag.
    Verbatim(&'a str),
    Comment(&'a str),
}

pub(super) fn tokens(mut sql: &str, engine: EngineKind) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let special = sql.char_indices().find_map(|(place, _)| Some((place, special(&sql[place..], engine)?)));
        let token = match special {
            _ if sql.is_empty() => return None,
            Some((0, token)) => token,
            Some((place, _)) => Token::Code(&sql[..place]),
            None => Token::Code(sql),
        };
        let (Token::Code(text) | Token::Verbatim(text) | Token::Comment(text)) = token;
        sql = &sql[text.len()..];
        Some(token)
    })
}

/// The token that `sql` begins with, unless it is code.
fn special(sql: &str, engine: EngineKind) -> Option<Token<'_>> {
    let through = |end: &str| sql[2..].find(end).map_or(sql, |place| &sql[..place + 2 + end.len()]);
    let line = || &sql[..sql.find('\n').unwrap_or(sql.len())];
    let is_mysql = engine == EngineKind::Mysql;
    Some(match sql.as_bytes() {
        [b'{', b'{', ..] => Token::Verbatim(through("}}")),
        [b'{', b'%', ..] => Token::Verbatim(through("%}")),
        [b'{', b'#', ..] => Token::Comment(through("#}")),
        [b'/', b'*', b'+' | b'!', ..] => Token::Verbatim(through("*/")),
        [b'/', b'*', ..] => Token::Comment(through("*/")),
        // To MySQL, `1--2` is 3.
        [b'-', b'-', next, ..] if is_mysql && !next.is_ascii_whitespace() => return None,
        [b'-', b'-', ..] => Token::Comment(line()),
        [b'#', ..] if is_mysql || engine == EngineKind::Clickhouse => Token::Comment(line()),
        [mark @ (b'\'' | b'"' | b'`'), rest @ ..] => {
            let has_escapes =
                *mark != b'`' && (is_mysql || matches!(engine, EngineKind::Clickhouse | EngineKind::Hive));
            let mut is_escaped = false;
            let end = rest.iter().position(|byte| {
                let is_end = byte == mark && !is_escaped;
                is_escaped = has_escapes && *byte == b'\\' && !is_escaped;
                is_end
            });
            Token::Verbatim(end.map_or(sql, |place| &sql[..place + 2]))
        }
        _ => return None,
    })
}

/// SQL that can stand inside other SQL. Comments give way to their line breaks, so that lines keep their numbers.
pub(super) fn rewritten(sql: &str, engine: EngineKind, mut code: impl FnMut(&str) -> String) -> String {
    let rewrite = |token| match token {
        Token::Code(text) => code(text),
        Token::Verbatim(text) => text.to_owned(),
        Token::Comment(text) => format!(" {}", "\n".repeat(text.matches('\n').count())),
    };
    let whole: String = tokens(sql.trim_start_matches('\u{feff}'), engine).map(rewrite).collect();
    whole.trim_end_matches(|last: char| last == ';' || last.is_whitespace()).to_owned()
}

pub(super) fn without_comments(sql: &str, engine: EngineKind) -> String {
    rewritten(sql, engine, str::to_owned).trim_start().to_owned()
}
