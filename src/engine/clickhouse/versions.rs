//! Writes `FINAL` into a statement, for an account or a server that does not take the setting `final`.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use tokio::time::Instant;

use super::features::FEATURES;
use crate::sql::{Keyword, Kind, Lexer, Node, Select};

/// Lists the tables. `head` is how each was made, without the `SELECT` of a view.
pub(super) const LIST_TABLES: &str = "\
    SELECT database, name, engine, toBool(database = currentDatabase()) AS is_current, as_select, \
        substring(create_table_query, 1, length(create_table_query) - length(as_select)) AS head \
    FROM system.tables WHERE database NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA')";
const CATALOG_LIFE: Duration = Duration::from_secs(60);
/// How many views and other fronts may stand before a table.
const MAX_DEPTH: usize = 16;
/// What can follow a table's name, and is not its alias.
const AFTER_TABLE: [&str; 20] = [
    "FINAL", "SAMPLE", "ON", "USING", "JOIN", "ARRAY", "GLOBAL", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "PASTE",
    "ANY", "ALL", "ASOF", "SEMI", "ANTI", "NATURAL", "LOCAL",
];

/// One row of [`LIST_TABLES`].
#[derive(Deserialize)]
struct Table {
    database: String,
    name: String,
    engine: String,
    is_current: bool,
    as_select: String,
    head: String,
}

/// The tables that an account can see, by their names without the database.
#[derive(Default)]
pub(super) struct Catalog {
    tables: HashMap<String, Vec<Table>>,
    read_at: Option<Instant>,
}

impl Catalog {
    /// From the answer to [`LIST_TABLES`], in `JSONEachRow`.
    pub fn read(lines: &str) -> serde_json::Result<Self> {
        let mut tables: HashMap<String, Vec<Table>> = HashMap::new();
        for line in lines.lines() {
            let table: Table = serde_json::from_str(line)?;
            tables.entry(table.name.clone()).or_default().push(table);
        }
        Ok(Self { tables, read_at: Some(Instant::now()) })
    }

    /// Whether it is recent, and has every table that `sql` names: one that it lacks may have been made since.
    pub fn is_enough_for(&self, sql: &str) -> bool {
        let tokens = Lexer::new(sql, &FEATURES.syntax).tokens().unwrap_or_default();
        let tree = Node::tree(&tokens).unwrap_or_default();
        let is_recent = self.read_at.is_some_and(|read_at| read_at.elapsed() < CATALOG_LIFE);
        Mention::all(&tree).iter().all(|mention| is_recent && self.find(mention).is_some())
    }

    /// The statement, reading only the last version of each row.
    pub fn with_final(&self, sql: &str) -> String {
        // What cannot be read here is left for the server to refuse.
        self.rewritten(sql, MAX_DEPTH).unwrap_or_else(|| sql.to_owned())
    }

    fn rewritten(&self, sql: &str, depth: usize) -> Option<String> {
        let tokens = Lexer::new(sql, &FEATURES.syntax).tokens().ok()?;
        let tree = Node::tree(&tokens).ok()?;
        let mut texts: Vec<String> = tokens.iter().map(|token| token.text.to_owned()).collect();
        for mention in Mention::all(&tree) {
            let Some(table) = self.find(&mention) else { continue };
            let name = mention.database.unwrap_or(mention.name).span.start..mention.name.span.end;
            if table.engine == "View" {
                // `FINAL` does not reach into a view, so the view's own statement takes its place.
                let inner = self.rewritten(&table.as_select, depth.checked_sub(1)?)?;
                if inner != table.as_select {
                    let alias = if mention.alias.is_some() {
                        String::new()
                    } else {
                        format!(" AS {}", mention.name.token.text)
                    };
                    texts[name.clone()].fill(String::new());
                    texts[name.start] = format!("({inner}){alias}");
                }
            } else if !mention.is_final && self.keeps_versions(table, depth) {
                texts[mention.alias.unwrap_or(mention.name).span.end - 1].push_str(" FINAL");
            }
        }
        Some(texts.concat())
    }

    fn find(&self, mention: &Mention<'_>) -> Option<&Table> {
        let is_meant =
            |table: &&Table| mention.database.map_or(table.is_current, |it| it.token.unquoted() == table.database);
        self.tables.get(mention.name.token.unquoted())?.iter().find(is_meant)
    }

    /// Also where it stands in front of a table that does, as a `Distributed` one can.
    fn keeps_versions(&self, table: &Table, depth: usize) -> bool {
        static VERSIONED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"ENGINE = \w*(Replacing|Collapsing)MergeTree").expect("the pattern is valid"));
        // A `Merge` table applies it to those of its tables that take it.
        if table.engine == "Merge" || VERSIONED.is_match(&table.head) {
            return true;
        }
        if depth == 0 || !["Distributed", "MaterializedView", "Buffer", "Alias"].contains(&table.engine.as_str()) {
            return false;
        }
        let words = Lexer::new(&table.head, &FEATURES.syntax).map_while(Result::ok);
        let mut named = words.filter_map(|word| self.tables.get(word.unquoted())).flatten();
        named.any(|other| !std::ptr::eq(other, table) && self.keeps_versions(other, depth - 1))
    }
}

/// A table, as a `FROM` names it.
struct Mention<'a> {
    database: Option<&'a Node<'a>>,
    name: &'a Node<'a>,
    alias: Option<&'a Node<'a>>,
    is_final: bool,
}

impl<'a> Mention<'a> {
    fn all(query: &'a [Node<'a>]) -> Vec<Self> {
        Select::all(query).iter().flat_map(|select| select.bodies(Keyword::From)).flat_map(Self::in_from).collect()
    }

    fn in_from(from: &'a [Node<'a>]) -> Vec<Self> {
        let follows_join = |position: &usize| match &from[..*position] {
            [.., array, join] if array.is("ARRAY") && join.is("JOIN") => false,
            [.., before] => before.is_any(&["JOIN", ","]),
            [] => true,
        };
        (0..from.len()).filter(follows_join).filter_map(|position| Self::at(&from[position..])).collect()
    }

    fn at(nodes: &'a [Node<'a>]) -> Option<Self> {
        let is_name = |node: &Node<'_>| matches!(node.token.kind, Kind::Word | Kind::QuotedName);
        let (database, name, rest) = match nodes {
            [database, dot, name, rest @ ..] if dot.is(".") => (Some(database), name, rest),
            [name, rest @ ..] => (None, name, rest),
            [] => return None,
        };
        let (alias, rest) = match rest {
            [arguments, ..] if arguments.is("(") => return None,
            [word, alias, rest @ ..] if word.is("AS") => (Some(alias), rest),
            [alias, rest @ ..] if is_name(alias) && !alias.is_any(&AFTER_TABLE) => (Some(alias), rest),
            _ => (None, rest),
        };
        let is_final = rest.first().is_some_and(|next| next.is("FINAL"));
        is_name(name).then_some(Self { database, name, alias, is_final })
    }
}
