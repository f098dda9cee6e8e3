//! The connector that holds the registered views.

use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use indexmap::IndexMap;
use serde_json::Value as Json;

use super::read::Reads;
use super::scope::Scope;
use super::{Catalog, Connector, Context, Import, explain, listings};
use crate::budget::{Budget, MemoryPool};
use crate::cache::Cache;
use crate::calculator::MetricCalculator;
use crate::config::{Config, Limits};
use crate::dsl::{Kind, QueryRequest, Request, ValuesRequest};
use crate::error::{Code, Error, Result};
use crate::format::{Answer, Meta};
use crate::router::{DefaultRanking, Ranking};
use crate::time::Span;
use crate::view::ViewDefinition;

/// Answers requests from a config's views and from those that a program registers. Clones share everything.
///
/// It needs a Tokio runtime. Its requests are not subject to `auth` or to a view's `restrict`.
#[derive(Clone)]
pub struct DefaultConnector(pub(super) Arc<Shared>);

pub(super) struct Shared {
    served: ArcSwap<Catalog>,
    layers: Mutex<Layers>,
    pub cache: Arc<Cache>,
    pub reads: Reads,
    memory: MemoryPool,
    pub calculators: IndexMap<String, Arc<dyn MetricCalculator>>,
    pub ranking: Box<dyn Ranking>,
}

/// What the served catalog is made of.
#[derive(Clone, Default)]
struct Layers {
    /// The config's views, and the registered ones.
    own: Catalog,
    registered: Vec<ViewDefinition>,
    import: Arc<Import>,
}

/// Makes a [`DefaultConnector`] with calculators or a ranking of your own.
#[must_use]
pub struct ConnectorBuilder {
    config: Config,
    calculators: IndexMap<String, Arc<dyn MetricCalculator>>,
    ranking: Box<dyn Ranking>,
}

impl ConnectorBuilder {
    /// Views use it with `{ calculator: name }`.
    pub fn calculator(mut self, name: impl Into<String>, calculator: impl MetricCalculator + 'static) -> Self {
        self.calculators.insert(name.into(), Arc::new(calculator));
        self
    }

    /// Replaces the [`DefaultRanking`].
    pub fn ranking(mut self, ranking: impl Ranking + 'static) -> Self {
        self.ranking = Box::new(ranking);
        self
    }

    /// Reads the config's views. No engine is contacted. The error lists every fault, each with its file and line.
    pub fn build(self) -> Result<DefaultConnector> {
        let Self { config, calculators, ranking } = self;
        let (served, layers, reads, memory) = Default::default();
        let cache = Arc::new(Cache::new(config.settings.cache));
        let connector =
            DefaultConnector(Arc::new(Shared { served, layers, cache, reads, memory, calculators, ranking }));
        connector.reload(config).map(|()| connector)
    }
}

impl DefaultConnector {
    /// The same as `builder(config).build()`.
    pub fn new(config: Config) -> Result<Self> {
        Self::builder(config).build()
    }

    /// For a connector with calculators or a ranking of your own.
    pub fn builder(config: Config) -> ConnectorBuilder {
        ConnectorBuilder { config, calculators: IndexMap::new(), ranking: Box::new(DefaultRanking) }
    }

    /// Adds a topic. Its name and alias must be free.
    pub fn register(&self, view: ViewDefinition) -> Result<()> {
        self.change(|layers, served| {
            layers.own.add_topic(&view, served)?;
            layers.registered.push(view);
            Ok(())
        })
    }

    /// Builds a whole new catalog and swaps it in. After an error the old one is still served.
    pub(crate) fn reload(&self, config: Config) -> Result<()> {
        let calculators = self.0.calculators.keys().cloned().collect();
        self.change(|layers, served| {
            layers.own = Catalog::load(config, &layers.registered, calculators, served)?;
            Ok(())
        })
    }

    /// Serves these topics in place of those that were imported before.
    pub(crate) fn import(&self, import: Import) -> Result<()> {
        self.change(|layers, _| {
            layers.import = Arc::new(import);
            Ok(())
        })
    }

    fn change(&self, change: impl FnOnce(&mut Layers, &Catalog) -> Result<()>) -> Result<()> {
        let mut layers = self.0.layers.lock().unwrap_or_else(PoisonError::into_inner);
        let before = self.catalog();
        change(&mut layers, &before)?;
        let after = Arc::new(layers.own.clone().with_import(&layers.import, &before));
        self.0.served.store(after.clone());
        let versions: foldhash::HashSet<u64> = after.views().map(|view| view.version).collect();
        self.0.cache.purge(Span::ALL, |key| !versions.contains(&key.version));
        Ok(())
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.0.served.load_full()
    }

    /// Unlike [`catalog`](Self::catalog), it makes threads share no count.
    pub(crate) fn limits(&self) -> Limits {
        *self.0.served.load().limits()
    }

    /// What one request may spend.
    pub(crate) fn budget(&self) -> Budget {
        Budget::new(self.limits(), self.0.memory.clone())
    }

    /// What one job may spend.
    pub(crate) fn job_budget(&self) -> Budget {
        Budget::new(self.limits().for_job(), self.0.memory.clone())
    }

    pub(crate) fn memory(&self) -> &MemoryPool {
        &self.0.memory
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.0.cache
    }

    /// Drops a span of one topic, by its name, or of all topics from the cache.
    pub(crate) fn purge(&self, topic: Option<&str>, span: Span) {
        self.0.cache.purge(span, |key| topic.is_none_or(|topic| key.topic == topic));
    }

    /// Polls the watermarks from now on, so that no request has to wait for the first answer.
    pub(crate) fn start_polls(&self) {
        self.catalog().topics().for_each(|topic| _ = topic.start_polls(&self.0.cache));
    }

    /// Dropping the future cancels its statements.
    pub(crate) async fn answer(&self, request: &Request, context: &Context) -> Result<Answer> {
        let catalog = self.catalog();
        let scope = |topic| Scope::open(&self.0, &catalog, topic, context);
        let answer = async {
            match &request.kind {
                Kind::Topics => {
                    catalog.require_whole()?;
                    Ok(listings::topics(&self.0, &catalog, context).await)
                }
                Kind::Dimensions(topic) => Ok(listings::dimensions(catalog.view(topic, &context.caller)?, context)),
                Kind::Metrics(topic) => Ok(listings::metrics(catalog.view(topic, &context.caller)?, context)),
                Kind::DimensionValues(values) => scope(values.topic()).await?.values(values).await,
                Kind::Query(query) => scope(query.topic()).await?.query(query).await,
            }
        };
        let answer = if context.is_job { answer.await } else { within_timeout(catalog.limits(), answer).await };
        Ok(Answer { session_id: request.session_id.clone(), ..answer? })
    }

    /// The plan, as `/v1/explain` sends it.
    pub(crate) async fn explain(&self, request: &Request, context: &Context) -> Result<Json> {
        let catalog = self.catalog();
        let Some(topic) = request.topic() else { return Ok(explain::nothing(request)) };
        Scope::open(&self.0, &catalog, topic, context).await?.explain(request)
    }

    /// Checks and plans a request, and gives what its answer would say about itself.
    pub(crate) async fn foresee(&self, request: &Request, context: &Context) -> Result<Meta> {
        let catalog = self.catalog();
        let Some(topic) = request.topic() else { return Ok(Meta::default()) };
        Scope::open(&self.0, &catalog, topic, context).await?.foresee(request)
    }

    /// Checks and plans a request, and names the sources that it would read.
    pub(crate) async fn sources_of(&self, request: &Request, context: &Context) -> Result<Vec<String>> {
        let tables = self.foresee(request, context).await?.tables;
        let mut sources: Vec<String> = tables.into_iter().map(|used| used.source).collect();
        sources.sort_unstable();
        sources.dedup();
        Ok(sources)
    }

    async fn ask(&self, kind: Kind) -> Result<Answer> {
        self.answer(&Request { session_id: None, kind }, &Context::of_operator()).await
    }
}

pub(crate) async fn within_timeout<T>(limits: &Limits, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::new(Code::Timeout, format!("the request took more than {} (limits.timeout)", limits.timeout));
    tokio::time::timeout(limits.timeout.0, work).await.map_err(late)?
}

#[async_trait]
impl Connector for DefaultConnector {
    async fn topics(&self) -> Result<Answer> {
        self.ask(Kind::Topics).await
    }

    async fn dimensions(&self, topic: &str) -> Result<Answer> {
        self.ask(Kind::Dimensions(topic.to_owned())).await
    }

    async fn metrics(&self, topic: &str) -> Result<Answer> {
        self.ask(Kind::Metrics(topic.to_owned())).await
    }

    async fn dimension_values(&self, request: &ValuesRequest) -> Result<Answer> {
        self.ask(Kind::DimensionValues(Box::new(request.clone()))).await
    }

    async fn query(&self, request: &QueryRequest) -> Result<Answer> {
        self.ask(Kind::Query(Box::new(request.clone()))).await
    }

    async fn request(&self, json: &str) -> Result<Answer> {
        self.answer(&Request::parse(json.as_bytes(), self.catalog().syntax())?, &Context::of_operator()).await
    }
}
