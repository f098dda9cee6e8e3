use std::time::Duration;

use crate::engine::fixtures::{self, open, statement, values, wait_for_count};
use crate::engine::{EngineKind, SourceSettings};
use crate::error::Code;
use crate::scalars::Period;

fn settings(url: &str) -> SourceSettings {
    SourceSettings { engine: EngineKind::Mysql, url: Some(url.into()), ..SourceSettings::default() }
}

#[tokio::test]
async fn a_server_that_never_greets_is_unavailable() {
    let (_listener, port) = fixtures::silent_port();
    let connect_timeout = Some(Period(Duration::from_millis(50)));
    let source = open(SourceSettings { connect_timeout, ..settings(&format!("mysql://a@127.0.0.1:{port}")) });
    let error = values(&source, "SELECT 1").await.unwrap_err();
    assert!(error.code() == Code::EngineUnavailable && error.to_string().contains("connect_timeout"), "{error}");
}

mod on_mysql {
    use std::sync::Arc;

    use futures_util::StreamExt;
    use mysql_async::prelude::Queryable;

    use super::*;
    use crate::engine::{Source, Statement};

    const PATIENCE: Duration = Duration::from_secs(20);
    const THOUSAND: &str = "WITH RECURSIVE t (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM t WHERE n < 999)";

    fn url() -> String {
        format!("mysql://root@127.0.0.1:{}", fixtures::port("METRICGATE_TEST_MYSQL_PORT", 13306))
    }

    fn server() -> Arc<Source> {
        open(settings(&url()))
    }

    fn with_variables(variables: &[(&str, &str)]) -> Arc<Source> {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        open(SourceSettings { settings: variables, ..settings(&url()) })
    }

    async fn administer(sql: &str) {
        let mut connection = mysql_async::Conn::from_url(url() + "?prefer_socket=false").await.unwrap();
        connection.query_drop(format!("CREATE DATABASE IF NOT EXISTS metricgate_driver; {sql}")).await.unwrap();
        connection.disconnect().await.unwrap();
    }

    fn running(statement: &Statement) -> String {
        format!(
            "SELECT count(*) FROM performance_schema.processlist WHERE info LIKE '% {} %' AND id <> CONNECTION_ID()",
            statement.tag
        )
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn every_type_is_read() {
        let cases = [
            ("TINYINT", "-128", "Integer(-128)"),
            ("MEDIUMINT", "-8388608", "Integer(-8388608)"),
            ("INT UNSIGNED", "4294967295", "Integer(4294967295)"),
            ("BIGINT UNSIGNED", "18446744073709551615", r#"Decimal("18446744073709551615")"#),
            ("DECIMAL(30, 3)", "-0.05", r#"Decimal("-0.050")"#),
            ("DECIMAL(30)", "99999999999999999999", r#"Decimal("99999999999999999999")"#),
            ("DECIMAL(30)", "12", "Integer(12)"),
            ("FLOAT", "1234567.5", "Float(1234567.5)"),
            ("DOUBLE", "0.1", "Float(0.1)"),
            ("BIT(10)", "513", "Integer(513)"),
            ("YEAR", "2020", "Integer(2020)"),
            ("INT", "NULL", "Null"),
            ("TEXT CHARACTER SET latin1", "'é'", r#"Text("é")"#),
            ("VARCHAR(9) CHARACTER SET gbk", "'運'", r#"Text("運")"#),
            ("VARCHAR(9) CHARACTER SET utf8mb4", "'🚀'", r#"Text("🚀")"#),
            ("VARBINARY(9)", "'ab'", r#"Text("ab")"#),
            ("ENUM('a', 'b')", "'b'", r#"Text("b")"#),
            ("JSON", "'[1]'", r#"Text("[1]")"#),
            ("DATE", "'2020-03-16'", r#"Text("2020-03-16")"#),
            ("DATETIME", "'2020-03-16'", r#"Text("2020-03-16 00:00:00")"#),
            ("TIMESTAMP(3)", "'2020-03-16 08:00:00.025+08:00'", r#"Text("2020-03-16 00:00:00.025Z")"#),
            ("TIME", "'-100:02:03'", r#"Text("-100:02:03")"#),
        ];
        let columns: Vec<String> =
            cases.iter().enumerate().map(|(position, case)| format!("c{position} {}", case.0)).collect();
        let (columns, row) = (columns.join(", "), cases.map(|case| case.1).join(", "));
        let table = "metricgate_driver.types";
        administer(&format!(
            "DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({columns}); INSERT INTO {table} VALUES ({row})"
        ))
        .await;
        assert_eq!(values(&server(), &format!("SELECT * FROM {table}")).await.unwrap(), cases.map(|case| case.2));
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn what_cannot_be_read_or_may_not_run_is_an_error() {
        for (sql, cause) in [
            ("SELECT 1, POINT(1, 2) AS odd", "column \"odd\": it has a geometry"),
            ("SELECT 1, UNHEX('ff') AS odd", "column \"odd\": it has bytes that are not UTF-8"),
            ("SELECT odd", "Unknown column 'odd'"),
            ("SELECT 1; SELECT 2", "syntax"),
            ("CREATE DATABASE metricgate_never", "READ ONLY"),
        ] {
            let error = values(&server(), sql).await.unwrap_err();
            assert!(error.code() == Code::EngineError && error.to_string().contains(cause), "{error}");
        }
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn an_empty_result_names_its_columns() {
        let batch = server().fetch(statement("SELECT ':b ?' AS a WHERE 0")).await.unwrap();
        assert_eq!((&*batch.names, batch.len()), (&["a".to_owned()][..], 0));
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn a_large_result_streams_in_small_batches_and_a_late_error_ends_it() {
        for compress in [false, true] {
            let source = open(settings(&format!("{}?compress={compress}", url())));
            let sql = format!("{THOUSAND} SELECT a.n, b.n FROM t a, t b WHERE a.n < 200");
            let sizes: Vec<usize> = source.run(statement(&sql)).map(|batch| batch.unwrap().len()).collect().await;
            assert!(sizes.iter().sum::<usize>() == 200_000 && sizes.iter().all(|size| *size < 50_000));
            let sql = format!("{THOUSAND} SELECT REPEAT('x', 9000), EXP(n) FROM t");
            let results: Vec<_> = source.run(statement(&sql)).map(|batch| batch.map(drop)).collect().await;
            assert!(results[0].is_ok());
            assert!(results.last().unwrap().as_ref().unwrap_err().to_string().contains("out of range"));
        }
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn a_session_is_in_utc_and_has_the_sources_settings() {
        let source =
            with_variables(&[("sql_mode", "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"), ("sort_buffer_size", "524288")]);
        let session = values(&source, "SELECT @@time_zone, @@sql_mode, @@sort_buffer_size").await.unwrap();
        assert_eq!(session, [r#"Text("+00:00")"#, r#"Text("ANSI_QUOTES,NO_BACKSLASH_ESCAPES")"#, "Integer(524288)"]);
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn the_engine_sees_the_tag_and_the_trace() {
        let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
        let own_text = statement("SELECT info FROM information_schema.processlist WHERE id = CONNECTION_ID()");
        let traced = Statement { traceparent: Some(trace.to_owned()), ..own_text };
        let text = server().fetch(traced.clone()).await.unwrap().columns[0].get(0).to_string();
        assert!(text.contains(&traced.tag) && text.contains(trace), "{text}");
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn a_connection_is_reused_until_the_server_closes_it() {
        let source = with_variables(&[("wait_timeout", "2")]);
        let id =
            async || source.fetch(statement("SELECT CONNECTION_ID()")).await.unwrap().columns[0].get(0).to_string();
        let first = id().await;
        assert_eq!(id().await, first);
        let open = format!("SELECT count(*) FROM performance_schema.processlist WHERE id = {first}");
        wait_for_count(&server(), &open, 0, PATIENCE).await;
        let second = id().await;
        administer(&format!("KILL CONNECTION {second}")).await;
        assert!(second != first && id().await != second);
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn dropping_the_stream_ends_the_statement() {
        let (source, watcher) = (server(), server());
        let before_any_row = statement(&format!("{THOUSAND} SELECT sum(a.n + b.n + c.n) FROM t a, t b, t c"));
        let count = running(&before_any_row);
        tokio::select! {
            ended = source.fetch(before_any_row) => panic!("{ended:?}"),
            () = wait_for_count(&watcher, &count, 1, PATIENCE) => {}
        }
        wait_for_count(&watcher, &count, 0, Duration::from_secs(2)).await;

        let between_rows = statement(&format!("{THOUSAND} SELECT a.n FROM t a, t b, t c"));
        let count = running(&between_rows);
        let mut batches = source.run(between_rows);
        batches.next().await.unwrap().unwrap();
        wait_for_count(&watcher, &count, 1, PATIENCE).await;
        drop(batches);
        wait_for_count(&watcher, &count, 0, Duration::from_secs(2)).await;
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn another_process_cancels_with_only_the_right_to_select() {
        administer(
            "CREATE USER IF NOT EXISTS metricgate_reader IDENTIFIED BY 'p@ss/運';
             GRANT SELECT ON metricgate_driver.* TO metricgate_reader",
        )
        .await;
        let (user, password) = (Some("metricgate_reader".to_owned()), Some("p@ss/運".into()));
        let reader = SourceSettings { user, password, ..settings(&url()) };
        let (source, other) = (open(reader.clone()), open(reader));
        let job = Statement { handling: crate::engine::Handling::JOB, ..statement("SELECT SLEEP(60)") };
        let cancel = async {
            wait_for_count(&server(), &running(&job), 1, PATIENCE).await;
            let handle = fixtures::wait_for_progress(&job.reporter, |now| now.handle.is_some()).await.handle;
            other.cancel(0, handle.as_ref().unwrap()).await.unwrap();
            handle.unwrap()
        };
        let (result, handle) = tokio::join!(source.fetch(job.clone()), cancel);
        result.unwrap_err();
        assert_eq!(values(&source, "SELECT 1").await.unwrap(), ["Integer(1)"]);
        other.cancel(0, &handle).await.unwrap();
    }

    #[tokio::test]
    #[ignore = "needs MySQL"]
    async fn a_wrong_password_is_refused_and_not_shown() {
        let source = open(SourceSettings { password: Some("hunter2".into()), ..settings(&url()) });
        let error = values(&source, "SELECT 1").await.unwrap_err();
        assert!(error.to_string().contains("Access denied") && !format!("{error:?}").contains("hunter2"), "{error}");
    }

    #[tokio::test]
    #[ignore = "needs MySQL on this machine, and openssl"]
    async fn tls_trusts_the_private_ca_alone_and_checks_the_host() {
        let (ours, theirs) = (fixtures::certificates(), fixtures::certificates());
        let folder = ours.path().display();
        // The files are read only at the reload, so the variables can be put back at once.
        administer(&format!(
            "SET @ca = @@ssl_ca, @cert = @@ssl_cert, @key = @@ssl_key;
             SET GLOBAL ssl_ca = '{folder}/ca.pem';
             SET GLOBAL ssl_cert = '{folder}/server.pem', GLOBAL ssl_key = '{folder}/server.key';
             ALTER INSTANCE RELOAD TLS;
             SET GLOBAL ssl_ca = @ca, GLOBAL ssl_cert = @cert, GLOBAL ssl_key = @key"
        ))
        .await;
        let cipher = async |ca: &tempfile::TempDir, url: &str| {
            let source = open(SourceSettings { ca: Some(ca.path().join("ca.pem")), ..settings(url) });
            values(&source, "SHOW SESSION STATUS LIKE 'Ssl_cipher'").await
        };
        let trusted = cipher(&ours, &url()).await;
        let refused = [cipher(&theirs, &url()).await, cipher(&ours, &url().replace("127.0.0.1", "localhost")).await];
        administer("ALTER INSTANCE RELOAD TLS").await;
        assert!(trusted.unwrap()[1].contains("TLS_"));
        for error in refused.map(Result::unwrap_err) {
            assert!(error.to_string().contains("certificate"), "{error}");
        }
    }
}
