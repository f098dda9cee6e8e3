//! Reads the `aql_view_*` tables.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::config::Secret;
use crate::connector::Context;
use crate::engine::Source;
use crate::error::Result;

/// All that is switched on, in the order of the rows' ids. Null is read as empty text.
pub(crate) type Topics = IndexMap<String, Topic>;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Topic {
    pub(super) label: Label,
    pub(super) dimensions: IndexMap<String, Label>,
    pub(super) values: IndexMap<String, BTreeSet<String>>,
    pub(super) metrics: IndexMap<String, Label>,
    pub(super) tables: IndexMap<String, Table>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Label {
    pub alias: String,
    pub description: String,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Table {
    pub granularity: String,
    pub period: String,
    pub delay: String,
    pub dimensions: Vec<String>,
    pub calculators: IndexMap<String, Calculator>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Calculator {
    pub engine: String,
    pub url: Secret,
    pub user: String,
    pub password: Secret,
    pub sql: String,
}

const WIDTH: usize = 7;
pub(super) type Cells = [String; WIDTH];

/// One table's share of the statement.
pub(super) struct Part {
    /// MySQL does the joining, so that names match by its collation, as they do for AnalysisQl.
    joins: &'static [&'static str],
    id: &'static str,
    columns: &'static [&'static str],
    pub add: fn(&mut Topic, Cells),
}

const DIMENSIONS: &str = "aql_view_dimension d ON avd_topic = avi_topic";
const TABLES: &str = "aql_view_table_info t ON avti_topic = avi_topic AND avti_state = 1";

pub(super) const PARTS: [Part; 7] = [
    Part {
        joins: &[],
        id: "i.id",
        columns: &["avi_alias", "avi_desc"],
        add: |topic, [alias, description, ..]| topic.label = Label { alias, description },
    },
    Part {
        joins: &[DIMENSIONS],
        id: "d.id",
        columns: &["avd_name", "avd_alias", "avd_desc"],
        add: |topic, [name, alias, description, ..]| _ = topic.dimensions.insert(name, Label { alias, description }),
    },
    Part {
        joins: &["aql_view_metric m ON avm_topic = avi_topic"],
        id: "m.id",
        columns: &["avm_name", "avm_alias", "avm_desc"],
        add: |topic, [name, alias, description, ..]| _ = topic.metrics.insert(name, Label { alias, description }),
    },
    Part {
        joins: &[TABLES],
        id: "t.id",
        columns: &["avti_name", "avti_data", "avti_unit", "avti_period", "avti_delay"],
        add: |topic, [name, count, unit, period, delay, ..]| {
            topic.tables.insert(name, Table { granularity: count + &unit, period, delay, ..Table::default() });
        },
    },
    Part {
        joins: &[TABLES, "aql_view_table_dimension d ON avtd_topic = avi_topic AND avtd_table = avti_name"],
        id: "d.id",
        columns: &["avti_name", "avtd_name"],
        add: |topic, [table, name, ..]| topic.tables.entry(table).or_default().dimensions.push(name),
    },
    Part {
        joins: &[TABLES, "aql_view_table_calculator c ON avtc_topic = avi_topic AND avtc_table = avti_name"],
        id: "c.id",
        columns: &["avti_name", "avtc_metric", "avtc_type", "avtc_url", "avtc_user", "avtc_passwd", "avtc_sql"],
        add: |topic, [table, metric, engine, url, user, password, sql]| {
            let calculator = Calculator { engine, url: url.trim().into(), user, password: (&*password).into(), sql };
            topic.tables.entry(table).or_default().calculators.insert(metric, calculator);
        },
    },
    Part {
        joins: &[
            DIMENSIONS,
            "(SELECT topic, dimension, MAX(dtime) AS dtime FROM aql_view_dimension_value GROUP BY topic, dimension) n \
             ON n.topic = avi_topic AND n.dimension = avd_name",
            "aql_view_dimension_value v \
             ON v.topic = n.topic AND v.dimension = n.dimension AND v.dtime = n.dtime AND dvalue IS NOT NULL",
        ],
        id: "v.id",
        columns: &["avd_name", "dvalue"],
        add: |topic, [dimension, value, ..]| _ = topic.values.entry(dimension).or_default().insert(value),
    },
];

/// One statement is one transaction, so an edit to several tables is seen whole or not at all.
fn statement() -> String {
    let select = |(number, part): (usize, &Part)| {
        let columns = ["avi_topic"].iter().chain(part.columns).chain(std::iter::repeat(&"''")).take(1 + WIDTH);
        let columns: String = columns.map(|column| format!(", CONVERT({column} USING utf8mb4)")).collect();
        let joins: String = part.joins.iter().map(|join| format!(" JOIN {join}")).collect();
        format!("SELECT {number}, {}{columns} FROM aql_view_info i{joins} WHERE avi_state = 1", part.id)
    };
    PARTS.iter().enumerate().map(select).collect::<Vec<_>>().join(" UNION ALL ")
}

pub(crate) async fn read(source: &Arc<Source>) -> Result<Topics> {
    let batch = source.fetch(Context::of_operator().statement(source, statement())).await?;
    let number = |column: usize, row| batch.columns[column].get(row).as_i64().unwrap_or(0);
    let mut rows: Vec<usize> = (0..batch.len()).collect();
    rows.sort_by_key(|&row| (number(0, row), number(1, row)));
    let mut topics = Topics::new();
    for row in rows {
        let text = |column: usize| batch.columns[column].get(row).to_string();
        let cells = std::array::from_fn(|index| text(3 + index));
        (PARTS[number(0, row) as usize].add)(topics.entry(text(2)).or_default(), cells);
    }
    Ok(topics)
}
