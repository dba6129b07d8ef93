-- name: list_columns
-- Each column of the relation whose quoted name is the parameter, its type, and whether the relation stores its rows.
SELECT attname, format_type(atttypid, atttypmod), (relkind IN ('r', 'p', 'm'))::integer
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE attrelid = CAST(CAST(? AS text) AS regclass) AND attnum > 0 AND NOT attisdropped
