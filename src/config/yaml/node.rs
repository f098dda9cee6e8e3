//! A YAML tree that remembers lines, with anchors and merge keys resolved.

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::error::quoted;

const DEEPEST: usize = 64;
/// Aliases of aliases can make a small file huge.
const MAX_COPIED_NODES: usize = 1_000_000;

#[derive(Clone, Default)]
pub(super) struct Node {
    /// For a mapping's value, the line of its key.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone, Default)]
pub(super) enum Content {
    #[default]
    Null,
    /// Unquoted, so it may be a number or a boolean.
    Plain(String),
    Quoted(String),
    List(Vec<Node>),
    Mapping(IndexMap<String, Node>),
}

/// A config's values can be secrets.
impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.line)
    }
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.content).hash(state);
        match &self.content {
            Content::Null => {}
            Content::Plain(text) | Content::Quoted(text) => text.hash(state),
            Content::List(items) => items.hash(state),
            Content::Mapping(entries) => entries.as_slice().hash(state),
        }
    }
}

type Located = (usize, String);

impl Node {
    pub fn parse(text: &str) -> Result<Self, Located> {
        let mut anchors: HashMap<usize, Self> = HashMap::new();
        // Each unfinished collection: its anchor, line, whether it is a mapping, and its children so far.
        let mut open: Vec<(usize, usize, bool, Vec<Self>)> = Vec::new();
        let (mut root, mut copied) = (None, 0);
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| explain(text, error.marker().line(), &error.info()))?;
            let mut line = span.start.line();
            let (anchor, content) = match event {
                Event::SequenceStart { .. } | Event::MappingStart { .. } if open.len() == DEEPEST => {
                    return Err((line, format!("nested more than {DEEPEST} deep")));
                }
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    open.push((anchor_id, line, matches!(event, Event::MappingStart { .. }), Vec::new()));
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let Some((anchor, start, is_mapping, children)) = open.pop() else { continue };
                    line = start;
                    (anchor, if is_mapping { mapping(children)? } else { Content::List(children) })
                }
                Event::Scalar { value, style, anchor_id, .. } => match (style, &*value) {
                    (ScalarStyle::Plain { .. }, "" | "~" | "null") => (anchor_id, Content::Null),
                    (ScalarStyle::Plain { .. }, _) => (anchor_id, plain(&value).map_err(|message| (line, message))?),
                    _ => (anchor_id, Content::Quoted(value.into_owned())),
                },
                Event::Alias { anchor_id, .. } => {
                    let named =
                        anchors.get(&anchor_id).ok_or((line, "an alias is inside its own anchor".to_owned()))?;
                    let (nodes, depth) = named.extent();
                    copied += nodes;
                    if copied > MAX_COPIED_NODES || open.len() + depth > DEEPEST {
                        return Err((line, "the aliases expand to too much".to_owned()));
                    }
                    (0, named.content.clone())
                }
                _ => continue,
            };
            let node = Self { line, content };
            if anchor != 0 {
                anchors.insert(anchor, node.clone());
            }
            match open.last_mut() {
                Some((.., children)) => children.push(node),
                None if matches!(node.content, Content::Null) => {}
                None if root.is_some() => return Err((line, "a file may hold only one YAML document".to_owned())),
                None => root = Some(node),
            }
        }
        Ok(root.unwrap_or(Self { line: 1, content: Content::Null }))
    }

    /// How many nodes it has, and how deep it is.
    fn extent(&self) -> (usize, usize) {
        let add = |(nodes, depth): (usize, usize), child: &Self| {
            let below = child.extent();
            (nodes + below.0, depth.max(below.1 + 1))
        };
        match &self.content {
            Content::List(items) => items.iter().fold((1, 0), add),
            Content::Mapping(entries) => entries.values().fold((1, 0), add),
            _ => (1, 0),
        }
    }

    /// The line of as much of `path` as exists.
    pub fn line_of(&self, path: &[&str]) -> usize {
        let child = path.first().and_then(|step| match &self.content {
            Content::Mapping(entries) => entries.get(*step),
            Content::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => None,
        });
        child.map_or(self.line, |child| child.line_of(&path[1..]))
    }

    pub fn expand(&mut self, variable: &impl Fn(&str) -> Option<String>, faults: &mut Vec<Located>) {
        match &mut self.content {
            Content::Null => {}
            Content::List(items) => items.iter_mut().for_each(|item| item.expand(variable, faults)),
            Content::Mapping(entries) => entries.values_mut().for_each(|value| value.expand(variable, faults)),
            Content::Plain(text) | Content::Quoted(text) => match expanded(text, variable) {
                Ok(whole) => *text = whole,
                Err(message) => faults.push((self.line, message)),
            },
        }
    }
}

fn expanded(mut text: &str, variable: &impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut whole = String::new();
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            whole.extend([before, "${"]);
            text = after;
            continue;
        }
        let is_name = |name: &str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let reference = after.split_once('}').filter(|(name, _)| is_name(name));
        let (name, rest) = reference.ok_or("write a variable as ${NAME}, or $${ for the characters ${")?;
        let value = variable(name).ok_or_else(|| format!("the environment variable {name} is not set"))?;
        whole.extend([before, &value]);
        text = rest;
    }
    Ok(whole + text)
}

fn plain(text: &str) -> Result<Content, String> {
    if text.starts_with(['“', '‘']) && text.ends_with(['”', '’']) {
        return Err("curly quotes are not quotes in YAML; use straight ones (\")".to_owned());
    }
    Ok(Content::Plain(text.to_owned()))
}

fn mapping(children: Vec<Node>) -> Result<Content, Located> {
    let (mut entries, mut merged) = (IndexMap::new(), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match (key.content, value.content) {
            (Content::Plain(name), Content::List(others)) if name == "<<" => merged.extend(others),
            (Content::Plain(name), content) if name == "<<" => merged.push(Node { line: key.line, content }),
            (Content::Plain(name), Content::Null) if name.contains(['：', '，']) => {
                return Err((key.line, "a full-width ： or ， must be ASCII, with a space after it".to_owned()));
            }
            (Content::Plain(name) | Content::Quoted(name), _) if entries.contains_key(&name) => {
                return Err((key.line, format!("the key {} is given twice", quoted(&name))));
            }
            (Content::Plain(name) | Content::Quoted(name), content) => {
                entries.insert(name, Node { line: key.line, content });
            }
            _ => return Err((key.line, "a key must be text; put quotes around it".to_owned())),
        }
    }
    for other in merged {
        let Content::Mapping(defaults) = other.content else {
            return Err((other.line, "<< needs a mapping".to_owned()));
        };
        defaults.into_iter().for_each(|(name, value)| _ = entries.entry(name).or_insert(value));
    }
    Ok(Content::Mapping(entries))
}

/// The parser often stumbles a line after the cause, so the line before is looked at too.
fn explain(text: &str, line: usize, info: &str) -> Located {
    let cause = |(index, text): (usize, &str)| {
        let key = text.split([':', '#']).next().unwrap_or_default();
        let message = match () {
            () if key.contains('：') => "the full-width ： must be an ASCII colon and a space",
            () if key.contains('\t') => "indent with spaces, not tabs",
            () if key.contains(['\u{a0}', '\u{3000}']) => "indent with plain spaces, not wide or non-breaking ones",
            () if text.contains('，') && text.contains(['{', '[']) => "the full-width ， must be an ASCII comma",
            () if text.contains("${") && !text.contains("\"${") => "put quotes around a value that holds ${NAME}",
            () => return None,
        };
        Some((index + 1, message.to_owned()))
    };
    let mut near = text.lines().enumerate().take(line).skip(line.saturating_sub(2));
    near.find_map(cause).unwrap_or_else(|| (line, format!("not valid YAML: {info}")))
}
