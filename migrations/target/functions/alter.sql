-- Functions for changing the columns of a table that others are reading.

-- Takes the lock that ALTER TABLE needs. A session that waits for it has every new reader queue behind it, so this
-- waits only for a moment at a time, and lets the readers through in between.
CREATE OR REPLACE FUNCTION tidemark_load.lock_table(_table regclass, _patience_ms bigint) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '30s' AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + _patience_ms * interval '1 ms';
BEGIN
    -- This lock holds up no reader or writer. The longer wait for it is what makes autovacuum give way.
    EXECUTE format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', _table);

    PERFORM set_config('lock_timeout', '250ms', true);
    WHILE clock_timestamp() < deadline LOOP
        BEGIN
            EXECUTE format('LOCK %s IN ACCESS EXCLUSIVE MODE', _table);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;

    RAISE 'its columns or its key must change, but it is in use by the transactions of the processes %',
          (SELECT string_agg(DISTINCT pid::text, ', ') FROM pg_locks WHERE relation = _table AND pid <> pg_backend_pid())
        USING ERRCODE = 'lock_not_available', HINT = 'End them, or run again when they have ended.';
END $$;

-- Whether changing a column from one type to another writes the table anew. It is tried on an empty table named _probe.
CREATE OR REPLACE FUNCTION tidemark_load.needs_rewrite(_probe text, _from text, _to text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    filenode oid;
BEGIN
    EXECUTE format('CREATE UNLOGGED TABLE %s (value %s)', _probe, _from);
    filenode := pg_relation_filenode(_probe::regclass);
    EXECUTE format('ALTER TABLE %s ALTER value TYPE %s', _probe, _to);
    RETURN filenode <> pg_relation_filenode(_probe::regclass);
EXCEPTION WHEN datatype_mismatch THEN
    RETURN true;
END $$;
