-- name: describe_session
SELECT to_json(format('PostgreSQL %s, database %s, as %s',
                      current_setting('server_version'), current_database(), current_user))

-- name: discover
-- Lists each table that this role can read, with the settings of a collection for it. A table that has a primary key
-- is given `watermark: xmin`, so that only its changes are read.
SELECT coalesce(json_agg(json_build_object(
           'label', CASE WHEN nspname = 'public' THEN relname::text ELSE nspname || '.' || relname END,
           'path', nspname || '.' || relname,
           'name', relname,
           'fields', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
           'settings', json_strip_nulls(json_build_object(
               'table', quoted,
               'watermark', (SELECT 'xmin' FROM pg_index WHERE indrelid = c.oid AND indisprimary),
               'into', CASE WHEN nspname <> 'public' THEN json_build_object('table', quoted) END)))
           ORDER BY nspname, relname), '[]')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, format('%I.%I', nspname, relname) quoted
WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$|tidemark$|tidemark_load$)'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
