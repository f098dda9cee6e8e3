//! The same cases on a real Trino and a real PrestoDB. They need no catalog.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use tokio::time::{Instant, sleep};

use super::{cells, open, statement, tls_front};
use crate::engine::{Batch, Engine, EngineKind, SourceSettings, Statement};
use crate::error::Code;

macro_rules! on_both {
    ($($case:ident),* $(,)?) => {
        on_both!(on_trino, Trino, "METRICGATE_TEST_TRINO_PORT", 18080, "needs Trino", $($case)*);
        on_both!(on_presto, Presto, "METRICGATE_TEST_PRESTO_PORT", 18081, "needs PrestoDB", $($case)*);
    };
    ($module:ident, $engine:ident, $variable:literal, $port:literal, $reason:literal, $($case:ident)*) => {
        mod $module {$(
            #[tokio::test]
            #[ignore = $reason]
            async fn $case() {
                let port = std::env::var($variable).map_or($port, |port| port.parse().unwrap());
                let settings = super::SourceSettings { engine: super::EngineKind::$engine, ..Default::default() };
                super::$case(settings, port).await;
            }
        )*}
    };
}

on_both!(
    common_types_are_read,
    an_empty_result_names_its_columns,
    a_long_result_comes_whole_and_reports_progress,
    errors_are_never_short_answers,
    settings_become_session_properties,
    dropping_a_statement_cancels_it,
    another_driver_cancels_by_the_handle,
    pages_are_followed_through_a_tls_front,
);

/// The numbers below `thousands` × 1000, as `n`.
fn numbers(thousands: u32) -> String {
    format!(
        "(SELECT a * 1000 + b AS n FROM UNNEST(sequence(0, {thousands} - 1)) x(a) \
         CROSS JOIN UNNEST(sequence(0, 999)) y(b))"
    )
}

fn endless() -> Statement {
    statement(&format!("SELECT sum(p.n * rand() + q.n) FROM {} p CROSS JOIN {} q", numbers(10_000), numbers(10)))
}

/// Waits until the engine's own list shows the statement with this tag in this state.
async fn await_state(engine: &dyn Engine, tag: &str, state: &str, within: Duration) {
    let sql = format!("SELECT state FROM system.runtime.queries WHERE query LIKE '%-- {tag}'");
    let deadline = Instant::now() + within;
    while cells(engine, &sql).await.unwrap() != [format!("Text({state:?})")] {
        assert!(Instant::now() < deadline, "the statement did not become {state}");
        sleep(Duration::from_millis(50)).await;
    }
}

async fn common_types_are_read(settings: SourceSettings, port: u16) {
    let mut cases = vec![
        ("NULL", "Null"),
        ("true", "Boolean(true)"),
        ("TINYINT '-7'", "Integer(-7)"),
        ("BIGINT '9223372036854775807'", "Integer(9223372036854775807)"),
        ("REAL '0.5'", "Float(0.5)"),
        ("0.1e0 + 0.2e0", "Float(0.30000000000000004)"),
        ("nan()", "Null"),
        ("-infinity()", "Null"),
        ("DECIMAL '-12345678901234567890.10'", r#"Decimal("-12345678901234567890.10")"#),
        ("CAST(0 AS decimal(38, 9))", r#"Decimal("0.000000000")"#),
        ("DECIMAL '0.00000001'", r#"Decimal("0.00000001")"#),
        ("'運\n\"\\🚀 '", r#"Text("運\n\"\\🚀 ")"#),
        ("CAST('ab' AS char(4))", r#"Text("ab")"#),
        ("to_utf8('é')", r#"Text("é")"#),
        ("JSON '{\"a\":1}'", r#"Text("{\"a\":1}")"#),
        ("CAST('10.0.0.1' AS ipaddress)", r#"Text("10.0.0.1")"#),
        ("INTERVAL '2' DAY", r#"Text("2 00:00:00.000")"#),
        ("DATE '2020-03-16'", r#"Text("2020-03-16")"#),
        ("TIME '08:00:00.123'", r#"Text("08:00:00.123")"#),
        ("TIMESTAMP '2020-03-08 02:30:00.120'", r#"Text("2020-03-08 02:30:00.120")"#),
        ("TIMESTAMP '2020-03-16 08:00:00.120 UTC'", r#"Text("2020-03-16 08:00:00.120Z")"#),
        ("TIMESTAMP '2020-03-16 08:00:00.120 -03:30'", r#"Text("2020-03-16 08:00:00.120-03:30")"#),
        ("TIMESTAMP '2020-03-16 08:00:00.120 Asia/Kolkata'", r#"Text("2020-03-16 08:00:00.120+05:30")"#),
        ("to_unixtime(TIMESTAMP '1970-01-01 00:00:01')", "Float(1.0)"),
        ("ARRAY[1.5e0, NULL, nan()]", "Floats([1.5, NaN, NaN])"),
        ("ARRAY[1, 2]", "Floats([1.0, 2.0])"),
        ("ARRAY[1.25]", "Floats([1.25])"),
        ("ARRAY['a', NULL]", r#"Text("[\"a\",null]")"#),
        ("MAP(ARRAY['k'], ARRAY[ARRAY[1]])", r#"Text("{\"k\":[1]}")"#),
        ("CAST(ROW(1, 'x') AS row(a integer, b varchar))", r#"Text("[1,\"x\"]")"#),
    ];
    if settings.engine == EngineKind::Trino {
        cases.push(("TIMESTAMP '2020-03-16 23:59:59.999999999999'", r#"Text("2020-03-16 23:59:59.999999999999")"#));
    }
    let (columns, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(cells(&*open(&settings, port), &format!("SELECT {}", columns.join(", "))).await.unwrap(), expected);
}

async fn an_empty_result_names_its_columns(settings: SourceSettings, port: u16) {
    let batches = open(&settings, port).run(statement("SELECT 1 AS a, 'x' AS b WHERE false"));
    let batches: Vec<Batch> = batches.try_collect().await.unwrap();
    assert_eq!((batches.len(), batches[0].len(), batches[0].names.join(" ")), (1, 0, "a b".into()));
}

async fn a_long_result_comes_whole_and_reports_progress(settings: SourceSettings, port: u16) {
    let statement = statement(&format!("SELECT n FROM {} CROSS JOIN system.runtime.nodes", numbers(500)));
    let batches: Vec<Batch> = open(&settings, port).run(statement.clone()).try_collect().await.unwrap();
    let mut numbers: Vec<_> = batches.iter().flat_map(|batch| batch.columns[0].iter()).map(|n| n.as_i64()).collect();
    numbers.sort_unstable();
    assert!(batches.len() > 1 && numbers.into_iter().eq((0..500_000).map(Some)));
    let progress = statement.reporter.latest();
    assert_eq!(progress.fraction, Some(1.0));
    assert!(progress.query_id.is_some() && progress.rows_read > Some(0) && progress.bytes_read.is_some());
    assert!(progress.stages.len() > 1 && progress.stages.last().unwrap().name == "Stage-0", "{progress:?}");
}

async fn errors_are_never_short_answers(settings: SourceSettings, port: u16) {
    let engine = open(&settings, port);
    // Far more than the server buffers, so that it cannot reach the bad row before the first rows are read.
    let sql = format!("SELECT 1 / (n - 999999), lpad(CAST(n AS varchar), 100, 'x') FROM {}", numbers(1000));
    let results: Vec<_> = engine.run(statement(&sql)).map_ok(|batch| batch.len()).collect().await;
    assert!(*results[0].as_ref().unwrap() > 0);
    assert!(results.last().unwrap().as_ref().unwrap_err().to_string().contains("DIVISION_BY_ZERO"));

    for (sql, cause) in [("SELECT nope", "line 1:8"), ("SELECT approx_set(1) AS sketch", r#"column "sketch""#)] {
        let error = cells(&*engine, sql).await.unwrap_err();
        assert!(error.code() == Code::EngineError && error.to_string().contains(cause), "{error}");
    }
}

async fn settings_become_session_properties(mut settings: SourceSettings, port: u16) {
    settings.settings.insert("query_max_run_time".into(), "77 m".into());
    let shown = cells(&*open(&settings, port), "SHOW SESSION").await.unwrap();
    assert!(shown.windows(2).any(|pair| pair == [r#"Text("query_max_run_time")"#, r#"Text("77 m")"#]));
    settings.settings.insert("no_such_property".into(), "1".into());
    let error = cells(&*open(&settings, port), "SELECT 1").await.unwrap_err();
    assert!(error.to_string().contains("no_such_property"), "{error}");
}

async fn dropping_a_statement_cancels_it(settings: SourceSettings, port: u16) {
    let (engine, statement) = (open(&settings, port), endless());
    let mut batches = engine.run(statement.clone());
    tokio::select! {
        batch = batches.next() => panic!("{batch:?}"),
        () = await_state(&*engine, &statement.tag, "RUNNING", Duration::from_secs(60)) => {}
    }
    drop(batches);
    await_state(&*engine, &statement.tag, "FAILED", Duration::from_secs(2)).await;
}

async fn another_driver_cancels_by_the_handle(settings: SourceSettings, port: u16) {
    let (other, statement) = (open(&settings, port), endless());
    let running = tokio::spawn(open(&settings, port).run(statement.clone()).try_collect::<Vec<_>>());
    await_state(&*other, &statement.tag, "RUNNING", Duration::from_secs(60)).await;
    let handle = statement.reporter.latest().handle.unwrap();
    other.cancel(&handle).await.unwrap();
    let error = running.await.unwrap().unwrap_err();
    assert!(error.to_string().contains("USER_CANCELED"), "{error}");
    other.cancel(&handle).await.unwrap();
    let unknown = handle.replace(&statement.reporter.latest().query_id.unwrap(), "20200101_000000_00000_aaaaa");
    other.cancel(&unknown).await.unwrap();
}

async fn pages_are_followed_through_a_tls_front(mut settings: SourceSettings, port: u16) {
    let (port, folder) = tls_front(port).await;
    settings.ca = Some(folder.path().join("ca.pem"));
    let engine = super::super::open(&settings, &format!("https://127.0.0.1:{port}")).unwrap();
    assert_eq!(cells(&*engine, "SELECT 1").await.unwrap(), ["Integer(1)"]);
}
