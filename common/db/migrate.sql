-- name: begin_migration
-- A process that freezes in the middle of a migration must not hold the others up for long.
BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'

-- name: lock_schema
SELECT pg_advisory_xact_lock(hashtextextended($1, 0))
