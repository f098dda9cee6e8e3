//! Arithmetic over metrics, parsed into steps for a stack.

use std::iter::Peekable;
use std::str::FromStr;

use crate::error::{quoted, unknown};

const MOST_TOKENS: usize = 1_000;
const DEEPEST: usize = 50;

/// `N` names a metric.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Formula<N> {
    pub text: String,
    steps: Vec<Step<N>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Step<N> {
    Metric(N),
    Number(f64),
    Unary(Unary),
    Binary(Binary),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unary {
    Negate,
    Abs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Coalesce,
    Round,
}

impl<N> Formula<N> {
    pub fn metrics(&self) -> impl Iterator<Item = &N> {
        self.steps.iter().filter_map(|step| if let Step::Metric(name) = step { Some(name) } else { None })
    }

    pub(super) fn try_map<M, E>(self, mut map: impl FnMut(N) -> Result<M, E>) -> Result<Formula<M>, E> {
        let steps = self.steps.into_iter().map(|step| {
            Ok(match step {
                Step::Metric(name) => Step::Metric(map(name)?),
                Step::Number(number) => Step::Number(number),
                Step::Unary(unary) => Step::Unary(unary),
                Step::Binary(binary) => Step::Binary(binary),
            })
        });
        Ok(Formula { text: self.text, steps: steps.collect::<Result<_, E>>()? })
    }

    /// Computes `rows` values at once. NaN stands for null, going in and coming out.
    pub fn evaluate(&self, rows: usize, mut values_of: impl FnMut(&N) -> Vec<f64>) -> Vec<f64> {
        let mut stack: Vec<Vec<f64>> = Vec::new();
        for step in &self.steps {
            let values = match step {
                Step::Metric(name) => values_of(name),
                Step::Number(number) => vec![*number; rows],
                Step::Unary(unary) => {
                    let apply = |value: f64| if *unary == Unary::Abs { value.abs() } else { 0.0 - value };
                    stack.pop().unwrap_or_default().into_iter().map(apply).collect()
                }
                Step::Binary(binary) => {
                    let (right, left) = (stack.pop().unwrap_or_default(), stack.pop().unwrap_or_default());
                    left.into_iter().zip(right).map(|(left, right)| binary.apply(left, right)).collect()
                }
            };
            stack.push(values);
        }
        stack.pop().unwrap_or_default()
    }
}

impl Binary {
    fn apply(self, left: f64, right: f64) -> f64 {
        let value = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Coalesce if left.is_nan() => right,
            Self::Coalesce => left,
            Self::Round => {
                let scale = 10_f64.powf(right.trunc().clamp(-300.0, 300.0));
                if (left * scale).is_infinite() { left } else { (left * scale).round() / scale }
            }
        };
        // Adding zero turns -0 into 0.
        if value.is_finite() { value + 0.0 } else { f64::NAN }
    }
}

impl FromStr for Formula<String> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parser = Parser { tokens: tokens(text)?.into_iter().peekable(), steps: Vec::new() };
        parser.sum(0)?;
        match parser.tokens.next() {
            Some(token) => Err(format!("expected an operator before {}", quoted(token))),
            None => Ok(Self { text: text.to_owned(), steps: parser.steps }),
        }
    }
}

fn tokens(text: &str) -> Result<Vec<&str>, String> {
    static TOKEN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let number = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?";
        regex::Regex::new(&format!(r"`[^`]+`|{number}|[^\s\pP\pS](?:[^\s\pP\pS]|_)*|_(?:[^\s\pP\pS]|_)*|\S"))
            .expect("the pattern is valid")
    });
    let tokens: Vec<&str> = TOKEN.find_iter(text).map(|token| token.as_str()).take(MOST_TOKENS + 1).collect();
    if tokens.len() > MOST_TOKENS {
        Err(format!("it may have {MOST_TOKENS} names, numbers and signs"))
    } else {
        Ok(tokens)
    }
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<&'a str>>,
    steps: Vec<Step<String>>,
}

impl Parser<'_> {
    fn sum(&mut self, depth: usize) -> Result<(), String> {
        self.product(depth)?;
        while let Some(sign) = self.tokens.next_if(|token| ["+", "-"].contains(token)) {
            self.product(depth)?;
            self.steps.push(Step::Binary(if sign == "+" { Binary::Add } else { Binary::Subtract }));
        }
        Ok(())
    }

    fn product(&mut self, depth: usize) -> Result<(), String> {
        self.operand(depth)?;
        while let Some(sign) = self.tokens.next_if(|token| ["*", "/"].contains(token)) {
            self.operand(depth)?;
            self.steps.push(Step::Binary(if sign == "*" { Binary::Multiply } else { Binary::Divide }));
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<(), String> {
        if depth > DEEPEST {
            return Err(format!("it nests more than {DEEPEST} deep"));
        }
        let token = self.tokens.next().ok_or("it ends where a metric or a number should be")?;
        let step = match token {
            "+" => return self.operand(depth + 1),
            "(" => return self.sum(depth + 1).and_then(|()| self.close()),
            "-" => self.operand(depth + 1).map(|()| Step::Unary(Unary::Negate))?,
            _ if token.len() > 2 && token.starts_with('`') => Step::Metric(token.trim_matches('`').to_owned()),
            _ if token.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') => {
                if self.tokens.next_if_eq(&"(").is_some() {
                    return self.call(&token.to_lowercase(), depth + 1);
                }
                Step::Metric(token.to_owned())
            }
            _ => match token.parse::<f64>() {
                Ok(number) if number.is_finite() => Step::Number(number),
                _ => return Err(format!("expected a metric or a number, not {}", quoted(token))),
            },
        };
        self.steps.push(step);
        Ok(())
    }

    fn call(&mut self, function: &str, depth: usize) -> Result<(), String> {
        const FUNCTIONS: [&str; 3] = ["coalesce", "abs", "round"];
        if !FUNCTIONS.contains(&function) {
            return Err(unknown("function", function, FUNCTIONS));
        }
        let mut arguments = 1;
        self.sum(depth)?;
        while self.tokens.next_if_eq(&",").is_some() {
            self.sum(depth)?;
            arguments += 1;
        }
        self.close()?;
        match (function, arguments) {
            ("coalesce", _) => self.steps.extend(vec![Step::Binary(Binary::Coalesce); arguments - 1]),
            ("abs", 1) => self.steps.push(Step::Unary(Unary::Abs)),
            ("round", 1) => self.steps.extend([Step::Number(0.0), Step::Binary(Binary::Round)]),
            ("round", 2) => self.steps.push(Step::Binary(Binary::Round)),
            _ => return Err(format!("{function} does not take {arguments} arguments")),
        }
        Ok(())
    }

    fn close(&mut self) -> Result<(), String> {
        match self.tokens.next() {
            Some(")") => Ok(()),
            Some(token) => Err(format!("expected ) or an operator before {}", quoted(token))),
            None => Err("a bracket is not closed".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<Option<f64>, String> {
        let metric = |name: &String| vec![if name == "none" { f64::NAN } else { 8.0 }];
        Ok(Some(text.parse::<Formula<String>>()?.evaluate(1, metric)[0]).filter(|value| !value.is_nan()))
    }

    #[test]
    fn arithmetic_has_the_usual_order_and_null_spreads() {
        for (text, expected) in [
            ("1 + a * 2 - 6 / 4", Some(15.5)),
            ("a - 2 - 1", Some(5.0)),
            ("-(a - 1e1) * -.5", Some(-1.0)),
            ("ROUND(a / 3, 2) + abs(-1) + round(2.5)", Some(6.67)),
            ("請求_數 / `a b`", Some(1.0)),
            ("a / 0", None),
            ("none + 1", None),
            ("1 / (a / 0)", None),
            ("coalesce(none, a / 0, 3)", Some(3.0)),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn faults_name_their_cause() {
        for (text, expected) in [
            ("a +", "it ends where a metric or a number should be"),
            ("a b", r#"expected an operator before "b""#),
            ("（a）", r#"expected a metric or a number, not "（""#),
            ("(a", "a bracket is not closed"),
            ("rond(a)", r#"unknown function "rond"; did you mean "round"?"#),
            ("abs(a, 1)", "abs does not take 2 arguments"),
            (&"(".repeat(99), "it nests more than 50 deep"),
        ] {
            assert_eq!(value(text).unwrap_err(), expected);
        }
    }
}
