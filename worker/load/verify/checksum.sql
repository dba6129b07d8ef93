-- name: find_bounds
SELECT to_json(coalesce(
    percentile_disc(ARRAY(SELECT n / 1000.0 FROM generate_series(1, 999) n)::float8[]) WITHIN GROUP (ORDER BY {{key}}), '{}')::text)
FROM {{table}} WHERE random() < (SELECT 30000.0 / (count(*) + 1) FROM {{table}})

-- name: key
-- A name has a fixed width, so that the bounds can be searched by halving, and is compared by its bytes.
ROW({{names}})::text::name COLLATE "C"

-- name: list
{{range}}, count(*), sum(hashtextextended(ROW({{names}})::text, 0))

-- name: compare
WITH ours (part, rows, sum) AS (SELECT {{list}} FROM {{table}} t WHERE {{own}} GROUP BY 1),
     theirs (part, rows, sum) AS (SELECT part, sum(rows), sum(sum) FROM {{staging}} GROUP BY 1)
SELECT json_build_object(
    'rows', coalesce(sum(ours.rows) FILTER (WHERE is_equal), 0),
    'filter', $1 || ' IN (' || string_agg(part::text, ', ') FILTER (WHERE NOT is_equal) || ')')
FROM (ours FULL JOIN theirs USING (part)),
     LATERAL (SELECT (ours.rows, ours.sum) IS NOT DISTINCT FROM (theirs.rows, theirs.sum)) judged (is_equal)
