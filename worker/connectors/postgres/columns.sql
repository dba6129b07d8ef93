-- name: describe_types
-- Describes the columns in $1, which is [{name, type, modifier}]. $2 is the table that has them, or NULL. For each:
--   types              those that could hold it in a target, best first: its own, the types under a domain, and text
--   base_type          the first of its types that is no domain
--   is_binary_safe     whether it may travel in COPY's binary format
--   varies_by_version  whether that is so only between servers of one major version
WITH RECURSIVE given AS (
    SELECT n, c->>'name' AS name, coalesce(atttypid, (c->>'type')::oid) AS type,
           coalesce(atttypmod, (c->>'modifier')::integer) AS modifier
    FROM json_array_elements($1) WITH ORDINALITY AS listed (c, n)
    LEFT JOIN pg_attribute ON attrelid = $2::regclass AND attname = c->>'name'
), chain AS (
    -- A domain may be over another domain, so each is followed down to a type that is none.
    SELECT n, name, 0 AS depth, type, modifier FROM given
    UNION ALL
    SELECT n, name, depth + 1, typbasetype, typtypmod FROM chain JOIN pg_type t ON t.oid = type WHERE typtype = 'd'
), judged AS (
    -- Built-in types have oids below 10000. Some of them, such as regclass, mean nothing outside their own database.
    SELECT chain.*, typtype, typcategory = 'A' AND typdelim = ',' AND typname ^@ '_' AS is_array,
           t.oid < 10000 AS is_built_in,
           typtype <> 'p' AND (t.oid >= 10000 OR typname !~ '^_?(reg|pg_node_tree|aclitem|unknown)') AS is_portable
    FROM chain JOIN pg_type t ON t.oid = type
)
SELECT json_agg(described ORDER BY n) FROM (
    SELECT n, name,
           coalesce(array_agg(format_type(type, modifier) ORDER BY depth) FILTER (WHERE is_portable), '{}')
               || CASE WHEN bool_or(is_array) THEN 'text[]' ELSE 'text' END AS types,
           min(format_type(type, NULL)) FILTER (WHERE typtype <> 'd') AS base_type,
           -- Binary COPY checks no types, so it is for those that are the same on every server.
           bool_and(is_built_in AND is_portable) AS is_binary_safe,
           -- From version 17 on, the bytes of the longest intervals mean infinity.
           bool_or(type IN ('interval'::regtype, 'interval[]'::regtype)) AS varies_by_version
    FROM judged GROUP BY n, name) described
