-- name: describe_tables
-- Describes the tables in $1, which is [{schema, name}], as LogTables of the publication $2. It locks none of them.
-- A name is tried as it is written, and then in lower case, as in relation.sql. In relreplident, d is the default,
-- which is the primary key, i is an index, and f is FULL. In attgenerated, s is stored and v is virtual.
WITH RECURSIVE wanted AS MATERIALIZED (
    SELECT DISTINCT coalesce(to_regclass(concat_ws('.', quote_ident(schema), quote_ident(name))),
                             to_regclass(concat_ws('.', quote_ident(lower(schema)), quote_ident(lower(name)))))::oid AS id
    FROM json_to_recordset($1) AS given (schema text, name text)
    WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = schema AND NOT has_schema_privilege(oid, 'USAGE'))
), publication AS MATERIALIZED (
    SELECT oid, pubviaroot, to_jsonb(p)->>'pubgencols' = 's' AS has_stored_columns
    FROM pg_publication p WHERE pubname = $2
), published AS MATERIALIZED (
    SELECT schemaname, tablename FROM pg_publication_tables WHERE pubname = $2
), family AS (
    SELECT id AS root, id, NULL::xid AS link, false AS is_attached FROM wanted
    UNION ALL
    -- Attaching a partition changes the entries of all its columns. One that was created in place got them before its
    -- parent, and in the same transaction.
    SELECT root, inhrelid, i.xmin,
           is_attached OR inhdetachpending
           OR NOT EXISTS (SELECT FROM pg_attribute a
                          WHERE attrelid = inhrelid AND attnum > 0 AND NOT attisdropped
                            AND a.xmin = i.xmin AND a.cmin::text::bigint < i.cmin::text::bigint)
    FROM family JOIN pg_inherits i ON inhparent = id
), storage AS (
    SELECT root,
           count(*) > 1 AS has_children,
           bool_and(relkind IN ('r', 'p')) AS are_all_tables,
           json_agg(name ORDER BY id) FILTER (WHERE relpersistence <> 'p') AS unlogged,
           json_agg(name ORDER BY id) FILTER (WHERE relreplident NOT IN ('d', 'f')) AS not_sending_primary_key,
           bool_or(relreplident = 'f') AS any_is_full,
           json_object_agg(id, concat_ws(' ', relfilenode, link) ORDER BY id) AS files,
           json_agg(id::text ORDER BY id) FILTER (WHERE id <> root AND (is_attached OR relfilenode NOT IN (0, id)))
               AS used_partitions
    FROM family, LATERAL (
        SELECT *, format('%s.%I', relnamespace::regnamespace, relname) AS name FROM pg_class WHERE oid = id LIMIT 1) member
    GROUP BY root
), tables AS (
    SELECT c.oid, relname, nspname, relkind, relreplident, relowner, reltype, relfilenode, relispartition, storage.*,
           key.*, columns.*, types.*, listed.*,
           current_setting('server_version_num')::integer >= 180000 AS logs_generated
    FROM storage, LATERAL (SELECT * FROM pg_class WHERE oid = root LIMIT 1) c
    JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN LATERAL (
        SELECT json_agg(attname ORDER BY n) AS key,
               -- A domain may have gained a constraint that its stored values do not meet.
               json_agg((SELECT CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod)
                                             ELSE format_type(atttypid, atttypmod) END
                         FROM pg_type WHERE oid = atttypid) ORDER BY n) AS key_types,
               -- In a B-tree, strategy 3 is equality.
               json_agg((SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
                         FROM pg_opclass, pg_amop, pg_operator o
                         WHERE pg_opclass.oid = indclass[n - 1] AND o.oid = amopopr
                           AND (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                               = (opcfamily, opcintype, opcintype, 3)) ORDER BY n) AS key_operators,
               bool_or(attgenerated <> '') AS is_key_generated,
               min(indexrelid) AS key_index,
               array_agg(attnum) AS key_numbers
        FROM pg_index, unnest(indkey) WITH ORDINALITY AS k (number, n), pg_attribute
        WHERE indrelid = c.oid AND indisvalid AND indimmediate
          AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END
          AND attrelid = indrelid AND attnum = number AND n <= indnkeyatts) key ON true
    LEFT JOIN LATERAL (
        SELECT left(md5(string_agg(xmin::text, ',' ORDER BY attnum)), 16) AS columns_hash,
               json_agg(attname ORDER BY attnum) FILTER (WHERE NOT attisdropped) AS names,
               json_agg(attname ORDER BY attnum) FILTER (WHERE attgenerated <> '' AND NOT attisdropped) AS generated,
               bool_or(attgenerated = 'v' AND NOT attisdropped) AS has_virtual_column
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) columns ON true
    LEFT JOIN LATERAL (
        -- The labels and the attributes of all that the columns' types are made of. Built-in types never change.
        WITH RECURSIVE used AS (
            SELECT atttypid AS type, attnum = ANY (key_numbers) AS is_in_key
            FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND atttypid >= 10000
            UNION
            SELECT part, is_in_key FROM used, LATERAL (SELECT * FROM pg_type WHERE oid = type LIMIT 1) t,
                unnest(ARRAY[typbasetype, typelem]
                       || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0)
                       || ARRAY(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))) part
            WHERE part >= 10000
        )
        SELECT left(md5(string_agg(version, ',' ORDER BY version COLLATE "C")), 16) AS types_hash,
               bool_or(is_in_key) AS has_alterable_key
        FROM used, LATERAL (
            SELECT oid || ' ' || xmin FROM pg_enum WHERE enumtypid = type
            UNION ALL
            SELECT concat_ws(' ', attrelid, attnum, xmin) FROM pg_attribute
            WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = type) AND attnum > 0) AS parts (version)
    ) types ON true
    LEFT JOIN LATERAL (
        SELECT r.oid AS entry, coalesce(to_jsonb(r)->>'prqual', to_jsonb(r)->>'prattrs') IS NOT NULL AS is_filtered
        FROM pg_publication_rel r WHERE prrelid = c.oid AND prpubid = (SELECT oid FROM publication)) listed ON true
)
SELECT coalesce(json_agg(json_build_object(
    'id', oid::bigint,
    'name', format('%I.%I', nspname, relname),
    'obstacle', CASE
        WHEN NOT are_all_tables THEN 'not_a_table'
        WHEN NOT has_table_privilege(oid, 'SELECT') OR row_security_active(oid) THEN 'unreadable'
        WHEN unlogged IS NOT NULL THEN 'unlogged'
        WHEN relkind = 'r' AND has_children THEN 'inherited'
        WHEN relkind = 'p' AND not_sending_primary_key IS NOT NULL THEN 'partition_identity'
        WHEN relkind = 'p' AND key IS NULL THEN 'partition_key'
        WHEN key IS NULL AND relreplident <> 'f' THEN 'no_identity'
        WHEN is_key_generated THEN 'generated'
        WHEN key IS NULL AND generated IS NOT NULL AND NOT logs_generated THEN 'generated'
        -- From version 18 on, FULL with a generated column that is not published makes the application's updates fail.
        WHEN any_is_full AND generated IS NOT NULL AND logs_generated
             AND (has_virtual_column OR (SELECT NOT has_stored_columns FROM publication)) THEN 'generated'
        WHEN is_filtered THEN 'filtered'
        WHEN relkind = 'p' AND (SELECT NOT pubviaroot FROM publication) THEN 'not_via_root'
    END,
    'culprits', coalesce(unlogged, not_sending_primary_key),
    'is_owned', pg_has_role(relowner, 'USAGE'),
    'is_partitioned', relkind = 'p',
    'key', key,
    'key_types', key_types,
    'key_operators', key_operators,
    'sends_whole_row', relkind = 'r' AND relreplident = 'f',
    'columns', names,
    'generated', generated,
    'membership', CASE WHEN (nspname, relname) IN (TABLE published) THEN left(md5(concat_ws(
        ' ', key, entry,
        -- Nothing in the log would show that the key was dropped for a time, and rows had the same one. A constraint
        -- outlasts REINDEX CONCURRENTLY, which its index does not.
        coalesce((SELECT k.oid FROM pg_constraint k
                  WHERE conrelid = tables.oid AND conindid = key_index AND contype IN ('p', 'u')), key_index),
        -- A table that is not listed by name leaves the publication with its schema, its logging or its parent.
        CASE WHEN entry IS NULL THEN concat_ws(
            ' ', relfilenode, (SELECT xmin FROM pg_type t WHERE t.oid = reltype),
            ARRAY(SELECT xmin FROM pg_inherits WHERE inhrelid = tables.oid),
            ARRAY(SELECT r.oid FROM pg_publication_rel r
                  WHERE relispartition AND prpubid = (SELECT oid FROM publication) ORDER BY 1)) END)), 16) END,
    'columns_hash', columns_hash,
    'types_hash', types_hash,
    'has_alterable_key', has_alterable_key,
    'files', files,
    'used_partitions', used_partitions) ORDER BY oid), '[]')
FROM tables
