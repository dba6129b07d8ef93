-- name: lock_target
SELECT pg_advisory_xact_lock(hashtextextended('tidemark target ' || $1, 0))

-- name: describe_target
SELECT json_build_object(
    'is_table', relkind IN ('r', 'p'),
    'created', (SELECT bool_or(created) FROM tidemark_load.writer
                WHERE target = c.oid AND installation = $1 AND collection IN ($2, $5)),
    'has_mark', EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = '_tidemark_deleted_at'),
    'is_shared', EXISTS (SELECT FROM tidemark_load.writer WHERE target = c.oid AND (installation, collection) <> ($1, $2)),
    'fields', own.fields,
    'loaded', own.loaded,
    -- Two scopes are apart if they give one column different values.
    'other_writer', (SELECT min(collection) FROM tidemark_load.writer w
                     WHERE target = c.oid AND (installation = $1 AND collection IN ($2, $5)) IS NOT TRUE
                       AND NOT EXISTS (SELECT FROM jsonb_each($6) WHERE w.scope->key <> value)))
FROM pg_class c
LEFT JOIN tidemark_load.writer own ON target = c.oid AND installation = $1 AND collection = $2
-- By the catalog and not by to_regclass(), whose cache may date from before the wait for the lock.
WHERE relname = $4 AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $3)

-- name: mark_emptied
-- Once this run has filled the table again, its other writers could not tell that their rows are gone.
UPDATE tidemark_load.writer SET lost_rows = true
WHERE target = $1::regclass AND left_rows AND NOT EXISTS (SELECT FROM {{table}})

-- name: can_adopt
SELECT NOT EXISTS (SELECT FROM pg_publication)
   AND NOT EXISTS (SELECT FROM pg_default_acl JOIN pg_namespace n ON n.oid = defaclnamespace
                   WHERE nspname IN ($1, 'tidemark_load') AND defaclrole = quote_ident(current_user)::regrole)

-- name: lacks_schema
SELECT NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)

-- name: adopt
ALTER TABLE {{rows}} RENAME TO {{interim}};
ALTER TABLE tidemark_load.{{interim}} SET SCHEMA {{schema}};
ALTER TABLE {{schema}}.{{interim}} RENAME TO {{name}};

-- name: has_values
SELECT EXISTS (SELECT FROM {{table}} WHERE {{column}} IS NOT NULL)::integer

-- name: record_writer
WITH forgotten AS (
    DELETE FROM tidemark_load.writer
    WHERE installation = $1 AND collection = $2 AND NOT EXISTS (SELECT FROM pg_class WHERE oid = target)
)
INSERT INTO tidemark_load.writer AS w (
    installation, collection, target, created, left_rows, columns, fields, loaded, scope)
VALUES ($1, $2, $3::regclass, $4, EXISTS (SELECT FROM {{table}}), $5, $6, $7, coalesce($8::jsonb, '{}'))
ON CONFLICT (installation, collection, target) DO UPDATE
SET left_rows = excluded.left_rows, lost_rows = false, columns = w.columns || excluded.columns,
    fields = excluded.fields, loaded = excluded.loaded, scope = excluded.scope
