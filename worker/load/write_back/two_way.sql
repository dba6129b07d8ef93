-- The table tidemark_load.heard has the remote images; see two_way.h. Both `key` and `image` are {column: value}.
-- `remote_id` and `remote_version` are what the other side last called the row. `created_as` is set from when the
-- write-back has created the row until the load has adopted it, and is the row's key as the write-back reads it.
-- `own_values` has the row's columns that are not loaded, such as a primary key of the table's own. The write-back
-- needs them to remove a row that it has never seen.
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
            ELSE {{image}} END AS image,
       {{remote_id}} AS remote_id, {{remote_version}} AS remote_version, NULL::jsonb AS own_values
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
)
-- The table has had the row, since it has a remote image, and the other side has changed none of that image's columns.
DELETE FROM {{rows}}
WHERE ctid IN (SELECT tid FROM against_table n
               WHERE is_missing AND {{remote_image}} || n.image = n.image || {{remote_image}})

-- name: both_values
({{literal}}, coalesce(to_jsonb(t.{{name}}), 'null'), coalesce(to_jsonb(s.{{name}}), 'null'), t.{{name}}::text,
 s.{{name}}::text)

-- name: keep_losing_values
-- {{pairs}} has both_values for each column. If a row has no image, though others do, both sides have added it. If the
-- table {{lacks_images}}, any value may be an edit.
INSERT INTO tidemark_load.conflict (
    installation, collection, target_table, key, column_name, lost_value, kept_value, run_id)
SELECT {{owner}}, {{key}}, v.name, v.our_text, v.their_text, {{run_id}}
FROM (SELECT * FROM {{rows}} s WHERE NOT {{is_tombstone}}) s
JOIN {{table}} t ON {{same_key}} AND ({{differs}}),
LATERAL (SELECT {{remote_image}} AS image OFFSET 0) h,
LATERAL (VALUES {{pairs}}) v (name, ours, theirs, our_text, their_text)
WHERE v.ours <> v.theirs AND NOT ({{is_patch}} AND v.theirs = 'null')
  AND CASE WHEN h.image IS NOT NULL THEN h.image->v.name NOT IN (v.ours, v.theirs)
           WHEN {{lacks_images}} THEN v.ours <> 'null'
           ELSE v.ours <> 'null' AND EXISTS (
               SELECT FROM tidemark_load.heard WHERE (installation, collection, target_table) = ({{owner}})) END

-- name: own_value
({{literal}}, coalesce(to_jsonb(t.{{name}}), 'null'), t.{{name}}::text, {{is_loaded}})

-- name: create_edits_at_risk
-- The unsent edits of the rows that the run may remove. {{values}} has an own_value for each column. The image of a
-- patch lacks its nulls.
CREATE UNLOGGED TABLE {{edits}} AS
WITH at_risk AS (
    SELECT t.* FROM {{table}} t WHERE EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}} AND {{is_tombstone}})
    UNION ALL
    SELECT t.* FROM {{table}} t WHERE ({{may_be_absent}}) AND NOT EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}})
)
SELECT {{key}} AS key, v.name, v.our_text
FROM at_risk t,
LATERAL (SELECT {{remote_image}} AS image OFFSET 0) h,
LATERAL (VALUES {{values}}) v (name, ours, our_text, is_loaded)
WHERE h.image IS NOT NULL
  AND v.ours <> coalesce(h.image->v.name, CASE WHEN {{is_patch}} AND v.is_loaded THEN 'null'::jsonb END)

-- name: keep_edits_of_removed_rows
INSERT INTO tidemark_load.conflict (installation, collection, target_table, key, column_name, lost_value, run_id)
SELECT {{owner}}, e.key, e.name, e.our_text, {{run_id}}
FROM {{edits}} e, jsonb_to_record(e.key) AS s ({{key_columns}})
WHERE NOT EXISTS (SELECT FROM {{table}} t WHERE {{same_key}})

-- name: merged_value
-- The table's value for one column, if the other side still has what the remote image has; otherwise the other side's.
CASE WHEN h.image->{{literal}} = coalesce(to_jsonb(s.{{name}}), 'null') THEN t.{{name}} ELSE s.{{name}} END

-- name: spare_edits
-- {{values}} has a merged_value for each column. OFFSET 0 has the image looked up once for a row, not for each column.
UPDATE {{rows}} s
SET ({{columns}}) = (SELECT {{values}} FROM (SELECT {{remote_image}} AS image OFFSET 0) h)
FROM {{table}} t
WHERE {{same_key}}

-- name: drop_images_of_refused_rows
DELETE FROM {{new_images}} WHERE ctid IN (
    SELECT n.tid
    FROM (SELECT n.ctid AS tid, n.key
          FROM {{new_images}} n, jsonb_to_record(n.key) AS s ({{key_columns}})
          WHERE n.image IS NOT NULL AND NOT EXISTS (SELECT FROM {{table}} t WHERE {{same_key}})
          OFFSET 0) n
    WHERE {{remote_image}} IS NULL)

-- name: note_own_values
UPDATE {{new_images}} n SET own_values = found.own_values
FROM (SELECT n.ctid AS tid, {{own_values}} AS own_values
      FROM {{new_images}} n, jsonb_to_record(n.key) AS s ({{key_columns}}), {{table}} t
      WHERE {{same_key}}) found
WHERE n.ctid = found.tid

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
-- written. A version that is in no field, as an ETag, is dropped, since it may be older than the row that was read.
INSERT INTO tidemark_load.heard AS h (
    installation, collection, target_table, key, image, remote_id, remote_version, own_values)
SELECT {{owner}}, key, image, remote_id, remote_version, own_values FROM {{new_images}} WHERE image IS NOT NULL
ON CONFLICT (installation, collection, target_table, key) DO UPDATE
SET image = h.image || excluded.image,
    remote_id = coalesce(excluded.remote_id, h.remote_id),
    remote_version = excluded.remote_version,
    own_values = coalesce(excluded.own_values, h.own_values)
WHERE h.image || excluded.image <> h.image
   OR excluded.remote_id <> coalesce(h.remote_id, '')
   OR excluded.remote_version IS DISTINCT FROM h.remote_version
   OR excluded.own_values <> coalesce(h.own_values, '{}')

-- name: list_unseen_removals
-- This asks the table itself, {{source}}, since the partner may have loaded more rows since the run has read it.
CREATE UNLOGGED TABLE {{images}} AS
WITH imaged AS (
    SELECT ctid AS tid, key, image || coalesce(own_values, '{}') AS image
    FROM tidemark_load.heard WHERE (installation, collection, target_table) = ({{partner}})
), accounted_for AS (
    SELECT heard->'key' AS key FROM tidemark_load.outbox WHERE (installation, collection) = ({{collection}})
    UNION SELECT {{key_of_row}} FROM {{source}} t
), compared AS (
    SELECT imaged.*, accounted_for.key IS NOT NULL AS is_accounted_for
    FROM imaged FULL JOIN accounted_for ON accounted_for.key = imaged.key OFFSET 0
)
SELECT tid, key, image FROM compared WHERE tid IS NOT NULL AND NOT is_accounted_for

-- name: list_image_key
-- The names of the columns by which the remote images are keyed, or NULL if there is no image.
SELECT json_agg(name)
FROM jsonb_object_keys((
    SELECT key FROM tidemark_load.heard
    WHERE (installation, collection, target_table) = ({{owner}}) AND created_as IS NULL LIMIT 1)) name

-- name: describe_origin
-- {key, image, created_as} for the jsonb row `origin`. The three placeholders are JSON arrays of names. A new row whose
-- key the other side is yet to assign goes by the write-back's own key.
(SELECT jsonb_build_object('key', CASE WHEN lacks_key THEN coalesce(own_key, key) ELSE key END, 'image', image)
        || CASE WHEN own_key IS NULL THEN '{}' ELSE jsonb_build_object('created_as', own_key) END
 FROM (SELECT jsonb_object_agg(key, value) FILTER (WHERE {{key_columns}}::jsonb ? key) AS key,
              bool_or(value = 'null') FILTER (WHERE {{key_columns}}::jsonb ? key) AS lacks_key,
              jsonb_object_agg(key, value) FILTER (WHERE {{own_columns}}::jsonb ? key) AS own_key,
              coalesce(jsonb_object_agg(key, value) FILTER (WHERE {{image_columns}}::jsonb ? key), '{}') AS image
       FROM jsonb_each(origin)) picked)

-- name: loaded_record
(SELECT jsonb_object_agg(field, (h).image->name)::text
 FROM jsonb_each_text({{traced_fields}}) traced (field, name)
 WHERE (h).remote_version IS NULL AND (h).image ? name AND (field = ANY ({{omitted}})) IS NOT TRUE)
