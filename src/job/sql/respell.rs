//! Puts common syntax that the parser lacks into forms that it knows. Only the parser sees the outcome.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::engine::RawSqlRules;

/// A clause that a respelling has opened.
struct OpenClause {
    /// In brackets.
    depth: i32,
    /// The words that end it at that depth, separated by spaces.
    ended_by: &'static str,
    /// What goes before the one that does.
    closing: &'static str,
}

/// `tokens` has no white space.
pub(super) fn respell(tokens: &[TokenWithSpan], rules: &RawSqlRules) -> Vec<TokenWithSpan> {
    let words: Vec<String> = tokens.iter().map(|token| token.to_string().to_uppercase()).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let (mut respelt, mut position, mut depth) = (Vec::new(), 0, 0);
    let mut open_clauses: Vec<OpenClause> = Vec::new();
    while let Some(token) = tokens.get(position) {
        let spell = |words: &'static str| words.split_whitespace().map(|word| TokenWithSpan::new(of(word), token.span));
        let (before, rest) = words.split_at(position);
        let ends_here = |it: &mut OpenClause| it.depth == depth && it.ended_by.split(' ').any(|end| end == rest[0]);
        if let Some(clause) = open_clauses.pop_if(ends_here) {
            respelt.extend(spell(clause.closing));
        }
        if let Some(respelling) = (rules.respelling)(before, rest) {
            respelt.extend(spell(respelling.words));
            open_clauses.extend(respelling.ending.map(|(ended_by, closing)| OpenClause { depth, ended_by, closing }));
            position += respelling.length;
        } else {
            depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
            respelt.push(token.clone());
            position += 1;
        }
    }
    respelt.extend(open_clauses.iter().map(|clause| TokenWithSpan::wrap(of(clause.closing))));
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
