-- name: is_own_dead_letter
-- A replay stages the dead letters of all routes, each with its id as the row's number. True for this route's own.
_tidemark_row IN (SELECT id FROM tidemark_load.dead_letter WHERE (installation, collection, target_table) = ({{owner}}))

-- name: inner_row
-- Puts the object at `into.row` in the place of its record. A tombstone may have no such object, and then has the
-- fields of its key in the outer record.
CASE WHEN jsonb_typeof({{inner}}) = 'object' THEN {{inner}}
     WHEN {{is_tombstone}} THEN jsonb_build_object({{key_members}})
     ELSE '{}'
END AS _tidemark_record

-- name: has_rows
SELECT EXISTS (SELECT FROM {{rows}} s)::integer

-- name: list_older_versions
-- Makes the table {{older}}, which lists each row that has the same key as a newer one. A row with a NULL in its key is
-- no version of any other.
CREATE UNLOGGED TABLE {{older}} AS
SELECT _tidemark_batch AS batch, _tidemark_row AS row
FROM (
    SELECT _tidemark_batch, _tidemark_row,
           row_number() OVER (PARTITION BY {{key}} ORDER BY {{newest_first}}) AS version
    FROM {{rows}} s
    WHERE num_nulls({{key}}) = 0
) versions
WHERE version > 1

-- name: is_newest_version
-- True for a row that list_older_versions has not listed.
NOT EXISTS (SELECT FROM {{older}} older WHERE (older.batch, older.row) = (_tidemark_batch, _tidemark_row))
