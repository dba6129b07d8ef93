-- In all of these, t is the table, s the run's rows, and h what was heard.
-- See outbox.sql for why they reach tidemark_load's tables only by lookups, FULL JOIN and ctid.

-- name: image_of
-- What was heard of one key, or NULL.
(SELECT h.image FROM tidemark_load.heard h WHERE (h.installation, h.collection, h.target_table, h.key) = ({{owner}}, {{key}}))

-- name: forget_if_empty
DELETE FROM tidemark_load.heard
WHERE (installation, collection, target_table) = ({{owner}}) AND {{is_full}} AND NOT EXISTS (SELECT FROM {{table}})

-- name: list_fresh
CREATE UNLOGGED TABLE {{fresh}} AS
SELECT s.ctid AS tid, {{key}} AS key,
       CASE WHEN {{is_tombstone}} THEN NULL WHEN {{is_patch}} THEN jsonb_strip_nulls({{image}}) ELSE {{image}} END AS image
FROM {{rows}} s

-- name: spare_column
CASE WHEN h.image->{{literal}} = coalesce(to_jsonb(s.{{name}}), 'null') THEN t.{{name}} ELSE s.{{name}} END

-- name: spare_edits
UPDATE {{rows}} s SET ({{columns}}) = (SELECT {{values}} FROM (SELECT {{heard_image}} AS image OFFSET 0) h)
FROM {{table}} t WHERE {{same_key}}

-- name: spare_removals
-- A row that was removed here, and has not changed there, is waiting to be removed there too, if the twin knew of it.
WITH against_table AS (
    SELECT f.key, f.image, f.tid, missing.tid IS NOT NULL AS is_missing
    FROM {{fresh}} f
    FULL JOIN (SELECT s.ctid AS tid FROM {{rows}} s WHERE NOT EXISTS (SELECT FROM {{table}} t WHERE {{same_key}})) missing
    USING (tid) OFFSET 0
), removed AS (
    SELECT tid, key FROM against_table f WHERE is_missing AND {{heard_image}} || f.image = {{heard_image}}
), sent AS (
    SELECT DISTINCT heard->'key' AS key FROM tidemark_load.outbox
    WHERE (installation, collection) = ({{installation}}, {{writer}}) AND EXISTS (SELECT FROM removed)
), against_outbox AS (
    SELECT tid, sent.key IS NOT NULL AS is_known FROM removed FULL JOIN sent USING (key) OFFSET 0
)
DELETE FROM {{rows}} WHERE ctid IN (SELECT tid FROM against_outbox WHERE is_known)

-- name: forget_buried
DELETE FROM tidemark_load.heard WHERE ctid IN (
    SELECT (SELECT h.ctid FROM tidemark_load.heard h
            WHERE (h.installation, h.collection, h.target_table, h.key) = ({{owner}}, f.key))
    FROM {{fresh}} f WHERE image IS NULL OFFSET 0)

-- name: forget_absent
WITH h AS (
    SELECT ctid AS tid, key FROM tidemark_load.heard WHERE (installation, collection, target_table) = ({{owner}})
), compared AS (
    SELECT h.tid, f.key IS NOT NULL AS is_fresh FROM h FULL JOIN {{fresh}} f USING (key) OFFSET 0
)
DELETE FROM tidemark_load.heard WHERE ctid IN (SELECT tid FROM compared WHERE NOT is_fresh)

-- name: keep_images
INSERT INTO tidemark_load.heard AS h SELECT {{owner}}, key, image FROM {{fresh}} WHERE image IS NOT NULL
ON CONFLICT (installation, collection, target_table, key) DO UPDATE SET image = h.image || excluded.image
WHERE h.image || excluded.image <> h.image

-- name: list_key
SELECT json_agg(name) FROM jsonb_object_keys((
    SELECT key FROM tidemark_load.heard WHERE (installation, collection, target_table) = ({{owner}}) LIMIT 1)) name

-- name: describe_origin
(SELECT jsonb_build_object('key', jsonb_object_agg(key, value) FILTER (WHERE {{key}}::jsonb ? key),
                           'image', coalesce(jsonb_object_agg(key, value) FILTER (WHERE {{used}}::jsonb ? key), '{}'))
 FROM jsonb_each(origin))
