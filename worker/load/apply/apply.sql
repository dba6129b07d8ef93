-- In all of these, t is the table and s the run's rows.

-- name: count_known
SELECT count(*) FROM {{rows}} s WHERE EXISTS (SELECT FROM {{table}} t WHERE {{same_key}} AND {{condition}})

-- name: count_own
SELECT count(*) FROM (SELECT FROM {{table}} t WHERE {{own}} LIMIT {{enough}}) own

-- name: is_not_rejected
NOT EXISTS (SELECT FROM {{rejects}} r WHERE r.key = ARRAY[{{key}}])

-- name: remove_expected
-- Steps for change_run_steps().
absent_{{n}} AS ({{remove}} WHERE {{expected}} RETURNING 1),
counts_{{n}} AS MATERIALIZED (SELECT json_build_object('absent', count(*)) FROM absent_{{n}})

-- name: delete_head
DELETE FROM {{table}} t

-- name: mark_head
UPDATE {{table}} t SET _tidemark_deleted_at = now()
