-- name: describe_columns
-- The columns of the table $1, as a JSON array with the members of Column. A column is ours if some collection's record
-- says that it made the column, with the type that the column still has.
SELECT json_agg(json_build_object(
    'name', attname,
    'type', format_type(atttypid, atttypmod),
    'base_type', format_type(base.oid, -1),
    'is_string', base.typcategory = 'S',
    'is_enum', {{is_enum}},
    'is_generated', attgenerated <> '',
    'has_loose_collation', (SELECT NOT collisdeterministic FROM pg_collation WHERE oid = attcollation),
    'is_not_null', attnotnull,
    'needs_value', attnotnull AND NOT atthasdef AND attidentity = ''
                   AND NOT EXISTS (SELECT FROM pg_type t WHERE t.oid = atttypid AND typdefaultbin IS NOT NULL)
                   AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND attnum = ANY (indkey)
                                                          AND (indisprimary OR indisreplident)),
    'is_identity', attidentity = 'a',
    'is_ours', EXISTS (SELECT FROM tidemark_load.writer
                       WHERE target = attrelid AND columns->>attname = format_type(atttypid, atttypmod))
) ORDER BY attnum)
FROM pg_attribute, {{base_type}}
-- The subquery hides the table from the planner, so that a prepared plan is kept for all tables.
WHERE attrelid = (SELECT $1::regclass::oid) AND attnum > 0 AND NOT attisdropped
  AND NOT starts_with(attname, '_tidemark_')

-- name: describe_types
-- Describes columns that belong to no table. $1 is [{name, type, modifier}], with each type as an oid. They are given
-- the names that pg_attribute has for them, so that base_type serves here too.
SELECT json_agg(json_build_object(
           'name', attname,
           'type', format_type(atttypid, atttypmod),
           'base_type', format_type(base.oid, -1),
           'is_string', base.typcategory = 'S',
           'is_enum', {{is_enum}}) ORDER BY n)
FROM ROWS FROM (json_to_recordset($1) AS (name text, type oid, modifier integer))
     WITH ORDINALITY AS given (attname, atttypid, atttypmod, n), {{base_type}}

-- name: base_type
-- A FROM item named `base`, with the type that is at the bottom of atttypid. A domain may be built on another domain.
LATERAL (
    WITH RECURSIVE chain AS (
        SELECT oid, typbasetype, typcategory FROM pg_type WHERE oid = atttypid
        UNION ALL
        SELECT t.oid, t.typbasetype, t.typcategory FROM chain JOIN pg_type t ON t.oid = chain.typbasetype)
    SELECT * FROM chain WHERE typbasetype = 0) base

-- name: is_enum
-- Whether atttypid is an enum or an array of one. No type that is built in is, and those have oids below 10000.
atttypid >= 10000 AND (SELECT typtype = 'e' FROM pg_type WHERE oid = (
    SELECT CASE typcategory WHEN 'A' THEN typelem ELSE oid END FROM pg_type WHERE oid = atttypid)) IS TRUE
