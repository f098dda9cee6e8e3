//! Puts common syntax that the parser lacks into forms that it knows. Only the parser sees the outcome, and every
//! table and subquery is still in it.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::config::EngineKind::{self, Clickhouse, Hive, Presto, Trino};

const AFTER_ARRAY_JOIN: &str =
    ") ; ARRAY LEFT RIGHT INNER FULL CROSS ANY GLOBAL JOIN PREWHERE WHERE GROUP HAVING ORDER LIMIT UNION";

/// `tokens` has no white space.
pub(super) fn respell(tokens: &[TokenWithSpan], engine: EngineKind) -> Vec<TokenWithSpan> {
    let texts: Vec<String> = tokens.iter().map(|token| token.to_string().to_uppercase()).collect();
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    let (mut respelt, mut place, mut depth) = (Vec::new(), 0, 0);
    // Each is a depth of brackets, the words that end a clause at that depth, and what goes before the one that does.
    let mut open_clauses: Vec<(i32, &str, &str)> = Vec::new();
    while let Some(token) = tokens.get(place) {
        let spell = |words: &str| {
            words.split_whitespace().map(|word| TokenWithSpan::new(of(word), token.span)).collect::<Vec<_>>()
        };
        let ends =
            |clause: &mut (i32, &str, &str)| clause.0 == depth && clause.1.split(' ').any(|end| end == texts[place]);
        respelt.extend(open_clauses.pop_if(ends).map(|clause| spell(clause.2)).unwrap_or_default());
        let before = place.checked_sub(1).map_or("(", |place| texts[place]);
        let (length, words) = match (engine, before, &texts[place..]) {
            (Hive, _, ["DIV", ..]) => (1, "/"),
            (Hive, "(", ["DISTRIBUTE", "BY", ..]) => (1, "PARTITION"),
            (Hive, _, ["SORT", "BY", ..]) => (1, "ORDER"),
            (Hive, "EXPLAIN", ["EXTENDED" | "FORMATTED", ..]) => (1, ""),
            (Trino | Presto, "AS", ["ARRAY" | "MAP" | "ROW", "(", ..]) => (type_length(&texts[place..]), "TEXT"),
            (Clickhouse, _, ["ASOF", "JOIN" | "LEFT", ..]) => (1, ""),
            (Clickhouse, "USING", [name, ..]) if *name != "(" => (1, "( x )"),
            (Clickhouse, _, ["FINAL", ..]) if place >= 2 && texts[place - 2] == "AS" && before != "," => (1, ""),
            (Clickhouse, _, ["LEFT", "ARRAY", "JOIN", ..]) => (1, ""),
            (Clickhouse, _, ["ARRAY", "JOIN", ..]) => {
                open_clauses.push((depth, AFTER_ARRAY_JOIN, ")"));
                (2, "CROSS JOIN ( SELECT")
            }
            (Clickhouse, "(", ["WITH", "RECURSIVE", ..] | ["WITH", _, "AS", "(", ..]) => (1, "WITH"),
            // `WITH 5 AS n SELECT n`
            (Clickhouse, "(", ["WITH", ..]) => {
                open_clauses.push((depth, "SELECT", "UNION"));
                (1, "SELECT")
            }
            _ => (0, ""),
        };
        if length == 0 {
            depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
            respelt.push(token.clone());
        }
        respelt.extend(spell(words));
        place += length.max(1);
    }
    respelt.extend(open_clauses.iter().map(|clause| TokenWithSpan::wrap(of(clause.2))));
    respelt
}

fn of(word: &str) -> Token {
    match word {
        "(" => Token::LParen,
        ")" => Token::RParen,
        "/" => Token::Div,
        _ => Token::make_keyword(word),
    }
}

/// The length of a type such as `MAP(varchar, ARRAY(bigint))`, up to its last bracket or to what is no part of a type.
fn type_length(texts: &[&str]) -> usize {
    let mut depth = 0;
    let is_past_end = |(place, text): (usize, &&str)| {
        let is_closed = place > 1 && depth == 0;
        depth += i32::from(*text == "(") - i32::from(*text == ")");
        is_closed || matches!(*text, "SELECT" | "FROM" | "TABLE" | ";")
    };
    texts.iter().enumerate().position(is_past_end).unwrap_or(texts.len())
}
