-- name: find_table
-- The quoted name of the table $2 in the schema $1, which may be NULL. The names are tried as they are written, and
-- then in lower case, as SQL would fold them.
SELECT to_json(format('%I.%I', nspname, relname))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = coalesce(to_regclass(concat_ws('.', quote_ident($1), quote_ident($2))),
                       to_regclass(concat_ws('.', quote_ident(lower($1)), quote_ident(lower($2)))))

-- name: list_tables
-- The names of the users' tables and views, for a hint. Those on the search path are given without their schema, unless
-- the user has named a schema, which is $1.
SELECT coalesce(json_agg(CASE WHEN $1::text IS NULL AND pg_table_is_visible(c.oid) THEN relname::text
                              ELSE nspname || '.' || relname END ORDER BY nspname, relname), '[]')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$|tidemark$|tidemark_load$)'

-- name: describe_relation
-- What the catalog says of the relation $1, which is NULL for a query. $2 lists the columns that are read.
-- `family` is the relation with its partitions and inheritance children, at any depth. The values of relkind are
-- r for a table, p for a partitioned table, f for a foreign table and m for a materialized view.
WITH RECURSIVE family AS (
    SELECT $1::regclass::oid AS id
    UNION
    SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = id WHERE NOT inhdetachpending
), members AS (
    SELECT oid, relkind FROM pg_class WHERE oid IN (SELECT id FROM family)
)
SELECT json_build_object(
    'id', $1::regclass::oid::bigint,
    'database', (SELECT oid FROM pg_database WHERE datname = current_database()),
    'is_table', relkind IN ('r', 'p', 'f', 'm'),
    'is_materialized', relkind = 'm',
    'may_have_children', relkind IN ('r', 'p') OR relhassubclass,
    'is_stored', (SELECT bool_and(relkind IN ('r', 'p', 'm')) FROM members),
    'may_read_whole', has_table_privilege($1::regclass, 'SELECT'),
    'pages', (SELECT sum(pg_relation_size(oid))::bigint / current_setting('block_size')::bigint FROM members),
    'partitions', (SELECT coalesce(json_agg(oid::bigint ORDER BY oid), '[]') FROM members WHERE oid <> $1::regclass),
    -- The primary key, or else a unique index that could be one.
    'key', (SELECT names FROM pg_index, LATERAL (
                SELECT json_agg(attname ORDER BY n) AS names, bool_and(attnotnull) AS is_whole
                FROM unnest(indkey) WITH ORDINALITY AS k (number, n), pg_attribute
                WHERE attrelid = indrelid AND attnum = number AND n <= indnkeyatts) key
            WHERE indrelid = $1::regclass AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
              AND (is_whole OR relkind = 'm')
            ORDER BY indisprimary DESC, indexrelid LIMIT 1),
    -- Plain inheritance does not enforce a parent's key among its children.
    'key_is_unique', relkind = 'p' OR NOT relhassubclass,
    'definition', concat_ws(' ',
        (SELECT oid FROM pg_database WHERE datname = current_database()),
        $1::regclass::oid, pg_get_viewdef($1::regclass),
        -- A column that is dropped and added again has new values in rows that nobody wrote.
        (SELECT array_agg(attnum ORDER BY attnum) FROM pg_attribute
         WHERE attrelid = $1::regclass AND $2::jsonb ? attname)))
FROM (SELECT) one_row LEFT JOIN pg_class ON oid = $1::regclass

-- name: has_row_security
-- Whether any table that is read has row security. Our locks tell which tables lie under a view or a query.
SELECT EXISTS (SELECT FROM pg_locks JOIN pg_class c ON c.oid = relation WHERE pid = pg_backend_pid() AND relrowsecurity)
