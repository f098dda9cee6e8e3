//! Which functions raw SQL may call. Names are matched in any letter case, and a final `*` stands for any ending.

use crate::config::EngineKind;

/// Engines keep adding table functions that reach other systems, so those are refused unless they are listed here.
const HARMLESS_TABLES: &str = "numbers numbers_mt zeros zeros_mt values generate_series generateseries generaterandom \
    merge sequence unnest json_each json_tree pragma_table_info";

/// ClickHouse takes a table function after `IN` too, so the known ones are named here as well.
const CLICKHOUSE: &str = "file filecluster filesystem url urlcluster remote remotesecure cluster clusterallreplicas \
    s3* gcs oss cosn hdfs* hive azureblobstorage* deltalake* hudi* iceberg* paimon* arrowflight ytsaurus bigquery \
    mysql postgresql sqlite mongodb redis jdbc odbc executable input eval catboostevaluate hascolumnintable \
    getclienthttpheader aigenerate aiclassify aiextract aitranslate aiembed";
const MYSQL: &str = "load_file sys_exec sys_eval get_lock service_get_* keyring_* audit_log_* group_replication_* \
    asynchronous_connection_failover_*";
/// The `xpath` functions of some versions read the files that their XML names.
const HIVE: &str = "reflect reflect2 java_method in_file xpath* get_splits get_llap_splits get_sql_schema";
const SQLITE: &str = "load_extension readfile writefile edit fts3_tokenizer";

/// Whether it reaches files, other hosts, Java classes or the server's own state.
pub(super) fn is_forbidden(function: &str, engine: EngineKind) -> bool {
    let names = match engine {
        EngineKind::Clickhouse => CLICKHOUSE,
        EngineKind::Mysql => MYSQL,
        EngineKind::Hive => HIVE,
        EngineKind::Sqlite => SQLITE,
        // They have only table functions for that.
        EngineKind::Trino | EngineKind::Presto => "",
    };
    is_among(function, names)
}

pub(super) fn is_harmless_table(function: &str) -> bool {
    is_among(function, HARMLESS_TABLES)
}

fn is_among(function: &str, names: &str) -> bool {
    let function = function.to_lowercase();
    names
        .split_whitespace()
        .any(|name| name.strip_suffix('*').map_or(function == name, |start| function.starts_with(start)))
}
