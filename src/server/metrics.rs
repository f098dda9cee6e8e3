//! The server's own figures, for Prometheus. Every label is a route, a status, or a name from the config.

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::encoding::{EncodeLabelValue, LabelValueEncoder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::front::Notes;
use super::query;
use crate::connector::DefaultConnector;
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Label {
    Word(&'static str),
    Name(Arc<str>),
    Status(u16),
}

impl Label {
    /// One route must have one label, whichever way its request came.
    pub fn of_route(path: &str) -> Self {
        if path == query::PATH { Self::Word(query::PATH) } else { Self::Name(path.into()) }
    }
}

impl EncodeLabelValue for Label {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> std::fmt::Result {
        match self {
            Self::Word(word) => word.encode(encoder),
            Self::Name(name) => name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").encode(encoder),
            Self::Status(status) => status.encode(encoder),
        }
    }
}

type Labels<const N: usize> = [(&'static str, Label); N];

pub(super) struct Metrics {
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    answers: Family<Labels<2>, Counter>,
    rows_read: Family<Labels<1>, Counter>,
    reloads: Family<Labels<1>, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let (requests, answers, rows_read, reloads) = Default::default();
        let seconds = Family::<_, _>::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_25, 4.0, 10)));
        Self { requests, seconds, answers, rows_read, reloads }
    }
}

impl Metrics {
    pub fn count(&self, notes: &Notes, status: u16, elapsed: Duration, rows_read: Option<u64>) {
        let route = ("route", notes.route.clone().unwrap_or(Label::Word("other")));
        self.requests.get_or_create(&[route.clone(), ("status", Label::Status(status))]).inc();
        self.seconds.get_or_create(&[route]).observe(elapsed.as_secs_f64());
        if let (Some(topic), Some(outcome)) = (&notes.topic, notes.outcome) {
            let topic = ("topic", Label::Name(topic.clone()));
            self.answers.get_or_create(&[topic.clone(), ("cache", Label::Word(outcome.name()))]).inc();
            rows_read.map(|rows| self.rows_read.get_or_create(&[topic]).inc_by(rows));
        }
    }

    pub fn count_reload(&self, is_ok: bool) {
        self.reloads.get_or_create(&[("result", Label::Word(if is_ok { "ok" } else { "failed" }))]).inc();
    }

    pub fn text(&self, connector: &DefaultConnector) -> Result<String> {
        let (mut registry, catalog) = (Registry::with_prefix("metricgate"), connector.catalog());
        let [running, waiting, up]: [Family<Labels<1>, Gauge>; 3] = Default::default();
        for source in catalog.sources() {
            let (labels, load) = ([("source", Label::Name(source.name.as_str().into()))], source.load());
            for (family, value) in [(&running, load.0), (&waiting, load.1), (&up, usize::from(!source.is_down()))] {
                family.get_or_create(&labels).set(value as i64);
            }
        }
        let gauge = |value: usize| ConstGauge::new(value as i64);
        registry.register("requests", "Requests, by route and status", self.requests.clone());
        registry.register("request_seconds", "The time until an answer begins", self.seconds.clone());
        registry.register("answers", "Answers, by topic and by what the cache did", self.answers.clone());
        registry.register("rows_read", "Rows that engines say they read", self.rows_read.clone());
        registry.register("reloads", "Reloads of the config and the views", self.reloads.clone());
        registry.register("statements_running", "Statements on a source, outside jobs", running);
        registry.register("statements_waiting", "Statements in a source's queue", waiting);
        registry.register("source_up", "0 if no server of a source answered when last tried", up);
        registry.register("topics", "Topics that are served", gauge(catalog.views().count()));
        registry.register("cache_bytes", "What the cache holds", gauge(connector.cache().bytes() as usize));
        registry.register("in_flight_bytes", "The memory of answers in flight", gauge(connector.memory().bytes()));
        let mut text = String::new();
        encode(&mut text, &registry).map_err(Error::internal)?;
        Ok(text)
    }
}
