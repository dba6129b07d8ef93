-- name: lock_name
-- Locks the quoted name of a table or a schema, which need not exist, against other publishes.
SELECT pg_advisory_xact_lock(hashtextextended('tidemark target ' || $1, 0))

-- name: describe_table
-- The members of Table, as one JSON object, or no row if nothing has the table's name. A flag that is null means false.
--
-- $1 and $2 are the installation and the collection, $3 and $4 the schema and the table, $5 the collection's backfill
-- partner, $6 the route's scope, and $7 the comment that the collection gives a table. In the query, c is the table,
-- `own` is the collection's record of it, and `others` sums up the records of all other collections.
SELECT json_build_object(
    'is_table', relkind IN ('r', 'p'),
    'is_ours', (SELECT bool_or(created) FROM tidemark_load.writer
                WHERE target = c.oid AND installation = $1 AND collection IN ($2, $5)),
    'has_comment', right(obj_description(c.oid, 'pg_class'), length($7::text)) = $7,
    'has_mark', EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = '_tidemark_deleted_at'),
    'has_versions', (SELECT count(*) = 2 FROM pg_attribute
                     WHERE attrelid = c.oid AND attname IN ('_tidemark_valid_from', '_tidemark_valid_to')),
    'is_shared', others.count > 0,
    'other_writer', others.first_in_scope,
    'has_writer_of_set', others.is_any_of_set,
    'has_only_namesakes', others.are_namesakes,
    'others_columns', jsonb_path_query_array(others.columns, '$[*][*]'),
    'others_not_null', jsonb_path_query_array(others.not_null, '$[*][*] ? (@ != null)'),
    'deleted_tuples', pg_stat_get_tuples_deleted(c.oid),
    'record', to_json(own.*),
    -- The collection has no record of this table, but there is one for a table of its name.
    'may_reclaim', own.target IS NULL AND relkind IN ('r', 'p')
                   AND EXISTS (SELECT FROM tidemark_load.writer WHERE target_table = $3 || '.' || $4),
    'has_new_file', own.filenode <> pg_relation_filenode(c.oid),
    'has_side_effects', relhastriggers OR relhasrules OR relhassubclass,
    -- A column that was dropped and added again has its old name, but a new number.
    'lost_columns', ARRAY(
        SELECT name FROM jsonb_array_elements_text(own.loaded) name
        WHERE NOT EXISTS (SELECT FROM pg_attribute
                          WHERE attrelid = c.oid AND attname = name::name
                            AND attnum = coalesce((own.column_numbers->name)::smallint, attnum))))
FROM pg_class c
LEFT JOIN tidemark_load.writer own ON target = c.oid AND installation = $1 AND collection = $2
CROSS JOIN LATERAL (
    SELECT count(*), jsonb_agg(ever_loaded) AS columns, min(collection) FILTER (WHERE is_in_scope) AS first_in_scope,
           jsonb_agg(not_null) AS not_null,
           bool_and(collection = $2) FILTER (WHERE is_in_scope) AS are_namesakes,
           -- See set_table_identity().
           bool_or(identity LIKE '% %') FILTER (WHERE is_in_scope) AS is_any_of_set
    FROM tidemark_load.writer w,
         -- The partner does not count as a writer in this scope. Nor does one whose scope is apart from this one, which
         -- it is if the two give one column different values.
         LATERAL (SELECT (installation = $1 AND collection = $5) IS NOT TRUE
                         AND NOT EXISTS (SELECT FROM jsonb_each($6) WHERE w.scope->key <> value)) judged (is_in_scope)
    WHERE target = c.oid AND (installation, collection) <> ($1, $2)) others
-- The table is found in the catalog, and not by to_regclass(), whose cache may date from before the wait for the lock.
WHERE relname = $4::text::name AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $3::text::name)

-- name: has_rows
SELECT EXISTS (SELECT FROM {{table}})::integer

-- name: has_old_rows
-- Whether any row was written no later than the collection's record was.
SELECT EXISTS (
    SELECT FROM {{table}} t
    WHERE age(t.xmin) >= (SELECT min(age(w.xmin)) FROM tidemark_load.writer w
                          WHERE (installation, collection, target_table) = ({{owner}})))::integer

-- name: note_lost_rows
-- Tells every collection that left rows in the table $1 that they are gone, so that its next run reads everything.
UPDATE tidemark_load.writer SET lost_rows = true WHERE target = $1::regclass AND left_rows

-- name: can_rename_into_place
-- Whether a table can be moved from tidemark_load to the schema $1. Its rows would not reach a publication's
-- subscribers, and it would have the default privileges of the wrong schema.
SELECT NOT EXISTS (SELECT FROM pg_publication)
   AND NOT EXISTS (SELECT FROM pg_default_acl JOIN pg_namespace n ON n.oid = defaclnamespace
                   WHERE nspname IN ($1, 'tidemark_load') AND defaclrole = quote_ident(current_user)::regrole)

-- name: lacks_schema
SELECT NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)

-- name: rename_into_place
-- A table cannot change its schema and its name in one step. The interim name is free in both schemas.
ALTER TABLE {{rows}} RENAME TO {{interim_name}};
ALTER TABLE tidemark_load.{{interim_name}} SET SCHEMA {{schema}};
ALTER TABLE {{schema}}.{{interim_name}} RENAME TO {{name}};
