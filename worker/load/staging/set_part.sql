-- name: store_parts
-- The commit waits for the disk, and with it for all earlier commits of the session, which may not have waited.
INSERT INTO tidemark_load.set_part
SELECT $1, $2, $3, $4, (part->'position')::integer, (part->'batch')::integer, (part->'attempt')::integer, part
FROM jsonb_array_elements($5) AS part, set_config('synchronous_commit', 'local', true)

-- name: find_plan
SELECT part FROM tidemark_load.set_part WHERE load = $1 AND position = $2 AND attempt = $3 AND part ? 'run'

-- name: list_positions
-- $2 lists the winning attempts.
SELECT json_build_object('parts', count(*), 'positions', coalesce(json_agg(DISTINCT position ORDER BY position), '[]'))
FROM tidemark_load.set_part
WHERE load = $1
  AND (batch, attempt) IN (SELECT batch, attempt FROM json_to_recordset($2) won (batch integer, attempt integer))

-- name: read_parts
SELECT coalesce(json_agg(part), '[]') FROM tidemark_load.set_part WHERE load = $1 AND position = $2

-- name: remove_older
-- The commit need not wait for the disk, since the next run would remove them too.
DELETE FROM tidemark_load.set_part USING set_config('synchronous_commit', 'off', true)
WHERE scope = $1 AND (token, task) < ($2, $3) AND load IS DISTINCT FROM $4
