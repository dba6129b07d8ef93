-- name: table_exists
SELECT to_regclass($1) IS NOT NULL

-- name: key_as_name
-- A row's key as one value that can be put in order. The type `name` has a fixed width, so that an array of bounds can
-- be searched by halving. It cuts the text at 63 bytes, which at worst makes a range larger.
ROW({{key_columns}})::text::name COLLATE "C"

-- name: sample_bounds
-- The 999 keys that cut a sample of about 30,000 rows into 1,000 equal ranges, as the text of an array. An empty table
-- has no bounds, and so one range.
SELECT to_json(coalesce(
    percentile_disc(ARRAY(SELECT n / 1000.0 FROM generate_series(1, 999) n)::float8[]) WITHIN GROUP (ORDER BY {{key}}),
    '{}')::text)
FROM {{table}}
WHERE random() < (SELECT 30000.0 / (count(*) + 1) FROM {{table}})

-- name: checksum_list
-- A sum of bigints is a numeric, so it cannot overflow.
{{range}}, count(*), sum(hashtextextended(ROW({{columns}})::text, 0))

-- name: compare_checksums
-- $1 is the SQL for a row's range. In staging, the column `part` is the number of a range. A range that only one side
-- has is not equal.
WITH of_table (part, rows, sum) AS (
    SELECT {{list}} FROM {{table}} t WHERE {{is_live}} GROUP BY 1
), of_source (part, rows, sum) AS (
    SELECT part, sum(rows), sum(sum) FROM {{staging}} GROUP BY 1
)
SELECT json_build_object(
    'rows', coalesce(sum(of_table.rows) FILTER (WHERE is_equal), 0),
    'filter', $1 || ' IN (' || string_agg(part::text, ', ') FILTER (WHERE NOT is_equal) || ')')
FROM (of_table FULL JOIN of_source USING (part)),
     LATERAL (SELECT (of_table.rows, of_table.sum) IS NOT DISTINCT FROM (of_source.rows, of_source.sum))
         judged (is_equal)
