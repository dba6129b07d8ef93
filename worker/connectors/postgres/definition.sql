-- name: hash_types
-- Looks at the types of the columns in $1, and at all types that those are made of, and returns
--   labels         {last, hash} of the enum labels
--   known_labels   the hash of those up to the id $2
--   structure      the attributes of composite types, and the names that a regconfig stands for
--   names_objects  whether a value is shown as the name of a table, a role or the like
WITH RECURSIVE used AS (
    SELECT (c->>'type')::oid AS type FROM json_array_elements($1) c
    UNION
    SELECT part FROM used JOIN pg_type t ON t.oid = type,
        unnest(ARRAY[typbasetype, typelem]
               || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0)
               || ARRAY(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))) part
), types AS (
    SELECT oid, typname, typrelid FROM pg_type WHERE oid IN (SELECT type FROM used)
)
SELECT json_build_object(
    'labels', json_build_object('last', max(oid)::bigint,
                                'hash', left(md5(string_agg(enumlabel, ',' ORDER BY oid)), 16)),
    'known_labels', left(md5(string_agg(enumlabel, ',' ORDER BY oid) FILTER (WHERE oid::bigint <= $2)), 16),
    'structure', (SELECT string_agg(part, ',' ORDER BY part) FROM (
        SELECT concat_ws(' ', attrelid, attnum, atttypid) FROM types JOIN pg_attribute ON attrelid = typrelid
        WHERE attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT c.oid::regconfig::text FROM pg_ts_config c WHERE 'regconfig'::regtype IN (SELECT oid FROM types)
    ) parts (part)),
    'names_objects', EXISTS (SELECT FROM types WHERE oid < 10000 AND typname ~ '^(reg(?!config)|aclitem)'))
FROM pg_enum WHERE enumtypid IN (SELECT type FROM used)

-- name: hash_derivation
-- Returns
--   derivation      a hash of the views, functions and generated columns that give the rows their values
--   rewrite         {columns, files}: hashes of the columns' catalog entries, and of the tables' file numbers
--   attached        the oids of the partitions that were attached, and not created in place
--   newly_attached  those of them that the last run did not know, as text
-- Our locks tell which views and tables lie under what we read, at any depth, and also under a query, of which the
-- catalog knows nothing. Partitions come and go without changing the other rows, so they are kept out of the hash.
-- $1 is the query or NULL, $2 is more text to hash, and $3 is what the last run found `attached`.
WITH RECURSIVE locked AS MATERIALIZED (
    -- Users' objects have oids from 16384 on.
    SELECT c.oid, relkind FROM pg_locks JOIN pg_class c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND relation >= 16384 AND relkind IN ('r', 'p', 'f', 'm', 'v')
), roots AS MATERIALIZED (
    -- The locked relations that are not partitions of another locked one.
    SELECT DISTINCT oid, CASE WHEN relkind = 'v' THEN pg_get_viewdef(oid) END AS definition FROM locked
    WHERE NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = locked.oid AND inhparent IN (SELECT oid FROM locked))
), family AS (
    SELECT oid AS id, NULL::oid AS parent, false AS is_attached FROM roots
    UNION
    -- A partition that was created in place got its row type and its parent in one transaction. So did one that was
    -- made, filled and attached in one, but attaching changes the entries of all its columns.
    SELECT inhrelid, inhparent,
           is_attached
           OR (SELECT t.xmin <> i.xmin FROM pg_class c JOIN pg_type t ON t.oid = reltype WHERE c.oid = inhrelid)
           OR NOT EXISTS (SELECT FROM pg_attribute a
                          WHERE attrelid = inhrelid AND attnum > 0 AND NOT attisdropped
                            AND (a.xmin <> i.xmin OR a.cmin::text::bigint < i.cmin::text::bigint))
    FROM family JOIN pg_inherits i ON inhparent = id
), generated AS (
    SELECT id, parent, attname, pg_get_expr(adbin, adrelid) AS expression
    FROM family JOIN pg_attribute ON attrelid = id JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attgenerated <> ''
), texts AS (
    -- The catalog does not record what a function's body calls, so functions are found by the words in each text.
    SELECT definition COLLATE "C" AS text FROM roots WHERE definition IS NOT NULL
    UNION
    SELECT $1::text WHERE $1 IS NOT NULL
    UNION
    SELECT pg_get_functiondef(p.oid)
    FROM texts, regexp_split_to_array(lower(text), '[^[:alnum:]_$]+') words, pg_proc p
    WHERE p.oid >= 16384 AND prokind = 'f' AND lower(proname) = ANY (words)
      AND (pg_function_is_visible(p.oid) OR lower(trim('"' FROM pronamespace::regnamespace::text)) = ANY (words))
), parts AS (
    SELECT oid || ' ' || md5(coalesce(definition, '')) AS part FROM roots
    UNION ALL
    SELECT md5(text) FROM texts WHERE text IS DISTINCT FROM $1
    UNION ALL
    -- A partition's generated column counts only where it differs from its parent's.
    SELECT concat_ws(' ', id, attname, expression) FROM generated own
    WHERE (parent, attname, expression) NOT IN (SELECT id, attname, expression FROM generated) OR parent IS NULL
)
SELECT json_build_object(
    'derivation', (SELECT left(md5(concat($2::text, string_agg(part, ',' ORDER BY part COLLATE "C"))), 16) FROM parts),
    'rewrite', json_build_object(
        'columns', (SELECT left(md5(string_agg(a.xmin::text, ',' ORDER BY attrelid, attnum)), 16)
                    FROM roots JOIN pg_attribute a ON attrelid = roots.oid WHERE attnum > 0),
        'files', (SELECT left(md5(string_agg(pg_relation_filenode(id)::text, ',' ORDER BY id)), 16) FROM family)),
    'attached', (SELECT coalesce(json_agg(id::bigint ORDER BY id), '[]') FROM family WHERE is_attached),
    'newly_attached', (SELECT json_agg(id::text) FROM family
                       WHERE is_attached AND NOT $3::jsonb @> to_jsonb(id::bigint)))
