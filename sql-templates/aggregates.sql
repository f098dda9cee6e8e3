{# The statement for a table's plain aggregates, on every engine. #}
SELECT {{ columns }}{% if metrics %}, {{ metrics }}{% endif %}
FROM {{ from }}
WHERE {{ where }}
GROUP BY {{ groups }}
{%- if having %}
HAVING {{ having }}
{%- endif %}
{%- if limit %}
ORDER BY {{ orders }}
LIMIT {{ limit }}
{%- endif %}
