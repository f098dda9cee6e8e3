//! The topic's metrics: as its view defines them, and by brute force.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::world::{Event, Family};

pub const MERGING: [&str; 8] = ["orders", "revenue", "largest", "mean", "tax", "refunds", "kept", "net"];
pub const NOT_MERGING: [&str; 2] = ["prices", "per_price"];

pub fn definitions() -> Json {
    json!({
        "orders": { "type": "integer", "merge": "sum" },
        "revenue": { "type": "integer", "merge": "sum" },
        "largest": { "type": "integer", "merge": "max" },
        "prices": { "type": "integer" },
        "tax": { "type": "decimal", "merge": "sum" },
        "refunds": { "type": "integer", "merge": "sum" },
        "repaid": { "type": "decimal", "merge": "sum" },
        "mean": { "formula": "revenue / orders" },
        "per_price": { "formula": "orders / prices" },
        "kept": { "formula": "orders - refunds" },
        "net": { "type": "decimal", "formula": "tax - repaid" },
    })
}

/// `amount` is the SQL for an event's amount.
pub fn aggregates(family: Family, amount: &str) -> Json {
    match family {
        Family::Sales => json!({
            "orders": "count(*)", "revenue": format!("sum({amount})"), "largest": format!("max({amount})"),
            "prices": "count(DISTINCT amount)", "tax": "sum(money)",
        }),
        Family::Refunds => json!({ "refunds": "count(*)", "repaid": "sum(money)" }),
    }
}

pub fn families(metric: &str) -> &'static [Family] {
    match metric {
        "refunds" | "repaid" => &[Family::Refunds],
        "kept" | "net" => &[Family::Sales, Family::Refunds],
        _ => &[Family::Sales],
    }
}

/// `is_held` says that the tables hold the time of the events, so that having none means that nothing happened.
pub fn value(metric: &str, events: &[&Event], is_held: bool) -> Option<f64> {
    let part = |name| {
        let own: Vec<&Event> = events.iter().filter(|it| families(name).contains(&it.family)).copied().collect();
        if own.is_empty() { (is_held || !events.is_empty()).then_some(0) } else { stored(name, &own) }
    };
    let ratio = |a, b| Some(part(a)? as f64 / part(b)? as f64).filter(|ratio| ratio.is_finite());
    match metric {
        "mean" => ratio("revenue", "orders"),
        "per_price" => ratio("orders", "prices"),
        "kept" => Some((part("orders")? - part("refunds")?) as f64),
        "net" => Some((part("tax")? - part("repaid")?) as f64 / 100.0),
        _ if events.is_empty() => None,
        "tax" => Some(stored(metric, events)? as f64 / 100.0),
        _ => Some(stored(metric, events)? as f64),
    }
}

/// What a null counts as in `_change`.
pub fn value_of_nothing(metric: &str) -> Option<f64> {
    (!["largest", "mean", "per_price"].contains(&metric)).then_some(0.0)
}

/// Money is in cents.
fn stored(metric: &str, events: &[&Event]) -> Option<i64> {
    let amounts = events.iter().filter_map(|event| event.amount);
    match metric {
        "orders" | "refunds" => Some(events.len() as i64),
        "revenue" => amounts.reduce(|a, b| a + b),
        "largest" => amounts.max(),
        "prices" => Some(amounts.collect::<BTreeSet<_>>().len() as i64),
        _ => Some(events.iter().map(|event| event.cents).sum()),
    }
}
