-- The table tidemark_load.heard has the remote images; see two_way.h. Both `key` and `image` are {column: value}.
--
-- Here `t` is the user's table, `s` the run's rows, and `h` a remote image. {{new_images}} is a scratch table with the
-- key and the image of each of the run's rows. See outbox.sql for why these statements reach the tables of
-- tidemark_load only by lookups, FULL JOIN and ctid.

-- name: remote_image
-- The remote image of one key, or NULL.
(SELECT h.image FROM tidemark_load.heard h
 WHERE (h.installation, h.collection, h.target_table, h.key) = ({{owner}}, {{key}}))

-- name: forget_images_of_empty_table
DELETE FROM tidemark_load.heard
WHERE (installation, collection, target_table) = ({{owner}})
  AND {{is_complete_read}} AND NOT EXISTS (SELECT FROM {{table}})

-- name: create_new_images
-- A tombstone has no image. A patch says nothing of the fields that it lacks, which are NULL in its row.
CREATE UNLOGGED TABLE {{new_images}} AS
SELECT s.ctid AS tid, {{key}} AS key,
       CASE WHEN {{is_tombstone}} THEN NULL
            WHEN {{is_patch}} THEN jsonb_strip_nulls({{image}})
            ELSE {{image}} END AS image
FROM {{rows}} s

-- name: spare_removals
-- Drops from the run each row that the user has removed from the table, and whose removal the partner will send.
WITH against_table AS (
    SELECT n.key, n.image, n.tid, missing.tid IS NOT NULL AS is_missing
    FROM {{new_images}} n
    FULL JOIN (SELECT s.ctid AS tid FROM {{rows}} s
               WHERE NOT EXISTS (SELECT FROM {{table}} t WHERE {{same_key}})) missing
    USING (tid)
    OFFSET 0
), removed AS (
    -- The table has had the row, since it has a remote image, and the other side has not changed it since.
    SELECT tid, key FROM against_table n WHERE is_missing AND {{remote_image}} || n.image = {{remote_image}}
), in_outbox AS (
    -- The partner can send the removal only of a row that it has an entry for. EXISTS spares this scan in most runs.
    SELECT DISTINCT heard->'key' AS key
    FROM tidemark_load.outbox
    WHERE (installation, collection) = ({{installation}}, {{partner}}) AND EXISTS (SELECT FROM removed)
), against_outbox AS (
    SELECT tid, in_outbox.key IS NOT NULL AS is_in_outbox FROM removed FULL JOIN in_outbox USING (key) OFFSET 0
)
DELETE FROM {{rows}} WHERE ctid IN (SELECT tid FROM against_outbox WHERE is_in_outbox)

-- name: merged_value
-- The table's value for one column, if the other side still has what the remote image has; otherwise the other side's.
CASE WHEN h.image->{{literal}} = coalesce(to_jsonb(s.{{name}}), 'null') THEN t.{{name}} ELSE s.{{name}} END

-- name: spare_edits
-- {{values}} has a merged_value for each column. OFFSET 0 has the image looked up once for a row, not for each column.
UPDATE {{rows}} s
SET ({{columns}}) = (SELECT {{values}} FROM (SELECT {{remote_image}} AS image OFFSET 0) h)
FROM {{table}} t
WHERE {{same_key}}

-- name: forget_images_of_tombstones
DELETE FROM tidemark_load.heard
WHERE ctid IN (
    SELECT (SELECT h.ctid FROM tidemark_load.heard h
            WHERE (h.installation, h.collection, h.target_table, h.key) = ({{owner}}, n.key))
    FROM {{new_images}} n
    WHERE image IS NULL
    OFFSET 0)

-- name: forget_images_of_absent_rows
WITH h AS (
    SELECT ctid AS tid, key FROM tidemark_load.heard WHERE (installation, collection, target_table) = ({{owner}})
), compared AS (
    SELECT h.tid, n.key IS NOT NULL AS was_read FROM h FULL JOIN {{new_images}} n USING (key) OFFSET 0
)
DELETE FROM tidemark_load.heard WHERE ctid IN (SELECT tid FROM compared WHERE NOT was_read)

-- name: store_images
-- A new image is laid over the old one, which so keeps the columns that a patch lacks. One that would not change is not
-- written.
INSERT INTO tidemark_load.heard AS h
SELECT {{owner}}, key, image FROM {{new_images}} WHERE image IS NOT NULL
ON CONFLICT (installation, collection, target_table, key) DO UPDATE SET image = h.image || excluded.image
WHERE h.image || excluded.image <> h.image

-- name: list_image_key
-- The names of the columns by which the remote images are keyed, or NULL if there is no image.
SELECT json_agg(name)
FROM jsonb_object_keys((
    SELECT key FROM tidemark_load.heard WHERE (installation, collection, target_table) = ({{owner}}) LIMIT 1)) name

-- name: describe_origin
-- {key, image} for the jsonb row `origin`. {{key_columns}} and {{image_columns}} are JSON arrays of names.
(SELECT jsonb_build_object(
            'key', jsonb_object_agg(key, value) FILTER (WHERE {{key_columns}}::jsonb ? key),
            'image', coalesce(jsonb_object_agg(key, value) FILTER (WHERE {{image_columns}}::jsonb ? key), '{}'))
 FROM jsonb_each(origin))
