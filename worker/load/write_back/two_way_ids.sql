-- Here `t` is the user's table, `h` a remote image, and `c` a row of {{created}}. two_way.sql describes the images.

-- name: lock_pair
SELECT 1 FROM pg_advisory_xact_lock(hashtextextended(ROW({{images}})::text, 0))

-- name: lacks_images
-- Whether the table $3 has loaded rows, and its collection $2 has yet to give them remote images. They may also be from
-- a collection that it has replaced.
SELECT coalesce(bool_or(left_rows), false) AND bool_or(has_images AND (installation, collection) = ($1, $2)) IS NOT TRUE
FROM tidemark_load.writer WHERE target = to_regclass($3)

-- name: image_absent_rows
-- A row with no id, or with a negative one, is the user's own.
INSERT INTO tidemark_load.heard
SELECT {{owner}}, {{key}}, {{image}}, t.{{id_name}}::text
FROM {{table}} t
WHERE t.{{id_name}}::text NOT LIKE '-%' AND NOT EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}})
ON CONFLICT DO NOTHING

-- name: drop_adopted
DELETE FROM {{staging}} s WHERE NOT EXISTS (SELECT FROM {{source}} t WHERE {{same_key}})

-- name: list_own_key
-- The columns by which the partner knows the rows that it has created, or NULL if there are no such rows.
SELECT json_agg(name)
FROM jsonb_object_keys((
    SELECT created_as FROM tidemark_load.heard
    WHERE (installation, collection, target_table) = ({{owner}}) AND created_as IS NOT NULL LIMIT 1)) name

-- name: keep_keys
UPDATE tidemark_load.heard SET created_as = NULL
WHERE (installation, collection, target_table) = ({{owner}}) AND created_as IS NOT NULL

-- name: create_created
-- A created row has a *twin* if a load has brought it before the write-back had noted its id.
CREATE UNLOGGED TABLE {{created}} AS
WITH keyed AS (
    SELECT ctid AS tid, key AS old_key, created_as, remote_id::{{id_type}} AS id,
           (SELECT jsonb_object_agg(name, coalesce(h.key->name, h.image->name))
            FROM jsonb_array_elements_text({{key}}) name)
               || jsonb_build_object({{id_literal}}, remote_id::{{id_type}}) AS new_key
    FROM tidemark_load.heard h
    WHERE (installation, collection, target_table) = ({{owner}}) AND created_as IS NOT NULL
)
SELECT *, (SELECT CASE WHEN h.created_as IS NULL THEN h.ctid END FROM tidemark_load.heard h
           WHERE (h.installation, h.collection, h.target_table, h.key) = ({{owner}}, new_key)) AS twin
FROM keyed

-- name: remove_twins
WITH forgotten AS (DELETE FROM tidemark_load.heard WHERE ctid IN (SELECT twin FROM {{created}}))
DELETE FROM {{table}} t USING {{created}} c WHERE c.twin IS NOT NULL AND {{key_of_row}} = c.new_key

-- name: spare_number
greatest((SELECT max({{id_name}}) FROM {{table}}), (SELECT max(id) FROM {{created}})) + row_number() OVER ()

-- name: make_way
-- One row's placeholder may be another's id, as when the rows 5 and 6 have been given the ids 6 and 7. A unique index
-- is checked row by row, so such a row first moves to a {{spare}} value that no row has.
WITH in_the_way AS (
    SELECT ctid AS tid, created_as, ({{spare}})::{{id_type}} AS spare
    FROM {{created}} WHERE old_key <> new_key AND old_key IN (SELECT new_key FROM {{created}})
), moved AS (
    UPDATE {{table}} t SET {{id_name}} = w.spare FROM in_the_way w WHERE {{own_key_of_row}} = w.created_as
)
UPDATE {{created}} c SET created_as = c.created_as || jsonb_build_object({{id_literal}}, w.spare)
FROM in_the_way w WHERE c.ctid = w.tid AND c.created_as ? {{id_literal}}

-- name: give_ids
UPDATE {{table}} t SET {{id_name}} = c.id
FROM {{created}} c
WHERE {{own_key_of_row}} = c.created_as AND t.{{id_name}} IS DISTINCT FROM c.id

-- name: move_images
WITH entries AS (
    SELECT ctid AS tid, heard->'key' AS key FROM tidemark_load.outbox
    WHERE (installation, collection) = ({{installation}}, {{partner}})
), gone AS (
    SELECT old_key AS key FROM {{created}} WHERE old_key <> new_key
    UNION SELECT new_key FROM {{created}} WHERE twin IS NOT NULL
), compared AS (
    SELECT tid, gone.key IS NOT NULL AS is_gone FROM entries FULL JOIN gone USING (key) OFFSET 0
), forgotten AS (
    DELETE FROM tidemark_load.outbox WHERE ctid IN (SELECT tid FROM compared WHERE is_gone)
), taken AS (
    DELETE FROM tidemark_load.heard h USING {{created}} c WHERE h.ctid = c.tid
    RETURNING c.new_key, h.image, h.remote_id, h.remote_version
)
-- ORDER BY has all old keys deleted before the first new one is inserted.
INSERT INTO tidemark_load.heard
SELECT {{owner}}, new_key, image || new_key, remote_id, remote_version FROM taken ORDER BY new_key
