//! Knows the engines' aggregate functions by their names.

use crate::sql::{Kind, Node};

/// What an aggregate function computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Aggregate {
    /// Also a count.
    Sum,
    Max,
    Min,
    /// Anything that takes each value once.
    Distinct,
    Mean,
    Percentile,
    /// Such as a variance or a correlation.
    Statistic,
    /// A sketch of distinct values or of percentiles.
    Sketch,
    Other,
}

/// In lower case and without underscores. A final `*` stands for any ending.
const NAMES: [(Aggregate, &str); 9] = [
    (Aggregate::Sum, "sum count total sumkahan sumwithoverflow decimalsum"),
    (Aggregate::Max, "max"),
    (Aggregate::Min, "min"),
    (
        Aggregate::Distinct,
        "uniq* approxdistinct approxcountdistinct ndv groupbitmap* groupuniqarray collectset setagg approxset",
    ),
    (Aggregate::Mean, "avg avgweighted mean geometricmean"),
    (Aggregate::Percentile, "quantile* median* percentile* approxpercentile tdigestagg qdigestagg"),
    (
        Aggregate::Statistic,
        "std stddev* variance varpop* varsamp* corr corrstable covar* skew* kurt* entropy regrslope",
    ),
    (Aggregate::Sketch, "merge"),
    (
        Aggregate::Other,
        "any anylast anyvalue arbitrary argmax argmin maxby minby grouparray* arrayagg collectlist groupconcat",
    ),
];

/// What ClickHouse puts after a name, as in `uniqExactIf`.
const COMBINATORS: [&str; 9] =
    ["if", "merge", "simplestate", "state", "ornull", "ordefault", "array", "foreach", "distinct"];

impl Aggregate {
    /// The aggregate that these nodes begin by calling.
    pub fn called_by(nodes: &[Node<'_>]) -> Option<Self> {
        let [function, arguments, ..] = nodes else { return None };
        if function.token.kind != Kind::Word || !arguments.is("(") {
            return None;
        }
        // SQLite's `max(a, b)` is no aggregate.
        if function.is_any(&["max", "min"]) && arguments.children.iter().any(|node| node.is(",")) {
            return None;
        }
        let name = function.token.text.to_lowercase().replace('_', "");
        let is_distinct = name.contains("distinct") || arguments.children.first().is_some_and(|it| it.is("DISTINCT"));
        match Self::named(&name)? {
            Self::Sum | Self::Other if is_distinct => Some(Self::Distinct),
            aggregate => Some(aggregate),
        }
    }

    fn named(name: &str) -> Option<Self> {
        let fits = |known: &str| known.strip_suffix('*').map_or(name == known, |start| name.starts_with(start));
        match NAMES.iter().find(|(_, names)| names.split(' ').any(fits)) {
            Some((aggregate, _)) => Some(*aggregate),
            None => Self::named(COMBINATORS.iter().find_map(|combinator| name.strip_suffix(combinator))?),
        }
    }

    /// Whether one is called among these nodes, outside any subquery.
    pub fn is_in(nodes: &[Node<'_>]) -> bool {
        let is_called_at = |position| Self::called_by(&nodes[position..]).is_some();
        (0..nodes.len()).any(is_called_at)
            || nodes.iter().any(|node| !node.is_subquery() && Self::is_in(&node.children))
    }
}
