//! Bounds an operation before the schema's own limits can: those come after a parser that recurses without bound, and
//! after fragments have been expanded.

use std::sync::LazyLock;

use async_graphql::Request;
use async_graphql::parser::types::{ExecutableDocument, Selection, SelectionSet};
use regex::Regex;

use crate::error::{Error, Result};

/// Both leave room for the introspection that tools send.
pub(super) const MAX_DEPTH: usize = 32;
pub(super) const MAX_FIELDS: usize = 1_000;

/// What cannot be parsed is left to the schema, which says where.
pub(super) fn check(request: &mut Request) -> Result<()> {
    if depth(&request.query)? > MAX_DEPTH {
        return Err(Error::invalid(format!("an operation may nest {MAX_DEPTH} deep")));
    }
    if request.parsed_query().is_ok_and(is_too_large) {
        return Err(Error::invalid(format!("an operation may have {MAX_FIELDS} fields, with its fragments expanded")));
    }
    Ok(())
}

/// The parser reads an unclosed `"""` as other strings, and goes on. Refusing whatever is unclosed leaves one way to
/// tell strings from brackets.
fn depth(query: &str) -> Result<usize> {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| {
        let (block, string, comment) = (r#""""(?s:\\"""|.)*?(?:"""|(\z))"#, r#""(?:\\.|[^"\\\r\n])*""#, r"#[^\r\n]*");
        Regex::new(&format!(r#"{block}|{string}|{comment}|[\[\]{{}}"]"#)).expect("the pattern is fixed")
    });
    let (mut depth, mut deepest) = (0_usize, 0);
    for mark in MARKS.captures_iter(query) {
        match &mark[0] {
            "{" | "[" => depth += 1,
            "}" | "]" => depth = depth.saturating_sub(1),
            text if text == "\"" || mark.get(1).is_some() => {
                return Err(Error::invalid("the operation has a string that is not closed"));
            }
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    Ok(deepest)
}

fn is_too_large(document: &ExecutableDocument) -> bool {
    let operations = document.operations.iter().map(|(_, operation)| &operation.node.selection_set.node);
    let fragments = document.fragments.values().map(|fragment| &fragment.node.selection_set.node);
    let (mut unseen, mut fields): (Vec<&SelectionSet>, _) = (operations.chain(fragments).collect(), 0);
    while let Some(set) = unseen.pop() {
        fields += set.items.len();
        if fields > MAX_FIELDS {
            return true;
        }
        unseen.extend(set.items.iter().filter_map(|item| match &item.node {
            Selection::Field(field) => Some(&field.node.selection_set.node),
            Selection::InlineFragment(fragment) => Some(&fragment.node.selection_set.node),
            Selection::FragmentSpread(spread) => {
                Some(&document.fragments.get(&spread.node.fragment_name.node)?.node.selection_set.node)
            }
        }));
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_string_or_comment_hides_from_the_guard_what_the_parser_nests() {
        let pieces = ["\"", "\"\"", "\"\"\"", "\" \"", "\\", "\\\"\"\"", "\\u0022", "#", "\n", "\r", " ", "a"];
        let (mut random, deep) = (fastrand::Rng::with_seed(1), "[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH));
        let mut noise = || (0..random.usize(0..4)).filter_map(|_| random.choice(pieces)).collect::<String>();
        let (mut nested, mut quoted) = (0, 0);
        for _ in 0..3_000 {
            let query = format!("{{a(x:[{}{deep}{}])}}", noise(), noise());
            let Ok(parsed) = async_graphql::parser::parse_query(&query) else { continue };
            let is_deep = format!("{parsed:?}").matches("List(").count() > MAX_DEPTH;
            let passes = check(&mut Request::new(&query)).is_ok();
            assert!(!(is_deep && passes), "{query}");
            (nested, quoted) = (nested + usize::from(is_deep), quoted + usize::from(passes));
        }
        assert!(nested > 100 && quoted > 20, "{nested} were nested and {quoted} were not");
    }
}
