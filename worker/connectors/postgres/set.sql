-- name: discover
-- Lists each table, with the settings of a collection for it. A partition is read through its parent. A size is guessed
-- from the statistics, since asking for it would wait for the table's lock. As for pg_dump, a table of an extension is
-- internal unless the extension says that it holds the user's data.
SELECT coalesce(json_agg(json_strip_nulls(json_build_object(
           'label', CASE WHEN nspname = 'public' THEN relname::text ELSE nspname || '.' || relname END,
           'path', nspname || '.' || relname,
           'name', relname,
           'fields', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
           'bytes', CASE WHEN NOT relhassubclass
                         THEN greatest(relpages * 8192::bigint, pg_stat_get_live_tuples(c.oid) * 64) END,
           'is_unreadable', nullif(NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')),
                                   false),
           'is_internal', nullif(c.oid IN (SELECT objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
                                           WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e'
                                             AND classid = 'pg_class'::regclass
                                             AND objid <> ALL (coalesce(extconfig, '{}'))), false),
           'settings', json_build_object('table', format('%I.%I', nspname, relname), 'watermark', 'xmin')))
           ORDER BY nspname, relname), '[]')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$|tidemark$|tidemark_load$)'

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
