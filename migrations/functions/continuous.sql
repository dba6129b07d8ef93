-- Schedules that are `continuous`, whose next run starts as soon as there is something to read.
--
-- Such a schedule has no ticks. It becomes due in one of these ways:
--
--   a run has changed rows      more has probably come meanwhile, so run_commit() starts the next run at once
--   a peek has found something  after a run that changed nothing, a coordinator watches the source; see arrival.sql
--   a run has not succeeded     it is due after a second, and after twice as long each time, up to a minute
--   it has been set, or the collection's settings or checkpoint have changed
--
-- A busy collection has several runs a second, and its lease is hardly ever free. Three rules keep that bearable:
--
--   - A request that needs the lease has the collection *yield*, so that no run follows the present one.
--   - A run with nothing to tell is *routine*, and the history keeps only the latest of those; see history.sql.
--   - Followers and `on_success` hear only of the runs that have changed rows; see followers.sql and alert.sql.

-- Makes the continuous schedule of a collection, or of its table set, due now. Does nothing if there is none.
CREATE FUNCTION tidemark.continuous_wake(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.schedule
    SET due_at = least(due_at, clock_timestamp()), failures = 0
    WHERE cron = 'continuous'
      AND collection IN (SELECT _collection
                         UNION ALL
                         SELECT table_set.name
                         FROM tidemark.collection own
                         JOIN tidemark.collection table_set ON table_set.first_name = own.family
                         WHERE own.name = _collection);
END $$;

-- Whether a run that has just ended is routine. It is not if it has a notice that the run before did not have, or has
-- rejected rows, or is the first after a failure or a change of settings. Nor is the first run in each hour, which
-- stays as a sample.
CREATE FUNCTION tidemark.continuous_is_routine(_run tidemark.run) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    previous tidemark.run;
BEGIN
    IF NOT _run.is_continuous OR _run.state <> 'succeeded' OR _run.rows_rejected > 0 THEN
        RETURN false;
    END IF;

    SELECT * INTO previous
    FROM tidemark.run
    WHERE collection = _run.collection AND id < _run.id AND verification IS NULL
    ORDER BY id DESC
    LIMIT 1;

    RETURN FOUND
       AND previous.state = 'succeeded'
       AND previous.sealed_id = _run.sealed_id
       AND previous.notices @> _run.notices
       AND date_trunc('hour', previous.created_at) = date_trunc('hour', _run.created_at);
END $$;

-- Sets when a continuous schedule is next due, now that _run has ended, and marks the run if it is routine. The caller
-- has locked the lease row.
CREATE FUNCTION tidemark.continuous_note_outcome(_run tidemark.run) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    has_changed_rows boolean := _run.rows_written + _run.rows_deleted > 0;
    had_news boolean;
BEGIN
    IF tidemark.continuous_is_routine(_run) THEN
        UPDATE tidemark.run SET is_routine = true WHERE id = _run.id;
    END IF;

    IF _run.range IS NOT NULL OR _run.verification IS NOT NULL THEN
        RETURN;
    END IF;

    IF _run.state <> 'succeeded' THEN
        UPDATE tidemark.schedule
        SET due_at = clock_timestamp() + least(2 ^ least(failures, 6), 60) * interval '1 s',
            failures = failures + 1
        WHERE collection = _run.collection AND cron = 'continuous';
        RETURN;
    END IF;

    -- A collection that reads everything may write its rows in every run, as with now() in a projection, and would
    -- never come to rest. So it is with no checkpoint, or if the source's log has given the run no change.
    had_news := has_changed_rows AND EXISTS (SELECT FROM tidemark.checkpoint
                                             WHERE collection = _run.collection
                                               AND NOT value @> '{"log": {"quiet": true}}');
    UPDATE tidemark.schedule
    SET due_at = least(due_at, clock_timestamp()), failures = 0
    WHERE collection = _run.collection AND cron = 'continuous'
      AND (failures > 0 OR had_news);
END $$;

-- Starts the next run of a continuous schedule under _lease, which has just been released, and returns its id. Returns
-- NULL unless the schedule is due, and nothing else is waiting for the collection. The caller has locked the lease row.
CREATE FUNCTION tidemark.continuous_go_on(_lease tidemark.lease) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.schedule
    SET due_at = '9999-12-31 23:59:59+00'
    WHERE collection = _lease.collection AND cron = 'continuous' AND due_at <= clock_timestamp()
      AND _lease.yields_until <= clock_timestamp()
      AND (SELECT paused_for IS NULL FROM tidemark.collection WHERE name = _lease.collection)
      AND NOT EXISTS (SELECT FROM tidemark.schedule
                      WHERE collection = _lease.collection AND full_read AND due_at <= now());
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    RETURN tidemark.run_start(_lease.collection, _lease.holder, tidemark.lease_left_ms(_lease), '{"continuous": true}');
END $$;

-- Keeps continuous runs of the collections in the array _collections from starting for _ttl_ms. With 0, lets them.
CREATE FUNCTION tidemark.continuous_yield(_collections jsonb, _ttl_ms integer) RETURNS void
LANGUAGE sql AS $$
    -- The UPDATE alone would lock the rows in no particular order, and could deadlock.
    SELECT FROM tidemark.lease WHERE _collections ? collection ORDER BY collection FOR UPDATE;

    UPDATE tidemark.lease
    SET yields_until = clock_timestamp() + _ttl_ms * interval '1 ms'
    WHERE _collections ? collection;
$$;
