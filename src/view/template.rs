//! A statement with holes: Tera, where `$NAME` is read as `{{ name }}`.

use std::fmt;

use tera::{ErrorKind, Tera};

use super::sql_text;
use crate::config::EngineKind;
use crate::error::{Error, Result, unknown};

/// Each variable, and the other names that it goes by.
const VARIABLES: [(&str, &[&str]); 10] = [
    ("columns", &["$COLUMNS"]),
    ("metric", &["$METRIC"]),
    ("from", &[]),
    ("where", &["$WHERE"]),
    ("groups", &["$GROUPS", "$GROUPBY"]),
    ("having", &["$HAVING"]),
    ("orders", &["$ORDERS", "$ORDERBY"]),
    ("limit", &["$LIMIT"]),
    ("gap", &["$GAP"]),
    ("percentile", &["$PERCENTILE"]),
];
const NAME: &str = "statement.sql";

pub(crate) struct Template {
    /// As it was written.
    pub text: String,
    used: Vec<String>,
    tera: Tera,
}

/// What is wrong, and on which line if on one.
type Fault = (Option<usize>, String);

impl Template {
    /// A metric's own template.
    pub fn parse(text: &str, engine: EngineKind) -> Result<Self, Fault> {
        let template = Self::compile(text, engine)?;
        let names = || VARIABLES.iter().map(|(name, _)| *name);
        if let Some(stray) = template.used.iter().find(|used| names().all(|name| name != *used)) {
            return Err((line_of(text, stray), unknown("variable", stray, names())));
        }
        let needs = [
            ("where", "or it would read all time and ignore filters"),
            ("columns", "or its rows would have no bucket and no groups"),
            ("metric", "as the alias of its value"),
        ];
        if let Some((name, why)) = needs.into_iter().find(|(name, _)| !template.uses(name)) {
            return Err((None, format!("the template must use {{{{ {name} }}}} or ${}, {why}", name.to_uppercase())));
        }
        if engine == EngineKind::Sqlite && !template.uses("groups") {
            return Err((
                None,
                "the template must use {{ groups }} or $GROUPS, or SQLite gives one row for all groups".into(),
            ));
        }
        let mut trial = tera::Context::new();
        names().for_each(|name| trial.insert(name, "1"));
        template.tera.render(NAME, &trial).map_err(fault)?;
        Ok(template)
    }

    /// Any template, whatever its variables.
    pub fn compile(text: &str, engine: EngineKind) -> Result<Self, Fault> {
        let mut stray = None;
        let source = sql_text::rewritten(text, engine, |code| with_tera_variables(code, &mut stray));
        if let Some(stray) = stray {
            let names = VARIABLES.iter().flat_map(|(_, others)| others.iter().copied());
            return Err((line_of(text, &stray), unknown("variable", &stray, names)));
        }
        let mut tera = Tera::new();
        tera.add_raw_template(NAME, &source).map_err(fault)?;
        let mut used: Vec<_> = tera.get_template_variables(NAME).map_err(fault)?.into_iter().map(Into::into).collect();
        used.sort_unstable();
        Ok(Self { text: text.to_owned(), used, tera })
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.used.iter().any(|used| used == variable)
    }

    /// Fills every hole in one pass, so that no value is read as a template.
    pub fn render(&self, variables: &tera::Context) -> Result<String> {
        let sql = self.tera.render(NAME, variables).map_err(|error| Error::config(fault(error).1))?;
        Ok(sql.trim().to_owned())
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

fn with_tera_variables(mut code: &str, stray: &mut Option<String>) -> String {
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut rewritten = String::new();
    while let Some(place) = code.find('$') {
        let length = code[place + 1..].find(|letter| !is_in_word(letter)).map_or(code.len() - place, |end| end + 1);
        let (before, word) = (&code[..place], &code[place..place + length]);
        rewritten.push_str(before);
        // A name may hold a dollar sign, as `v$session` does.
        let is_variable = !rewritten.ends_with(is_in_word) && word[1..].starts_with(char::is_alphabetic);
        match VARIABLES.iter().find(|(_, others)| is_variable && others.contains(&word)) {
            Some((name, _)) => rewritten.extend(["{{ ", name, " }}"]),
            None if is_variable => _ = stray.get_or_insert_with(|| word.to_owned()),
            None => rewritten.push_str(word),
        }
        code = &code[place + length..];
    }
    rewritten + code
}

fn line_of(text: &str, word: &str) -> Option<usize> {
    text.lines().position(|line| line.contains(word)).map(|index| index + 1)
}

fn fault(error: tera::Error) -> Fault {
    match error.kind() {
        ErrorKind::SyntaxError(report) | ErrorKind::RenderingError(report) => {
            (Some(report.span().start_line), report.message().to_owned())
        }
        _ => (None, error.to_string().lines().next().unwrap_or_default().to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_has_variables_and_comments_are_dropped() {
        let text = "\u{feff}-- it's $WHERE\nSELECT /*+ hint */ $COLUMNS, j('$.A', '$METRIC\\''), v$X AS $METRIC /* $x */ \
                    FROM t WHERE {{ where }}; # done\n";
        let mut variables = tera::Context::new();
        [("columns", "c"), ("metric", "m"), ("where", "'$METRIC {{ metric }}'")]
            .into_iter()
            .for_each(|(name, value)| variables.insert(name, value));
        assert_eq!(
            Template::parse(text, EngineKind::Mysql).unwrap().render(&variables).unwrap(),
            "SELECT /*+ hint */ c, j('$.A', '$METRIC\\''), v$X AS m   FROM t WHERE '$METRIC {{ metric }}'"
        );
    }

    #[test]
    fn faults_have_a_line_and_a_suggestion() {
        let fault = |text| Template::parse(text, EngineKind::Sqlite).unwrap_err();
        assert_eq!(fault("a\n$WHER"), (Some(2), r#"unknown variable "$WHER"; did you mean "$WHERE"?"#.to_owned()));
        assert_eq!(
            fault("{{ colums }}"),
            (Some(1), r#"unknown variable "colums"; did you mean "columns"?"#.to_owned())
        );
        assert!(fault("SELECT $COLUMNS, 1 AS $METRIC FROM t -- WHERE $WHERE").1.contains("must use {{ where }}"));
        assert_eq!(fault("\n\n{% if %}").0, Some(3));
    }
}
