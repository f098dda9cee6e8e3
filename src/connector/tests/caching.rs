//! While the clock moves, late rows arrive and views reload, the cache changes no answer beyond its stated freshness.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::request;
use super::world::{DAY, Event, World, span_of};
use crate::connector::{DefaultConnector, Outcome};
use crate::time::Span;

const RECENT: i64 = 600;
const REFRESH: i64 = 5;
const LIFE: i64 = 3_600;

/// A row that a cached answer may lack until it is `due`.
struct Late {
    at: i64,
    due: i64,
}

/// An answer as the server keeps it, to send again to an identical request.
struct Kept {
    answer: Json,
    expires: i64,
    epoch: u64,
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cached_answer_equals_the_uncached_one() {
    let (mut outcomes, mut resent) = (HashMap::<Outcome, usize>::new(), 0);
    for seed in super::seeds(8) {
        let rng = &mut Rng::with_seed(seed);
        let mut world = World::random(rng);
        let settings = [&format!("{{ recent: {RECENT}s, refresh: {REFRESH}s, life: {LIFE}s }}"), "{ enabled: false }"];
        let configs = |world: &World, amount: &str| settings.map(|it| world.config(it, amount, |_| 0..i64::MAX));
        let [cached, uncached] = configs(&world, "amount").map(|config| DefaultConnector::new(config).unwrap());
        let mut queries = [(); 3].map(|()| request::query(rng, &world));
        let (mut late, mut kept) = (Vec::<Late>::new(), HashMap::<String, Kept>::new());
        for step in 0..150 {
            match rng.u8(..30) {
                0..6 => world.now += rng.choice([1, 1, REFRESH, REFRESH, 60, 300, RECENT, LIFE]).unwrap(),
                6..9 => {
                    let at = if rng.u8(..3) == 0 { world.instant(rng) } else { world.now - rng.i64(0..=RECENT) };
                    late.push(Late { at, due: world.now + if at >= world.now - RECENT { REFRESH } else { LIFE } });
                    world.add(vec![Event::random(rng, at)]);
                }
                9 => late.pop().into_iter().for_each(|row| cached.purge(Some("sales"), Span::new(row.at, row.at + 1))),
                10 if rng.bool() => {
                    let [on, off] = configs(&world, &format!("(amount + {step})"));
                    cached.reload(on).and(uncached.reload(off)).unwrap();
                    late.clear();
                }
                _ => {
                    let query = &mut queries[rng.usize(..3)];
                    vary(query, rng, &world);
                    let (answer, context) = world.ask(&cached, query).await;
                    let Ok(fresh) = world.ask(&uncached, query).await.0 else { continue };
                    let (answer, epoch) = (answer.unwrap(), cached.cache().epoch());
                    let case = format!("seed {seed}, step {step}, now {}: {query}", world.now);

                    late.retain(|row| row.due > world.now);
                    let is_read = |row: &Late| {
                        fresh["meta"]["tables"].as_array().unwrap().iter().any(|it| span_of(it).contains(&row.at))
                    };
                    if !late.iter().any(is_read) {
                        assert_eq!(answer.to_string(), fresh.to_string(), "{case}");
                        *outcomes.entry(context.usage().outcome()).or_default() += 1;
                        let sent =
                            kept.get(&query.to_string()).filter(|it| world.now < it.expires && it.epoch == epoch);
                        // Once a table's `period` has passed some time, only the kept answer has it.
                        if let Some(sent) = sent.filter(|_| fresh["meta"]["warnings"] == json!([])) {
                            assert_eq!(
                                (&sent.answer["rows"], &sent.answer["totals"]),
                                (&fresh["rows"], &fresh["totals"]),
                                "{case}"
                            );
                            resent += 1;
                        }
                    }
                    let expires = context.usage().expires.unwrap_or(world.now);
                    kept.insert(query.to_string(), Kept { answer, expires, epoch });
                }
            }
        }
    }
    assert!(
        outcomes.len() == 3 && outcomes.values().chain([&resent]).all(|count| *count > 20),
        "{outcomes:?}, {resent}"
    );
}

/// As dashboards do: the same again, a window that slides, another range, or something else over the same time.
fn vary(query: &mut Json, rng: &mut Rng, world: &World) {
    let other = request::query(rng, world);
    match rng.u8(..10) {
        0..3 => {
            let start = rng.choice(["now-1h", "now-24h", "now-2d/d"]);
            query["interval"] = json!({ "start": start, "end": "now", "snap": rng.bool() });
        }
        3..5 => {
            let until = query["interval"]["until"].as_i64().unwrap_or(world.now) + rng.i64(-DAY / 4..DAY / 4);
            query["interval"] = json!({ "start": world.floor("1h", until) - rng.choice([DAY, DAY + 7, 2 * DAY]).unwrap(), "until": until });
        }
        5 => ["having", "orders", "limit", "metrics", "totals"]
            .into_iter()
            .for_each(|key| query[key] = other[key].clone()),
        6 if rng.bool() => *query = other,
        _ => {}
    }
}
