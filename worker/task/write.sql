-- These run once for each request, so none may scan the outbox. worker/load/write_back/outbox.sql describes its
-- columns, and says why these statements have no joins.

-- name: read_prepared
SELECT prepared - 'source' FROM tidemark_load.receipt WHERE installation = $1 AND collection = $2 AND token = $3

-- name: read_group
-- The next $2 entries of the batch $1 whose places are from $3 on. That spares stepping over those that have been sent.
SELECT ctid AS tid, id, copy, token, record, print IS NULL AS removes, NOT is_known AS is_new, is_in_doubt, remote_id,
       remote_version, CASE WHEN is_known THEN changed_fields END AS changed_fields, heard IS NOT NULL AS is_two_way,
       CASE WHEN is_in_doubt THEN doubt_token END AS doubt_token, place,
       to_json(earlier_records) AS earlier_records, loaded_record
FROM tidemark_load.outbox
WHERE {{is_waiting}} AND batch = $1 AND place >= $3
ORDER BY place LIMIT $2

-- name: take_group
-- Returns the entries of {{group}} as they were, and notes that they are on their way. With $4 their fate is unknown
-- from here on, so that nobody else takes them. With $5, those that create or remove a row are in doubt.
WITH taken AS ({{group}} FOR UPDATE),
marked AS (
    UPDATE tidemark_load.outbox
    SET state = CASE WHEN $4 THEN 'unknown' ELSE state END,
        doubt_token = CASE WHEN is_in_doubt THEN doubt_token ELSE token END,
        is_in_doubt = is_in_doubt OR $5 AND (NOT is_known OR print IS NULL)
    WHERE ctid = ANY (ARRAY(SELECT tid FROM taken WHERE $4 OR is_new OR removes))
)
TABLE taken

-- name: acknowledgement
-- What changes in an entry that the other side has taken. One with a key needs no more work from its run, unless it is
-- a removal. It keeps its sender, so that no indexed column changes.
state = 'sent', reason = NULL, record = NULL, letter = NULL, changed_fields = NULL,
earlier_records = NULL, loaded_record = NULL, is_known = print IS NOT NULL, is_in_doubt = false,
load = CASE WHEN key IS NULL OR print IS NULL THEN load END,
sender = CASE WHEN key IS NOT NULL AND print IS NOT NULL THEN sender END

-- name: note_all_sent
-- The short way to note that the entries at the ctids $1, with the idempotency keys $2, were taken. An entry has
-- another key if we were frozen while a newer run entered a newer version, and is then left alone. Under IS TRUE the
-- keys are looked up by a hash, also in a prepared statement, and are not joined.
UPDATE tidemark_load.outbox SET {{acknowledgement}}
WHERE ctid = ANY ($1::tid[]) AND (token IN (SELECT unnest($2::uuid[]))) IS TRUE

-- name: note_outcomes
-- $3 is {idempotency key: {id, copy, state, reason, was_in_doubt, remote_id, remote_version}}. As above, an entry whose
-- key has changed is left alone.
WITH found AS (
    SELECT value->>'state' = 'sent' AS is_sent,
           (SELECT o.ctid FROM tidemark_load.outbox o
            WHERE (o.installation, o.collection, o.id, o.copy, o.token) =
                  ($1, $2, (value->>'id')::bytea, (value->>'copy')::bigint, outcome.key::uuid)) AS tid
    FROM jsonb_each($3::jsonb) outcome
), unsent AS (
    -- A row that has been given an id exists on the other side, whatever else went wrong. With no state, the row may or
    -- may not have arrived. What another worker has sent meanwhile stays sent.
    UPDATE tidemark_load.outbox o
    SET (state, reason, is_known, is_in_doubt, remote_id, remote_version) = (
        SELECT coalesce(g.state, o.state), g.reason, o.is_known OR g.remote_id IS NOT NULL,
               CASE WHEN g.remote_id IS NOT NULL AND o.print IS NOT NULL THEN false
                    WHEN g.state IS NULL THEN o.is_in_doubt
                    ELSE g.was_in_doubt END,
               coalesce(g.remote_id, o.remote_id), coalesce(g.remote_version, o.remote_version)
        FROM jsonb_to_record($3::jsonb->o.token::text)
             AS g (state text, reason text, was_in_doubt boolean, remote_id text, remote_version text))
    WHERE ctid = ANY (ARRAY(SELECT tid FROM found WHERE is_sent IS NOT TRUE)) AND o.state <> 'sent'
), sent AS (
    UPDATE tidemark_load.outbox
    SET {{acknowledgement}},
        remote_id = coalesce($3::jsonb->token::text->>'remote_id', remote_id),
        remote_version = coalesce($3::jsonb->token::text->>'remote_version', remote_version)
    WHERE ctid = ANY (ARRAY(SELECT tid FROM found WHERE is_sent))
    RETURNING print, heard->'key' AS key, heard->'image' AS image, remote_id, remote_version,
              CASE WHEN remote_id IS NOT NULL THEN nullif(heard->'created_as', 'null') END AS created_as
), forgotten AS (
    DELETE FROM tidemark_load.heard WHERE ctid = ANY (ARRAY(
        SELECT (SELECT h.ctid FROM tidemark_load.heard h
                WHERE (h.installation, h.collection, h.target_table, h.key) = ({{partner}}, sent.key))
        FROM sent WHERE print IS NULL))
)
INSERT INTO tidemark_load.heard AS h
SELECT DISTINCT ON (key) {{partner}}, key, image, remote_id, remote_version, created_as
FROM sent WHERE print IS NOT NULL AND key <> 'null'
ON CONFLICT (installation, collection, target_table, key) DO UPDATE
SET image = h.image || excluded.image,
    created_as = CASE WHEN excluded.remote_id <> h.remote_id THEN excluded.created_as ELSE h.created_as END,
    remote_id = coalesce(excluded.remote_id, h.remote_id),
    remote_version = coalesce(excluded.remote_version, h.remote_version)
