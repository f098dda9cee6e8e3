//! Bounds a request's regular expressions before the PromQL parser, which compiles each with no regard to the rest.

use lrpar::{Lexeme, Lexer, NonStreamingLexer};
use promql_parser::parser::{self, token};
use promql_parser::util::unquote_string;
use regex::RegexSetBuilder;
use regex_syntax::ast;

use super::matchers::alternatives;
use crate::dsl::Pattern;
use crate::error::{Code, Error, Result, quoted};

const MAX_PATTERNS: usize = 100;
/// Both are for all of a request's patterns together, but for plain lists, which cost no more than their length.
const MAX_BYTES: usize = 10_000;
const MAX_COMPILED_BYTES: usize = 4 << 20;

pub(super) fn check<'a>(expressions: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let too_much = |detail: String| Error::new(Code::LimitExceeded, detail);
    let patterns: Vec<String> = expressions.into_iter().flat_map(patterns_of).collect();
    if patterns.len() > MAX_PATTERNS {
        return Err(too_much(format!("a request may hold {MAX_PATTERNS} patterns")));
    }
    let (mut anchored, mut trees, mut bytes) = (Vec::new(), Vec::new(), 0);
    for pattern in &patterns {
        let broken = |error: ast::Error| {
            Error::invalid(format!("{} is not a regular expression: {}", quoted(pattern), error.kind()))
        };
        let tree = ast::parse::Parser::new().parse(pattern).map_err(broken)?;
        if alternatives(&tree).is_none() {
            bytes += pattern.len();
            anchored.push(format!("^(?:{pattern})$"));
            trees.push(tree);
        }
    }
    if bytes > MAX_BYTES {
        return Err(too_much(format!("a request's patterns, other than plain lists, may have {MAX_BYTES} bytes")));
    }
    Pattern::check_folds(&trees).map_err(too_much)?;
    match RegexSetBuilder::new(anchored).size_limit(MAX_COMPILED_BYTES).build() {
        Ok(_) => Ok(()),
        Err(regex::Error::Syntax(message)) => {
            let cause = message.rsplit("error: ").next().unwrap_or_default();
            Err(Error::invalid(format!("a pattern is not a regular expression: {cause}")))
        }
        Err(_) => Err(too_much(r"the patterns are too large once compiled; repeat less, or write [a-z] for \w".into())),
    }
}

/// What cannot be read is left to the parser, which refuses it before it compiles it.
fn patterns_of(expression: &str) -> Vec<String> {
    let Ok(lexer) = parser::lexer(expression) else { return Vec::new() };
    let pairs = lexer.iter().flatten().zip(lexer.iter().flatten().skip(1));
    let matchers = pairs.filter(|(operator, _)| [token::T_EQL_REGEX, token::T_NEQ_REGEX].contains(&operator.tok_id()));
    matchers.filter_map(|(_, value)| unquote_string(lexer.span_str(value.span())).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(pattern: &str, selectors: usize) -> Option<String> {
        let selector = format!("n{{isp!~{pattern:?}}}");
        check(vec![selector.as_str(); selectors]).err().map(|error| error.to_string())
    }

    #[test]
    fn the_limits_are_for_all_the_selectors_together() {
        for (pattern, fitting, too_many, cause) in [
            ("a+", 100, 101, "100 patterns"),
            (&".".repeat(2_000), 1, 6, "10000 bytes"),
            (r"\w{20}", 1, 12, "too large"),
            (r"(?i)\p{Greek}", 20, 21, "ignore case"),
        ] {
            assert_eq!(refusal(pattern, fitting), None);
            assert!(refusal(pattern, too_many).unwrap().contains(cause), "{pattern}");
        }
    }

    #[test]
    fn a_long_list_passes_and_a_stray_brace_hides_nothing() {
        assert_eq!(refusal(&format!("({})", vec![r"a\.example"; 5_000].join("|")), 1), None);
        assert!(refusal(r"a{b}\w{150}", 1).unwrap().contains("not a regular expression"));
    }
}
