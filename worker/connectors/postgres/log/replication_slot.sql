-- name: describe_slot
-- Version 17 says why a slot has been invalidated, which may be for idleness. Before it, a slot can only lose its log.
SELECT json_build_object(
    'name', $1::text,
    'exists', slot_name IS NOT NULL,
    'is_usable', is_usable,
    'confirmed_lsn', CASE WHEN is_usable THEN confirmed_flush_lsn END,
    'user_pid', active_pid,
    'held_bytes', greatest(end_lsn - restart_lsn, 0)::bigint,
    'pending_bytes', CASE WHEN is_usable THEN greatest(end_lsn - confirmed_flush_lsn, 0)::bigint END,
    'database_id', (SELECT oid::text FROM pg_database WHERE datname = current_database()),
    'end_lsn', end_lsn,
    'limit_bytes', pg_size_bytes(current_setting('max_slot_wal_keep_size')))
FROM (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                  ELSE pg_current_wal_insert_lsn() END AS end_lsn) server
LEFT JOIN pg_replication_slots s ON slot_name = $1::text,
     coalesce(plugin = 'pgoutput' AND database = current_database() AND wal_status <> 'lost'
              AND confirmed_flush_lsn IS NOT NULL AND to_jsonb(s)->>'invalidation_reason' IS NULL, false) AS is_usable

-- name: begin_creating
BEGIN READ WRITE;
SET LOCAL statement_timeout = {{timeout_ms}};
SET LOCAL lock_timeout = 0
