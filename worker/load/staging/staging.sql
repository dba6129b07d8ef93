-- name: list_older
-- A staging table is named stage_SCOPE_TOKEN_TASK. This lists those of the scope $1 that are older than the token $2 and
-- the task $3, with the tables that belong to them, unless their name is $4. A table of a table set adds
-- _tPOSITION_ATTEMPT to its set's name. A cast to regclass would give a bare number for a table that another task has
-- just dropped.
SELECT format('tidemark_load.%I', relname)
FROM pg_class c,
     regexp_match(relname, '^(stage_(\w{12})_(\d{1,18})_(\d{1,18}))(?:_t\d+_\d+)?(?:_unread|_states|_s\d+)?$') part
WHERE relname BETWEEN ('stage_' || $1 || '_0')::name AND ('stage_' || $1 || '_a')::name
  AND relnamespace = to_regnamespace('tidemark_load') AND relkind = 'r' AND part[1] IS DISTINCT FROM $4
  AND part[2] = $1 AND (part[3]::bigint, part[4]::bigint) < ($2, $3)

-- name: list_scopes
-- The scopes that have a table whose name begins with $1.
SELECT json_agg(DISTINCT split_part(relname, '_', 2)) FROM pg_class
WHERE relnamespace = to_regnamespace('tidemark_load') AND relkind = 'r' AND starts_with(relname, $1)

-- name: list_idle
-- A collection settles, and so has a receipt, before it stages anything.
SELECT json_agg(collection) FROM tidemark_load.receipt WHERE installation = $1 AND NOT $2::jsonb ? collection

-- name: count_attempts
SELECT _tidemark_batch, _tidemark_attempt, count(*) FROM {{staging}} GROUP BY _tidemark_batch, _tidemark_attempt

-- name: delete_losers
DELETE FROM {{staging}}
WHERE (_tidemark_batch, _tidemark_attempt) IN (SELECT (l->>0)::integer, (l->>1)::integer FROM json_array_elements($1) l)

-- name: take_parse_errors
-- A row that could not be parsed is staged as the array [reason, text], where any other is an object.
CREATE UNLOGGED TABLE {{parse_errors}} AS
WITH taken AS (DELETE FROM {{staging}} WHERE jsonb_typeof(_tidemark_record) = 'array' RETURNING *)
SELECT _tidemark_batch, _tidemark_row, _tidemark_record->>0 AS reason, _tidemark_record->1 AS record FROM taken
