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

-- name: count_other_values
-- Values are compared as texts, since not every type has an equality.
SELECT count(*) FROM {{rows}} s JOIN {{table}} t ON {{same_key}}
WHERE t.{{name}}::text IS DISTINCT FROM s.{{name}}::text

-- name: count_absent_values
-- The same for rows with no key, of which it can only be asked whether the table has each value often enough.
SELECT count(*)
FROM (SELECT {{name}}::text FROM {{rows}} EXCEPT ALL SELECT {{name}}::text FROM {{table}} t WHERE {{own}}) absent
