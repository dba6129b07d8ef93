-- name: end_older_sessions
-- Returns how many it spared: pooled sessions whose transaction began less than $5 ms ago. See fence.c.
SELECT count(*) FILTER (WHERE is_spared),
       count(CASE WHEN NOT is_spared THEN pg_terminate_backend(pid) END)
FROM pg_stat_activity,
     regexp_match(application_name, '^tidemark (\w+) (\w+) (\d{1,18}) (\d{1,18})( pooled)?$') tag,
     coalesce(tag[5] IS NOT NULL AND xact_start > clock_timestamp() - $5 * interval '1 ms', false) is_spared
WHERE usename = session_user AND datname = current_database()
  AND tag[1] = $1 AND tag[2] = $2 AND (tag[3]::bigint, tag[4]::bigint) < ($3, $4)

-- name: identify_table
SELECT to_json(pg_postmaster_start_time() || ' ' || current_database() || ' ' || to_regclass($1)::oid)
