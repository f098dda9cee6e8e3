//! Renders a template in every way that its conditions allow, with a marker for each variable that matters.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use tera::Tera;

pub(super) const WHERE: &str = "mg__where";
pub(super) const FROM: &str = "mg__from";
pub(super) const METRIC: &str = "mg__metric";
/// Each doubles the number of renderings.
const MAX_CONDITIONS: usize = 10;

/// The groups are what opens the tag, what it says, and what closes it.
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)(\{[{%]-?)\s*(.*?)\s*(-?[}%]\})"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The variables of a rendering.
pub(in crate::view) fn markers(variables: &[&'static str]) -> tera::Context {
    let mut markers = tera::Context::new();
    for &variable in variables {
        markers.insert(variable, "1");
    }
    for (variable, marker) in [("where", WHERE), ("from", FROM), ("metric", METRIC)] {
        markers.insert(variable, marker);
    }
    markers
}

/// Every statement that `source` could give. A condition counts as true and as false, whatever it says, unless it is
/// only a variable, which is never empty.
pub(in crate::view) fn renderings(source: &str, variables: &[&'static str]) -> Result<Vec<String>, String> {
    check_where_is_untouched(source)?;
    let mut conditions: Vec<String> = Vec::new();
    let with_free_conditions = TAG.replace_all(source, |tag: &Captures<'_>| {
        let Some((word @ ("if" | "elif"), condition)) = first_word(&tag[2]) else { return tag[0].to_owned() };
        if variables.contains(&condition) || condition.contains("loop.") {
            return tag[0].to_owned();
        }
        let number = conditions.iter().position(|known| known == condition).unwrap_or(conditions.len());
        if number == conditions.len() {
            conditions.push(condition.to_owned());
        }
        format!("{} {word} mg__conditions[{number}] {}", &tag[1], &tag[3])
    });
    if conditions.len() > MAX_CONDITIONS {
        return Err(format!("a template may have {MAX_CONDITIONS} different conditions"));
    }
    let mut tera = Tera::new();
    for (name, source) in [("written", source), ("free", &with_free_conditions)] {
        tera.add_raw_template(name, source).map_err(|error| error.to_string())?;
    }
    let mut markers = markers(variables);
    let mut renderings = Vec::from_iter(tera.render("written", &markers));
    for bits in 0..1_u32 << conditions.len() {
        let outcomes: Vec<bool> = (0..conditions.len()).map(|number| bits >> number & 1 == 1).collect();
        markers.insert("mg__conditions", &outcomes);
        // One that fails sends nothing to an engine.
        renderings.extend(tera.render("free", &markers));
    }
    Ok(renderings)
}

/// With the rest of the text.
fn first_word(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = text.split_at(text.find(|letter: char| !letter.is_alphanumeric())?);
    Some((word, rest.trim()))
}

/// A filter could leave a marker as it is, and still change the real conditions.
fn check_where_is_untouched(source: &str) -> Result<(), String> {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bwhere\b"));
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(if\s+where|where(\s*\|\s*(safe|trim))*)$"));
    static OPENS_CAPTURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(filter\b|component\b|set\w*\s+\w+\s*(\||$))"));
    static CLOSES_CAPTURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^end(filter|component|set)$"));
    static CHOICE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\sif\b.*\belse\b"));
    let mut captures = Vec::new();
    for tag in TAG.captures_iter(source) {
        let (whole, [opening, says, _]) = tag.extract();
        if CHOICE.is_match(says) {
            return Err(format!("{whole} could hide a way around `where`: write it with {{% if %}}"));
        }
        if MENTION.is_match(says) {
            let culprit = if PLAIN.is_match(says) { captures.last().copied() } else { Some(whole) };
            if let Some(culprit) = culprit {
                return Err(format!("{culprit} could change or drop `where`: write {{{{ where }}}} as it is"));
            }
        } else if opening.starts_with("{%") && OPENS_CAPTURE.is_match(says) {
            captures.push(whole);
        } else if CLOSES_CAPTURE.is_match(says) {
            captures.pop();
        }
    }
    Ok(())
}
