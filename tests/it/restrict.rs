//! A restricted caller's answers depend on no one else's rows, on any route, however warm the cache is.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::{Project, Reply, Server, eventually, march};

const CITIES: [&str; 4] = ["Oslo", "Lima", "Pune", "北京"];
const KEYS: &str = "auth:
  keys:
    - { name: acme, key: acme, attributes: { customer: [acme] } }
    - { name: bolt, key: bolt, attributes: { customer: [bolt] } }
    - { name: ops, key: ops, allow: [unrestricted] }
    - { name: guest, key: guest }";
/// `totals` would be the cheapest table, but cannot tell customers apart.
const VIEW: &str = "topic: sales
restrict: { customer: customer }
dimensions: { customer: { values: [acme, bolt] }, city: {} }
metrics:
  orders: { type: integer, merge: sum }
  revenue: { type: integer, merge: sum }
  cities: { type: integer }
  per_order: { formula: revenue / orders }
tables:
  raw:
    source: main
    from: sales
    time: { column: at, type: instant }
    granularity: 1s
    sparse: true
    since: 2024-01-01
    until: 2024-04-01
    dimensions: [customer, city]
    metrics: { orders: count(*), revenue: sum(amount), cities: count(DISTINCT city) }
  totals:
    source: main
    from: (SELECT date(at) AS day, city, count(*) AS n, sum(amount) AS amount FROM sales GROUP BY 1, 2)
    time: { column: day, type: date }
    granularity: 1d
    since: 2024-01-01
    until: 2024-04-01
    dimensions: [city]
    metrics: { orders: sum(n), revenue: sum(amount) }
";

/// Acme's rows are the same in every project.
fn project(bolts_seed: u64) -> Project {
    let project = Project::new();
    let mut rows = Vec::new();
    for (customer, seed) in [("acme", 0), ("bolt", bolts_seed)] {
        let rng = &mut Rng::with_seed(seed);
        let own_city = format!("Only {seed}");
        rows.extend((0..60).map(|_| {
            let (day, hour, city) =
                (rng.u8(1..=20), rng.u8(..24), CITIES.get(rng.usize(..5)).copied().unwrap_or(&own_city));
            format!("('2024-03-{day:02} {hour:02}:00:00', '{customer}', '{city}', {})", rng.u8(..))
        }));
    }
    project
        .sql(&format!("CREATE TABLE sales (at, customer, city, amount); INSERT INTO sales VALUES {}", rows.join(", ")));
    project.write("views/sales.yaml", VIEW).config(KEYS);
    project
}

fn request(rng: &mut Rng) -> Value {
    let bolt = json!({ "operator": "eq", "name": "customer", "value": "bolt" });
    let oslo = json!({ "operator": "eq", "name": "city", "value": "Oslo" });
    let filters = [
        json!(null),
        bolt.clone(),
        json!({ "operator": "or", "filters": [bolt, oslo] }),
        json!({ "operator": "not", "filter": oslo }),
    ];
    let (filter, dimension) = (&filters[rng.usize(..4)], rng.choice(["city", "city", "customer"]));
    if rng.u8(..4) == 0 {
        return json!({ "type": "getDimensionValues", "topic": "sales", "dimension": dimension, "where": filter });
    }
    let metric = rng.choice(["orders", "revenue", "cities", "per_order"]);
    let mut query = march(json!({
        "interval": { "start": format!("2024-03-{}", rng.u8(1..10)), "end": format!("2024-03-{}", rng.u8(10..20)) },
        "metrics": [metric], "where": filter, "granularity": rng.choice([None, Some("1d")]), "totals": rng.bool(),
        "compare": rng.choice([None, Some("1w")]), "orders": [{ "name": metric, "sort": "desc" }], "limit": rng.usize(1..30),
    }));
    if rng.bool() {
        query["groups"] = json!([dimension]);
        query["top"] = json!(rng.bool().then(|| json!({ "n": 1, "by": metric, "other": true })));
    }
    query
}

fn prometheus_path(rng: &mut Rng) -> String {
    let selector = rng
        .choice(["revenue", "orders{customer=\"bolt\"}", "cities{customer=~\".*\"}", "revenue{city!=\"Oslo\"}"])
        .unwrap();
    let selector: String = url::form_urlencoded::byte_serialize(selector.as_bytes()).collect();
    let paths = [
        "query_range?step=1d&query=",
        "series?match[]=",
        "label/city/values?match[]=",
        "label/customer/values?match[]=",
    ];
    format!(
        "/prometheus/sales/api/v1/{}{selector}&start=2024-03-02T00:00:00Z&end=2024-03-20T00:00:00Z",
        paths[rng.usize(..4)]
    )
}

/// What one caller gets for a request on every route. With `as_job`, on those of jobs too.
fn answers(server: &Server, key: &str, request: &Value, prometheus: &str, as_job: bool) -> Vec<(u16, String)> {
    let bearer = format!("Bearer {key}");
    let send =
        |method, path: &str, body: &Value| server.send(method, path, &[("Authorization", &bearer)], &body.to_string());
    let mut replies: Vec<Reply> =
        ["/v1/query", "/v1/query?format=csv", "/v1/explain"].map(|path| send("POST", path, request)).into();
    replies.push(send("GET", prometheus, &json!({})));
    if as_job && request["type"] == "query" {
        let mutation = json!({ "query": "mutation ($r: JSON!) { submitQuery(request: $r) { jobId } }", "variables": { "r": request } });
        let ids = [
            send("POST", "/v1/jobs", request).json()["jobId"].take(),
            send("POST", "/graphql", &mutation).json()["data"]["submitQuery"]["jobId"].take(),
        ];
        for path in ids.map(|id| format!("/v1/jobs/{}/result", id.as_str().unwrap())) {
            replies.push(eventually("the job ends", || {
                Some(send("GET", &path, &json!({}))).filter(|reply| reply.status == 200)
            }));
        }
    }
    replies.iter().map(|reply| (reply.status, reply.text())).collect()
}

#[test]
fn changing_anothers_rows_changes_none_of_a_callers_answers() {
    let projects = [1, 2].map(project);
    let (servers, rng, mut differed) = (projects.each_ref().map(Project::serve), &mut Rng::with_seed(7), 0);
    for round in 0..60 {
        let (request, prometheus) = (request(rng), prometheus_path(rng));
        let ask = |key| {
            servers
                .each_ref()
                .map(|server| answers(server, key, &request, &prometheus, key == "acme" && round % 6 == 0))
        };
        let ([all, other_all], _, [own, other_own]) = (ask("ops"), ask("bolt"), ask("acme"));
        assert!(own.iter().all(|(status, _)| *status == 200), "{request} {prometheus}: {own:?}");
        assert_eq!(own, other_own, "{request} {prometheus}");
        assert!(request["type"] == "query" || !own[0].1.contains("bolt"), "{request}: {own:?}");
        assert!(ask("guest")[0].iter().all(|(status, _)| *status == 403), "{request} {prometheus}");
        differed += usize::from(all != other_all);
    }
    assert!(differed > 40, "the two projects must differ for a caller who sees all");
}
