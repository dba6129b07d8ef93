-- name: raise_token
INSERT INTO tidemark_load.receipt AS r (installation, collection, token) VALUES ($1, $2, $3)
ON CONFLICT (installation, collection) DO UPDATE SET token = $3 WHERE r.token <= $3
RETURNING json_build_object('load', load, 'counts', counts)

-- name: lock_receipt
-- Unlike ON CONFLICT, this takes no lock when the token is stale.
UPDATE tidemark_load.receipt SET token = $3 WHERE installation = $1 AND collection = $2 AND token <= $3
RETURNING json_build_object('load', load, 'counts', counts, 'prepared', prepared)

-- name: write_receipt
UPDATE tidemark_load.receipt
SET load = $3, run_id = $4, counts = $5, source = coalesce($6, source), published_at = clock_timestamp(),
    set_load = $7, landing = $8
WHERE installation = $1 AND collection = $2

-- name: prepare_receipt
UPDATE tidemark_load.receipt SET prepared = $3 WHERE installation = $1 AND collection = $2

-- name: fence_relative
-- Two tables of a set may run at once, and both settle the set, so a higher token is no error here.
UPDATE tidemark_load.receipt SET token = greatest(token, $3) WHERE installation = $1 AND collection = $2
RETURNING json_build_object('load', load, 'counts', counts)

-- name: list_landed_tables
-- The next few tables after $3 that have landed under the staging name $2 of their set.
SELECT coalesce(json_agg(landed ORDER BY collection), '[]')
FROM (SELECT collection, load, counts, landing->'checkpoint' AS checkpoint, landing->'rows_read' AS rows_read
      FROM tidemark_load.receipt
      WHERE installation = $1 AND set_load = $2 AND collection > $3
      ORDER BY collection
      LIMIT 250) landed
