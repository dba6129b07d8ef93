-- In all of these, t is the table, s the run's rows, and h what was heard.

-- name: is_known
EXISTS (SELECT FROM tidemark_load.heard h WHERE (h.installation, h.collection, h.target_table, h.key) = ({{owner}}, {{key}}))

-- name: forget_if_empty
DELETE FROM tidemark_load.heard
WHERE (installation, collection, target_table) = ({{owner}}) AND {{is_full}} AND NOT EXISTS (SELECT FROM {{table}})

-- name: list_fresh
CREATE UNLOGGED TABLE {{fresh}} AS
SELECT {{key}} AS key, CASE WHEN {{is_tombstone}} THEN NULL WHEN {{is_patch}} THEN jsonb_strip_nulls({{image}})
                            ELSE {{image}} END AS image
FROM {{rows}} s

-- name: spare_column
{{name}} = CASE WHEN h.image->{{literal}} = coalesce(to_jsonb(s.{{name}}), 'null') THEN t.{{name}} ELSE s.{{name}} END

-- name: spare_edits
UPDATE {{rows}} s SET {{assignments}} FROM {{table}} t, tidemark_load.heard h
WHERE {{same_key}} AND (h.installation, h.collection, h.target_table, h.key) = ({{owner}}, {{key}})

-- name: spare_removals
-- A row that was removed here, and has not changed there, is waiting to be removed there too, if the twin knew of it.
DELETE FROM {{rows}} s USING tidemark_load.heard h JOIN {{fresh}} f USING (key)
WHERE (h.installation, h.collection, h.target_table, h.key) = ({{owner}}, {{key}}) AND h.image || f.image = h.image
  AND NOT EXISTS (SELECT FROM {{table}} t WHERE {{same_key}})
  AND EXISTS (SELECT FROM tidemark_load.outbox o
              WHERE (o.installation, o.collection, o.heard->'key') = (h.installation, {{writer}}, h.key))

-- name: keep_images
WITH forgotten AS (
    DELETE FROM tidemark_load.heard h WHERE (installation, collection, target_table) = ({{owner}})
      AND (key IN (SELECT key FROM {{fresh}} WHERE image IS NULL)
           OR {{is_complete}} AND NOT EXISTS (SELECT FROM {{fresh}} f WHERE f.key = h.key))
)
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
