-- Runs that must wait for another run, and runs whose position the source has forgotten.
--
-- Two kinds of collection depend on another. One may have a parent collection, whose rows say what it is to read.
-- And a feed of events may have a backfill: a collection that reads the present state in full, on the feed's behalf.

-- Whether a run may be planned now. It must wait while its source has no budget. It must also wait while _parent, which
-- is a collection's name or NULL, has a run that was created before it or up to a second after it. Two runs that are
-- started together thus go parent first. A parent's run whose lease expired over a minute ago is not waited for.
CREATE FUNCTION tidemark.run_may_plan(_run bigint, _parent text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT tidemark.budget_is_open(source)
           AND NOT EXISTS (
               SELECT
               FROM tidemark.run parent_run
               JOIN tidemark.lease l ON l.run_id = parent_run.id
               WHERE l.collection = _parent
                 AND l.expires_at > clock_timestamp() - interval '1 min'
                 AND parent_run.created_at < this_run.created_at + interval '1 s')
        FROM tidemark.run this_run
        WHERE id = _run);
END $$;

-- Raises TM003 if a collection is the backfill of a feed. Only that feed may run it, because its rows must not land
-- after newer events.
CREATE FUNCTION tidemark.collection_refuse_backfill(_collection text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    feed text := (SELECT backfill_of FROM tidemark.collection WHERE name = _collection);
BEGIN
    IF feed IS NOT NULL THEN
        RAISE '"%" is a backfill, which only its feed may run', _collection
            USING ERRCODE = 'TM003', HINT = format('Run it with: tidemark run --full %s', feed);
    END IF;
END $$;

-- Starts a complete read of the backfill _collection for the feed's run _run, and returns it as {run, state, error}.
-- The feed's run calls this again and again to see how far the backfill is, and gets the same run each time. Returns
-- NULL while _collection is busy with another run.
CREATE FUNCTION tidemark.run_backfill(_run bigint, _token bigint, _collection text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    feed_lease tidemark.lease;
    backfill_id bigint;
    backfill tidemark.run;
BEGIN
    -- Both lease rows are locked at once and in order of name, which rules out a deadlock.
    PERFORM FROM tidemark.lease WHERE run_id = _run OR collection = _collection ORDER BY collection FOR UPDATE;
    feed_lease := tidemark.lease_require(_run, _token);

    -- The request's id has the staging name of the feed's plan in it, so each plan starts exactly one backfill.
    SELECT tidemark.run_start(_collection, feed_lease.holder, tidemark.lease_left_ms(feed_lease),
                              jsonb_build_object('id', 'backfill ' || load,
                                                 'full', true,
                                                 'allow_shrink', allow_shrink,
                                                 'by_feed', true))
    INTO backfill_id
    FROM tidemark.run
    WHERE id = _run;

    -- After a failure the feed's run loses its plan, so that retrying it starts another backfill.
    SELECT * INTO backfill FROM tidemark.run WHERE id = backfill_id;
    IF backfill.state IN ('failed', 'cancelled') THEN
        PERFORM tidemark.run_forget_plan(_run);
    END IF;

    RETURN jsonb_build_object('run', backfill_id, 'state', backfill.state, 'error', backfill.error);
EXCEPTION WHEN SQLSTATE 'TM001' THEN
    -- Another run holds the lease of _collection.
    RETURN NULL;
END $$;

-- Turns a run into a complete read, because the source no longer knows the checkpoint's position. That takes effect
-- with the run's next run_settle().
CREATE FUNCTION tidemark.run_expire(_run bigint, _token bigint, _notice text) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);
    UPDATE tidemark.run SET full_read = true, after_expiry = true WHERE id = _run;
    SELECT tidemark.run_add_notices(_run, jsonb_build_array(_notice));
$$;
