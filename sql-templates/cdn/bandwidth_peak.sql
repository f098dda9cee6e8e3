-- Megabits a second in the busiest granule: each series is added up first, and then its highest sum is taken.
SELECT {{ columns }}, max(granule_bytes) * 8e-6 / 300 AS {{ metric }}
FROM (
  SELECT *, sum(bytes) OVER (PARTITION BY time, {{ groups }}) AS granule_bytes
  FROM {{ from }}
  WHERE {{ where }}
)
GROUP BY {{ groups }}
