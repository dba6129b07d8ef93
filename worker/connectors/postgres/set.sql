-- name: discover
-- Lists each table, with the settings of a collection for it. With {{only_readable}}, only those that this role can read.
-- A table that has a primary key is given `watermark: xmin`, so that only its changes are read. A size is guessed from
-- the statistics, since asking for it would wait for the table's lock.
SELECT coalesce(json_agg(json_build_object(
           'label', CASE WHEN nspname = 'public' THEN relname::text ELSE nspname || '.' || relname END,
           'path', nspname || '.' || relname,
           'name', relname,
           'fields', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
           'bytes', CASE WHEN NOT relhassubclass
                         THEN greatest(relpages * 8192::bigint, pg_stat_get_live_tuples(c.oid) * 64) END,
           'settings', json_strip_nulls(json_build_object(
               'table', quoted,
               'watermark', (SELECT 'xmin' FROM pg_index WHERE indrelid = c.oid AND indisprimary),
               'into', CASE WHEN nspname <> 'public' THEN json_build_object('table', quoted) END)))
           ORDER BY nspname, relname), '[]')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, format('%I.%I', nspname, relname) quoted
WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$|tidemark$|tidemark_load$)'
  AND (NOT {{only_readable}} OR (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')))

-- name: begin_holding
-- If the worker that holds the snapshot freezes, the server ends the transaction by itself.
BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;
SET LOCAL idle_in_transaction_session_timeout = '30s'

-- name: begin_batch
-- The short wait for locks is for the survey, and ends with the first return to the savepoint.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
{{import_snapshot}}
SAVEPOINT before_table;
SET LOCAL lock_timeout = '500ms'
