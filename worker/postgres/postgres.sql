-- name: discover
-- Each table that this role can read. With a primary key, xmin finds its changes.
SELECT coalesce(json_object_agg(
    CASE WHEN nspname = 'public' THEN relname::text ELSE nspname || '.' || relname END,
    json_strip_nulls(json_build_object(
        'table', format('%I.%I', nspname, relname),
        'watermark', CASE WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary) THEN 'xmin' END,
        'into', CASE WHEN nspname <> 'public' THEN json_build_object('table', format('%I.%I', nspname, relname)) END))
    ORDER BY nspname, relname), '{}')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$|tidemark$|tidemark_load$)'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
