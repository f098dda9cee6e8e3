//! Text to PromQL's own tree, past what the parser would get wrong or choke on.

use std::borrow::Cow;
use std::sync::LazyLock;

use lrpar::{Lexeme, Lexer, NonStreamingLexer};
use promql_parser::parser::{self, Expr, token};
use promql_parser::util::{escape_string, parse_str_radix};
use regex::{Captures, Regex};

use super::patterns;
use crate::error::{Code, Error, Result, quoted};
use crate::time::LATEST;

/// The parser recurses on each level of nesting.
const MAX_TOKENS: usize = 500;

/// All the expressions of one request, which share the limits on patterns.
pub(super) fn parse_all(texts: &[impl AsRef<str>]) -> Result<Vec<Expr>> {
    let texts: Vec<Cow<'_, str>> = texts.iter().map(|text| without_backticks(text.as_ref())).collect();
    patterns::check(texts.iter().map(|text| &**text))?;
    texts.iter().map(|text| parse(text)).collect()
}

/// Puts each string that is in backticks in double quotes. It has no escapes, but the parser's lexer looks for them.
fn without_backticks(text: &str) -> Cow<'_, str> {
    static COMMENT_OR_STRING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)#[^\r\n]*|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|`([^`]*)`"#).expect("the pattern is fixed")
    });
    COMMENT_OR_STRING.replace_all(text, |found: &Captures<'_>| match found.get(1) {
        Some(raw) => format!("\"{}\"", escape_string(raw.as_str())),
        None => found[0].to_owned(),
    })
}

/// Its patterns must have passed [`patterns::check`].
fn parse(text: &str) -> Result<Expr> {
    let broken = |cause: String| {
        let cause: String = cause.chars().take(200).collect();
        Error::invalid(format!("{} is not PromQL: {cause}", quoted(text)))
    };
    let lexer = parser::lexer(text).map_err(broken)?;
    let tokens: Vec<_> = lexer.iter().flatten().take(MAX_TOKENS + 1).collect();
    if tokens.len() > MAX_TOKENS {
        let detail = format!("an expression may hold {MAX_TOKENS} names, values and operators");
        return Err(Error::new(Code::LimitExceeded, detail));
    }
    // The parser panics on a number of seconds that no duration can hold.
    let mut is_length = false;
    for token in tokens.iter().filter(|token| ![token::T_ADD, token::T_SUB].contains(&token.tok_id())) {
        if is_length && token.tok_id() == token::T_NUMBER {
            let text = lexer.span_str(token.span());
            if !parse_str_radix(text).is_ok_and(|seconds| (0.0..LATEST as f64).contains(&seconds)) {
                return Err(broken(format!("{text} is not a length of time")));
            }
        }
        is_length = [token::T_OFFSET, token::T_LEFT_BRACKET, token::T_COLON].contains(&token.tok_id());
    }
    parser::parse(text).map_err(broken)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value_of(string: &str) -> Option<String> {
        let Expr::VectorSelector(selector) = parse_all(&[format!("a{{b={string}}} # it's `")]).ok()?.remove(0) else {
            return None;
        };
        Some(selector.matchers.matchers[0].value.clone())
    }

    #[test]
    fn strings_are_read_by_the_rules_of_their_quotes() {
        for (string, value) in [
            (r"`a\.b\n\`", r"a\.b\n\"),
            ("`\"é'\n#`", "\"é'\n#"),
            ("``", ""),
            (r#""`a\\.\"'\n`#""#, "`a\\.\"'\n`#"),
            (r#"'`\'"\x41\101\u00e9`'"#, "`'\"AAé`"),
        ] {
            assert_eq!(value_of(string).as_deref(), Some(value), "{string}");
        }
        for string in [r#""a\.b""#, r"'a\.b'", r#""\'""#, r#"'\"'"#, "\"a\nb\"", r"`a\`b`"] {
            assert_eq!(value_of(string), None, "{string}");
        }
    }

    #[test]
    fn no_text_makes_the_parser_panic() {
        #[rustfmt::skip]
        let pieces = [
            "a", "sum", "by", "offset", "bool", "on", "rate", "(", ")", "{", "}", "[", "]", ":", ",", "@", "-", "+", ">",
            "=~", "=", "\"", "\"é(\"", "'", "`", "\\", "#", "\n", " ", " ", "1", "5m", "1e300", "Inf", "NaN", "0x", ".", "省",
            "99999999999999999999y", "a offset ", "a[", "a[1:",
        ];
        let mut random = fastrand::Rng::with_seed(8);
        let mut text = || (0..random.usize(0..7)).filter_map(|_| random.choice(pieces)).collect::<String>();
        let parsed = (0..20_000).filter(|_| parse_all(&[text()]).is_ok()).count();
        assert!(parsed > 100, "only {parsed} of the texts were PromQL");
    }
}
