-- These run once for each request, so none may scan the outbox. See worker/load/write_back/outbox.sql for why they have no joins.

-- name: read_prepared
SELECT prepared - 'source' FROM tidemark_load.receipt WHERE installation = $1 AND collection = $2 AND token = $3

-- name: take_group
-- With $5, the rows are unknown from here on, so that nobody else takes them. The condition is spelled to match the
-- index outbox_unsent and no other.
WITH taken AS (
    SELECT ctid AS tid, id, copy, token, record, print, place FROM tidemark_load.outbox
    WHERE installation::text || collection || ' ' || state = $1 || $2 || ' waiting' AND state <> 'sent' AND batch = $3
    ORDER BY place, id, copy LIMIT $4 FOR UPDATE
), marked AS (
    UPDATE tidemark_load.outbox SET state = 'unknown' WHERE $5 AND ctid = ANY (ARRAY(SELECT tid FROM taken))
    RETURNING ctid AS tid, id, copy, token, record, print, place
)
SELECT token, record, print IS NULL AS removes, id, copy
FROM (TABLE marked UNION ALL SELECT * FROM taken WHERE NOT $5) given ORDER BY place, id, copy

-- name: note_outcomes
-- $3 is {token: {id, copy, state, reason}}. A row's token may have changed, if we were frozen while another run entered
-- a newer version. That row is left alone.
WITH noted AS (
    UPDATE tidemark_load.outbox
    SET (state, reason, record, letter) = (
        SELECT g.state, g.reason, CASE WHEN g.state <> 'sent' THEN record END, CASE WHEN g.state <> 'sent' THEN letter END
        FROM jsonb_to_record($3::jsonb->token::text) AS g (state text, reason text))
    WHERE $3::jsonb ? token::text AND ctid = ANY (ARRAY(
        SELECT (SELECT o.ctid FROM tidemark_load.outbox o
                WHERE (o.installation, o.collection, o.id, o.copy) = ($1, $2, (value->>'id')::bytea, (value->>'copy')::bigint))
        FROM jsonb_each($3::jsonb)))
    RETURNING state, print, heard->'key' AS key, heard->'image' AS image
), forgotten AS (
    DELETE FROM tidemark_load.heard WHERE ctid = ANY (ARRAY(
        SELECT (SELECT h.ctid FROM tidemark_load.heard h
                WHERE (h.installation, h.collection, h.target_table, h.key) = ({{partner}}, noted.key))
        FROM noted WHERE state = 'sent' AND print IS NULL))
)
INSERT INTO tidemark_load.heard AS h
SELECT DISTINCT ON (key) {{partner}}, key, image FROM noted WHERE state = 'sent' AND print IS NOT NULL AND key <> 'null'
ON CONFLICT (installation, collection, target_table, key) DO UPDATE SET image = h.image || excluded.image
