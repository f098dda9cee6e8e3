//! A regular expression, parsed once so that every engine can be given the same meaning.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetItem};
use regex_syntax::hir::Hir;

const LONGEST: usize = 20_000;
const DEEPEST: u32 = 40;
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// Ignoring case in a class visits each of its characters, of which there can be a million.
const MAX_FOLDS: usize = 20;

pub(super) fn admit_folds(folds: usize) -> Result<(), String> {
    if folds > MAX_FOLDS {
        return Err(format!(
            "patterns that ignore case and have a wide class, such as \\p{{L}}, may hold {MAX_FOLDS} classes"
        ));
    }
    Ok(())
}

#[derive(Clone)]
pub(crate) struct Pattern(Arc<(Regex, Hir, usize)>);

impl Pattern {
    /// In the syntax of the `regex` crate, with `\d`, `\w`, `\s` and `\b` spelt as their ASCII forms.
    pub fn as_str(&self) -> &str {
        self.0.0.as_str()
    }

    pub fn tree(&self) -> &Hir {
        &self.0.1
    }

    pub(super) fn folds(&self) -> usize {
        self.0.2
    }

    /// The same limit, for patterns that something else will compile.
    pub fn check_folds(trees: &[Ast]) -> Result<(), String> {
        admit_folds(trees.iter().flat_map(|tree| ast::visit(tree, Folds::default())).sum())
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.0.0.is_match(text)
    }

    /// Finds `text` anywhere, in any letter case.
    pub fn containing(text: &str) -> Result<Self, String> {
        format!("(?i){}", regex::escape(text)).parse()
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!("a pattern may be {LONGEST} bytes long; use `in` for a long list"));
        }
        let broken = |cause: &dyn fmt::Display| format!("the pattern is not a regular expression: {cause}");
        let parsed = ast::parse::ParserBuilder::new().nest_limit(DEEPEST).build().parse(text);
        let parsed =
            parsed.map_err(|e| broken(&format_args!("{} at character {}", e.kind(), e.span().start.column)))?;
        let Ok(folds) = ast::visit(&parsed, Folds::default());
        admit_folds(folds)?;
        let Ok(ascii) = ast::visit(&parsed, Ascii { text, copied: 0, rewritten: String::new() });
        // Compiling comes first, as it is what stops at a limit.
        let regex = RegexBuilder::new(&ascii).size_limit(MAX_COMPILED_BYTES).build();
        let regex = regex.map_err(|error| broken(&error.to_string().rsplit("error: ").next().unwrap_or_default()))?;
        let tree = regex_syntax::parse(&ascii).map_err(|error| broken(&error))?;
        Ok(Self(Arc::new((regex, tree, folds))))
    }
}

/// Counts the times that a wide class may have its case folded: once for each class that it is part of.
#[derive(Default)]
struct Folds {
    classes: usize,
    ignores_case: bool,
    has_wide_class: bool,
}

impl ast::Visitor for Folds {
    type Output = usize;
    type Err = Infallible;

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
        let flags = match node {
            Ast::Flags(set) => Some(&set.flags),
            Ast::Group(group) => group.flags(),
            _ => None,
        };
        self.ignores_case |= flags.is_some_and(|flags| flags.flag_state(ast::Flag::CaseInsensitive) == Some(true));
        self.has_wide_class |= matches!(node, Ast::ClassUnicode(_));
        self.classes += usize::from(matches!(node, Ast::ClassUnicode(_) | Ast::ClassBracketed(_)));
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        let is_wide = match item {
            ClassSetItem::Unicode(_) | ClassSetItem::Bracketed(_) => true,
            ClassSetItem::Range(range) => u32::from(range.end.c) - u32::from(range.start.c) > 255,
            ClassSetItem::Perl(class) => class.negated,
            ClassSetItem::Ascii(class) => class.negated,
            _ => false,
        };
        self.has_wide_class |= is_wide;
        self.classes += usize::from(is_wide);
        Ok(())
    }

    fn finish(self) -> Result<usize, Infallible> {
        Ok(if self.ignores_case && self.has_wide_class { self.classes } else { 0 })
    }
}

/// Copies a pattern, replacing the escapes whose meaning differs between engines.
struct Ascii<'a> {
    text: &'a str,
    copied: usize,
    rewritten: String,
}

impl Ascii<'_> {
    fn replace(&mut self, span: ast::Span, with: &str) {
        self.rewritten.extend([&self.text[self.copied..span.start.offset], with]);
        self.copied = span.end.offset;
    }

    fn replace_class(&mut self, class: &ClassPerl) {
        let name = match class.kind {
            ClassPerlKind::Digit => "digit",
            ClassPerlKind::Space => "space",
            ClassPerlKind::Word => "word",
        };
        self.replace(class.span, &format!("[[:{}{name}:]]", if class.negated { "^" } else { "" }));
    }
}

impl ast::Visitor for Ascii<'_> {
    type Output = String;
    type Err = Infallible;

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
        match node {
            Ast::ClassPerl(class) => self.replace_class(class),
            Ast::Assertion(look) if !matches!(look.kind, AssertionKind::StartLine | AssertionKind::EndLine) => {
                self.replace(look.span, &format!("(?-u:{})", &self.text[look.span.start.offset..look.span.end.offset]));
            }
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        if let ClassSetItem::Perl(class) = item {
            self.replace_class(class);
        }
        Ok(())
    }

    fn finish(self) -> Result<String, Infallible> {
        Ok(self.rewritten + &self.text[self.copied..])
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_and_word_edges_are_ascii() {
        let matches = |pattern: &str, text| pattern.parse::<Pattern>().unwrap().is_match(text);
        assert!(matches(r"^\d[\w-]\s\D$", "1a é"));
        assert!(!matches(r"\d", "٣") && !matches(r"[\w]", "é") && !matches(r"\s", "\u{a0}"));
        assert!(matches(r"caf\b", "café") && !matches("a$", "a\n") && !matches("a.b", "a\nb"));
    }

    #[test]
    fn a_broken_pattern_says_why() {
        let error = "a(b".parse::<Pattern>().unwrap_err();
        assert_eq!(error, "the pattern is not a regular expression: unclosed group at character 2");
        assert!(r"((a{1000}){1000}){1000}".parse::<Pattern>().unwrap_err().contains("size limit"));
    }
}
