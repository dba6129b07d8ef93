-- name: describe_types
-- Describes the columns in $1, which is [{name, type, modifier}]. $2 is the table or view that has them, or NULL,
-- and $3 is the same if its constraints hold for all of its rows. Returns {schema, comment, triggers, columns}, with
-- the names of rules among the triggers, and for each column:
--   types              those that could hold it in a target, best first: its own, the types under a domain, and text
--   base_type          the first of its types that is no domain
--   is_binary_safe     whether it may travel in COPY's binary format
--   varies_by_version  whether that is so only between servers of one major version
--   is_not_null        whether it, or a domain that it has, is NOT NULL. An inheritance child may have dropped that
WITH RECURSIVE given AS (
    SELECT n, c->>'name' AS name, coalesce(atttypid, (c->>'type')::oid) AS type,
           coalesce(atttypmod, (c->>'modifier')::integer) AS modifier, attnotnull
    FROM json_array_elements($1) WITH ORDINALITY AS listed (c, n)
    LEFT JOIN pg_attribute ON attrelid = $3::regclass AND attname = c->>'name'
), chain AS (
    -- A domain may be over another domain, so each is followed down to a type that is none.
    SELECT n, name, 0 AS depth, type, modifier, attnotnull AS is_not_null FROM given
    UNION ALL
    SELECT n, name, depth + 1, typbasetype, typtypmod, typnotnull AND is_not_null IS NOT NULL
    FROM chain JOIN pg_type t ON t.oid = type WHERE typtype = 'd'
), judged AS (
    -- Built-in types have oids below 10000. Some of them, such as regclass, mean nothing outside their own database.
    SELECT chain.*, typtype, typcategory = 'A' AND typdelim = ',' AND typname ^@ '_' AS is_array,
           t.oid < 10000 AS is_built_in,
           typtype <> 'p' AND (t.oid >= 10000 OR typname !~ '^_?(reg|pg_node_tree|aclitem|unknown)') AS is_portable
    FROM chain JOIN pg_type t ON t.oid = type
), comments AS MATERIALIZED (
    SELECT (SELECT attname FROM pg_attribute WHERE attrelid = objoid AND attnum = objsubid), description
    FROM pg_description WHERE objoid = $2::regclass AND classoid = 'pg_class'::regclass
), described AS (
    SELECT n, name,
           min(type) FILTER (WHERE depth = 0)::bigint AS type_id,
           (SELECT description FROM comments WHERE attname = name) AS comment,
           bool_or(is_not_null) AND (SELECT relkind = 'p' OR NOT relhassubclass FROM pg_class WHERE oid = $3::regclass)
               AS is_not_null,
           coalesce(array_agg(format_type(type, modifier) ORDER BY depth) FILTER (WHERE is_portable), '{}')
               || CASE WHEN bool_or(is_array) THEN 'text[]' ELSE 'text' END AS types,
           min(format_type(type, NULL)) FILTER (WHERE typtype <> 'd') AS base_type,
           -- Binary COPY checks no types, so it is for those that are the same on every server.
           bool_and(is_built_in AND is_portable) AS is_binary_safe,
           -- From version 17 on, the bytes of the longest intervals mean infinity.
           bool_or(type IN ('interval'::regtype, 'interval[]'::regtype)) AS varies_by_version
    FROM judged GROUP BY n, name
)
SELECT json_build_object(
    'schema', (SELECT nspname FROM pg_namespace WHERE oid = (SELECT relnamespace FROM pg_class WHERE oid = $2::regclass)),
    'comment', (SELECT description FROM comments WHERE attname IS NULL),
    'triggers', (SELECT json_agg(DISTINCT name)
                 FROM (SELECT $3::regclass::oid UNION SELECT relid FROM pg_partition_tree($3::regclass)) parts (id),
                      unnest(ARRAY(SELECT tgname FROM pg_trigger WHERE tgrelid = id AND NOT tgisinternal)
                             || ARRAY(SELECT rulename FROM pg_rewrite WHERE ev_class = id)) AS name),
    'columns', (SELECT json_agg(described ORDER BY n) FROM described))

-- name: describe_layers
-- Takes apart the enums, the domains and the arrays of those among the types of $1, which is from describe_types.
-- Returns {type: layers}, as migrations/target/functions/types.sql reads it, for each that has nothing else in it but a
-- built-in type. $2 stands for the server.
WITH RECURSIVE chain AS (
    SELECT DISTINCT c->'types'->>0 AS outermost, 0 AS depth, (c->>'type_id')::oid AS type, -1 AS modifier
    FROM json_array_elements($1) c
    WHERE (c->>'type_id')::oid >= 10000
    UNION ALL
    SELECT outermost, depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, typtypmod
    FROM chain JOIN pg_type t ON t.oid = type
    WHERE t.oid >= 10000 AND (typtype = 'd' OR typcategory = 'A')
), layers AS (
    SELECT outermost, depth, CASE
        WHEN t.oid < 10000 THEN
            CASE WHEN typtype <> 'p' AND typname !~ '^_?(reg|pg_node_tree|aclitem|unknown)'
                 THEN jsonb_build_object('kind', 'built_in', 'name', format_type(type, modifier)) END
        WHEN typtype = 'e' THEN named || jsonb_build_object('kind', 'enum', 'labels', ARRAY(
            SELECT jsonb_build_object('id', concat_ws('/', $2::text, d.oid, e.oid), 'label', enumlabel)
            FROM pg_enum e WHERE enumtypid = t.oid ORDER BY enumsortorder))
        WHEN typtype = 'd' THEN named || jsonb_build_object(
            'kind', 'domain',
            'locale', CASE WHEN typcollation IN (0, 100) THEN concat_ws(
                ' ', encoding, datcollate, datctype, to_jsonb(d)->>'daticulocale', to_jsonb(d)->>'datlocale') END,
            'checks', ARRAY({{checks}}))
        WHEN typcategory = 'A' THEN '{"kind": "array"}'
        END AS layer
    FROM chain JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = typnamespace
    JOIN pg_database d ON datname = current_database(),
    jsonb_build_object('id', datname || '/' || t.oid, 'schema', nspname, 'name', typname,
                       'names_table', EXISTS (SELECT FROM pg_class
                                              WHERE relname = typname AND relkind IN ('r', 'p'))) AS named
)
SELECT coalesce(json_object_agg(outermost, list), '{}')
FROM (SELECT outermost, jsonb_agg(layer ORDER BY depth DESC) AS list FROM layers
      GROUP BY outermost HAVING count(layer) = count(*)) whole

-- name: describe_checks
-- The checks of the domain t. One is portable if every value of the domain has passed it, and would pass it anywhere: it
-- calls only functions that are built in and immutable. The catalog records no dependency on what is built in, so those
-- are read from the expression's tree.
SELECT jsonb_build_object(
    'name', conname,
    'definition', pg_get_constraintdef(k.oid),
    'depends_on_locale', conbin::text ~ ':inputcollid [1-9]',
    'is_portable', convalidated AND conbin::text !~ '\{(SQLVALUEFUNCTION|COERCEVIAIO|XMLEXPR) '
        AND NOT EXISTS (SELECT FROM pg_depend
                        WHERE classid = 'pg_constraint'::regclass AND objid = k.oid AND refobjid <> t.oid)
        AND NOT EXISTS (SELECT FROM regexp_matches(conbin::text, ':(?:op)?funcid (\d+)', 'g') AS called
                        JOIN pg_proc p ON p.oid = called[1]::oid
                        WHERE provolatile <> 'i' OR p.oid >= 10000))
FROM pg_constraint k WHERE contypid = t.oid AND contype = 'c' ORDER BY conname

-- name: describe_indexes
-- The indexes of the table $1, other than its primary key, with the members of SourceIndex.
SELECT coalesce(json_agg(json_build_object(
    'name', relname,
    'definition', substr(pg_get_indexdef(indexrelid), 1 + length(format(
        'CREATE %sINDEX %I ON %s%s ',
        CASE WHEN indisunique THEN 'UNIQUE ' END, relname, CASE WHEN relkind = 'I' THEN 'ONLY ' END, indrelid::regclass))),
    'columns', ARRAY(SELECT attname FROM pg_attribute
                     WHERE attrelid = indrelid
                       AND (attnum = ANY (indkey)
                            OR attnum IN (SELECT refobjsubid FROM pg_depend
                                          WHERE classid = 'pg_class'::regclass AND objid = indexrelid
                                            AND refclassid = 'pg_class'::regclass AND refobjid = indrelid))
                     ORDER BY attnum),
    'has_expressions', indexprs IS NOT NULL OR indpred IS NOT NULL,
    -- An extension's function is the same wherever the extension is installed.
    'calls_own_functions', EXISTS (
        SELECT FROM pg_depend used
        WHERE classid = 'pg_class'::regclass AND objid = indexrelid
          AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
          AND NOT EXISTS (SELECT FROM pg_depend
                          WHERE (classid, objid, deptype) = (used.refclassid, used.refobjid, 'e')))
) ORDER BY relname), '[]')
FROM pg_index JOIN pg_class c ON c.oid = indexrelid
-- An index that has been dropped since the snapshot was taken has no definition.
WHERE indrelid = $1::regclass AND indisvalid AND NOT indisprimary AND pg_get_indexdef(indexrelid) IS NOT NULL
