//! AnalysisQl's topics as the text of views, which is served as it is or saved.

use indexmap::IndexMap;

use super::tables::{Calculator, Label, Table, Topic, Topics};
use crate::config::write::{list, mapping, scalar};
use crate::config::{Config, SourceSettings};
use crate::connector::Import;
use crate::engine::Source;
use crate::error::{Error, Result, quoted};
use crate::time::Zone;
use crate::view::{FileNames, Surroundings, TIME_BUCKET, ViewDefinition};

#[derive(Default)]
pub(crate) struct Views {
    /// One for each distinct connection.
    pub sources: Vec<(String, SourceSettings)>,
    pub files: Vec<ViewFile>,
    /// What was left out or needs a look, a line each.
    pub notes: Vec<String>,
}

pub(crate) struct ViewFile {
    pub name: String,
    pub text: String,
    /// By their paths in the templates folder.
    pub templates: IndexMap<String, String>,
    definition: ViewDefinition,
}

impl Views {
    /// A broken topic is left out, with a note. The sources' names begin with `prefix`.
    pub fn of(topics: &Topics, zone: &Zone, prefix: &str) -> Self {
        let (mut views, mut names) = (Self::default(), FileNames::default());
        for (name, topic) in topics {
            // To AnalysisQl an alias is only a label, and here it is an address.
            let alias = topic.label.alias.as_str();
            let is_taken = topics.iter().any(|(it, other)| it != name && (it == alias || other.label.alias == alias));
            if is_taken && !alias.is_empty() {
                views.note(name, format!("its alias {} is left out, as another topic goes by it", quoted(alias)));
            }
            let (sources, stem) = (views.sources.len(), names.take(name));
            let mut writer = Writer { views: &mut views, name, topic, prefix, stem, templates: IndexMap::new() };
            match writer.text(if is_taken { "" } else { alias }, zone).and_then(|text| writer.checked(text)) {
                Ok(file) => views.files.push(file),
                Err(error) => {
                    views.sources.truncate(sources);
                    views.note(name, format!("left out: {}", error.to_string().replace('\n', "; ")));
                }
            }
        }
        views
    }

    /// With the notes.
    pub fn into_import(self) -> (Import, Vec<String>) {
        let views = self.files.into_iter().map(|file| file.definition).collect();
        (Import { sources: self.sources, views, is_awaited: false }, self.notes)
    }

    fn note(&mut self, topic: &str, note: String) {
        self.notes.push(format!("topic {}: {note}", quoted(topic)));
    }
}

struct Writer<'a> {
    views: &'a mut Views,
    name: &'a str,
    topic: &'a Topic,
    prefix: &'a str,
    /// The name of the topic's file, and of its templates' folder.
    stem: String,
    templates: IndexMap<String, String>,
}

impl Writer<'_> {
    fn text(&mut self, alias: &str, zone: &Zone) -> Result<String> {
        let (topic, mut folders) = (self.topic, FileNames::default());
        let head = [("topic", self.name), ("alias", alias), ("description", &topic.label.description)];
        let mut text: String =
            head.iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", present(value)?))).collect();
        text += &format!("timezone: {}\n", scalar(&zone.to_string()));

        // AnalysisQl filters and groups by whatever a table has, listed or not.
        let unlisted = Label::default();
        let mut dimensions: IndexMap<_, _> = topic.dimensions.iter().collect();
        for name in topic.tables.values().flat_map(|table| &table.dimensions) {
            dimensions.entry(name).or_insert(&unlisted);
        }
        let values = |name| list(topic.values.get(name).into_iter().flatten().map(String::as_str));
        let dimensions = dimensions.into_iter().map(|(name, label)| (name, untyped(label, Some(values(name)))));
        text += &section("", "dimensions", dimensions);
        text += &section("", "metrics", topic.metrics.iter().map(|(name, label)| (name, untyped(label, None))));

        text += if topic.tables.is_empty() { "tables: {}\n" } else { "tables:\n" };
        for (name, table) in &topic.tables {
            let folder = format!("{}/{}", self.stem, folders.take(name));
            let body = self.table(table, &folder).map_err(|error| error.within(format!("table {}", quoted(name))))?;
            text += &format!("  {}:\n{body}", scalar(name));
        }
        Ok(text)
    }

    /// The first metric's source and time are the table's, and the others say only where they differ.
    fn table(&mut self, table: &Table, folder: &str) -> Result<String> {
        let (mut shared, mut metrics, mut files) = (None, Vec::new(), FileNames::default());
        for (metric, calculator) in table.calculators.iter().filter(|it| self.topic.metrics.contains_key(it.0)) {
            let source = self.source(calculator).map_err(|error| error.within(format!("metric {}", quoted(metric))))?;
            let (time, path) = (calculator.engine()?.1.time, format!("{folder}/{}.sql", files.take(metric)));
            let (shared_source, shared_time) = shared.get_or_insert_with(|| (source.clone(), time));
            let keys = [
                ("template", Some(scalar(&path))),
                ("whole", Some("true".to_owned())),
                ("source", (source != *shared_source).then(|| scalar(&source))),
                ("time", (time != *shared_time).then(|| time.to_owned())),
            ];
            metrics.push((metric, mapping(keys)));
            if calculator.sql.contains(TIME_BUCKET) {
                let advice = "which the engine will not know: write $GROUPS or $ORDERS";
                self.views.note(self.name, format!("the template {path} names {TIME_BUCKET}, {advice}"));
            }
            self.templates.insert(path, calculator.template(metric));
        }
        let storage = shared.map(|(source, time)| format!("    source: {}\n    time: {time}\n", scalar(&source)));
        let lengths = [("granularity", &table.granularity), ("period", &table.period), ("delay", &table.delay)];
        let lengths = lengths.map(|(key, length)| {
            let is_plain = length.starts_with(char::is_numeric) && length.chars().all(char::is_alphanumeric);
            format!("    {key}: {}\n", if is_plain { length.clone() } else { scalar(length) })
        });
        let dimensions = format!("    dimensions: {}\n", list(table.dimensions.iter().map(String::as_str)));
        Ok(storage.unwrap_or_default() + &lengths.concat() + &dimensions + &section("    ", "metrics", metrics))
    }

    fn source(&mut self, calculator: &Calculator) -> Result<String> {
        let (settings, sources) = (calculator.source()?, &mut self.views.sources);
        if let Some((name, _)) = sources.iter().find(|(_, known)| *known == settings) {
            return Ok(name.clone());
        }
        let number = 1 + sources.iter().filter(|(_, known)| known.engine == settings.engine).count();
        let name = format!("{}{}_{number}", self.prefix, settings.engine.name());
        Source::open(&name, settings.clone())?;
        sources.push((name.clone(), settings));
        Ok(name)
    }

    fn checked(self, text: String) -> Result<ViewFile> {
        let name = format!("{}.yaml", self.stem);
        let add = |definition: ViewDefinition, (path, sql)| definition.with_template(path, sql);
        let definition = self.templates.iter().fold(ViewDefinition::read(&name, &text).map_err(Error::from)?, add);
        let sources = self.views.sources.iter().map(|(name, settings)| (name.as_str(), settings)).collect();
        definition.check(&Surroundings { config: &Config::default(), sources, calculators: Vec::new() })?;
        Ok(ViewFile { name, text, templates: self.templates, definition })
    }
}

fn present(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| scalar(text))
}

fn untyped(label: &Label, values: Option<String>) -> String {
    let (alias, description) = (present(&label.alias), present(&label.description));
    mapping([("type", Some("any".to_owned())), ("alias", alias), ("description", description), ("values", values)])
}

fn section<'a>(indent: &str, key: &str, entries: impl IntoIterator<Item = (&'a String, String)>) -> String {
    let lines: String = entries.into_iter().map(|(name, it)| format!("{indent}  {}: {it}\n", scalar(name))).collect();
    if lines.is_empty() { format!("{indent}{key}: {{}}\n") } else { format!("{indent}{key}:\n{lines}") }
}
