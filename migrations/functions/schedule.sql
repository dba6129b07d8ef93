-- Schedules. A collection may have two: its `schedule`, and its `full_schedule`, whose row has full_read set.
--
-- A tick is a moment at which a schedule asks for a run, and due_at has the next one. Coordinators work out when ticks
-- fall, in Unix seconds, and the database decides which of them acts on each:
--
--   1. schedule_due() gives every coordinator that asks the schedules whose tick has come.
--   2. Each coordinator works out the tick after that.
--   3. schedule_fire() moves due_at on to it and starts the run, but only for the first coordinator that calls.
--
-- A tick that cannot start its run stays due. So any number of missed ticks lead to one run.

-- Sets a collection's schedule, or with _full its full schedule. _schedule is {cron, zone}, or NULL for none, and _tick
-- is its first tick. A schedule that is unchanged keeps the tick that it had, and a new continuous one is due at once.
-- Raises TM003 for a backfill.
CREATE FUNCTION tidemark.schedule_set(_collection text, _full boolean, _schedule jsonb, _tick bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_lock(_collection);
    SELECT tidemark.collection_refuse_backfill(_collection) WHERE _schedule IS NOT NULL;

    DELETE FROM tidemark.schedule
    WHERE collection = _collection
      AND full_read = _full
      AND (cron, zone) IS DISTINCT FROM (_schedule->>'cron', _schedule->>'zone');

    -- If a row is still there, it has the same schedule, and stays as it is.
    INSERT INTO tidemark.schedule (collection, full_read, cron, zone, due_at)
    SELECT _collection, _full, _schedule->>'cron', _schedule->>'zone',
           CASE WHEN _schedule->>'cron' = 'continuous' THEN clock_timestamp() ELSE to_timestamp(_tick) END
    WHERE _schedule IS NOT NULL
    ON CONFLICT DO NOTHING;
$$;

-- Pauses a collection's schedules on an operator's word, or resumes them, whatever they were paused for.
CREATE FUNCTION tidemark.schedule_pause(_collection text, _paused boolean) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_lock(_collection);
    UPDATE tidemark.collection SET paused_for = CASE WHEN _paused THEN 'operator' END WHERE name = _collection;
$$;

-- Returns up to _limit schedules whose tick has come, and whose collection is neither paused nor running. Each is its
-- row as JSON, with the database's time as `now`, so that a coordinator's own clock does not matter.
CREATE FUNCTION tidemark.schedule_due(_limit integer) RETURNS SETOF jsonb
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT to_jsonb(s) || jsonb_build_object('now', floor(extract(epoch FROM now())))
    FROM tidemark.schedule s
    JOIN tidemark.collection c ON c.name = s.collection AND c.paused_for IS NULL AND c.backfill_of IS NULL
    JOIN tidemark.lease l ON l.collection = s.collection AND l.run_id IS NULL
    WHERE s.due_at <= now() AND (s.cron <> 'continuous' OR l.yields_until <= now())
    ORDER BY c.priority DESC, s.due_at, s.full_read DESC
    LIMIT _limit;
END $$;

-- Starts the run for _due, with a lease for _holder, and returns its id. _due is a result of schedule_due(), to which
-- the coordinator has added the following tick as `next`. Returns NULL if the collection, or a table of its set, is
-- now running, if it is paused, or if the schedule has moved on, as when another coordinator was first.
CREATE FUNCTION tidemark.schedule_fire(_due jsonb, _holder text, _ttl_ms integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    due tidemark.schedule := jsonb_populate_record(NULL::tidemark.schedule, _due);
BEGIN
    -- There is no need to wait for a lease row that is locked, because the tick stays due.
    PERFORM FROM tidemark.lease WHERE collection = due.collection AND run_id IS NULL FOR UPDATE SKIP LOCKED;
    IF NOT FOUND OR (SELECT paused_for IS NOT NULL FROM tidemark.collection WHERE name = due.collection) THEN
        RETURN NULL;
    END IF;

    -- This is a compare-and-swap: it finds the row only if that is still just as the caller saw it.
    UPDATE tidemark.schedule s
    SET due_at = to_timestamp((_due->'next')::bigint)
    WHERE (collection, full_read, cron, zone, due_at) = (due.collection, due.full_read, due.cron, due.zone, due.due_at);

    -- A tick that has already had its run comes round again if a clock is set back.
    IF NOT FOUND OR EXISTS (SELECT FROM tidemark.run
                            WHERE (collection, scheduled_for, full_read) = (due.collection, due.due_at, due.full_read))
    THEN
        RETURN NULL;
    END IF;

    RETURN tidemark.run_start(due.collection, _holder, _ttl_ms, jsonb_build_object(
        'full', due.full_read, 'scheduled_for', due.due_at, 'continuous', due.cron = 'continuous'));
EXCEPTION WHEN SQLSTATE 'TM001' THEN
    -- A table of the set is running by itself. Catching the error has put due_at back, so the tick stays due.
    RETURN NULL;
END $$;
