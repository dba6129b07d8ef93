-- name: take_snapshot
-- A snapshot that is imported on a standby can return wrong rows with no error, so none is exported there.
SELECT json_build_object(
    'id', CASE WHEN NOT pg_is_in_recovery() THEN pg_export_snapshot() END,
    'holder', (SELECT virtualtransaction FROM pg_locks WHERE pid = pg_backend_pid() LIMIT 1),
    'text', pg_current_snapshot()::text)
