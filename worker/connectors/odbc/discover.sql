-- Each list of tables has the schema, the name, whether the name needs no schema, and roughly the size in bytes.
-- Each list of columns begins as the result of SQLColumns() does: a catalog, the schema, the table and the column.

-- name: mysql_filter
table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
AND ({{is_any_wanted}} OR DATABASE() IS NULL OR table_schema = DATABASE())

-- name: mysql_tables
SELECT table_schema, table_name, BINARY table_schema = DATABASE(), data_length FROM information_schema.tables
WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND {{filter}}
ORDER BY BINARY table_schema, BINARY table_name

-- name: mysql_columns
SELECT table_catalog, table_schema, table_name, column_name FROM information_schema.columns
WHERE {{filter}} ORDER BY ordinal_position

-- name: sqlite_tables
SELECT schema, name, 1, NULL FROM pragma_table_list
WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name

-- name: sqlite_columns
-- Only tables are asked for their columns, since a broken view would fail the statement.
SELECT NULL, 'main', t.name, c.name
FROM (SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' LIMIT -1) t,
     pragma_table_xinfo(t.name) c

-- name: postgresql_tables
SELECT nspname, relname, (nspname = 'public')::integer, relpages * 8192::bigint
FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$|tidemark$|tidemark_load$)'
ORDER BY nspname, relname
