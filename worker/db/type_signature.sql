-- name: find_signatures
WITH RECURSIVE named AS (
    SELECT DISTINCT name FROM json_array_elements($1) c, json_array_elements_text(c->'types') name
    WHERE name ~ '^[^(]*\.'
), parts AS (
    -- to_regtype() fails for a schema that may not be used.
    SELECT name, '{}'::integer[] AS place, -1 AS modifier,
           CASE WHEN EXISTS (SELECT FROM pg_namespace WHERE starts_with(name, quote_ident(nspname) || '.')
                                                        AND has_schema_privilege(oid, 'USAGE'))
                THEN to_regtype(name)::oid END AS type
    FROM named
    UNION ALL
    SELECT name, place || part.n, part.modifier, part.type
    FROM parts JOIN pg_type t ON t.oid = parts.type AND t.oid >= 10000, LATERAL (
        SELECT 0, typtypmod, typbasetype WHERE typtype = 'd'
        UNION ALL SELECT 0, parts.modifier, typelem WHERE typtype = 'b' AND typcategory = 'A'
        UNION ALL SELECT 0, -1, rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
        UNION ALL SELECT row_number() OVER (ORDER BY attnum)::integer, atttypmod, atttypid FROM pg_attribute
                  WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped) part (n, modifier, type)
)
SELECT coalesce(json_object_agg(name, signature), '{}') FROM (
    SELECT name, string_agg(concat(place, CASE WHEN type < 10000 THEN type END, ' ', modifier), ',' ORDER BY place)
    FROM parts WHERE type IS NOT NULL GROUP BY name) signed (name, signature)
