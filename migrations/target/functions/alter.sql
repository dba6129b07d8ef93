-- Functions for changing the columns of a table that others are reading.

-- Takes the lock that ALTER TABLE needs, and holds it until the transaction ends. If that has not succeeded after
-- _patience_ms, raises lock_not_available, and names the processes that are in the way.
--
-- While a session waits for this lock, every new reader of the table queues behind it. One long wait could thus stop
-- the user's application. So this waits for only a quarter of a second at a time, and lets readers through in between.
CREATE OR REPLACE FUNCTION tidemark_load.lock_table(_table regclass, _patience_ms bigint) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '30s' AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + _patience_ms * interval '1 ms';
BEGIN
    -- This weaker lock holds up no reader or writer. The longer wait for it is what makes autovacuum give way.
    EXECUTE format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', _table);

    -- The function's own SET clause puts the caller's lock_timeout back when it returns.
    PERFORM set_config('lock_timeout', '250ms', true);

    -- There is one try in any case, also if waiting for the weaker lock has used up the time.
    LOOP
        BEGIN
            EXECUTE format('LOCK %s IN ACCESS EXCLUSIVE MODE', _table);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            EXIT WHEN clock_timestamp() >= deadline;
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;

    RAISE 'its columns or its key must change, but it is in use by the transactions of the processes %',
          (SELECT string_agg(DISTINCT pid::text, ', ')
           FROM pg_locks
           WHERE relation = _table AND pid <> pg_backend_pid())
        USING ERRCODE = 'lock_not_available', HINT = 'End them, or run again when they have ended.';
END $$;

-- Whether changing a column from the type _from to the type _to makes PostgreSQL write the whole table anew. No catalog
-- says so, and the change is therefore tried on an empty table. That table is created under the quoted name _probe, and
-- is left for the caller to drop.
CREATE OR REPLACE FUNCTION tidemark_load.needs_rewrite(_probe text, _from text, _to text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    old_filenode oid;
BEGIN
    EXECUTE format('CREATE UNLOGGED TABLE %s (value %s)', _probe, _from);
    old_filenode := pg_relation_filenode(_probe::regclass);

    -- A table that is rewritten gets a new file.
    EXECUTE format('ALTER TABLE %s ALTER value TYPE %s', _probe, _to);
    RETURN old_filenode <> pg_relation_filenode(_probe::regclass);
EXCEPTION WHEN datatype_mismatch THEN
    -- The change needs a USING clause, which converts every value.
    RETURN true;
END $$;
