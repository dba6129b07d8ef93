-- In all of these, t is the table, s the source's rows, and d a difference.

-- name: forget
DELETE FROM tidemark_load.difference WHERE (installation, collection, target_table) = ({{owner}})

-- name: note
INSERT INTO tidemark_load.difference
SELECT {{owner}}, jsonb_object({{names}}, key), kind, detail FROM ({{found}}) found (key, kind, detail)

-- name: rejected
SELECT key, 'rejected', reason FROM {{rejects}}

-- name: missing
SELECT {{key}}, 'missing', NULL FROM {{rows}} s WHERE NOT EXISTS (SELECT FROM {{ours}} t WHERE {{same_key}})

-- name: different
SELECT DISTINCT {{key}}, 'different', concat_ws(', ', {{differing}})
FROM {{rows}} s JOIN {{ours}} t ON {{same_key}} WHERE num_nonnulls({{differing}}) > 0

-- name: extra
SELECT {{key}}, 'extra', NULL FROM (SELECT * FROM {{ours}} t WHERE NOT EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}})) s
WHERE NOT EXISTS (SELECT FROM {{rejects}} r WHERE r.key = {{key}})

-- name: missing_copies
SELECT *, 'missing', NULL FROM (SELECT {{key}} FROM {{rows}} s EXCEPT ALL SELECT {{key}} FROM {{ours}} s) copies

-- name: extra_copies
SELECT *, 'extra', NULL FROM (SELECT {{key}} FROM {{ours}} s EXCEPT ALL SELECT {{key}} FROM {{rows}} s) copies

-- name: repeated
SELECT {{key}}, 'extra', 'the table has this key ' || count(*) || ' times' FROM {{ours}} s GROUP BY 1 HAVING count(*) > 1

-- name: differs
CASE WHEN ROW({{old}})::record *<> ROW({{new}})::record THEN {{name}} END

-- name: excuse
-- No run removes the second row of a key.
UPDATE tidemark_load.difference d SET is_changed = true
WHERE (installation, collection, target_table) = ({{owner}}) AND (kind <> 'extra' OR detail IS NULL) AND key IN (
    SELECT jsonb_object({{names}}, {{key}}) FROM {{rows}} s WHERE {{is_tombstone}} OR ({{is_newer}}) AND ({{is_unseen}}))

-- name: take_findings
WITH taken AS (
    DELETE FROM tidemark_load.difference WHERE (installation, collection, target_table) = ({{owner}})
    RETURNING key, kind, detail, is_changed AS changed
), listed AS (
    SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY changed, kind ORDER BY key) AS n FROM taken) ranked
    ORDER BY changed, n LIMIT $1
)
SELECT json_build_object(
    'missing', count(*) FILTER (WHERE kind = 'missing' AND NOT changed),
    'extra', count(*) FILTER (WHERE kind = 'extra' AND NOT changed),
    'different', count(*) FILTER (WHERE kind = 'different' AND NOT changed),
    'rejected', count(*) FILTER (WHERE kind = 'rejected' AND NOT changed),
    'changed', count(*) FILTER (WHERE changed),
    'keys', (SELECT coalesce(jsonb_agg(to_jsonb(listed) - 'n' ORDER BY changed, kind, n), '[]') FROM listed))
FROM taken

-- name: save
COPY (SELECT d.* FROM tidemark_load.difference d, (VALUES ({{owner}})) own (installation, collection)
      WHERE (d.installation, d.collection) = (own.installation, own.collection)) TO STDOUT

-- name: forget_all
DELETE FROM tidemark_load.difference d USING (VALUES ({{owner}})) own (installation, collection)
WHERE (d.installation, d.collection) = (own.installation, own.collection)

-- name: is_unseen
-- A checkpoint may be held back, but the table shows how far the last run really came.
(s.{{name}} > coalesce((SELECT max(t.{{name}}) FROM {{table}} t WHERE {{same_key}}), (SELECT max({{name}}) FROM {{table}})))
IS NOT FALSE
