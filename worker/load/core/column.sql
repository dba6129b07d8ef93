-- name: describe_columns
SELECT json_agg(json_build_object(
    'name', attname,
    'type', format_type(atttypid, atttypmod),
    'base_type', format_type(base.oid, -1),
    'is_string', base.typcategory = 'S',
    'is_generated', attgenerated <> '',
    'has_loose_collation', (SELECT NOT collisdeterministic FROM pg_collation WHERE oid = attcollation),
    'is_identity', attidentity = 'a',
    'is_ours', EXISTS (SELECT FROM tidemark_load.writer
                       WHERE target = attrelid AND columns->>attname = format_type(atttypid, atttypmod))
) ORDER BY attnum)
FROM pg_attribute, {{base}}
WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped AND NOT starts_with(attname, '_tidemark_')

-- name: describe_types
SELECT json_agg(json_build_object(
           'name', attname,
           'type', format_type(atttypid, atttypmod),
           'base_type', format_type(base.oid, -1),
           'is_string', base.typcategory = 'S') ORDER BY n)
FROM ROWS FROM (json_to_recordset($1) AS (name text, type oid, modifier integer))
     WITH ORDINALITY AS given (attname, atttypid, atttypmod, n), {{base}}

-- name: base_type
LATERAL (
    WITH RECURSIVE chain AS (
        SELECT oid, typbasetype, typcategory FROM pg_type WHERE oid = atttypid
        UNION ALL
        SELECT t.oid, t.typbasetype, t.typcategory FROM chain JOIN pg_type t ON t.oid = chain.typbasetype)
    SELECT * FROM chain WHERE typbasetype = 0) base
