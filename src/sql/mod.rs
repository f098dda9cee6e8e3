//! Reads SQL that people wrote, in views and in jobs, by the rules of its engine.
//!
//! It finds tokens, brackets and clauses, and no more, so that it can read whatever an engine accepts.

mod expression;
mod lexer;
mod select;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use expression::{Term, operand_length, terms};
pub(crate) use lexer::{Kind, Lexer, Quote, Syntax, Token};
pub(crate) use select::{Item, Keyword, Select};
pub(crate) use tree::Node;
