//! Finds the operands of arithmetic.

use super::{Kind, Node};

/// These bind more tightly than `*` and `/`.
const TIGHT_OPERATORS: [&str; 6] = [".", "::", "->", "->>", "^", "COLLATE"];

/// One operand, with the `+`, `-`, `*`, `/` or `%` before it. The first has `+`.
pub(crate) struct Term<'a> {
    pub operator: &'a str,
    pub operand: &'a [Node<'a>],
}

/// The terms of an expression, if it is plain arithmetic.
pub(crate) fn terms<'a>(mut expression: &'a [Node<'a>]) -> Option<Vec<Term<'a>>> {
    let mut terms = Vec::new();
    let mut operator = "+";
    loop {
        let (operand, rest) = expression.split_at(operand_length(expression)?);
        terms.push(Term { operator, operand });
        let Some((next, rest)) = rest.split_first() else { return Some(terms) };
        if !next.is_any(&["+", "-", "*", "/", "%"]) {
            return None;
        }
        (operator, expression) = (next.token.text, rest);
    }
}

/// How many of these nodes make the operand with which they begin: its signs, its core, and what follows that.
pub(crate) fn operand_length(nodes: &[Node<'_>]) -> Option<usize> {
    // A point begins a number such as `.5`.
    let signs = nodes.iter().take_while(|node| node.is_any(&["-", "+", "~", "."])).count();
    nodes.get(signs).filter(|core| core.ends_operand())?;
    let mut length = signs + 1;
    while let Some(more) = suffix_length(&nodes[length - 1], &nodes[length..]) {
        length += more;
    }
    Some(length)
}

fn suffix_length(last: &Node<'_>, rest: &[Node<'_>]) -> Option<usize> {
    let joins_tera_value = |next: &Node<'_>| {
        let has_tag = [last, next].iter().any(|node| node.token.kind == Kind::TeraValue);
        has_tag && next.token.kind != Kind::Symbol && last.span.end == next.span.start
    };
    match rest {
        [next, ..] if next.is_any(&["(", "["]) || joins_tera_value(next) => Some(1),
        // `DECIMAL '1.5'`
        [next, ..] if next.token.kind == Kind::Text && last.token.kind == Kind::Word => Some(1),
        [next, _, ..] if next.is_any(&TIGHT_OPERATORS) || next.is("OVER") => Some(2),
        [next, after, ..] if next.is("FILTER") && after.is("(") => Some(2),
        [next, after, ..] if next.is_any(&["IGNORE", "RESPECT"]) && after.is("NULLS") => Some(2),
        [next, after, ..] if next.is("WITHIN") && after.is("GROUP") => Some(2),
        _ => None,
    }
}
