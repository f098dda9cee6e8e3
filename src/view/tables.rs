//! Checks a view's tables.

use std::hash::Hash;
use std::sync::Arc;

use indexmap::IndexMap;

use super::check::Checker;
use super::definition::{MeasureSettings, TableSettings, TimeSettings};
use super::holding::Length;
use super::sql_text::without_comments;
use super::{Holding, Measure, Metric, Place, Rule, Table, Template, TimeColumn, View};
use crate::config::{EngineKind, Fault, Parsed, SourceSettings};
use crate::error::{quoted, unknown};
use crate::time::{Anchors, Edge, Grid, Moment};

/// The table being checked.
struct Draft<'a> {
    view: &'a View,
    name: &'a str,
    settings: &'a TableSettings,
}

impl<'a> Checker<'a> {
    pub fn table(&mut self, view: &View, name: &str, settings: &TableSettings) -> Table {
        let draft = Draft { view, name, settings };
        let source = settings.source.as_deref().and_then(|source| self.source(&["tables", name, "source"], source));
        let engine = source.map(|source| source.engine).unwrap_or_default();
        let time = settings.time.as_ref().and_then(|time| self.time(&["tables", name, "time"], &draft, time));
        let place = settings.source.as_deref().zip(time).map(|(name, time)| draft.place(name, source, Some(time)));
        let mut dimensions = IndexMap::new();
        for (position, dimension) in settings.dimensions.iter().enumerate() {
            let id = self.accept(&["tables", name, "dimensions", &position.to_string()], view.dimension(dimension));
            let sql = settings.columns.get(dimension).map(|sql| without_comments(sql, engine));
            dimensions.extend(id.map(|id| (id, sql)));
        }
        for column in settings.columns.keys().filter(|column| !settings.dimensions.contains(column)) {
            let listed = settings.dimensions.iter().map(String::as_str);
            self.fault(&["tables", name, "columns", column], unknown("dimension of this table", column, listed));
        }
        let mut measures = IndexMap::new();
        for (metric, measure) in &settings.metrics {
            let path = ["tables", name, "metrics", metric];
            let Some(id) = self.accept(&path, view.metric(metric)) else { continue };
            measures.extend(self.measure(&path, &draft, place.as_ref(), &view[id], &measure.0).map(|it| (id, it)));
        }
        let from = settings.from.as_ref().map(|from| without_comments(from, engine));
        let holding = self.holding(&draft, engine);
        Table { name: name.to_owned(), granularity: settings.granularity.0, from, place, dimensions, measures, holding }
    }

    fn source(&mut self, path: &[&str], name: &str) -> Option<&'a SourceSettings> {
        let sources = &self.surroundings.sources;
        let source = sources.iter().find(|(known, _)| *known == name).map(|(_, source)| *source);
        let source = self.accept(path, source.ok_or_else(|| unknown("source", name, sources.iter().map(|it| it.0))))?;
        source.hash(&mut self.version);
        Some(source)
    }

    fn time(&mut self, path: &[&str], draft: &Draft<'_>, time: &TimeSettings) -> Option<TimeColumn> {
        self.accept(path, TimeColumn::check(time, draft.settings.granularity.0, &draft.view.zone))
    }

    fn measure(
        &mut self,
        path: &[&str],
        draft: &Draft<'_>,
        shared: Option<&Arc<Place>>,
        metric: &Metric,
        settings: &MeasureSettings,
    ) -> Option<Measure> {
        let MeasureSettings { sql, template, calculator, whole, .. } = settings;
        let refuse = |checker: &mut Self, why: &str| checker.accept(path, Err(format!("{}: {why}", metric.name)));
        if self.definition.settings.metrics[&metric.name].formula.is_some() {
            return refuse(self, "it has a formula, so no table computes it");
        }
        if [sql, template, calculator].into_iter().flatten().count() != 1 {
            return refuse(self, "give one of sql, template and calculator");
        }
        // The table's own source and time have been checked, and their faults reported, once.
        let time = match (&settings.time, &draft.settings.time) {
            (Some(time), _) => Some(self.time(&[path, &["time"]].concat(), draft, time)?),
            (_, Some(time)) => Some(TimeColumn::check(time, draft.settings.granularity.0, &draft.view.zone).ok()?),
            _ => None,
        };
        if let Some(name) = calculator {
            let known = &self.surroundings.calculators;
            let is_known = known.contains(&name.as_str()).then_some(());
            self.accept(path, is_known.ok_or_else(|| unknown("calculator", name, known.iter().copied())))?;
            return Some(Measure { rule: Rule::Calculator, place: draft.place(name, None, time), whole: *whole });
        }
        let table = ["tables", draft.name];
        let lacks = |key| format!("{}: `{key}` is required", draft.name);
        let (name, source) = match (&settings.source, &draft.settings.source) {
            (Some(name), _) => (name, self.source(path, name)?),
            (_, Some(name)) => (name, self.source(&["tables", draft.name, "source"], name)?),
            _ => return self.accept(&table, Err(lacks("source"))),
        };
        let time = self.accept(&table, time.ok_or_else(|| lacks("time")))?;
        let rule = match template {
            Some(file) => Rule::Template(Arc::new(self.template(path, file, source.engine)?)),
            None => Rule::Aggregate(without_comments(sql.as_deref()?, source.engine)),
        };
        let uses = |variable| if let Rule::Template(it) = &rule { it.uses(variable) } else { variable == "from" };
        if uses("from") && draft.settings.from.is_none() {
            return self.accept(&table, Err(lacks("from")));
        }
        if uses("gap") && metric.merge.is_some() {
            return refuse(self, "a template that uses gap is a rate, which cannot merge");
        }
        if uses("percentile") && matches!(source.engine, EngineKind::Sqlite | EngineKind::Mysql) {
            return refuse(self, "this engine has no percentile function");
        }
        let shared = shared.filter(|_| settings.source.is_none() && settings.time.is_none());
        let place = shared.cloned().unwrap_or_else(|| draft.place(name, Some(source), Some(time)));
        Some(Measure { rule, place, whole: *whole })
    }

    fn template(&mut self, path: &[&str], name: &str, engine: EngineKind) -> Option<Template> {
        let file = self.surroundings.config.templates_folder().join(name);
        let text = self.definition.templates.get(name).cloned().map_or_else(|| std::fs::read_to_string(&file), Ok);
        let unreadable = |error| format!("the template {} cannot be read: {error}", file.display());
        let text = self.accept(path, text.map_err(unreadable))?;
        text.hash(&mut self.version);
        let located = |(line, message)| Fault { file: file.display().to_string(), line, message };
        Template::parse(&text, engine).map_err(|fault| self.faults.push(located(fault))).ok()
    }

    fn holding(&mut self, draft: &Draft<'_>, engine: EngineKind) -> Holding {
        let (settings, name) = (draft.settings, draft.name);
        let zone = settings.time.as_ref().and_then(|time| time.timezone.as_ref()).map_or(&draft.view.zone, |it| &it.0);
        let mut fixed = |key, moment: &Option<Parsed<Moment>>| {
            let moment = &moment.as_ref()?.0;
            if !moment.is_fixed() {
                self.fault(
                    &["tables", name, key],
                    format!("{key} is a fixed time; `period` and `delay` follow the clock"),
                );
            }
            Some(moment.resolve(Edge::Start, &Anchors { now: 0, latest: 0, zone, week_start: draft.view.week_start }))
        };
        let (since, until) = (fixed("since", &settings.since), fixed("until", &settings.until));
        let period = settings.period.as_ref().map(|period| period.0);
        let watermark = settings.watermark.as_ref();
        let has_rows = settings.from.is_some() || watermark.is_some_and(|watermark| watermark.sql.is_some());
        let can_ask = has_rows && settings.source.is_some() && settings.time.is_some();
        let refusals = [
            ("until", since.zip(until).is_some_and(|(since, until)| until <= since), "it must be after `since`"),
            ("period", matches!(period, Some(Length::Granules(0) | Length::NoTime)), "it must be more than 0"),
            ("watermark", watermark.is_some() && !can_ask, "it needs the table's own source, from and time"),
            ("watermark", watermark.is_some_and(|it| it.every.0.is_zero()), "`every` must be more than 0"),
        ];
        for (key, _, why) in refusals.into_iter().filter(|(_, applies, _)| *applies) {
            self.fault(&["tables", name, key], format!("{key} of {}: {why}", quoted(name)));
        }
        let mut watermark = settings.watermark.clone();
        watermark.iter_mut().flat_map(|it| &mut it.sql).for_each(|sql| *sql = without_comments(sql, engine));
        let (delay, recent) = (settings.delay.as_ref().map(|delay| delay.0), settings.recent.map(|recent| recent.0));
        Holding { since, until, period, delay, watermark, sparse: settings.sparse, recent }
    }
}

impl Draft<'_> {
    fn place(&self, name: &str, source: Option<&SourceSettings>, time: Option<TimeColumn>) -> Arc<Place> {
        let zone = time.as_ref().map_or(&self.view.zone, |time| &time.zone).clone();
        let granules = Grid { granularity: self.settings.granularity.0, zone, week_start: self.view.week_start };
        let priority = self.settings.priority.or(source.map(|source| source.priority)).unwrap_or(0);
        Arc::new(Place { source: name.to_owned(), time, granules, priority })
    }
}
