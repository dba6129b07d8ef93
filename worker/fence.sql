-- name: end_older_sessions
SELECT pg_terminate_backend(pid)
FROM pg_stat_activity, regexp_match(application_name, '^tidemark (\w+) (\w+) (\d{1,18}) (\d{1,18})$') tag
WHERE usename = session_user AND datname = current_database()
  AND tag[1] = $1 AND tag[2] = $2 AND (tag[3]::bigint, tag[4]::bigint) < ($3, $4)

-- name: identify_table
SELECT to_json(pg_postmaster_start_time() || ' ' || current_database() || ' ' || to_regclass($1)::oid)
