//! Whichever tables serve a query, its answer is brute force over the raw rows, but for the time that it warns of.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::oracle::{Oracle, names};
use super::request;
use super::world::{GRANULARITIES, Table, World, span_of};
use crate::connector::DefaultConnector;
use crate::error::Code;

/// Their warnings are about several spans at once, which the oracle does not tell apart.
const ANALYSIS: [&str; 5] = ["top", "window", "fill", "compare", "totals"];

#[tokio::test(flavor = "multi_thread")]
async fn each_answer_is_brute_force_or_names_the_missing_time() {
    let (mut stitched, mut warned, mut analysed) = (0, 0, 0);
    for seed in super::seeds(60) {
        let rng = &mut Rng::with_seed(seed);
        let world = World::random(rng);
        let config = world.config("{ enabled: false }", "amount", |table| world.held(table));
        let connector = DefaultConnector::new(config).unwrap();
        for _ in 0..20 {
            let mut query = request::query(rng, &world);
            let mut answer = world.ask(&connector, &query).await.0;
            if answer.as_ref().is_ok_and(|answer| answer["meta"]["warnings"] != json!([])) {
                query.as_object_mut().unwrap().retain(|key, _| !ANALYSIS.contains(&key.as_str()));
                answer = world.ask(&connector, &query).await.0;
                warned += 1;
            }
            let case = format!("seed {seed}, now {}: {query}\n{:?}", world.now, world.tables);
            let fit: Vec<&Table> = world.tables.iter().filter(|table| is_fit(table, &query)).collect();
            match answer {
                Err(error) => assert!(error.code() == Code::NoTable && fit.is_empty(), "{error}\n{case}"),
                Ok(answer) if ends_in_the_running_granule(&world, &query, &answer) => {
                    let is_exact =
                        |table: &&Table| table.granularity == "1s" && world.held(table) == (0..world.now + 1);
                    assert!(!fit.iter().any(is_exact), "{case}");
                }
                Ok(answer) => {
                    let case = format!("{case}\n{}", answer["meta"]);
                    check_values(&world, &query, &answer, &case);
                    check_nothing_servable_is_missing(&world, &fit, &answer, &case);
                    stitched += usize::from(answer["meta"]["tables"].as_array().unwrap().len() > 1);
                    analysed += usize::from(ANALYSIS.iter().any(|key| !query[key].is_null()));
                }
            }
        }
    }
    assert!(stitched.min(warned).min(analysed) > 100, "too few cases: {stitched}, {warned}, {analysed}");
}

fn is_fit(table: &Table, query: &Json) -> bool {
    let place = |granularity| GRANULARITIES.iter().position(|known| *known == granularity);
    let nests = |bucket| place(table.granularity) <= place(bucket) && (table.granularity, bucket) != ("1w", "1M");
    let used = json!([query["where"], query["groups"]]).to_string();
    let has = |dimension| table.dimensions.contains(&dimension) || !used.contains(dimension);
    query["granularity"].as_str().is_none_or(nests) && has("city") && has("shop")
}

/// Such an end is taken to mean now, with no warning, where no table can stop at it.
fn ends_in_the_running_granule(world: &World, query: &Json, answer: &Json) -> bool {
    let mut tables = answer["meta"]["tables"].as_array().unwrap().iter();
    query["interval"]["until"].as_i64() <= Some(world.now) && tables.any(|used| span_of(used).end > world.now)
}

fn warned<'a>(answer: &'a Json, metric: &'a str) -> impl Iterator<Item = (&'a Json, Range<i64>)> {
    let warnings = answer["meta"]["warnings"].as_array().unwrap().iter();
    warnings.filter(move |it| names(&it["metrics"]).contains(&metric)).map(|it| (&it["code"], span_of(it)))
}

fn check_values(world: &World, query: &Json, answer: &Json, case: &str) {
    // A warning is about time of the interval that is left out, or time outside it that is counted.
    let counts = |metric: &str, at, is_inside| is_inside != warned(answer, metric).any(|(_, span)| span.contains(&at));
    let oracle = Oracle { world, query, counts: &counts };
    let rows: Vec<_> = answer["rows"].as_array().unwrap().iter().map(floats).collect();
    assert_eq!(
        json!(rows).to_string(),
        json!(oracle.rows()).to_string().replace("-0.0,", "0.0,").replace("-0.0]", "0.0]"),
        "{case}"
    );
    if query["totals"] == true {
        assert_eq!(floats(&answer["totals"]), oracle.totals(), "{case}");
    }
}

fn floats(row: &Json) -> Vec<Json> {
    row.as_object().unwrap().values().map(|it| it.as_f64().map_or(it.clone(), |number| json!(number + 0.0))).collect()
}

fn check_nothing_servable_is_missing(world: &World, fit: &[&Table], answer: &Json, case: &str) {
    let warnings = ["orders", "revenue", "largest", "mean"].into_iter().flat_map(|metric| warned(answer, metric));
    for (_, missing) in warnings.filter(|(code, _)| *code == "partial_coverage") {
        for table in fit {
            let held = world.held(table);
            let first = world.next(table.granularity, missing.start.max(held.start) - 1);
            assert!(
                world.next(table.granularity, first) > missing.end.min(held.end),
                "{table:?} holds {first}\n{case}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unfinished_day_never_meets_a_whole_one_without_a_warning() {
    let mut world = World::random(&mut Rng::with_seed(0));
    (world.now, world.tables) = (world.floor("1d", world.now) + 7_000, vec![Table::live("1d")]);
    let connector = DefaultConnector::new(world.config("{}", "amount", |table| world.held(table))).unwrap();
    let today = json!({ "start": "now/d", "end": "now/d" });
    let query = json!({ "type": "query", "topic": "sales", "metric": "orders", "interval": today, "compare": "1d" });
    let answer = world.ask(&connector, &query).await.0.unwrap();
    assert_eq!(answer["meta"]["warnings"][0]["code"], "inexact_interval");
}
