-- name: read_prepared
SELECT prepared - 'source' FROM tidemark_load.receipt WHERE installation = $1 AND collection = $2 AND token = $3

-- name: take_group
-- With $5, the rows are unknown from here on, so that nobody else takes them.
WITH taken AS (
    SELECT id, copy, token, record, print IS NULL AS removes, place FROM tidemark_load.outbox
    WHERE (installation, collection, batch, state) = ($1, $2, $3, 'waiting')
    ORDER BY place, id, copy LIMIT $4 FOR UPDATE
), marked AS (
    UPDATE tidemark_load.outbox o SET state = 'unknown' FROM taken
    WHERE $5 AND (o.installation, o.collection, o.id, o.copy) = ($1, $2, taken.id, taken.copy)
)
SELECT token, record, removes, id, copy FROM taken ORDER BY place, id, copy

-- name: note_outcomes
-- The token may have changed, if we were frozen while another run entered a newer version.
WITH given AS (
    SELECT * FROM json_to_recordset($3) AS g (token uuid, id bytea, copy bigint, state text, reason text)
), noted AS (
    UPDATE tidemark_load.outbox o
    SET state = g.state, reason = g.reason, record = CASE WHEN g.state <> 'sent' THEN record END,
        letter = CASE WHEN g.state <> 'sent' THEN letter END
    FROM given g WHERE (o.installation, o.collection, o.id, o.copy, o.token) = ($1, $2, g.id, g.copy, g.token)
    RETURNING o.state, print, heard->'key' AS key, heard->'image' AS image
), forgotten AS (
    DELETE FROM tidemark_load.heard WHERE (installation, collection, target_table) = ({{twin}})
      AND key IN (SELECT key FROM noted WHERE state = 'sent' AND print IS NULL)
)
INSERT INTO tidemark_load.heard AS h
SELECT DISTINCT ON (key) {{twin}}, key, image FROM noted WHERE state = 'sent' AND print IS NOT NULL AND key <> 'null'
ON CONFLICT (installation, collection, target_table, key) DO UPDATE SET image = h.image || excluded.image
