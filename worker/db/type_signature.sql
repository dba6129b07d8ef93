-- name: find_signatures
-- Takes each user-defined type apart, again and again, until only built-in types are left. Those have oids below 10000,
-- which are the same in every database. A signature lists every part: its path from the top, its oid if it is built in,
-- and its modifier, such as a precision. A domain over numeric(12,2) has two parts, itself and the numeric:
--
--     {} -1,{0}1700 786438
WITH RECURSIVE named AS (
    -- A name has a schema if there is a dot before any parenthesis.
    SELECT DISTINCT name
    FROM json_array_elements($1) AS described_column,
         json_array_elements_text(described_column->'types') AS name
    WHERE name ~ '^[^(]*\.'
), parts AS (
    SELECT name,
           '{}'::integer[] AS path,
           -1 AS modifier,
           -- to_regtype() fails for a schema that may not be used.
           CASE WHEN EXISTS (SELECT FROM pg_namespace
                             WHERE starts_with(name, quote_ident(nspname) || '.')
                               AND has_schema_privilege(oid, 'USAGE'))
                THEN to_regtype(name)::oid END AS type
    FROM named

    UNION ALL

    SELECT name, path || part.number, part.modifier, part.type
    FROM parts
    JOIN pg_type t ON t.oid = parts.type AND t.oid >= 10000,
    LATERAL (
        -- The base type of a domain.
        SELECT 0, typtypmod, typbasetype WHERE typtype = 'd'
        UNION ALL
        -- The element type of an array.
        SELECT 0, parts.modifier, typelem WHERE typtype = 'b' AND typcategory = 'A'
        UNION ALL
        -- The subtype of a range or of a multirange.
        SELECT 0, -1, rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
        UNION ALL
        -- The fields of a composite type.
        SELECT row_number() OVER (ORDER BY attnum)::integer, atttypmod, atttypid
        FROM pg_attribute
        WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
    ) AS part (number, modifier, type)
)
SELECT coalesce(json_object_agg(name, signature), '{}')
FROM (
    SELECT name, string_agg(concat(path, CASE WHEN type < 10000 THEN type END, ' ', modifier), ',' ORDER BY path)
    FROM parts
    WHERE type IS NOT NULL
    GROUP BY name
) AS signatures (name, signature)
