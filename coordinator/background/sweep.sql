-- name: list_targets
SELECT coalesce(jsonb_agg(tidemark.connection_describe(name)), '[]') FROM tidemark.connection
WHERE name IN (SELECT target FROM tidemark.run)
