-- name: has_schema
SELECT to_regclass('tidemark_load.receipt') IS NOT NULL

-- name: create_schema
DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('tidemark_load', 0));
    -- IF NOT EXISTS would need the right to create schemas even where this one is there.
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'tidemark_load') THEN
        CREATE SCHEMA tidemark_load;
    END IF;
    CREATE TABLE IF NOT EXISTS tidemark_load.receipt (
        installation uuid,
        collection   text,
        token        bigint NOT NULL,
        load         text,
        run_id       bigint,
        counts       jsonb,
        published_at timestamptz,
        PRIMARY KEY (installation, collection)
    );
    -- Who has written to which table. A table that is dropped and made again is another table.
    CREATE TABLE IF NOT EXISTS tidemark_load.writer (
        installation uuid,
        collection   text,
        target       regclass,
        created      boolean NOT NULL,
        left_rows    boolean NOT NULL,
        -- another writer has since found the table empty
        lost_rows    boolean NOT NULL DEFAULT false,
        -- {name: type} of the columns that it made, which it may widen while they keep that type
        columns      jsonb NOT NULL,
        -- the inferred fields that it has ever seen
        fields       jsonb NOT NULL,
        -- the columns that its last run brought
        loaded       jsonb NOT NULL,
        scope        jsonb NOT NULL,
        PRIMARY KEY (installation, collection, target)
    );
    -- The keys that the last complete read did not see, where it takes two to delete a row.
    CREATE TABLE IF NOT EXISTS tidemark_load.absent (
        installation uuid,
        collection   text,
        key          bytea,
        PRIMARY KEY (installation, collection, key)
    );
    -- Where each item of a for_each stands.
    CREATE TABLE IF NOT EXISTS tidemark_load.position (
        installation uuid,
        collection   text,
        item         text,
        value        jsonb NOT NULL,
        PRIMARY KEY (installation, collection, item)
    );
END $$

-- name: raise_token
INSERT INTO tidemark_load.receipt AS r (installation, collection, token) VALUES ($1, $2, $3)
ON CONFLICT (installation, collection) DO UPDATE SET token = $3 WHERE r.token <= $3
RETURNING json_build_object('load', load, 'counts', counts)

-- name: lock_receipt
-- Unlike ON CONFLICT, this takes no lock when the token is stale.
UPDATE tidemark_load.receipt SET token = $3 WHERE installation = $1 AND collection = $2 AND token <= $3
RETURNING json_build_object('load', load, 'counts', counts)

-- name: left_rows
SELECT to_json(left_rows) FROM tidemark_load.writer
WHERE installation = $1 AND collection = $2 AND target = to_regclass($3) AND NOT lost_rows

-- name: has_rows
SELECT EXISTS (SELECT FROM {{table}})::integer

-- name: write_receipt
UPDATE tidemark_load.receipt SET load = $3, run_id = $4, counts = $5, published_at = clock_timestamp()
WHERE installation = $1 AND collection = $2
