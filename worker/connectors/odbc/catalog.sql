-- name: mysql_describe_table
-- Whether it is a table, whether it has snapshots, and what tells it from another of its name.
SELECT t.table_type IN ('BASE TABLE', 'SYSTEM VERSIONED'), t.table_type = 'VIEW' OR e.transactions = 'YES',
       CONCAT_WS(' ', t.table_schema, t.create_time)
FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
WHERE t.table_schema = COALESCE(?, DATABASE()) AND t.table_name = ?

-- name: mysql_describe_view
SELECT MD5(view_definition) FROM information_schema.views
WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?

-- name: mysql_find_table_id
SELECT table_id FROM information_schema./*M!100000 innodb_sys_tables */ /*!80000 innodb_tables */
WHERE name = CONCAT(COALESCE(?, DATABASE()), '/', ?)

-- name: mysql_list_columns
SELECT column_name, data_type IN ('enum', 'set', 'bit') FROM information_schema.columns
WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? ORDER BY ordinal_position

-- name: mysql_list_indexes
-- The index, its column, whether that can be part of a key, and whether the index keeps it in order.
SELECT index_name, column_name, non_unique = 0 AND nullable <> 'YES', index_type = 'BTREE' AND sub_part IS NULL
FROM information_schema.statistics
WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?
ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index

-- name: sqlite_describe_table
SELECT type = 'table', (SELECT file FROM pragma_database_list WHERE name = 'main'),
       (SELECT schema_version FROM pragma_schema_version) || ' ' || sql,
       EXISTS (SELECT 1 FROM pragma_index_list(m.name) WHERE origin = 'pk')
FROM sqlite_master m WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE

-- name: sqlite_list_indexes
SELECT i.name, c.name, i."unique" AND NOT i.partial AND coalesce(c."notnull", 0)
FROM (SELECT ? AS name) t, pragma_index_list(t.name) i, pragma_index_info(i.name) part
LEFT JOIN pragma_table_xinfo(t.name) c ON c.cid = part.cid
ORDER BY i.name, part.seqno

-- name: count_duplicates
SELECT COUNT(*) FROM (SELECT {{key}} FROM {{from}} GROUP BY {{key}} HAVING COUNT(*) > 1) duplicates
