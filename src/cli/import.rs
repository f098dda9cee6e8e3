//! `metricgate import`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::connection::{Entry, Login, open};
use super::project::{CONFIG, Project};
use super::{ConfigFile, terminal};
use crate::analysisql::{self, Views};
use crate::config::SourceSettings;
use crate::engine::EngineKind;
use crate::error::{Error, Result};
use crate::time::Zone;

#[derive(clap::Subcommand)]
pub(super) enum Import {
    /// Write the topics in AnalysisQl's MySQL tables as a config, views and templates
    Analysisql(AnalysisQl),
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  metricgate import analysisql                # the tables that the config's `analysisql` names
  metricgate import analysisql mysql://reader@db/aql --password-env AQL_PASSWORD --timezone Asia/Shanghai")]
pub(super) struct AnalysisQl {
    /// The MySQL database that has the tables [default: the one that the config's `analysisql` names]
    url: Option<String>,
    #[command(flatten)]
    login: Login,
    /// The zone in which AnalysisQl runs; a URL needs it [default: the config's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<Zone>,
    /// The folder to write to
    #[arg(short, long, value_name = "FOLDER", default_value = "imported")]
    out: PathBuf,
    #[command(flatten)]
    config: ConfigFile,
}

impl Import {
    pub async fn run(self) -> Result<ExitCode> {
        let Self::Analysisql(import) = self;
        let (mut project, (name, settings, zone)) = (Project::new(import.out.clone())?, import.tables()?);
        let topics = analysisql::read(&open(&name, &settings)?).await?;
        let Views { sources, files, notes } = Views::of(&topics, &zone, "");
        notes.iter().for_each(|note| eprintln!("warning: {}", terminal::plain(note)));
        if files.is_empty() {
            return Err(Error::config("there is no sound topic whose avi_state is 1, so nothing was written"));
        }
        let entries =
            sources.iter().map(|(name, settings)| Entry::new(name, settings, None).map_err(|it| it.within(name)));
        let entries: Vec<Entry> = entries.collect::<Result<_>>()?;
        project.add(CONFIG, entries.iter().fold("sources:\n".to_owned(), |text, entry| text + &entry.text));
        let count = files.len();
        for file in files {
            project.add(Path::new("views").join(file.name), file.text);
            file.templates.into_iter().for_each(|(path, sql)| project.add(Path::new("sql-templates").join(path), sql));
        }
        project.write()?;
        let variables: Vec<String> = entries.into_iter().filter_map(|entry| entry.variable).collect();
        let (folder, advice) = (project.folder.display(), project.advice(&variables));
        terminal::print(format!("Wrote {count} of {} topics to {folder}.\n{advice}", topics.len()))
    }
}

impl AnalysisQl {
    /// The name and the settings of the tables' source, and the topics' zone.
    fn tables(&self) -> Result<(String, SourceSettings, Zone)> {
        if let Some(url) = &self.url {
            let unsaid = || Error::invalid("the tables do not say in which zone AnalysisQl runs: add --timezone");
            let zone = self.timezone.clone().ok_or_else(unsaid)?;
            let engine = EngineKind::ALL.into_iter().find(|engine| engine.can_hold_analysisql_views());
            let engine = engine.ok_or_else(|| Error::internal("no engine can hold AnalysisQl's views"))?;
            return Ok(("analysisql".to_owned(), self.login.settings(engine, url)?, zone));
        }
        let unnamed =
            || Error::invalid("give the URL of AnalysisQl's MySQL database, or a config that has `analysisql`");
        let config = self.config.config.exists().then(|| self.config.load()).ok_or_else(unnamed)??.settings;
        let section = config.analysisql.ok_or_else(unnamed)?;
        let zone = self.timezone.clone().unwrap_or_else(|| section.zone());
        Ok((section.source.clone(), config.sources[&section.source].clone(), zone))
    }
}
