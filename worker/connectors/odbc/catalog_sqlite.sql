-- Each statement takes the name of the table or view as its parameter.

-- name: describe_table
-- Whether it is a table, the path of the database's file, a text that changes with any change to the schema, and
-- whether its primary key has an index.
SELECT type = 'table', (SELECT file FROM pragma_database_list WHERE name = 'main'),
       (SELECT schema_version FROM pragma_schema_version) || ' ' || sql,
       EXISTS (SELECT 1 FROM pragma_index_list(m.name) WHERE origin = 'pk')
FROM sqlite_master m WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE

-- name: list_indexes
-- A row for each column of each index: the index, the column or NULL for an expression, and whether that can be part of
-- a key.
SELECT i.name, c.name, i."unique" AND NOT i.partial AND coalesce(c."notnull", 0)
FROM (SELECT ? AS name) t, pragma_index_list(t.name) i, pragma_index_info(i.name) part
LEFT JOIN pragma_table_xinfo(t.name) c ON c.cid = part.cid
ORDER BY i.name, part.seqno
