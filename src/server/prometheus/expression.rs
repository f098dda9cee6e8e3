//! PromQL to an [`Expression`]. What has no exact meaning here is refused by its name.

use promql_parser::parser::token::{self, TokenId};
use promql_parser::parser::{AggregateExpr, BinaryExpr, Expr, LabelModifier};

use super::selector::Selector;
use super::{names, syntax};
use crate::error::{Code, Error, Result};
use crate::view::{DimensionId, View};

/// Each is a request of its own.
pub(super) const MAX_SELECTORS: usize = 20;

/// PromQL whose names the view has confirmed.
#[derive(Debug)]
pub(super) struct Expression {
    pub root: Term,
    pub selectors: Vec<Selector>,
    /// The labels of its series, or `None` for a scalar.
    pub groups: Option<Vec<DimensionId>>,
}

/// A part of an expression.
#[derive(Debug)]
pub(super) enum Term {
    Number(f64),
    /// An index into `selectors`.
    Selector(usize),
    Binary(Box<Self>, Operator, Box<Self>),
}

/// What joins two terms.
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

impl Expression {
    pub fn new(view: &View, text: &str, max_values: usize) -> Result<Self> {
        let parsed = syntax::parse_all(&[text])?;
        let mut translator = Translator { view, max_values, selectors: Vec::new() };
        let (root, groups) = translator.term(&parsed[0])?;
        let selectors = translator.selectors;
        let is_alone = |selector: &Selector| matches!(root, Term::Selector(_)) && !selector.is_summed;
        if selectors.iter().any(|selector| selector.metrics.len() > 1 && !is_alone(selector)) {
            return Err(unsupported("computing with a selector that matches several metrics"));
        }
        Ok(Self { root, selectors, groups })
    }
}

/// Gathers the selectors of an expression as it walks it.
struct Translator<'a> {
    view: &'a View,
    /// In one selector's filter.
    max_values: usize,
    selectors: Vec<Selector>,
}

/// A term, and the labels of its series.
type Typed = (Term, Option<Vec<DimensionId>>);

impl Translator<'_> {
    fn term(&mut self, parsed: &Expr) -> Result<Typed> {
        match parsed {
            Expr::NumberLiteral(number) => Ok((Term::Number(number.val), None)),
            Expr::Paren(inner) => self.term(&inner.expr),
            Expr::VectorSelector(selector) => self.add(Selector::new(self.view, selector, self.max_values)?),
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
        if self.selectors.len() == MAX_SELECTORS {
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
        let unsummed = Selector::new(self.view, parsed, self.max_values)?;
        let mut selector = Selector { groups: Vec::new(), is_summed: true, ..unsummed };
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
    Error::new(Code::LimitExceeded, format!("a request may hold {MAX_SELECTORS} selectors"))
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
