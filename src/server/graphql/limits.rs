//! Bounds an operation before the schema's own limits can: those come after a parser that recurses without bound, and
//! after fragments have been expanded.

use std::sync::LazyLock;

use async_graphql::Request;
use async_graphql::parser::types::{ExecutableDocument, Selection, SelectionSet};
use regex::Regex;

use crate::error::{Error, Result};

/// Both leave room for the introspection that tools send.
pub(super) const DEEPEST: usize = 32;
pub(super) const MOST_FIELDS: usize = 1_000;

/// What cannot be parsed is left to the schema, which says where.
pub(super) fn check(request: &mut Request) -> Result<()> {
    if depth(&request.query) > DEEPEST {
        return Err(Error::invalid(format!("an operation may nest {DEEPEST} deep")));
    }
    if request.parsed_query().is_ok_and(is_too_large) {
        return Err(Error::invalid(format!("an operation may have {MOST_FIELDS} fields, with its fragments expanded")));
    }
    Ok(())
}

fn depth(query: &str) -> usize {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| {
        let (block, string, comment) = (r#""""(?s:\\"""|.)*?(?:"""|\z)"#, r#""(?:\\.|[^"\\\r\n])*"?"#, r"#[^\r\n]*");
        Regex::new(&format!(r"{block}|{string}|{comment}|[\[\]{{}}]")).expect("the pattern is fixed")
    });
    let depths = MARKS.find_iter(query).scan(0_usize, |depth, mark| {
        *depth = match mark.as_str() {
            "{" | "[" => *depth + 1,
            "}" | "]" => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn is_too_large(document: &ExecutableDocument) -> bool {
    let operations = document.operations.iter().map(|(_, operation)| &operation.node.selection_set.node);
    let fragments = document.fragments.values().map(|fragment| &fragment.node.selection_set.node);
    let (mut unseen, mut fields): (Vec<&SelectionSet>, _) = (operations.chain(fragments).collect(), 0);
    while let Some(set) = unseen.pop() {
        fields += set.items.len();
        if fields > MOST_FIELDS {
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
