-- Megabits a second. `gap` is the seconds of the bucket that are read, so the running bucket is right too.
SELECT {{ columns }}, sum(bytes) * 8e-6 / {{ gap }} AS {{ metric }}
FROM {{ from }}
WHERE {{ where }}
GROUP BY {{ groups }}
HAVING {{ having }}
ORDER BY {{ orders }}
LIMIT {{ limit }}
