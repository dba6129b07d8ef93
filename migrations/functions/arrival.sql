-- Schedules that are `on_arrival` or `continuous`, which start a run when the source has something new.
--
-- From time to time a worker peeks at the source, and returns a change marker, such as a hash of a folder's listing. If
-- that differs from the last one, which is in schedule.mark, the schedule becomes due. A webhook from the source can
-- make it due as well. The run is then started like that of any other schedule; see schedule.sql.
--
-- `NOT full_read` picks a collection's `schedule` rather than its `full_schedule`, which is never of these kinds.

-- Returns up to _limit collections whose source is due for a peek, each as from collection_brief(), with:
--
--   mark         the last change marker
--   continuous   true for a schedule of that kind
--   base         the checkpoint
--   idle_ms      how long ago its last sync ended, or a very long time if it has had none
--
-- No other coordinator gets them for _ttl_ms, or a continuous one for _watch_ttl_ms. Collections that are paused or
-- running are left out, and so is a continuous one whose next run is due already.
CREATE FUNCTION tidemark.arrival_claim(_limit integer, _ttl_ms integer, _watch_ttl_ms integer) RETURNS SETOF jsonb
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    UPDATE tidemark.schedule claimed
    SET peek_at = clock_timestamp() + CASE cron WHEN 'continuous' THEN _watch_ttl_ms ELSE _ttl_ms END * interval '1 ms'
    WHERE NOT full_read
      AND collection = ANY (ARRAY(
          SELECT collection
          FROM tidemark.schedule s
          JOIN tidemark.collection c ON c.name = s.collection
          WHERE NOT full_read AND peek_at <= now() AND c.paused_for IS NULL
            AND (cron = 'on_arrival' OR (cron = 'continuous' AND due_at >= '9999-01-01'))
            AND (SELECT run_id IS NULL FROM tidemark.lease WHERE collection = s.collection)
          ORDER BY peek_at
          LIMIT _limit
          FOR UPDATE OF s SKIP LOCKED))
    RETURNING tidemark.collection_brief(collection) || jsonb_build_object(
        'mark', mark,
        'continuous', cron = 'continuous',
        'base', (SELECT value FROM tidemark.checkpoint WHERE collection = claimed.collection),
        'idle_ms', (1000 * extract(epoch FROM clock_timestamp() - coalesce(
            (SELECT finished_at FROM tidemark.run
             WHERE collection = claimed.collection AND verification IS NULL AND range IS NULL
             ORDER BY id DESC LIMIT 1),
            'epoch')))::bigint);
END $$;

-- Makes a collection's schedule due within _delay_ms. Any number of calls before its run starts lead to one run.
-- Returns true, or NULL if the collection's schedule is neither on_arrival nor continuous.
CREATE FUNCTION tidemark.arrival_announce(_collection text, _delay_ms integer) RETURNS boolean
LANGUAGE sql AS $$
    UPDATE tidemark.schedule
    SET due_at = least(due_at, clock_timestamp() + _delay_ms * interval '1 ms')
    WHERE collection = _collection AND cron IN ('on_arrival', 'continuous') AND NOT full_read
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

-- Stores that the source of a continuous collection had nothing new _age_ms ago. That brings its complete_to forward,
-- unless a run is due or under way, which may be for something that the peek could not know of.
CREATE FUNCTION tidemark.arrival_note_quiet(_collection text, _age_ms integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.schedule
    SET quiet_at = greatest(quiet_at, clock_timestamp() - _age_ms * interval '1 ms')
    WHERE collection = _collection AND cron = 'continuous' AND due_at >= '9999-01-01'
      AND (SELECT run_id IS NULL FROM tidemark.lease WHERE collection = _collection);
END $$;
