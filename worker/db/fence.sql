-- name: end_older_sessions
-- Ends the sessions of the side $1 and the scope $2 that are older than the token $3 and the task number $4.
-- Returns how many it spared: pooled sessions whose transaction began less than $5 ms ago. fence.c gives the reason.
-- The second count is there only to call the function that ends a session.
-- The parts of a tag are: 1 the side, 2 the scope, 3 the token, 4 the task number, 5 the suffix of a pooled session.
SELECT count(*) FILTER (WHERE is_spared),
       count(CASE WHEN NOT is_spared THEN pg_terminate_backend(pid) END)
FROM pg_stat_activity,
     regexp_match(application_name, '^tidemark (\w+) (\w+) (\d{1,18}) (\d{1,18})( pooled)?$') AS tag,
     coalesce(tag[5] IS NOT NULL AND xact_start > clock_timestamp() - $5 * interval '1 ms', false) AS is_spared
WHERE usename = session_user
  AND datname = current_database()
  AND tag[1] = $1
  AND tag[2] = $2
  AND (tag[3]::bigint, tag[4]::bigint) < ($3, $4)

-- name: identify_table
-- The moment at which a server started tells it from every other, even from its own replicas, which have the same oids.
-- The result is NULL if the table $1 does not exist.
SELECT to_json(pg_postmaster_start_time() || ' ' || current_database() || ' ' || to_regclass($1)::oid)
