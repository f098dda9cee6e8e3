-- Seconds watched for each second that passed. Variables can be spelt this way too.
SELECT $COLUMNS, 1.0 * sum(watched_seconds) / $GAP AS $METRIC
FROM {{ from }}
WHERE $WHERE
GROUP BY $GROUPS
