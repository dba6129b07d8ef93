-- name: apply_config
SELECT coalesce(json_agg(applied), '[]') FROM tidemark.config_apply($1, $2, $3) applied

-- name: list_collections
SELECT coalesce(json_agg(s ORDER BY collection), '[]') FROM tidemark.status s

-- name: get_run
SELECT tidemark.run_describe(r) FROM tidemark.run r WHERE id = $1

-- name: list_runs
SELECT coalesce(jsonb_agg(tidemark.run_describe(r) ORDER BY id DESC), '[]')
FROM tidemark.run r
WHERE id IN (SELECT id FROM tidemark.run
             WHERE $1::jsonb IS NULL OR collection IN (SELECT jsonb_array_elements_text($1))
             ORDER BY id DESC LIMIT $2)

-- name: get_checkpoint
SELECT json_build_object('collection', c.name, 'value', p.value, 'run_id', p.run_id, 'committed_at', p.committed_at)
FROM tidemark.collection c LEFT JOIN tidemark.checkpoint p ON p.collection = c.name
WHERE c.name = $1

-- name: list_checkpoints
SELECT (SELECT coalesce(json_agg(h), '[]')
        FROM (SELECT collection, value, run_id, committed_at FROM tidemark.checkpoint_history
              WHERE collection = c.name ORDER BY id DESC LIMIT $2) h)
FROM tidemark.collection c WHERE c.name = $1

-- name: get_collection
SELECT json_build_object('name', c.name, 'sealed', encode(s.value, 'base64'))
FROM tidemark.collection c JOIN tidemark.sealed s ON s.id = c.sealed_id
WHERE c.name = $1
