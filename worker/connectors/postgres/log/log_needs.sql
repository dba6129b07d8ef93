-- name: describe_server
-- A managed service is known by the role that it gives its customers in place of a superuser.
SELECT json_build_object(
    'is_standby', pg_is_in_recovery(),
    'wal_level', current_setting('wal_level'),
    'slot_count', (SELECT count(*) FROM pg_replication_slots),
    'max_slots', current_setting('max_replication_slots')::integer,
    'role', quote_ident(current_user),
    'database', quote_ident(current_database()),
    'has_replication', (SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user),
    'host', (SELECT min(rolname::text) FROM pg_roles
             WHERE rolname IN ('rds_replication', 'cloudsqlsuperuser', 'azure_pg_admin', 'neon_superuser')))

-- name: try_slot_function
-- This always fails, since 0/0 is no position. The server checks the role's right to use slots before it says so.
SELECT pg_replication_slot_advance($1, '0/0')
