-- name: list_collections
SELECT coalesce(json_agg(s ORDER BY collection), '[]') FROM tidemark.status s

-- name: get_run
SELECT tidemark.run_describe(r) FROM tidemark.run r WHERE id = $1

-- name: list_runs
-- The latest $2 runs of the collections in the array $1, or with NULL of all collections.
SELECT coalesce(jsonb_agg(tidemark.run_describe(r) ORDER BY id DESC), '[]')
FROM tidemark.run r
WHERE id IN (SELECT id FROM tidemark.run
             WHERE $1::jsonb IS NULL OR collection IN (SELECT jsonb_array_elements_text($1))
             ORDER BY id DESC LIMIT $2)
