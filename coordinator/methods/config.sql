-- name: read_stored
-- All stored settings, still sealed, by kind and name; and what each collection was first called. The tables of
-- a table set are in no file, so their settings are left out.
SELECT jsonb_build_object(
    'connection', (SELECT jsonb_object_agg(name, tidemark.connection_describe(name)) FROM tidemark.connection),
    'collection', (SELECT jsonb_object_agg(name, tidemark.collection_describe(name)) FROM tidemark.collection
                   WHERE family IS NULL),
    'first_names', (SELECT jsonb_object_agg(name, first_name) FROM tidemark.collection))

-- name: apply_config
-- Returns [{kind, name, change}].
SELECT coalesce(json_agg(applied), '[]') FROM tidemark.config_apply($1, $2, $3) applied

-- name: list_sealed
-- Every sealed entry. `is_current` marks the present settings of a connection or a collection.
SELECT coalesce(jsonb_agg(tidemark.sealed_describe(id) || jsonb_build_object('id', id, 'is_current', id IN (
           SELECT sealed_id FROM tidemark.connection UNION SELECT sealed_id FROM tidemark.collection))), '[]')
FROM tidemark.sealed

-- name: find_slot_owner
-- Returns {installation, first_name} for the collection $1, which is called $2 until it is stored under its new name.
SELECT json_build_object(
    'installation', id,
    'first_name', coalesce((SELECT first_name FROM tidemark.collection WHERE name = $1),
                           (SELECT first_name FROM tidemark.collection WHERE name = $2), $2))
FROM tidemark.installation
