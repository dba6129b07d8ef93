-- Follow-up runs, which start because a run of another collection has succeeded. A collection's followers are those
-- that its `then` names, which are in collection.followers, and those whose `wait_for` names it.
--
-- A follower may be busy when its turn comes, and a coordinator may crash. So the request for a follow-up run is
-- stored, as a row of tidemark.summons, until a run of the follower starts:
--
--   summons_issue()    stores the requests, in the transaction in which a run succeeds
--   summons_fire()     starts a run of each follower that is free
--   summons_answer()   removes the requests, whoever started the run

-- Lets one transaction at a time weigh the outcome of a run against those of other collections. Two runs that end at
-- once would otherwise each miss the other. The lock lasts until the transaction ends.
CREATE FUNCTION tidemark.outcomes_lock() RETURNS void
LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock('tidemark.awaited_success'::regclass::oid::integer, 0)
$$;

-- Returns the collections that follow _collection, those that follow them, and so on.
CREATE FUNCTION tidemark.followers_list_all(_collection text) RETURNS text[]
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE reached (name, followers) AS (
        SELECT name, followers FROM tidemark.collection WHERE name = _collection
        UNION
        SELECT c.name, c.followers
        FROM reached JOIN tidemark.collection c ON c.name = ANY (reached.followers) OR reached.name = ANY (c.awaited)
    )
    SELECT ARRAY(SELECT name FROM reached WHERE name <> _collection)
$$;

-- Notes the success of _run for each collection that waits for it. Returns those that now have a success of every
-- collection in their `wait_for`, and begins their next round.
--
-- Suppose that `report` waits for a and b. Yesterday a succeeded and b failed. Today both are started, and b ends
-- first. If yesterday's a counted, `report` would run while a is loading, and be a day behind a from then on. So a
-- success from before _run began does not count while its collection is running again.
--
-- If b follows a, only their order matters: a success of b counts if it came after that of a.
CREATE FUNCTION tidemark.awaited_note_success(_run tidemark.run) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    waiter tidemark.collection;
BEGIN
    FOR waiter IN SELECT * FROM tidemark.collection WHERE _run.collection = ANY (awaited) ORDER BY name LOOP
        PERFORM tidemark.outcomes_lock();

        DELETE FROM tidemark.awaited_success
        WHERE collection = waiter.name AND awaited = ANY (tidemark.followers_list_all(_run.collection));

        DELETE FROM tidemark.awaited_success s
        WHERE s.collection = waiter.name
          AND s.succeeded_at < _run.created_at
          AND _run.collection <> ALL (tidemark.followers_list_all(s.awaited))
          AND EXISTS (SELECT FROM tidemark.lease l JOIN tidemark.run r ON r.id = l.run_id
                      WHERE l.collection = s.awaited
                        AND r.finished_at IS NULL AND r.range IS NULL AND r.verification IS NULL);

        INSERT INTO tidemark.awaited_success VALUES (waiter.name, _run.collection)
        ON CONFLICT (collection, awaited) DO UPDATE SET succeeded_at = excluded.succeeded_at;

        IF waiter.awaited <@ ARRAY(SELECT awaited FROM tidemark.awaited_success WHERE collection = waiter.name) THEN
            DELETE FROM tidemark.awaited_success WHERE collection = waiter.name;
            RETURN NEXT waiter.name;
        END IF;
    END LOOP;
END $$;

-- Takes back the earlier success of a collection whose run has just failed, so that those which wait for it go on
-- waiting until it works again.
CREATE FUNCTION tidemark.awaited_note_failure(_collection text) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.outcomes_lock() FROM tidemark.awaited_success WHERE awaited = _collection;

    DELETE FROM tidemark.awaited_success WHERE awaited = _collection;
$$;

-- Requests a follow-up run of each follower of _run, which has just succeeded. Paused followers are left out. A range
-- or a replay brings only some of the rows, so it ends nobody's wait. A continuous run that has changed no row leaves
-- those in its `then` alone.
CREATE FUNCTION tidemark.summons_issue(_run tidemark.run) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    due text[] := '{}';
BEGIN
    IF NOT _run.is_continuous OR _run.rows_written + _run.rows_deleted > 0 THEN
        due := (SELECT followers FROM tidemark.collection WHERE name = _run.collection);
    END IF;
    IF _run.range IS NULL THEN
        due := due || ARRAY(SELECT tidemark.awaited_note_success(_run));
    END IF;

    -- Thousands of continuous runs may end while a follower is busy, and the request of the last stands for them all.
    DELETE FROM tidemark.summons
    WHERE _run.is_continuous
      AND (collection, run_id) IN (SELECT collection, run_id FROM tidemark.summons
                                   WHERE collection = ANY (due) AND is_continuous
                                   FOR UPDATE SKIP LOCKED);

    -- A follower that also waits for a collection which is not continuous runs only as often as that one does.
    INSERT INTO tidemark.summons (collection, run_id, holder, is_continuous)
    SELECT name, _run.id, (SELECT holder FROM tidemark.lease WHERE collection = _run.collection),
           _run.is_continuous
               AND (_run.collection <> ALL (awaited)
                    OR awaited <@ (ARRAY(SELECT collection FROM tidemark.schedule WHERE cron = 'continuous')
                                   || _run.collection))
    FROM tidemark.collection
    WHERE name = ANY (due) AND paused_for IS NULL
    ON CONFLICT DO NOTHING;
END $$;

-- Lets _run, which has just started, stand for every follow-up run that has been requested of its collection. A run of
-- a range or a replay does not count. The requests are removed, and the runs that made them get _run in their
-- next_runs.
CREATE FUNCTION tidemark.summons_answer(_run bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH answered AS (
        DELETE FROM tidemark.summons s
        USING tidemark.run r
        WHERE r.id = _run AND r.range IS NULL AND s.collection = r.collection
        RETURNING s.run_id
    )
    UPDATE tidemark.run SET next_runs = next_runs || _run WHERE id IN (SELECT run_id FROM answered);
END $$;

-- Starts the follow-up runs whose collections are free, with leases for _holder. With _any, as for a cluster's
-- coordinator, it starts those that anyone's runs have requested. Otherwise it starts only those of _holder's own runs,
-- and a collection whose lease has expired counts as free too, since there may be nobody to take its old run over.
--
-- A follower that only continuous runs have asked for is continuous itself. It yields as they do, and rests for a
-- minute after a run that has not succeeded.
CREATE FUNCTION tidemark.summons_fire(_holder text, _ttl_ms integer, _any boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    follower text;
BEGIN
    FOR follower IN
        SELECT collection
        FROM tidemark.lease l
        WHERE collection IN (SELECT collection FROM tidemark.summons WHERE _any OR holder = _holder)
          AND (EXISTS (SELECT FROM tidemark.summons WHERE collection = l.collection AND NOT is_continuous)
               OR (yields_until <= now()
                   AND (SELECT state <> 'succeeded' AND finished_at > now() - interval '1 min'
                        FROM tidemark.run WHERE collection = l.collection ORDER BY id DESC LIMIT 1) IS NOT TRUE))
          AND (run_id IS NULL OR (NOT _any AND expires_at <= clock_timestamp()))
        ORDER BY collection
        FOR UPDATE SKIP LOCKED
    LOOP
        BEGIN
            PERFORM tidemark.run_start(follower, _holder, _ttl_ms, '{"continuous": true}');
        EXCEPTION WHEN SQLSTATE 'TM001' THEN
            -- Another coordinator is about to take the old run over. The request stays for a later call.
            NULL;
        END;
    END LOOP;
END $$;
