//! A program's own connector sees every request of a server, with its caller.

use std::sync::{Arc, Mutex};

use metricgate::{Answer, Config, Connector, Context, DefaultConnector, Request, Result, Server, async_trait};
use serde_json::{Value, json};

use crate::harness::{Project, SALES_VIEW, march};

struct Audit {
    inner: DefaultConnector,
    seen: Arc<Mutex<Vec<(String, Value)>>>,
}

#[async_trait]
impl Connector for Audit {
    async fn answer(&self, request: &Request, context: &Context) -> Result<Answer> {
        let json = serde_json::from_str(&request.to_json()).unwrap();
        self.seen.lock().unwrap().push((context.caller().to_owned(), json));
        self.inner.answer(request, context).await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_front_end_goes_through_it_and_restrict_still_holds() {
    let project = Project::sales();
    project.write("views/sales.yaml", format!("{SALES_VIEW}restrict: {{ customer: customer }}"));
    project.config("auth: { keys: [{ name: acme, key: acme, attributes: { customer: [acme] } }] }");
    let connector = DefaultConnector::new(Config::load(project.path("metricgate.yaml")).unwrap()).unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let audit = Audit { inner: connector.clone(), seen: seen.clone() };
    let server = Server::bind_with(connector, audit, Some("127.0.0.1:0")).await.unwrap();
    let url = server.url();
    tokio::spawn(server.run(std::future::pending()));

    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let post = async |path: &str, body: String| {
        client.post(format!("{url}{path}")).bearer_auth("acme").body(body).send().await.unwrap().text().await.unwrap()
    };
    let query = march(json!({})).to_string();
    for _ in 0..2 {
        assert!(post("/v1/query", query.clone()).await.contains(r#"{"revenue":35}"#));
    }
    post("/analysisql", query.clone()).await;
    post("/prometheus/sales/api/v1/query", "time=2024-03-02T00:00:00Z&query=sum(revenue)".to_owned()).await;
    post("/v1/jobs", query).await;
    for _ in 0..600 {
        if seen.lock().unwrap().len() < 5 {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    }

    let seen = seen.lock().unwrap();
    assert_eq!(seen.len(), 5, "{seen:?}");
    assert!(
        seen.iter().all(|(caller, request)| caller == "acme" && request["metrics"] == json!(["revenue"])),
        "{seen:?}"
    );
    assert_eq!(seen[0].1["interval"], json!({ "start": "2024-03-01", "end": "2024-03-31", "snap": false }));
}
