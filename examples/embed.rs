//! Embeds the proxy in a program that has a calculator and a ranking of its own: `cargo run --example embed`

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::error::Error;

use metricgate::{
    Candidate, Config, Connector, DefaultConnector, DefaultRanking, MetricCalculator, Part, Ranking, Rows, Value,
    ViewDefinition, async_trait,
};
use serde_json::json;

const SALES: &str = "
    CREATE TABLE sales (at TEXT, city TEXT);
    INSERT INTO sales VALUES ('2024-02-29 11:00:00', 'Lima'), ('2024-03-01 09:00:00', 'Oslo'),
                             ('2024-03-01 17:30:00', 'Oslo'), ('2024-03-02 08:00:00', 'Lima');
    CREATE TABLE daily AS SELECT date(at) AS day, city, count(*) AS orders FROM sales GROUP BY day, city;";

/// Counts visits that are in memory, each with its second and its city. Yours might call an API.
struct Visits(Vec<(i64, &'static str)>);

#[async_trait]
impl MetricCalculator for Visits {
    async fn calculate(&self, part: &Part) -> metricgate::Result<Rows> {
        let mut counts = BTreeMap::new();
        for &(second, city) in &self.0 {
            if let Some(bucket) = part.bucket_of(second)
                && part.matches(|_dimension| Value::Text(city))
            {
                let groups: Vec<&str> = part.groups().map(|_dimension| city).collect();
                *counts.entry((bucket, groups)).or_insert(0) += 1;
            }
        }
        let mut rows = Rows::default();
        for ((bucket, groups), count) in counts {
            let groups = groups.into_iter().map(Value::Text);
            rows.push([Value::Integer(bucket)].into_iter().chain(groups).chain([Value::Integer(count)]));
        }
        Ok(rows)
    }
}

/// Reads a table only where no other can serve, as while it is being rebuilt.
struct Avoid(&'static str);

impl Ranking for Avoid {
    fn compare(&self, a: &Candidate<'_>, b: &Candidate<'_>) -> Ordering {
        (a.table() == self.0).cmp(&(b.table() == self.0)).then_with(|| DefaultRanking.compare(a, b))
    }
}

fn view() -> metricgate::Result<ViewDefinition> {
    let count = json!({ "type": "integer", "merge": "sum" });
    ViewDefinition::from_value(&json!({
        "topic": "shop",
        "dimensions": { "city": {} },
        "metrics": { "orders": count, "visits": count, "conversion": { "formula": "orders / visits" } },
        "tables": {
            "raw": {
                "source": "shop", "from": "sales", "time": { "column": "at", "type": "instant" },
                "granularity": "1s", "dimensions": ["city"], "metrics": { "orders": "count(*)" },
            },
            "daily": {
                "source": "shop", "from": "daily", "time": { "column": "day", "type": "date" },
                "granularity": "1d", "dimensions": ["city"], "metrics": { "orders": "sum(orders)" },
            },
            "visits": { "granularity": "1s", "dimensions": ["city"], "metrics": { "visits": { "calculator": "visits" } } },
        },
    }))
}

#[tokio::main]
async fn answer() -> Result<String, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    rusqlite::Connection::open(folder.path().join("shop.sqlite"))?.execute_batch(SALES)?;
    let visits = (0..12).map(|hour| (1_709_251_200 + hour * 3_600, if hour < 4 { "Lima" } else { "Oslo" }));

    let config = Config::from_yaml("sources: { shop: { engine: sqlite, path: shop.sqlite } }", folder.path())?;
    let connector = DefaultConnector::builder(config)
        .calculator("visits", Visits(visits.collect()))
        .ranking(Avoid("daily"))
        .build()?;
    connector.register(view()?)?;

    let request = r#"{ "type": "query", "topic": "shop", "interval": { "start": "2024-03-01", "end": "2024-03-01" },
                       "metrics": ["orders", "visits", "conversion"], "groups": ["city"] }"#;
    Ok(connector.request(request).await?.to_json())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", answer()?);
    Ok(())
}

#[test]
fn the_calculator_and_the_ranking_are_used() {
    let answer: serde_json::Value = serde_json::from_str(&answer().unwrap()).unwrap();
    let rows = json!([
        { "city": "Lima", "orders": null, "visits": 4, "conversion": 0.0 },
        { "city": "Oslo", "orders": 2, "visits": 8, "conversion": 0.25 },
    ]);
    assert_eq!(answer["rows"], rows);
    assert_eq!([0, 1].map(|index| &answer["meta"]["tables"][index]["table"]), ["raw", "visits"]);
}
