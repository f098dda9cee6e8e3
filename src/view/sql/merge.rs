//! Refuses a `merge` that a metric's SQL shows to be wrong. What cannot be told is taken on trust.

use super::aggregates::Aggregate;
use super::renderings::METRIC;
use crate::frame::{DataType, Merge};
use crate::sql::{Item, Kind, Node, Select, Term, terms};
use crate::view::Metric;

/// Functions whose value merges as their first argument does, beside ClickHouse's `toFloat64` and the like.
const TRANSPARENT: [&str; 11] =
    ["coalesce", "ifnull", "nvl", "nullif", "cast", "try_cast", "convert", "assumenotnull", "round", "floor", "ceil"];
const CONVERSIONS: [&str; 5] = ["toint", "touint", "tofloat", "todecimal", "tonullable"];
/// Aliases may be made of each other, even in a circle.
const MAX_ALIAS_DEPTH: usize = 4;

const RATIO: Shape = Shape::Whole("a ratio of aggregates");

/// How the values of two stretches of time make the value of both.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Constant,
    Merges(Merge),
    /// They do not. It says what the value is.
    Whole(&'static str),
    Unknown,
}

pub(in crate::view) fn check_aggregate(aggregate: &[Node<'_>], metric: &Metric) -> Result<(), String> {
    verdict(Reader { kind: metric.kind, items: &[], depth: 0 }.shape(aggregate), metric)
}

/// Whether it is plainly a sum or a count, also of distinct values, and so 0 for no rows.
pub(in crate::view) fn is_sum_or_count(aggregate: &[Node<'_>], metric: &Metric) -> bool {
    let counts_values = aggregate.len() == 2 && Aggregate::called_by(aggregate) == Some(Aggregate::Distinct);
    counts_values || Reader { kind: metric.kind, items: &[], depth: 0 }.shape(aggregate) == Shape::Merges(Merge::Sum)
}

/// `statement` is one of a template's [renderings](super::renderings).
pub(in crate::view) fn check_template(statement: &[Node<'_>], metric: &Metric) -> Result<(), String> {
    let items: Vec<Item<'_>> = Select::all(statement).iter().flat_map(Select::items).collect();
    let reader = Reader { kind: metric.kind, items: &items, depth: 0 };
    // In `SELECT max(m) AS m FROM (SELECT sum(x) AS m …)`, the outer one decides.
    verdict(reader.aliased(METRIC), metric)
}

fn verdict(shape: Shape, metric: &Metric) -> Result<(), String> {
    let Some(declared) = metric.merge else { return Ok(()) };
    let name = |merge: Merge| format!("{merge:?}").to_lowercase();
    let (what, cure) = match shape {
        Shape::Whole(what) => {
            let formula = "where it can be made of sums, declare those and make it a `formula`";
            (what.to_owned(), format!("remove `merge`, so that each value comes from one statement; or, {formula}"))
        }
        Shape::Merges(right) if right != declared => {
            (format!("a {}", name(right)), format!("write `merge: {}`, or remove `merge`", name(right)))
        }
        _ => return Ok(()),
    };
    Err(format!("`merge: {}` would give wrong numbers, as it is {what}: {cure}", name(declared)))
}

/// Works out the shapes of a metric's expressions.
#[derive(Clone, Copy)]
struct Reader<'a> {
    kind: DataType,
    /// The select lists of its template, the outer ones first.
    items: &'a [Item<'a>],
    /// How many aliases have been followed.
    depth: usize,
}

impl Reader<'_> {
    fn aliased(self, name: &str) -> Shape {
        let has_name = |item: &Item<'_>| item.alias.and_then(Node::name).is_some_and(|alias| alias == name);
        let only_repeats = |item: &Item<'_>| matches!(item.value, [only] if only.name().is_some_and(|it| it == name));
        match self.items.iter().find(|item| has_name(item) && !only_repeats(item)) {
            Some(item) if self.depth < MAX_ALIAS_DEPTH => Self { depth: self.depth + 1, ..self }.shape(item.value),
            _ => Shape::Unknown,
        }
    }

    fn shape(self, expression: &[Node<'_>]) -> Shape {
        let Some(terms) = terms(expression) else { return Shape::Unknown };
        let products = terms.chunk_by(|_, next| !matches!(next.operator, "+" | "-"));
        products.map(|factors| self.product(factors)).reduce(Shape::plus).unwrap_or(Shape::Unknown)
    }

    fn product(self, factors: &[Term<'_>]) -> Shape {
        let mut shape = self.operand(factors[0].operand);
        for factor in &factors[1..] {
            shape = match (shape, factor.operator, self.operand(factor.operand)) {
                (Shape::Whole(what), ..) | (.., Shape::Whole(what)) => Shape::Whole(what),
                (_, "/", Shape::Merges(_)) => RATIO,
                (Shape::Merges(Merge::Sum), "/", Shape::Constant) if self.kind == DataType::Integer => {
                    Shape::Whole("a quotient that is cut to an integer")
                }
                (shape, "*" | "/", Shape::Constant) | (Shape::Constant, "*", shape) => shape,
                _ => Shape::Unknown,
            };
        }
        if factors[0].operator == "-" { shape.negated() } else { shape }
    }

    fn operand(self, operand: &[Node<'_>]) -> Shape {
        if operand.iter().any(|node| node.is("OVER")) {
            return Shape::Unknown;
        }
        if let Some(aggregate) = Aggregate::called_by(operand) {
            return Shape::of(aggregate);
        }
        match operand {
            // A negative factor turns a maximum into a minimum.
            [sign, rest @ ..] if sign.is("-") => match self.operand(rest) {
                Shape::Constant => Shape::Unknown,
                shape => shape.negated(),
            },
            [only] if only.token.kind == Kind::Number || only.is("NULL") => Shape::Constant,
            [only] if only.is("CASE") => self.one_of(results_of_case(&only.children)),
            [only] if only.is("(") && !only.is_subquery() => self.shape(&only.children),
            [function, arguments] if arguments.is("(") => self.call(function, &arguments.children),
            [_, point, rest @ ..] if point.is(".") => self.operand(rest),
            [only] => only.name().map_or(Shape::Unknown, |name| self.aliased(&name)),
            _ => Shape::Unknown,
        }
    }

    fn call(self, function: &Node<'_>, arguments: &[Node<'_>]) -> Shape {
        let name = function.name().unwrap_or_default();
        let mut arguments = arguments.split(|node| node.is_any(&[",", "AS"]));
        if TRANSPARENT.contains(&name.as_str()) || CONVERSIONS.iter().any(|start| name.starts_with(start)) {
            return arguments.next().map_or(Shape::Unknown, |first| self.shape(first));
        }
        if matches!(name.as_str(), "if" | "iif") {
            return self.one_of(arguments.skip(1));
        }
        let shapes: Vec<Shape> = arguments.map(|argument| self.shape(argument)).collect();
        if let ("divide" | "intdiv", [_, Shape::Merges(_)]) = (name.as_str(), &shapes[..]) {
            return RATIO;
        }
        shapes.into_iter().find(|shape| matches!(shape, Shape::Whole(_))).unwrap_or(Shape::Unknown)
    }

    /// The shape of a value that is one of several.
    fn one_of<'n>(self, choices: impl Iterator<Item = &'n [Node<'n>]>) -> Shape {
        let either = |left, right| match (left, right) {
            (Shape::Whole(what), _) | (_, Shape::Whole(what)) => Shape::Whole(what),
            (Shape::Constant, shape) | (shape, Shape::Constant) => shape,
            _ if left == right => left,
            _ => Shape::Unknown,
        };
        choices.map(|choice| self.shape(choice)).reduce(either).unwrap_or(Shape::Unknown)
    }
}

/// What follows each `THEN` and the `ELSE`.
fn results_of_case<'a>(case: &'a [Node<'a>]) -> impl Iterator<Item = &'a [Node<'a>]> {
    let parts = case.chunk_by(|_, next| !next.is_any(&["WHEN", "THEN", "ELSE"]));
    parts.filter(|part| part[0].is_any(&["THEN", "ELSE"])).map(|part| &part[1..])
}

impl Shape {
    fn of(aggregate: Aggregate) -> Self {
        match aggregate {
            Aggregate::Sum => Self::Merges(Merge::Sum),
            Aggregate::Max => Self::Merges(Merge::Max),
            Aggregate::Min => Self::Merges(Merge::Min),
            Aggregate::Distinct => Self::Whole("a distinct count"),
            Aggregate::Mean => Self::Whole("a mean"),
            Aggregate::Percentile => Self::Whole("a percentile"),
            Aggregate::Statistic => Self::Whole("a statistic of all its rows"),
            Aggregate::Sketch => Self::Whole("a distinct count or a percentile"),
            Aggregate::Other => Self::Unknown,
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Merges(Merge::Max) => Self::Merges(Merge::Min),
            Self::Merges(Merge::Min) => Self::Merges(Merge::Max),
            shape => shape,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Whole(what), _) | (_, Self::Whole(what)) => Self::Whole(what),
            (Self::Constant, shape) | (shape, Self::Constant) => shape,
            (Self::Merges(Merge::Sum), Self::Merges(Merge::Sum)) => self,
            (Self::Merges(_), Self::Merges(_)) => Self::Whole("arithmetic over several maxima or minima"),
            _ => Self::Unknown,
        }
    }
}
