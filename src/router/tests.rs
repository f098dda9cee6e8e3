use std::sync::Arc;

use super::*;
use crate::time::Zone;
use crate::view::tests::{at, checked};

/// Each table is `name: granularity, other keys`, and has the metrics `sum` and `mean`.
fn view(tables: &[String]) -> Arc<View> {
    let shared = "source: main, from: t, time: { column: at, type: instant }, metrics: { sum: s, mean: m }";
    let table = |text: &String| text.replacen(": ", &format!(": {{ {shared}, granularity: "), 1) + " }";
    let tables = tables.iter().map(table).collect::<Vec<_>>().join(", ");
    let metrics = "{ sum: { merge: sum }, mean: {}, ratio: { formula: sum / mean } }";
    checked(&format!("{{ topic: t, metrics: {metrics}, tables: {{ {tables} }} }}")).unwrap()
}

fn with_router<T>(view: &View, now: i64, step: Option<&str>, ask: impl FnOnce(Router<'_>) -> T) -> T {
    let grid = step.map(|step| view.grid(step.parse().unwrap()));
    let (holdings, ranking, buckets) = (&Holdings::default(), &DefaultRanking, grid.as_ref());
    ask(Router { view, now, holdings, ranking, unreachable: &[], dimensions: &[], buckets })
}

/// Routes at 12:20 on 10 May 2024, and tells the outcome in short.
fn route(tables: &[&str], metric: &str, step: Option<&str>, start: &str, end: &str) -> Vec<String> {
    let view = view(&tables.iter().map(ToString::to_string).collect::<Vec<_>>());
    let interval = Span::new(at(&format!("2024-{start}")), at(&format!("2024-{end}")));
    let routing = with_router(&view, at("2024-05-10 12:20"), step, |it| it.route(view.metric(metric)?, interval));
    let routing = routing.unwrap();
    let time = |instant| Zone::default().format(instant)[5..16].to_owned();
    let line = |name: &str, span: Span| format!("{name} {} {}", time(span.start), time(span.end));
    let stretches = routing.routes.iter().flat_map(|route| &route.stretches);
    let used = stretches.map(|stretch| line(&view[stretch.table].name, stretch.span));
    let inexact = [routing.skipped, routing.added].into_iter().flatten().map(|span| line("inexact", span));
    used.chain(routing.missing.iter().map(|span| line("missing", span))).chain(inexact).collect()
}

#[test]
fn whole_days_come_from_the_daily_table_and_ragged_ends_from_finer_ones() {
    let tables = ["five: 5m", "hour: 1h", "day: 1d"];
    let expected = [
        "five 05-01T09:30 05-01T10:00",
        "hour 05-01T10:00 05-02T00:00",
        "day 05-02T00:00 05-10T00:00",
        "hour 05-10T00:00 05-10T12:00",
        "five 05-10T12:00 05-10T12:25",
    ];
    assert_eq!(route(&tables, "sum", None, "05-01 09:30", "06-01"), expected);
    assert_eq!(route(&tables, "mean", None, "05-01 09:30", "06-01"), ["five 05-01T09:30 05-10T12:25"]);
    let by_day = ["day 05-01T00:00 05-10T00:00", "five 05-10T00:00 05-10T12:25"];
    assert_eq!(route(&tables, "mean", Some("1d"), "05-01", "06-01"), by_day);
}

#[test]
fn a_better_table_stops_early_where_going_on_would_leave_a_hole() {
    let tables = ["hour: 1h, priority: 1, until: 2024-05-02 07:00", "day: 1d"];
    let expected = ["hour 05-01T00:00 05-02T00:00", "day 05-02T00:00 05-04T00:00"];
    assert_eq!(route(&tables, "sum", None, "05-01", "05-04"), expected);
}

#[test]
fn an_end_inside_a_granule_is_told_unless_the_granule_is_running() {
    let inexact = ["inexact 05-01T08:30 05-01T09:00", "inexact 05-01T10:30 05-01T11:00"];
    let routed = route(&["hour: 1h"], "sum", None, "05-01 08:30", "05-01 10:30");
    assert_eq!(routed, ["hour 05-01T09:00 05-01T11:00", inexact[0], inexact[1]]);
    assert_eq!(route(&["hour: 1h"], "sum", None, "05-10", "05-10 12:10"), ["hour 05-10T00:00 05-10T13:00"]);
}

#[test]
fn the_parts_of_a_formula_are_cut_to_the_same_time() {
    let tables = ["old: 1d, until: 2024-05-04", "new: 1d, since: 2024-05-04"];
    let old = "old 05-01T00:00 05-04T00:00";
    assert_eq!(route(&tables, "ratio", None, "05-01", "05-05"), [old, old, "missing 05-04T00:00 05-05T00:00"]);
}

#[test]
fn latest_is_the_newest_whole_bucket_that_is_held() {
    let view = view(&["five: 5m, delay: 30m".to_owned()]);
    let latest = |step| {
        with_router(&view, at("2024-05-10 12:22"), step, |it| {
            it.latest(&[view.metric("ratio")?], &mut Evidence::default())
        })
    };
    assert_eq!(latest(None).unwrap(), at("2024-05-10 11:50"));
    assert_eq!(latest(Some("1h")).unwrap(), at("2024-05-10 11:00"));
}

/// The best score of any way to tile the hours, found by trying every stretch.
fn best_tiling(holders: &[(i64, Span)], span: Span) -> Vec<i64> {
    let mut best = vec![vec![0; holders.len() + 1]];
    for end in span.start + 1..=span.end {
        let mut score = best.last().unwrap().clone();
        for (rank, &(step, held)) in holders.iter().enumerate() {
            let start = end - step;
            if end % step == 0 && start >= span.start.max(held.start) && end <= held.end {
                let mut way = best[(start - span.start) as usize].clone();
                way[0] += step;
                way[rank + 1] += step;
                score = score.max(way);
            }
        }
        best.push(score);
    }
    best.pop().unwrap()
}

#[test]
fn routes_match_an_exhaustive_search() {
    const HOUR: i64 = 3600;
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..400 {
        let holders: Vec<(i64, Span)> = (0..random.usize(1..5))
            .map(|_| {
                let (step, start) = (random.choice([1, 2, 6, 24]).unwrap(), random.i64(0..200));
                (step, Span::new(start, start + random.i64(1..200)))
            })
            .collect();
        let table = |(rank, (step, held)): (usize, &(i64, Span))| {
            format!("t{rank}: {step}h, priority: -{rank}, since: {}, until: {}", held.start * HOUR, held.end * HOUR)
        };
        let view = view(&holders.iter().enumerate().map(table).collect::<Vec<_>>());
        let days = Span::new(random.i64(0..5) * 24, random.i64(6..18) * 24);
        let interval = Span::new(days.start * HOUR, days.end * HOUR);
        let routing = with_router(&view, 1 << 30, None, |it| it.route(view.metric("sum")?, interval)).unwrap();
        let mut score = vec![0; holders.len() + 1];
        for stretch in &routing.routes[0].stretches {
            score[0] += stretch.span.seconds() / HOUR;
            score[1 + view.table_ids().position(|id| id == stretch.table).unwrap()] += stretch.span.seconds() / HOUR;
        }
        assert_eq!(score, best_tiling(&holders, days), "{holders:?} over {days:?}");
        assert_eq!(routing.missing.seconds() + score[0] * HOUR, interval.seconds());
    }
}
