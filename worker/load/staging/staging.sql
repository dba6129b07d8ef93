-- name: publishes_all_tables
SELECT EXISTS (SELECT FROM pg_publication WHERE puballtables)

-- name: create_staging
CREATE {{persistence}} TABLE {{staging}} (
    {{columns}}_tidemark_batch integer, _tidemark_attempt integer, _tidemark_row bigint{{record}})

-- name: list_older
SELECT c.oid::regclass
FROM pg_class c, regexp_match(relname, '^(stage_(\w{12})_(\d{1,18})_(\d{1,18}))(?:_unread)?$') part
WHERE relnamespace = to_regnamespace('tidemark_load') AND relkind = 'r' AND part[1] IS DISTINCT FROM $4
  AND part[2] = $1 AND (part[3]::bigint, part[4]::bigint) < ($2, $3)

-- name: list_scopes
SELECT json_agg(DISTINCT split_part(relname, '_', 2)) FROM pg_class
WHERE relnamespace = to_regnamespace('tidemark_load') AND relkind = 'r' AND starts_with(relname, 'stage_')

-- name: list_idle
-- A collection settles, and so has a receipt, before it stages anything.
SELECT json_agg(collection) FROM tidemark_load.receipt WHERE installation = $1 AND NOT $2::jsonb ? collection

-- name: tally
WITH staged AS (
    SELECT _tidemark_batch AS batch, _tidemark_attempt AS attempt, count(*) AS rows FROM {{staging}} GROUP BY 1, 2
), won AS (
    SELECT (r->>0)::integer AS batch, (r->>1)::integer AS attempt, (r->>2)::bigint AS rows, r->>4 = '0' AS is_void
    FROM json_array_elements($1) r
)
SELECT json_build_object(
    'rows', sum(won.rows) FILTER (WHERE NOT is_void),
    'voided', sum(won.rows) FILTER (WHERE is_void),
    'losers', json_agg(json_build_array(batch, attempt)) FILTER (WHERE is_void IS NOT FALSE),
    'miscounted', min(batch) FILTER (WHERE won.rows <> coalesce(staged.rows, 0)))
FROM staged FULL JOIN won USING (batch, attempt)

-- name: delete_losers
DELETE FROM {{staging}}
WHERE (_tidemark_batch, _tidemark_attempt) IN (SELECT (l->>0)::integer, (l->>1)::integer FROM json_array_elements($1) l)

-- name: take_faults
CREATE UNLOGGED TABLE {{faults}} AS
WITH taken AS (DELETE FROM {{staging}} WHERE jsonb_typeof(_tidemark_record) = 'array' RETURNING *)
SELECT _tidemark_batch, _tidemark_row, _tidemark_record->>0 AS reason, _tidemark_record->1 AS record FROM taken
