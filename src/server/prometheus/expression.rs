//! PromQL to an [`Expression`]. What has no exact meaning here is refused by its name.

use lrpar::{Lexeme, Lexer, NonStreamingLexer};
use promql_parser::parser::token::{self, TokenId};
use promql_parser::parser::{self, AggregateExpr, BinaryExpr, Expr, LabelModifier};
use promql_parser::util::parse_str_radix;

use super::selector::Selector;
use super::{names, patterns};
use crate::error::{Code, Error, Result, quoted};
use crate::time::LATEST;
use crate::view::{DimensionId, View};

/// The parser recurses on each level of nesting.
const MOST_TOKENS: usize = 500;
/// Each is a request of its own.
pub(super) const MOST_SELECTORS: usize = 20;

#[derive(Debug)]
pub(super) struct Expression {
    pub root: Term,
    pub selectors: Vec<Selector>,
    /// The labels of its series, or `None` for a scalar.
    pub groups: Option<Vec<DimensionId>>,
}

#[derive(Debug)]
pub(super) enum Term {
    Number(f64),
    /// A place in `selectors`.
    Selector(usize),
    Binary(Box<Self>, Operator, Box<Self>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operator {
    Arithmetic(fn(f64, f64) -> f64),
    /// Keeps the samples for which it holds.
    Filter(fn(&f64, &f64) -> bool),
    /// A comparison with `bool`, which gives 1 or 0.
    Test(fn(&f64, &f64) -> bool),
}

pub(super) fn unsupported(what: &str) -> Error {
    let rest = "there are selectors, sum by, offset, arithmetic and comparisons";
    Error::invalid(format!("{what} is not supported; {rest}"))
}

/// Its patterns must have passed [`patterns::check`].
pub(super) fn parse(text: &str) -> Result<Expr> {
    let broken = |cause: String| {
        let cause: String = cause.chars().take(200).collect();
        Error::invalid(format!("{} is not PromQL: {cause}", quoted(text)))
    };
    let lexer = parser::lexer(text).map_err(broken)?;
    let tokens: Vec<_> = lexer.iter().flatten().take(MOST_TOKENS + 1).collect();
    if tokens.len() > MOST_TOKENS {
        let detail = format!("an expression may hold {MOST_TOKENS} names, values and operators");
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

impl Expression {
    pub fn new(view: &View, text: &str) -> Result<Self> {
        patterns::check([text])?;
        let mut translator = Translator { view, selectors: Vec::new() };
        let (root, groups) = translator.term(&parse(text)?)?;
        let selectors = translator.selectors;
        let is_alone = |selector: &Selector| matches!(root, Term::Selector(_)) && !selector.is_summed;
        if selectors.iter().any(|selector| selector.metrics.len() > 1 && !is_alone(selector)) {
            return Err(unsupported("computing with a selector that matches several metrics"));
        }
        Ok(Self { root, selectors, groups })
    }
}

struct Translator<'a> {
    view: &'a View,
    selectors: Vec<Selector>,
}

/// A term, and the labels of its series.
type Typed = (Term, Option<Vec<DimensionId>>);

impl Translator<'_> {
    fn term(&mut self, parsed: &Expr) -> Result<Typed> {
        match parsed {
            Expr::NumberLiteral(number) => Ok((Term::Number(number.val), None)),
            Expr::Paren(inner) => self.term(&inner.expr),
            Expr::VectorSelector(selector) => self.add(Selector::new(self.view, selector)?),
            Expr::Aggregate(aggregate) => self.sum(aggregate),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Unary(negated) => {
                let ((term, groups), times) = (self.term(&negated.expr)?, Operator::Arithmetic(|a, b| a * b));
                Ok((Term::Binary(Term::Number(-1.0).into(), times, term.into()), groups))
            }
            Expr::Call(call) if ["rate", "irate", "increase"].contains(&call.func.name) => {
                let hint = "a sample is already the value over one step, so leave it out";
                Err(Error::invalid(format!("the function {}() is not supported; {hint}", call.func.name)))
            }
            Expr::Call(call) => Err(unsupported(&format!("the function {}()", call.func.name))),
            Expr::MatrixSelector(_) => Err(unsupported("a range selector such as [5m]")),
            Expr::Subquery(_) => Err(unsupported("a subquery")),
            Expr::StringLiteral(_) | Expr::Extension(_) => Err(unsupported("a string as a value")),
        }
    }

    fn add(&mut self, selector: Selector) -> Result<Typed> {
        if selector.metrics.is_empty() {
            return Err(Error::new(Code::UnknownMetric, "the selector matches no metric"));
        }
        if self.selectors.len() == MOST_SELECTORS {
            return Err(too_many_selectors());
        }
        let typed = (Term::Selector(self.selectors.len()), Some(selector.groups.clone()));
        self.selectors.push(selector);
        Ok(typed)
    }

    /// The engine computes the metric for each group, so a rate stays a rate.
    fn sum(&mut self, aggregate: &AggregateExpr) -> Result<Typed> {
        if aggregate.op.id() != token::T_SUM {
            let hint = "`sum by` gives a metric for each group, by the metric's own rule";
            return Err(Error::invalid(format!("the aggregation {} is not supported; {hint}", aggregate.op)));
        }
        let mut inner = &*aggregate.expr;
        while let Expr::Paren(bracketed) = inner {
            inner = &bracketed.expr;
        }
        let Expr::VectorSelector(parsed) = inner else {
            // What is inside may be refused by a name of its own.
            self.term(inner)?;
            let hint = "sum each selector, as in sum by (x) (a) / sum by (x) (b)";
            return Err(Error::invalid(format!("sum over anything but a selector is not supported; {hint}")));
        };
        let mut selector = Selector { groups: Vec::new(), is_summed: true, ..Selector::new(self.view, parsed)? };
        match &aggregate.modifier {
            Some(LabelModifier::Exclude(_)) => return Err(unsupported("sum without")),
            Some(LabelModifier::Include(by)) => {
                for label in &by.labels {
                    selector.group_by(names::dimension(self.view, label)?);
                }
            }
            None => {}
        }
        self.add(selector)
    }

    fn binary(&mut self, binary: &BinaryExpr) -> Result<Typed> {
        let operator = operator(binary.op.id(), binary.return_bool());
        let operator = operator.ok_or_else(|| unsupported(&format!("the operator {}", binary.op)))?;
        if let Some(modifier) = &binary.modifier {
            if let Some(matching) = &modifier.matching {
                return Err(unsupported(if matching.is_include() { "on (…)" } else { "ignoring (…)" }));
            }
            if modifier.fill_values.lhs.or(modifier.fill_values.rhs).is_some() {
                return Err(unsupported("fill (…)"));
            }
        }
        let ((left, of_left), (right, of_right)) = (self.term(&binary.lhs)?, self.term(&binary.rhs)?);
        // Prometheus would find no pairs and say nothing, and an alert on that would never fire.
        if let Some((a, b)) = of_left.as_ref().zip(of_right.as_ref()).filter(|(a, b)| a != b) {
            let [a, b] =
                [a, b].map(|groups| groups.iter().map(|&it| &*self.view[it].name).collect::<Vec<_>>().join(", "));
            let sides = format!("the left of {} has the labels ({a}) and the right has ({b})", binary.op);
            return Err(Error::invalid(format!("{sides}, so no series would pair; give both the same `sum by`")));
        }
        Ok((Term::Binary(left.into(), operator, right.into()), of_left.or(of_right)))
    }
}

pub(super) fn too_many_selectors() -> Error {
    Error::new(Code::LimitExceeded, format!("a request may hold {MOST_SELECTORS} selectors"))
}

fn operator(token: TokenId, gives_bool: bool) -> Option<Operator> {
    let comparison = if gives_bool { Operator::Test } else { Operator::Filter };
    Some(match token {
        token::T_ADD => Operator::Arithmetic(|a, b| a + b),
        token::T_SUB => Operator::Arithmetic(|a, b| a - b),
        token::T_MUL => Operator::Arithmetic(|a, b| a * b),
        token::T_DIV => Operator::Arithmetic(|a, b| a / b),
        token::T_MOD => Operator::Arithmetic(|a, b| a % b),
        token::T_POW => Operator::Arithmetic(f64::powf),
        token::T_EQLC => comparison(f64::eq),
        token::T_NEQ => comparison(f64::ne),
        token::T_GTR => comparison(f64::gt),
        token::T_GTE => comparison(f64::ge),
        token::T_LSS => comparison(f64::lt),
        token::T_LTE => comparison(f64::le),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_makes_the_parser_panic() {
        #[rustfmt::skip]
        let pieces = [
            "a", "sum", "by", "offset", "bool", "on", "rate", "(", ")", "{", "}", "[", "]", ":", ",", "@", "-", "+", ">",
            "=~", "=", "\"", "\"é(\"", "'", "\\", "#", "\n", " ", " ", "1", "5m", "1e300", "Inf", "NaN", "0x", ".", "省",
            "99999999999999999999y", "a offset ", "a[", "a[1:",
        ];
        let mut random = fastrand::Rng::with_seed(8);
        let mut text = || (0..random.usize(0..7)).filter_map(|_| random.choice(pieces)).collect::<String>();
        let parsed = (0..20_000).filter(|_| parse(&text()).is_ok()).count();
        assert!(parsed > 100, "only {parsed} of the texts were PromQL");
    }
}
