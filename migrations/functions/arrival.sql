-- Schedules that are `on_arrival`, which start a run when the source has something new.
--
-- From time to time a worker peeks at the source, and returns a change marker, such as a hash of a folder's listing. If
-- that differs from the last one, which is in schedule.mark, the schedule becomes due. A webhook from the source can
-- make it due as well. The run is then started like that of any other schedule; see schedule.sql.
--
-- `NOT full_read` picks a collection's `schedule` rather than its `full_schedule`, which is never on_arrival.

-- Returns up to _limit collections whose source is due for a peek, each as from collection_brief(). No other
-- coordinator gets them for _ttl_ms. Paused collections are left out.
CREATE FUNCTION tidemark.arrival_claim(_limit integer, _ttl_ms integer) RETURNS SETOF jsonb
LANGUAGE sql AS $$
    UPDATE tidemark.schedule
    SET peek_at = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE NOT full_read
      AND collection = ANY (ARRAY(
          SELECT collection
          FROM tidemark.schedule s
          JOIN tidemark.collection c ON c.name = s.collection
          WHERE cron = 'on_arrival' AND NOT full_read AND peek_at <= now() AND c.paused_for IS NULL
          ORDER BY peek_at
          LIMIT _limit
          FOR UPDATE OF s SKIP LOCKED))
    RETURNING tidemark.collection_brief(collection)
$$;

-- Makes a collection's schedule due within _delay_ms. Any number of calls before its run starts lead to one run.
-- Returns true, or NULL if the collection's schedule is not on_arrival.
CREATE FUNCTION tidemark.arrival_announce(_collection text, _delay_ms integer) RETURNS boolean
LANGUAGE sql AS $$
    UPDATE tidemark.schedule
    SET due_at = least(due_at, clock_timestamp() + _delay_ms * interval '1 ms')
    WHERE collection = _collection AND cron = 'on_arrival' AND NOT full_read
    RETURNING true
$$;

-- Stores _mark, the change marker that a peek has returned, and sets the next peek for _wait_ms from now. If the marker
-- has changed, makes the schedule due and returns true. An empty marker never counts as a change.
CREATE FUNCTION tidemark.arrival_note(_collection text, _mark text, _wait_ms integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    has_changed boolean;
BEGIN
    SELECT _mark <> '' AND mark IS DISTINCT FROM _mark INTO has_changed
    FROM tidemark.schedule
    WHERE collection = _collection AND NOT full_read
    FOR UPDATE;

    UPDATE tidemark.schedule
    SET mark = _mark,
        peek_at = clock_timestamp() + _wait_ms * interval '1 ms'
    WHERE collection = _collection AND NOT full_read;

    PERFORM tidemark.arrival_announce(_collection, 0) WHERE has_changed;
    RETURN has_changed;
END $$;
