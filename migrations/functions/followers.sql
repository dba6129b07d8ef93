-- Follow-up runs, which start because a run of another collection has succeeded. A collection's followers are those
-- that its `then` names, which are in collection.followers.
--
-- A follower may be busy when its turn comes, and a coordinator may crash. So the request for a follow-up run is
-- stored, as a row of tidemark.summons, until a run of the follower starts:
--
--   summons_issue()    stores the requests, in the transaction in which a run succeeds
--   summons_fire()     starts a run of each follower that is free
--   summons_answer()   removes the requests, whoever started the run

-- Requests a follow-up run of each follower of _run, which has just succeeded. Paused followers are left out.
CREATE FUNCTION tidemark.summons_issue(_run tidemark.run) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO tidemark.summons
    SELECT follower.name, _run.id, (SELECT holder FROM tidemark.lease WHERE collection = _run.collection), false, false
    FROM tidemark.collection leader
    JOIN tidemark.collection follower ON follower.name = ANY (leader.followers)
    WHERE leader.name = _run.collection AND follower.paused_for IS NULL
    ON CONFLICT DO NOTHING
$$;

-- Lets _run, which has just started, stand for every follow-up run that has been requested of its collection. A run of
-- a range or a replay does not count. The requests are removed, and the runs that made them get _run in their
-- next_runs. If any of them asked for full_read or allow_shrink, _run gets that too.
CREATE FUNCTION tidemark.summons_answer(_run bigint) RETURNS void
LANGUAGE sql AS $$
    WITH answered AS (
        DELETE FROM tidemark.summons s
        USING tidemark.run r
        WHERE r.id = _run AND r.range IS NULL AND s.collection = r.collection
        RETURNING s.*
    ), linked AS (
        UPDATE tidemark.run SET next_runs = next_runs || _run WHERE id IN (SELECT run_id FROM answered)
    )
    UPDATE tidemark.run r
    SET full_read = r.full_read OR asked.full_read,
        allow_shrink = r.allow_shrink OR asked.allow_shrink
    FROM (SELECT bool_or(full_read) AS full_read, bool_or(allow_shrink) AS allow_shrink FROM answered) AS asked
    -- bool_or() is NULL if there was no request.
    WHERE id = _run AND asked.full_read IS NOT NULL
$$;

-- Starts the follow-up runs whose collections are free, with leases for _holder. With _any, as for a cluster's
-- coordinator, it starts those that anyone's runs have requested. Otherwise it starts only those of _holder's own runs,
-- and a collection whose lease has expired counts as free too, since there may be nobody to take its old run over.
CREATE FUNCTION tidemark.summons_fire(_holder text, _ttl_ms integer, _any boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    follower text;
BEGIN
    FOR follower IN
        SELECT collection
        FROM tidemark.lease
        WHERE collection IN (SELECT collection FROM tidemark.summons WHERE _any OR holder = _holder)
          AND (run_id IS NULL OR (NOT _any AND expires_at <= clock_timestamp()))
        ORDER BY collection
        FOR UPDATE SKIP LOCKED
    LOOP
        BEGIN
            PERFORM tidemark.run_start(follower, _holder, _ttl_ms, '{}');
        EXCEPTION WHEN SQLSTATE 'TM001' THEN
            -- Another coordinator is about to take the old run over. The request stays for a later call.
            NULL;
        END;
    END LOOP;
END $$;
