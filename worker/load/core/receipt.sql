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
SET load = $3, run_id = $4, counts = $5, source = coalesce($6, source), published_at = clock_timestamp()
WHERE installation = $1 AND collection = $2

-- name: prepare_receipt
UPDATE tidemark_load.receipt SET prepared = $3 WHERE installation = $1 AND collection = $2
