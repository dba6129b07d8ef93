-- Each statement takes two parameters: the schema, or NULL for the current one, and the name of the table or view.

-- name: describe_table
-- Whether it is a table, whether it has snapshots, and where and when it was created. A view is taken to have
-- snapshots, and a table has them if its engine has transactions.
SELECT t.table_type IN ('BASE TABLE', 'SYSTEM VERSIONED'), t.table_type = 'VIEW' OR e.transactions = 'YES',
       CONCAT_WS(' ', t.table_schema, t.create_time)
FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
WHERE t.table_schema = COALESCE(?, DATABASE()) AND t.table_name = ?

-- name: hash_view
-- A hash of a view's definition.
SELECT MD5(view_definition) FROM information_schema.views
WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?

-- name: find_table_id
-- InnoDB's id of a table, which changes at a TRUNCATE too. MariaDB alone reads the first comment, and MySQL the second.
SELECT table_id FROM information_schema./*M!100000 innodb_sys_tables */ /*!80000 innodb_tables */
WHERE name = CONCAT(COALESCE(?, DATABASE()), '/', ?)

-- name: list_columns
-- Each column, the invisible ones too, whether it is sorted by a number and not by its text, and for a text or a
-- decimal that has a limit, PostgreSQL's type with that limit.
SELECT column_name, data_type IN ('enum', 'set', 'bit'),
       CASE WHEN data_type IN ('char', 'varchar') THEN CONCAT('character varying(', character_maximum_length, ')')
            WHEN data_type = 'decimal' THEN CONCAT('numeric(', numeric_precision, ',', numeric_scale, ')') END
FROM information_schema.columns
WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? ORDER BY ordinal_position

-- name: list_indexes
-- A row for each column of each index, with the primary key first: the index, the column, whether that can be part of a
-- key, and whether the index keeps it in order. An index of a prefix (sub_part) or of a hash does not.
SELECT index_name, column_name, non_unique = 0 AND nullable <> 'YES', index_type = 'BTREE' AND sub_part IS NULL
FROM information_schema.statistics
WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?
ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index
