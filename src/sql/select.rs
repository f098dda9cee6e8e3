//! Splits a query into its `SELECT`s, and each of those into clauses.

use super::{Kind, Node};

/// What begins a clause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Keyword {
    With,
    Select,
    /// Also `TABLE t`, and a query in brackets that stands for a whole `SELECT`.
    From,
    /// Also `PREWHERE`.
    Where,
    GroupBy,
    /// Also `QUALIFY`.
    Having,
    OrderBy,
    /// Also `OFFSET` and `FETCH`.
    Limit,
    Other,
}

/// One clause, without its keyword.
pub(crate) struct Clause<'a> {
    pub keyword: Keyword,
    pub body: &'a [Node<'a>],
}

/// One branch of a query.
#[derive(Default)]
pub(crate) struct Select<'a> {
    pub clauses: Vec<Clause<'a>>,
    /// Whether it follows `EXCEPT` or `INTERSECT`, so that it adds no rows.
    pub only_removes_rows: bool,
}

/// One entry of a select list.
pub(crate) struct Item<'a> {
    pub value: &'a [Node<'a>],
    pub alias: Option<&'a Node<'a>>,
}

impl<'a> Select<'a> {
    /// The branches that `UNION` and the like put together.
    pub fn branches(mut query: &'a [Node<'a>]) -> Vec<Self> {
        let mut branches = Vec::new();
        let mut only_removes_rows = false;
        loop {
            let operator = (1..query.len()).find_map(|start| Some((start, set_operator_length(query, start)?)));
            let end = operator.map_or(query.len(), |(start, _)| start);
            branches.push(Self { clauses: clauses(&query[..end]), only_removes_rows });
            let Some((start, length)) = operator else { return branches };
            only_removes_rows = !query[start].is("UNION");
            query = &query[start + length..];
        }
    }

    /// Every `SELECT` of a query, at any depth, the outer ones first.
    pub fn all(query: &'a [Node<'a>]) -> Vec<Self> {
        let mut selects = Self::branches(query);
        selects.extend(Self::nested(query));
        selects
    }

    /// Every `SELECT` of the subqueries among these nodes.
    pub fn nested(nodes: &'a [Node<'a>]) -> Vec<Self> {
        let inside = |node: &'a Node<'a>| match node.is_subquery() {
            true => Self::all(&node.children),
            false => Self::nested(&node.children),
        };
        nodes.iter().flat_map(inside).collect()
    }

    pub fn bodies(&self, keyword: Keyword) -> impl Iterator<Item = &'a [Node<'a>]> {
        self.clauses.iter().filter(move |clause| clause.keyword == keyword).map(|clause| clause.body)
    }

    pub fn has(&self, keyword: Keyword) -> bool {
        self.bodies(keyword).next().is_some()
    }

    pub fn items(&self) -> Vec<Item<'a>> {
        let entries = self.bodies(Keyword::Select).flat_map(|list| list.split(|node| node.is(",")));
        entries.map(Item::of).collect()
    }
}

impl<'a> Item<'a> {
    fn of(entry: &'a [Node<'a>]) -> Self {
        let can_be_alias = |node: &Node<'_>| {
            matches!(node.token.kind, Kind::Word | Kind::QuotedName | Kind::TeraValue) && node.children.is_empty()
        };
        match entry {
            [value @ .., word, alias] if word.is("AS") => Self { value, alias: Some(alias) },
            [.., last, alias] if last.ends_operand() && !last.is("OVER") && can_be_alias(alias) => {
                Self { value: &entry[..entry.len() - 1], alias: Some(alias) }
            }
            _ => Self { value: entry, alias: None },
        }
    }
}

/// ClickHouse's `* EXCEPT (a, b)` is none.
fn set_operator_length(query: &[Node<'_>], start: usize) -> Option<usize> {
    if !query[start].is_any(&["UNION", "INTERSECT", "EXCEPT", "MINUS"]) || query[start - 1].is(".") {
        return None;
    }
    let length = if query.get(start + 1)?.is_any(&["ALL", "DISTINCT"]) { 2 } else { 1 };
    let next = query.get(start + length)?;
    let begins_query = next.is_any(&["SELECT", "WITH", "FROM", "TABLE", "VALUES"]) || next.is_subquery();
    (begins_query || query[start].is("UNION")).then_some(length)
}

fn clauses<'a>(select: &'a [Node<'a>]) -> Vec<Clause<'a>> {
    let mut clauses = Vec::new();
    let (mut keyword, mut start) = (Keyword::From, 0);
    for position in 0..select.len() {
        let Some((next, length)) = keyword_at(select, position).filter(|_| position >= start) else { continue };
        if position > start {
            clauses.push(Clause { keyword, body: &select[start..position] });
        }
        (keyword, start) = (next, position + length);
    }
    clauses.push(Clause { keyword, body: &select[start..] });
    clauses
}

/// With the number of its words. Most keywords are also names, where an operand is due.
fn keyword_at(select: &[Node<'_>], position: usize) -> Option<(Keyword, usize)> {
    let node = &select[position];
    let before = select[..position].last();
    if node.token.kind != Kind::Word || before.is_some_and(|before| before.is_any(&[".", "AS"])) {
        return None;
    }
    let is_before_by = select.get(position + 1).is_some_and(|next| next.is("BY"));
    let keyword = match node.token.text.to_uppercase().as_str() {
        "GROUP" if is_before_by => return Some((Keyword::GroupBy, 2)),
        "ORDER" | "SORT" | "CLUSTER" | "DISTRIBUTE" if is_before_by => return Some((Keyword::OrderBy, 2)),
        "WITH" if before.is_none() => Keyword::With,
        "TABLE" if before.is_none() => Keyword::From,
        "VALUES" if before.is_none() => Keyword::Other,
        "SELECT" => Keyword::Select,
        "FROM" if !before.is_some_and(|before| before.is_any(&["DISTINCT", "FILL"])) => Keyword::From,
        _ if !before.is_some_and(Node::ends_operand) => return None,
        "WHERE" | "PREWHERE" => Keyword::Where,
        "HAVING" | "QUALIFY" => Keyword::Having,
        "LIMIT" | "OFFSET" | "FETCH" => Keyword::Limit,
        "WINDOW" | "SETTINGS" => Keyword::Other,
        _ => return None,
    };
    Some((keyword, 1))
}
