-- name: begin_migration
BEGIN;
-- A migrator that freezes must not hold the others up for long.
SET LOCAL idle_in_transaction_session_timeout = '10s';
SELECT pg_advisory_xact_lock(hashtextextended('tidemark migrate', 0));

-- name: has_ledger
-- Not to_regclass(): its cache may date from before the wait for the lock.
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'tidemark' AND tablename = 'migration')

-- name: create_ledger
DO $$ BEGIN
    -- IF NOT EXISTS would need the right to create schemas even where this one is there.
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'tidemark') THEN
        CREATE SCHEMA tidemark;
    END IF;
END $$;
CREATE TABLE tidemark.migration (
    name       text PRIMARY KEY,
    checksum   text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- name: read_ledger
SELECT jsonb_object_agg(name, checksum) FROM tidemark.migration

-- name: read_version
SELECT max(substring(name FROM '^\d+')::integer) FROM tidemark.migration

-- name: record_migration
INSERT INTO tidemark.migration (name, checksum) VALUES ($1, $2)

-- name: drop_functions
DELETE FROM tidemark.migration WHERE name LIKE 'functions/%';
DO $$ BEGIN
    EXECUTE coalesce((SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ')
                      FROM pg_proc WHERE pronamespace = 'tidemark'::regnamespace), '');
END $$;
-- They call one another, in no order of files.
SET LOCAL check_function_bodies = off;
