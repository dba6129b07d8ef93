-- name: list_targets
-- The connections that any run in the history has loaded, and that may therefore have staging tables.
SELECT coalesce(jsonb_agg(tidemark.connection_describe(name)), '[]') FROM tidemark.connection
WHERE name IN (SELECT target FROM tidemark.run)
