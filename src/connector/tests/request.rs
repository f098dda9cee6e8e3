//! Random queries.

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::world::{DAY, World};

pub const MERGING: [&str; 4] = ["orders", "revenue", "largest", "mean"];
const WHOLE: [&str; 2] = ["prices", "per_price"];

pub fn query(rng: &mut Rng, world: &World) -> Json {
    let [a, b] = [(); 2].map(|()| world.instant(rng));
    let until =
        if rng.u8(..4) == 0 { world.now + rng.choice([1, 1, DAY]).unwrap() } else { a.max(b) + i64::from(a == b) };
    let granularity = rng
        .choice([None, None, Some("5m"), Some("15m"), Some("1h"), Some("1d"), Some("1d"), Some("1w"), Some("1M")])
        .unwrap();
    let longest = if matches!(granularity, Some("5m" | "15m" | "1h")) { 2 * DAY } else { 100 * DAY };
    let mut metrics = [&MERGING[..], &WHOLE].concat();
    rng.shuffle(&mut metrics);
    metrics.truncate(rng.usize(1..=3));
    let groups: Vec<_> = ["city", "shop"].into_iter().filter(|_| rng.u8(..3) == 0).collect();
    let mut query = json!({
        "type": "query", "topic": "sales", "metrics": metrics, "groups": groups, "granularity": granularity,
        "interval": { "start": a.min(b).max(until - longest), "until": until },
        "where": (rng.u8(..3) == 0).then(|| filter(rng, 2)),
    });
    let mut perhaps = |key: &str, is_possible: bool, choices: &[Json]| {
        if is_possible && rng.u8(..5) == 0 {
            query[key] = rng.choice(choices).unwrap().clone();
        }
    };
    let (first, merges) = (metrics[0], metrics.iter().all(|metric| MERGING.contains(metric)));
    let tops = [json!({ "n": 1, "by": first, "other": true }), json!({ "n": 2, "by": "orders" })];
    perhaps("top", !groups.is_empty(), &tops);
    perhaps("window", granularity.is_some() && merges, &[json!({ "rolling": 3 }), json!("cumulative")]);
    perhaps("fill", granularity.is_some() && until <= world.now, &[json!("null"), json!("zero"), json!("previous")]);
    perhaps("compare", matches!(granularity, None | Some("1d")) && until <= world.now, &[json!("1w")]);
    perhaps("totals", true, &[json!(true)]);
    perhaps("having", true, &[json!({ "operator": "gt", "name": first, "value": 1 })]);
    perhaps("orders", true, &["asc", "desc"].map(|sort| json!([{ "name": first, "sort": sort }])));
    perhaps("limit", true, &[json!(1), json!(4)]);
    perhaps("offset", true, &[json!(1)]);
    query
}

fn filter(rng: &mut Rng, depth: u8) -> Json {
    let (name, values) =
        rng.choice([("city", json!(["Oslo", "oslo", "北京", null])), ("shop", json!([1, 2, 3, null]))]).unwrap();
    match rng.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => json!({ "operator": rng.choice(["eq", "ne"]), "name": name, "value": values[rng.usize(..4)] }),
        1 => json!({ "operator": rng.choice(["gt", "ge", "lt", "le"]), "name": name, "value": values[rng.usize(..3)] }),
        2 => {
            let some: Json = values.as_array().unwrap().iter().filter(|_| rng.bool()).cloned().collect();
            json!({ "operator": "in", "name": name, "values": some })
        }
        3 => json!({ "operator": "not", "filter": filter(rng, depth - 1) }),
        _ => {
            let filters: Json = (0..rng.u8(..3)).map(|_| filter(rng, depth - 1)).collect();
            json!({ "operator": rng.choice(["and", "or"]), "filters": filters })
        }
    }
}
