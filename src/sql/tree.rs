//! Nests tokens by their brackets.

use std::ops::Range;

use super::{Kind, Token};

/// Whatever walks a tree does so by recursion.
const MAX_DEPTH: usize = 100;

/// After these, an operand has yet to come.
const WORDS_BEFORE_OPERAND: [&str; 25] = [
    "AND", "OR", "XOR", "NOT", "IN", "IS", "LIKE", "ILIKE", "BETWEEN", "DIV", "MOD", "AS", "BY", "ON", "WHEN", "THEN",
    "ELSE", "SELECT", "DISTINCT", "FROM", "JOIN", "WHERE", "PREWHERE", "HAVING", "INTERVAL",
];

/// A token of code. One that is `(`, `[` or `CASE` stands for everything up to its `)`, `]` or `END`.
#[derive(Debug)]
pub(crate) struct Node<'a> {
    pub token: Token<'a>,
    pub children: Vec<Node<'a>>,
    /// The positions of its tokens among the statement's.
    pub span: Range<usize>,
}

impl<'a> Node<'a> {
    /// Leaves out what is not code. Brackets that do not match are left for the engine to refuse.
    pub fn tree(tokens: &[Token<'a>]) -> Result<Vec<Self>, String> {
        let mut builder = Builder { tokens, position: 0 };
        builder.nodes_until(None, 0)
    }

    /// Whether it is this keyword, in any letter case, or this symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.token.kind, Kind::Word | Kind::Symbol) && self.token.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// In lower case, if it is a word or a quoted name.
    pub fn name(&self) -> Option<String> {
        matches!(self.token.kind, Kind::Word | Kind::QuotedName).then(|| self.token.unquoted().to_lowercase())
    }

    /// Whether it is a query in brackets.
    pub fn is_subquery(&self) -> bool {
        let begins_query = match &self.children[..] {
            [first, _, ..] if first.is_any(&["SELECT", "WITH", "FROM", "TABLE"]) => true,
            [first] => first.is_subquery(),
            [first, next, ..] => {
                next.is_any(&["UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT"]) && first.is_subquery()
            }
            [] => false,
        };
        self.is("(") && begins_query
    }

    /// Whether an expression can end with it. A sign is then no part of a number, and a word no column.
    pub fn ends_operand(&self) -> bool {
        match self.token.kind {
            Kind::Symbol => self.is_any(&["(", "[", "}"]),
            _ => !self.is_any(&WORDS_BEFORE_OPERAND),
        }
    }
}

/// The tokens, and how many of them are in the tree so far.
struct Builder<'t, 'a> {
    tokens: &'t [Token<'a>],
    position: usize,
}

impl<'a> Builder<'_, 'a> {
    fn nodes_until(&mut self, end: Option<&str>, depth: usize) -> Result<Vec<Node<'a>>, String> {
        if depth > MAX_DEPTH {
            return Err("it is nested too deeply".into());
        }
        let mut nodes: Vec<Node<'a>> = Vec::new();
        while let Some(&token) = self.tokens.get(self.position) {
            let mut node = Node { token, children: Vec::new(), span: self.position..self.position + 1 };
            if end == Some("END") && node.is_any(&[")", "]"]) {
                break;
            }
            self.position += 1;
            if matches!(token.kind, Kind::Space | Kind::Comment | Kind::Hint | Kind::TeraControl) {
                continue;
            }
            // Columns may be called `end` and `t.case`.
            let is_column = node.is("END") && !nodes.last().is_some_and(Node::ends_operand);
            let is_name = is_column || (token.kind == Kind::Word && nodes.last().is_some_and(|last| last.is(".")));
            if !is_name && end.is_some_and(|end| node.is(end)) {
                break;
            }
            let pair = [("(", ")"), ("[", "]"), ("CASE", "END")].into_iter().find(|(open, _)| node.is(open));
            if let Some((_, close)) = pair.filter(|_| !is_name) {
                node.children = self.nodes_until(Some(close), depth + 1)?;
                node.span.end = self.position;
            }
            nodes.push(node);
        }
        Ok(nodes)
    }
}
