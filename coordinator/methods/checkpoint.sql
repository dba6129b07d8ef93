-- name: get_checkpoint
-- Gives no row for an unknown collection, and a NULL `value` for one that has no checkpoint.
SELECT json_build_object('collection', c.name, 'value', p.value, 'run_id', p.run_id, 'committed_at', p.committed_at)
FROM tidemark.collection c LEFT JOIN tidemark.checkpoint p ON p.collection = c.name
WHERE c.name = $1

-- name: list_checkpoints
-- The latest $2 checkpoints of the collection $1, newest first. Gives no row for an unknown collection.
SELECT (SELECT coalesce(json_agg(h), '[]')
        FROM (SELECT collection, value, run_id, committed_at FROM tidemark.checkpoint_history
              WHERE collection = c.name ORDER BY id DESC LIMIT $2) h)
FROM tidemark.collection c WHERE c.name = $1
