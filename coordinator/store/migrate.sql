-- name: has_migration_table
-- This reads the catalog because the cache of to_regclass() may date from before the wait for the migration's lock.
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'tidemark' AND tablename = 'migration')

-- name: create_migration_table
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

-- name: read_checksums
-- Returns {name: checksum} for the files that have run, or NULL if none has.
SELECT jsonb_object_agg(name, checksum) FROM tidemark.migration

-- name: read_version
SELECT max(substring(name FROM '^\d+')::integer) FROM tidemark.migration

-- name: record_file
INSERT INTO tidemark.migration (name, checksum) VALUES ($1, $2)

-- name: drop_functions
-- Drops every function of the schema, and forgets that the files of functions have run.
DELETE FROM tidemark.migration WHERE name LIKE 'functions/%';
DO $$ BEGIN
    EXECUTE coalesce((SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ')
                      FROM pg_proc WHERE pronamespace = 'tidemark'::regnamespace), '');
END $$;
-- A function may call one from a later file, so bodies cannot be checked while they are being created again.
SET LOCAL check_function_bodies = off;
