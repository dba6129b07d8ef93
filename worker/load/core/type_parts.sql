-- name: list_parts
-- Returns {labels: {oid: label}, attributes: {oid of a composite type's relation: [attnum]}} for the tables in $1, less
-- a member that would be empty. Built-in types have oids below 10000, and have no part that can change. Rows of
-- the catalog are looked up one by one, since a join would read those of every table in the database.
WITH RECURSIVE used AS (
    SELECT atttypid AS type
    FROM pg_attribute
    WHERE attrelid = ANY (ARRAY(SELECT to_regclass(name)::oid FROM json_array_elements_text($1) AS name))
      AND atttypid >= 10000

    UNION

    SELECT inner_type
    FROM used,
    LATERAL (SELECT * FROM pg_type WHERE oid = type LIMIT 1) t,
    unnest(ARRAY[typbasetype, typelem]
           || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid)
           || ARRAY(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))) AS inner_type
    WHERE inner_type >= 10000
)
SELECT json_strip_nulls(json_build_object(
    'labels', (SELECT json_object_agg(e.oid, enumlabel) FROM used JOIN pg_enum e ON enumtypid = type),
    'attributes', (SELECT json_object_agg(typrelid, ARRAY(SELECT attnum FROM pg_attribute
                                                          WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
                                                          ORDER BY attnum))
                   FROM pg_type
                   WHERE oid = ANY (ARRAY(SELECT type FROM used)) AND typtype = 'c')))

-- name: have_parts_changed
-- $1 is a result of list_parts. A type that no longer exists has no values, so its parts are passed over.
SELECT EXISTS (SELECT FROM jsonb_each_text($1::jsonb->'labels') AS known (id, label)
               JOIN pg_enum e ON e.oid = id::oid
               WHERE enumlabel::text <> label)
    OR EXISTS (SELECT FROM jsonb_each($1::jsonb->'attributes') AS known (id, numbers)
               JOIN pg_class c ON c.oid = id::oid
               WHERE numbers <> to_jsonb(ARRAY(SELECT attnum FROM pg_attribute
                                               WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                                               ORDER BY attnum)))
