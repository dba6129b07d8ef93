-- name: count_version_tables
-- Counts the two tables that tell the versions apart. Returns 0 if there is no schema, 1 for version 1, which has no
-- table `version`, and 2 for any later version.
-- This reads the catalog because the cache of to_regclass() may date from before the wait for the migration's lock.
SELECT count(*) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = 'tidemark_load' AND relname IN ('receipt', 'version')

-- name: read_version
SELECT version FROM tidemark_load.version

-- name: write_version
UPDATE tidemark_load.version SET version = $1

-- name: create_schema
DO $$ BEGIN
    -- IF NOT EXISTS would need the right to create schemas even where this one is there.
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'tidemark_load') THEN
        CREATE SCHEMA tidemark_load;
    END IF;
END $$
