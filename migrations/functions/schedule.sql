-- Schedules. A coordinator works out when the next tick is, in Unix seconds; the database decides who acts on it.

-- _schedule is {cron, zone}, or NULL for none. One that is as it was keeps its place.
CREATE FUNCTION tidemark.schedule_set(_collection text, _full boolean, _schedule jsonb, _tick bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_lock(_collection);
    SELECT tidemark.collection_refuse_backfill(_collection) WHERE _schedule IS NOT NULL;
    DELETE FROM tidemark.schedule
    WHERE collection = _collection AND full_read = _full
      AND (cron, zone) IS DISTINCT FROM (_schedule->>'cron', _schedule->>'zone');
    INSERT INTO tidemark.schedule (collection, full_read, cron, zone, due_at)
    SELECT _collection, _full, _schedule->>'cron', _schedule->>'zone', to_timestamp(_tick) WHERE _schedule IS NOT NULL
    ON CONFLICT DO NOTHING;
$$;

CREATE FUNCTION tidemark.schedule_pause(_collection text, _paused boolean) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_lock(_collection);
    UPDATE tidemark.collection SET paused_for = CASE WHEN _paused THEN 'operator' END WHERE name = _collection;
$$;

-- The schedules whose tick has come and whose collection is free, each with the time `now`.
CREATE FUNCTION tidemark.schedule_due(_limit integer) RETURNS SETOF jsonb
LANGUAGE sql AS $$
    SELECT to_jsonb(s) || jsonb_build_object('now', floor(extract(epoch FROM now())))
    FROM tidemark.schedule s
    JOIN tidemark.collection c ON c.name = s.collection AND c.paused_for IS NULL AND c.backfill_of IS NULL
    JOIN tidemark.lease l ON l.collection = s.collection AND l.run_id IS NULL
    WHERE s.due_at <= now()
    ORDER BY c.priority DESC, s.due_at, s.full_read DESC
    LIMIT _limit
$$;

-- Starts the run for a row of schedule_due(), to which `next` has been added. Returns NULL if the
-- schedule has moved on since, as when another coordinator was first, or the collection is no longer free.
CREATE FUNCTION tidemark.schedule_fire(_due jsonb, _holder text, _ttl_ms integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    due tidemark.schedule := jsonb_populate_record(NULL::tidemark.schedule, _due);
BEGIN
    PERFORM FROM tidemark.lease WHERE collection = due.collection AND run_id IS NULL FOR UPDATE SKIP LOCKED;
    IF NOT FOUND OR (SELECT paused_for IS NOT NULL FROM tidemark.collection WHERE name = due.collection) THEN
        RETURN NULL;
    END IF;
    UPDATE tidemark.schedule s SET due_at = to_timestamp((_due->'next')::bigint)
    WHERE (collection, full_read, cron, zone, due_at) = (due.collection, due.full_read, due.cron, due.zone, due.due_at);
    -- A tick comes round again if a clock is set back.
    IF NOT FOUND OR EXISTS (SELECT FROM tidemark.run
                            WHERE (collection, scheduled_for, full_read) = (due.collection, due.due_at, due.full_read))
    THEN
        RETURN NULL;
    END IF;
    RETURN tidemark.run_start(due.collection, _holder, _ttl_ms,
                              jsonb_build_object('full', due.full_read, 'scheduled_for', due.due_at));
END $$;
