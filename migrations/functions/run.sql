-- The life of a run. A coordinator calls these functions in this order:
--
--   run_start, run_retry   the run is queued, under a new lease
--   run_adopt              a coordinator begins to drive it, or takes it over, with a new token
--   run_settle             it is running; or it has succeeded, if the target's receipt shows that it has landed
--   run_plan               its batches are stored, and are then read (see batch.sql)
--   run_merge              its next checkpoint is stored as pending, and a worker then publishes its rows
--   run_commit             it has succeeded, and the pending checkpoint is current
--   run_verify             in place of run_merge and run_commit, for a verification
--   run_end                it has failed, or has been cancelled
--
-- A run has "landed" when its rows are committed in the target. These columns of tidemark.run follow its progress:
--
--   base      the checkpoint that its plan starts from, or NULL for a complete read
--   load      the staging name of its plan, which the target's receipt has once the run has landed
--   pending   its next checkpoint. While this is set, the run may have landed, and only the receipt can tell
--   range     set for a run of --from and --to or a replay, which leaves the checkpoint alone
--   is_cut    it read only a part of what was new, and another run must go on from there
--
-- A function that takes a _token raises TM002 unless that is the newest token of the run's lease (see lease.sql).

-- Queues a new run, gives its lease to _holder for _ttl_ms, and returns its id. Raises TM001 if the collection is
-- running. _request may have:
--
--   id                 the caller's name for the request. If it is known, the earlier run is returned instead
--   full               true to ignore the checkpoint
--   from, to, column   the run's range
--   replay             true to load the collection's dead letters
--   verification       the first state of a run that only compares
--   allow_shrink       true to lift the guard against deleting most of a table
--   scheduled_for      the tick of the schedule that started the run
--   continuous         true if a continuous schedule is starting it; see continuous.sql
--   by_feed            true if a feed is starting its backfill
--   set_run            the run of the collection's table set that is starting it; see table_runs.sql
CREATE FUNCTION tidemark.run_start(_collection text, _holder text, _ttl_ms integer, _request jsonb) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    started_id bigint;
BEGIN
    PERFORM tidemark.table_set_lock(_collection);
    PERFORM tidemark.lease_lock(_collection);

    -- A caller that has lost the reply to its request may safely send it again.
    SELECT id INTO started_id FROM tidemark.run WHERE collection = _collection AND request_id = _request->>'id';
    IF FOUND THEN
        RETURN started_id;
    END IF;

    -- Only its feed may sync a backfill, but anyone may verify it or replay its dead letters.
    PERFORM tidemark.collection_refuse_backfill(_collection) WHERE NOT _request ?| '{by_feed,replay,verification}';
    PERFORM tidemark.lease_require_free(_collection);
    PERFORM tidemark.table_set_make_way(_collection) WHERE NOT _request ? 'set_run';

    -- The run gets its own reference to the collection's settings, so that a later change does not affect it.
    INSERT INTO tidemark.run (
        collection, request_id, scheduled_for, full_read, range, allow_shrink,
        source, target, sink, priority, identity, sealed_id,
        verification, set_run, is_continuous)
    SELECT name,
           _request->>'id',
           (_request->>'scheduled_for')::timestamptz,
           _request @> '{"full": true}',
           nullif(jsonb_strip_nulls(jsonb_build_object(
               'from', _request->'from', 'to', _request->'to', 'column', _request->'column',
               'replay', _request->'replay')), '{}'),
           _request @> '{"allow_shrink": true}',
           source, target, sink, priority, identity, sealed_id,
           _request->'verification', (_request->>'set_run')::bigint,
           -- A run that also stands for an ordinary follow-up run is an ordinary one.
           _request @> '{"continuous": true}'
               AND NOT EXISTS (SELECT FROM tidemark.summons s WHERE s.collection = _collection AND NOT s.is_continuous)
    FROM tidemark.collection
    WHERE name = _collection
    RETURNING id INTO started_id;

    PERFORM tidemark.lease_grant(_collection, started_id, _holder, _ttl_ms);

    -- A verification loads nothing, so it cannot stand for a follow-up run.
    PERFORM tidemark.summons_answer(started_id) WHERE NOT _request ? 'verification';

    PERFORM tidemark.history_trim(_collection);
    RETURN started_id;
END $$;

-- Locks the lease row of a run's collection, whoever holds the lease, and returns the run. Raises TM003 if there is no
-- such run.
CREATE FUNCTION tidemark.run_lock(_run bigint) RETURNS tidemark.run
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.table_set_lock(collection) FROM tidemark.run WHERE id = _run;
    PERFORM FROM tidemark.lease WHERE collection = (SELECT collection FROM tidemark.run WHERE id = _run) FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'there is no run %', _run USING ERRCODE = 'TM003', HINT = 'List them with tidemark runs.';
    END IF;

    -- The run is read only now, because it may have changed during the wait for the lock.
    RETURN (SELECT r FROM tidemark.run r WHERE id = _run);
END $$;

-- Queues a run again, with a lease for _holder, and returns its id. It keeps its plan and its finished batches. Raises
-- TM001 if the collection is running, and TM003 if the run cannot be retried.
CREATE FUNCTION tidemark.run_retry(_run bigint, _holder text, _ttl_ms integer, _allow_shrink boolean)
RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    this_run tidemark.run := tidemark.run_lock(_run);
    obstacle text;
BEGIN
    PERFORM tidemark.collection_refuse_backfill(this_run.collection),
            tidemark.lease_require_free(this_run.collection),
            tidemark.table_set_make_way(this_run.collection);

    obstacle := CASE
        WHEN this_run.state = 'succeeded'
            THEN 'it has succeeded'
        WHEN EXISTS (SELECT FROM tidemark.run WHERE collection = this_run.collection AND id > _run)
            THEN 'a later run has taken its place'
        WHEN this_run.identity <> (SELECT identity FROM tidemark.collection WHERE name = this_run.collection)
            THEN 'its collection has changed'
    END;
    IF obstacle IS NOT NULL THEN
        RAISE 'run % cannot be retried: %', _run, obstacle
            USING ERRCODE = 'TM003', HINT = format('Start a new one with: tidemark run %s', this_run.collection);
    END IF;

    UPDATE tidemark.run
    SET state = 'queued',
        finished_at = NULL,
        error = NULL,
        error_class = NULL,
        error_setting = NULL,
        cancel_requested = false,
        allow_shrink = allow_shrink OR _allow_shrink
    WHERE id = _run;

    -- Each unfinished batch gets all its retries again, and is due at once.
    UPDATE tidemark.batch SET failures = 0, not_before = DEFAULT WHERE run_id = _run AND state <> 'done';

    PERFORM tidemark.lease_grant(this_run.collection, _run, _holder, _ttl_ms);
    RETURN _run;
END $$;

-- Asks for a run to be stopped, and returns its id. Its holder learns of that from lease_renew(). Does nothing to a run
-- that has ended.
CREATE FUNCTION tidemark.run_cancel(_run bigint, _holder text, _ttl_ms integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    this_run tidemark.run := tidemark.run_lock(_run);
BEGIN
    IF this_run.finished_at IS NULL THEN
        UPDATE tidemark.run SET cancel_requested = true WHERE id = _run;

        -- If the lease has expired, nobody is there to stop the run, so the caller becomes its holder.
        PERFORM tidemark.lease_grant(collection, _run, _holder, _ttl_ms)
        FROM tidemark.lease
        WHERE run_id = _run AND expires_at <= clock_timestamp();
    END IF;
    RETURN _run;
END $$;

-- Hands a coordinator the runs that it is to begin driving, each under a new token, with all that it needs to know of
-- them. They are the runs whose leases it holds, and those whose leases have expired. The array _driving has the ids of
-- the runs that it is driving already, which are left out. The array _orphans limits which runs with an expired lease
-- it takes over. With NULL it takes any.
CREATE FUNCTION tidemark.run_adopt(_holder text, _ttl_ms integer, _driving jsonb, _orphans jsonb)
RETURNS SETOF jsonb
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease;
BEGIN
    FOR lease_row IN
        SELECT *
        FROM tidemark.lease
        WHERE (holder = _holder OR (expires_at <= clock_timestamp() AND coalesce(_orphans @> to_jsonb(run_id), true)))
          AND run_id NOT IN (SELECT value::bigint FROM jsonb_array_elements(_driving))
        ORDER BY run_id
        FOR UPDATE SKIP LOCKED
    LOOP
        lease_row.token := tidemark.lease_grant(lease_row.collection, lease_row.run_id, _holder, _ttl_ms);

        -- Attempts that are in flight have the old token and can no longer report, so their batches are read again.
        UPDATE tidemark.batch SET state = 'waiting' WHERE run_id = lease_row.run_id AND state = 'reading';

        RETURN QUERY
        SELECT jsonb_build_object(
            'run', r.id,
            'token', lease_row.token,
            'installation', i.id,
            'load', r.load,
            'identity', r.identity,
            -- The settings that the run started with replace the collection's present ones.
            'collection', tidemark.collection_describe(r.collection) || tidemark.sealed_describe(r.sealed_id),
            'source', tidemark.connection_describe(r.source),
            'source_version', (SELECT sealed_id FROM tidemark.connection WHERE name = r.source),
            'target', tidemark.connection_describe(r.target),
            'sink', tidemark.connection_describe(r.sink),
            'allow_shrink', r.allow_shrink,
            'range', r.range,
            'continuous', r.is_continuous,
            'cancel_requested', r.cancel_requested,
            'in_doubt', r.pending IS NOT NULL)
        FROM tidemark.run r, tidemark.installation i
        WHERE r.id = lease_row.run_id;
    END LOOP;
END $$;

-- Gives a run its final state, and does all that follows from it. Every way in which a run ends comes through here.
-- _error is {class, message, setting}, or NULL. A verification affects nothing but its own row. The caller has locked
-- the lease row, and sees to the lease.
CREATE FUNCTION tidemark.run_finish(_run bigint, _state text, _error jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    ended tidemark.run;
BEGIN
    -- The error begins with its setting, if it has one. concat() turns the NULL of a missing setting into ''.
    UPDATE tidemark.run
    SET state = _state,
        finished_at = clock_timestamp(),
        error = concat(_error->>'setting' || ' ') || (_error->>'message'),
        error_class = _error->>'class',
        error_setting = _error->>'setting'
    WHERE id = _run
    RETURNING * INTO ended;

    PERFORM tidemark.table_runs_stop(_run);
    IF ended.verification IS NOT NULL THEN
        RETURN;
    END IF;

    -- Refused credentials pause the collection's schedules, and a success ends that pause. An operator's pause stays.
    UPDATE tidemark.collection
    SET paused_for = CASE WHEN _state = 'failed' THEN 'credentials' END
    WHERE name = ended.collection
      AND ((_state = 'succeeded' AND paused_for = 'credentials') OR (_error->>'class' = 'auth' AND paused_for IS NULL));

    -- An on_arrival schedule tries again in a minute. What arrived is still unread, and no peek will tell of it again.
    PERFORM tidemark.arrival_announce(collection, 60000)
    FROM tidemark.schedule
    WHERE collection = ended.collection AND cron = 'on_arrival' AND _state <> 'succeeded';

    PERFORM tidemark.continuous_note_outcome(ended);

    PERFORM tidemark.awaited_note_failure(ended.collection) WHERE _state = 'failed' AND ended.range IS NULL;

    -- What a table has landed in a run of its own is announced with the next success of its set.
    UPDATE tidemark.collection table_set
    SET has_untold_rows = true
    FROM tidemark.collection member
    WHERE member.name = ended.collection AND ended.rows_written + ended.rows_deleted > 0
      AND table_set.first_name = member.family AND table_set.announces IS NOT NULL;

    PERFORM tidemark.history_tally(ended);
    PERFORM tidemark.alert_review(ended.collection) WHERE ended.set_run IS NULL;
    PERFORM tidemark.set_status_review_alerts(_run);
END $$;

-- Fails the unfinished runs of a collection, other than the run _except, which may be NULL. They have lost their lease,
-- so nobody will ever finish them. The caller has locked the lease row.
CREATE FUNCTION tidemark.run_abandon(_collection text, _except bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.run_finish(
        id, 'failed', '{"class": "transient", "message": "its coordinator stopped, and its lease expired"}')
    FROM tidemark.run
    WHERE collection = _collection AND finished_at IS NULL AND id IS DISTINCT FROM _except;
END $$;

-- Discards a run's plan and all that it has read, so that it must be planned again. The caller has locked the lease
-- row.
CREATE FUNCTION tidemark.run_forget_plan(_run bigint) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM tidemark.read_batch_result WHERE run_id = _run;

    -- The batches stay until the next plan replaces them, so that their attempts go on counting.
    UPDATE tidemark.batch SET state = 'waiting' WHERE run_id = _run;

    UPDATE tidemark.run SET base = NULL, load = NULL, plan = NULL, pending = NULL, rows_read = 0 WHERE id = _run;
$$;

-- Adds to a run's notices each string of the array _notices that it does not have yet. _notices may be NULL.
CREATE FUNCTION tidemark.run_add_notices(_run bigint, _notices jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.run
    SET notices = notices || ARRAY(
        SELECT notice FROM jsonb_array_elements_text(_notices) AS notice WHERE notice <> ALL (notices))
    WHERE id = _run AND jsonb_array_length(_notices) > 0;
END $$;

-- Returns the rows of tidemark.run_table for the _counts of a publish that was given _rows_read rows.
CREATE FUNCTION tidemark.run_list_counts(_run bigint, _rows_read bigint, _counts jsonb)
RETURNS SETOF tidemark.run_table
LANGUAGE sql IMMUTABLE AS $$
    -- `added` counts the further rows that a transformer made out of those that were read.
    SELECT _run, "table", _rows_read + added, written, unchanged, skipped, superseded, rejected, deleted
    FROM jsonb_to_recordset(_counts->'tables') AS table_counts (
        "table" text, added bigint, written bigint, unchanged bigint, skipped bigint, superseded bigint,
        rejected bigint, deleted bigint)
$$;

-- Sets a run's own counts, but for rows_read, to the sums over its tables.
CREATE FUNCTION tidemark.run_sum_counts(_run bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tidemark.run
    SET (rows_written, rows_unchanged, rows_skipped, rows_superseded, rows_rejected, rows_deleted) = (
        SELECT coalesce(sum(rows_written), 0), coalesce(sum(rows_unchanged), 0), coalesce(sum(rows_skipped), 0),
               coalesce(sum(rows_superseded), 0), coalesce(sum(rows_rejected), 0), coalesce(sum(rows_deleted), 0)
        FROM tidemark.run_table
        WHERE run_id = _run)
    WHERE id = _run;
END $$;

-- Records that a run's rows are in the target: makes its pending checkpoint current, stores its counts, and ends it as
-- succeeded. The caller has locked the lease row. _counts is what the publish wrote into the receipt:
--
--   tables    the counts of rows for each table
--   deletes   how the collection follows deletes, for tidemark.status
--   notices   for the user
--   again     true if a second complete read must confirm which rows are missing from the source
CREATE FUNCTION tidemark.run_land(_run bigint, _counts jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    this_run tidemark.run := (SELECT r FROM tidemark.run r WHERE id = _run);
    is_last boolean;
BEGIN
    IF this_run.pending IS NULL THEN
        RAISE 'run % has no pending checkpoint', _run;
    END IF;

    IF this_run.range IS NULL THEN
        -- A pending checkpoint of {} means that the collection keeps none. That of a table set is about no rows, and so
        -- need not be in step with a receipt.
        PERFORM tidemark.checkpoint_store(
            this_run.collection, nullif(this_run.pending, '{}'), _run,
            CASE WHEN NOT tidemark.table_set_exists(this_run.collection) THEN this_run.load END);

        UPDATE tidemark.collection
        SET deletes = found.deletes
        FROM coalesce(_counts->>'deletes', tidemark.table_set_deletes(this_run.collection)) AS found (deletes)
        WHERE name = this_run.collection AND collection.deletes IS DISTINCT FROM found.deletes;
    ELSE
        -- A range leaves the checkpoint's value alone. But the receipt now names this run, so the checkpoint must too.
        UPDATE tidemark.checkpoint SET load = this_run.load WHERE collection = this_run.collection;
    END IF;

    INSERT INTO tidemark.run_table SELECT * FROM tidemark.run_list_counts(_run, this_run.rows_read, _counts);
    PERFORM tidemark.run_sum_counts(_run);
    UPDATE tidemark.run
    SET base = NULL, plan = NULL, pending = NULL, rows_read = greatest(rows_read, rows_landed)
    WHERE id = _run;

    -- If another run is to go on from this one, the followers wait for that run.
    -- The run of a table that its set has started leaves both them and the announcement to the set's run.
    is_last := NOT this_run.is_cut AND NOT _counts @> '{"again": true}';
    PERFORM tidemark.summons_issue(r) FROM tidemark.run r WHERE id = _run AND is_last AND set_run IS NULL;
    PERFORM tidemark.alert_note_success(_run, is_last) WHERE this_run.set_run IS NULL;

    PERFORM tidemark.set_status_record(_run, '{}') WHERE this_run.tables_covered IS NOT NULL AND NOT this_run.is_cut;

    PERFORM tidemark.run_add_notices(_run, _counts->'notices');
    PERFORM tidemark.run_finish(_run, 'succeeded', NULL);
END $$;

-- Ends a run that has published, as run_land() does with _counts, and releases its lease.
--
-- Two kinds of run leave work undone, and pass the lease straight on to a new run, unless they were asked to stop. A
-- run that was cut is followed by one that reads on from its checkpoint. A run whose _counts have `again` is followed
-- by a complete read, which looks once more for the rows that seemed to be missing.
--
-- A continuous run passes the lease on too if its schedule is due again. Only then does this return true.
CREATE FUNCTION tidemark.run_commit(_run bigint, _token bigint, _counts jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease := tidemark.lease_require(_run, _token);
    this_run tidemark.run := (SELECT r FROM tidemark.run r WHERE id = _run);
    successor bigint;
BEGIN
    PERFORM tidemark.run_land(_run, _counts);
    PERFORM tidemark.lease_release(lease_row.collection);

    IF (this_run.is_cut OR _counts @> '{"again": true}') AND NOT this_run.cancel_requested
       AND this_run.set_run IS NULL
    THEN
        successor := tidemark.run_start(
            lease_row.collection, lease_row.holder, tidemark.lease_left_ms(lease_row),
            jsonb_build_object('allow_shrink', this_run.allow_shrink, 'full', NOT this_run.is_cut));
        UPDATE tidemark.run SET next_runs = ARRAY[successor] WHERE id = _run;
    ELSIF this_run.is_continuous AND NOT this_run.cancel_requested THEN
        RETURN tidemark.continuous_go_on(lease_row) IS NOT NULL;
    END IF;
    RETURN false;
END $$;

-- Brings Tidemark's own state into line with the target's, and says where a run goes on from. Every run begins with
-- this, and so does every retry and every takeover.
--
-- Publishing commits in the target, and run_commit() commits here, so a crash can fall between the two. The target's
-- receipt tells what happened. A worker has read it, after fencing off every older token, and passes it as _receipt:
--
--   load     the staging name of the last run that landed
--   counts   that run's counts, as run_land() takes them
--   intact   false if a table has since been dropped or emptied
--
-- Whichever run the receipt names has landed, and thanks to the fence no other can land any more. For example, run 7
-- publishes, and its coordinator dies before run_commit(). Whoever takes run 7 over finds its staging name in the
-- receipt, and commits it without reading anything. If nobody does, run 8 finds the name, records that run 7 has
-- landed, and goes on from run 7's checkpoint.
--
-- Returns {landed: true} if _run itself has landed. Otherwise returns {base, base_load, load, plan, after_expiry}, with
-- `verification` for a run that has one. base_load is the staging name that belongs to the checkpoint. The plan is NULL
-- if the run has none that still holds. With _replan, no plan holds. A full read has no base, and gets the checkpoint as
-- `bypassed` if the target is in step with it.
CREATE FUNCTION tidemark.run_settle(_run bigint, _token bigint, _receipt jsonb, _replan boolean)
RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    this_run tidemark.run;
    landed_id bigint;
    start_point tidemark.checkpoint; -- all NULL if the run is to read everything
    bypassed jsonb;
BEGIN
    PERFORM tidemark.lease_require(_run, _token);
    SELECT * INTO this_run FROM tidemark.run WHERE id = _run;

    -- Has a run landed that is not recorded as such?
    SELECT id INTO landed_id
    FROM tidemark.run
    WHERE collection = this_run.collection AND pending IS NOT NULL AND load = _receipt->>'load';
    IF landed_id = _run THEN
        PERFORM tidemark.run_commit(_run, _token, _receipt->'counts');
        RETURN '{"landed": true}';
    ELSIF landed_id IS NOT NULL THEN
        PERFORM tidemark.run_land(landed_id, _receipt->'counts');
    END IF;

    -- No other run has landed, or ever will.
    PERFORM tidemark.run_abandon(this_run.collection, _run);
    UPDATE tidemark.run SET pending = NULL WHERE collection = this_run.collection AND pending IS NOT NULL;

    -- The checkpoint can be trusted only if the receipt names the same run, and the tables are intact.
    SELECT * INTO start_point
    FROM tidemark.checkpoint
    WHERE collection = this_run.collection AND NOT this_run.full_read;
    IF start_point.load IS NOT NULL
       AND (start_point.load = _receipt->>'load' AND (_receipt->>'intact')::boolean) IS NOT TRUE
    THEN
        start_point := NULL;
        IF this_run.range IS NULL THEN
            PERFORM tidemark.run_add_notices(
                _run, '["The target is missing, empty or out of step with the checkpoint, so all rows were read."]');
        ELSE
            -- A range does not repair the target, and its rows and its receipt would hide the damage from the next run.
            -- So the checkpoint is removed, and the next run reads everything.
            PERFORM tidemark.checkpoint_store(this_run.collection, NULL, _run, NULL);
        END IF;
    END IF;

    SELECT value INTO bypassed
    FROM tidemark.checkpoint
    WHERE collection = this_run.collection AND this_run.full_read AND this_run.verification IS NULL
      AND (load IS NULL OR load = _receipt->>'load' AND (_receipt->>'intact')::boolean);

    -- A range has its own bounds, and does not start from the checkpoint.
    start_point.value := CASE WHEN this_run.range IS NULL THEN start_point.value END;

    -- A plan holds only for the checkpoint that it was made from.
    IF _replan OR this_run.base IS DISTINCT FROM start_point.value THEN
        PERFORM tidemark.run_forget_plan(_run);
    END IF;

    UPDATE tidemark.run
    SET state = 'running',
        started_at = coalesce(started_at, clock_timestamp()),
        base = start_point.value,
        planned_at = CASE WHEN plan IS NULL THEN clock_timestamp() ELSE planned_at END
    WHERE id = _run
    RETURNING * INTO this_run;

    RETURN jsonb_build_object('base', this_run.base,
                              'base_load', start_point.load,
                              'load', this_run.load,
                              'plan', this_run.plan,
                              'after_expiry', this_run.after_expiry)
           || CASE WHEN bypassed IS NULL THEN '{}' ELSE jsonb_build_object('bypassed', bypassed) END
           || CASE WHEN this_run.verification IS NULL THEN '{}'
                   ELSE jsonb_build_object('verification', this_run.verification) END;
END $$;

-- Stores a run's plan under the staging name _load, and makes a waiting batch of each spec in the array _batches. The
-- plan's member `closing` says how many batches at the end of the array must wait until all the others are done.
CREATE FUNCTION tidemark.run_plan(_run bigint, _token bigint, _load text, _plan jsonb, _batches jsonb)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.lease_require(_run, _token);

    PERFORM tidemark.run_add_notices(_run, _plan->'notices');
    UPDATE tidemark.run SET load = _load, plan = _plan, batches = jsonb_array_length(_batches) WHERE id = _run;

    -- The batches of an earlier plan are used again, so that their attempts go on counting. Any that are left over go.
    DELETE FROM tidemark.batch WHERE run_id = _run AND batch > jsonb_array_length(_batches);

    INSERT INTO tidemark.batch (run_id, batch, place, spec, is_closing)
    SELECT _run, n, ARRAY[n], spec, n > jsonb_array_length(_batches) - coalesce((_plan->'closing')::integer, 0)
    FROM jsonb_array_elements(_batches) WITH ORDINALITY AS planned (spec, n)
    ON CONFLICT (run_id, batch) DO UPDATE
    SET (place, spec, is_closing) = (excluded.place, excluded.spec, excluded.is_closing),
        state = 'waiting',
        not_before = DEFAULT;
END $$;

-- Stores _pending, the checkpoint that a coordinator has merged from a run's batches, which must all be done. It comes
-- just before the publish. From here on the run may land at any moment, and only the target's receipt can tell.
CREATE FUNCTION tidemark.run_merge(_run bigint, _token bigint, _pending jsonb, _notices jsonb, _is_cut boolean)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tidemark.lease_require(_run, _token);
    IF NOT tidemark.batch_all_done(_run) THEN
        RAISE 'run % has unfinished batches', _run;
    END IF;

    PERFORM tidemark.run_add_notices(_run, _notices);
    UPDATE tidemark.run SET pending = _pending, is_cut = _is_cut WHERE id = _run;
END $$;

-- Stores the outcome of one pass of a verification. If _outcome names another `pass`, the run loses its plan, so that
-- the next pass is planned. Otherwise the run has succeeded, whatever differences it found, and its lease is released.
CREATE FUNCTION tidemark.run_verify(_run bigint, _token bigint, _outcome jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    lease_row tidemark.lease := tidemark.lease_require(_run, _token);
BEGIN
    PERFORM tidemark.run_add_notices(_run, _outcome->'notices');

    -- The outcome replaces the verification's state, but for the `limit` that it was started with. The pass 'recent'
    -- reads only what has changed since the checkpoint, and every other pass reads everything.
    UPDATE tidemark.run
    SET verification = jsonb_build_object('limit', verification->'limit') || jsonb_strip_nulls(_outcome - 'notices'),
        full_read = NOT _outcome @> '{"pass": "recent"}',
        base = NULL,
        plan = NULL
    WHERE id = _run;

    IF _outcome ? 'pass' THEN
        PERFORM tidemark.run_forget_plan(_run);
    ELSE
        PERFORM tidemark.lease_release(lease_row.collection), tidemark.run_finish(_run, 'succeeded', NULL);
    END IF;
END $$;

-- Fails a run with _error, or with NULL cancels it, and releases its lease. Its plan and its finished batches stay, for
-- run_retry(). So does a pending checkpoint: if the run could not be settled, the next one learns whether it landed.
CREATE FUNCTION tidemark.run_end(_run bigint, _token bigint, _error jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);

    UPDATE tidemark.batch SET state = 'waiting' WHERE run_id = _run AND state = 'reading';

    -- If the run is a feed's, the backfill that it was waiting for is stopped too. run_backfill() gave it this id.
    UPDATE tidemark.run
    SET cancel_requested = true
    WHERE finished_at IS NULL AND request_id = (SELECT 'backfill ' || load FROM tidemark.run WHERE id = _run);

    -- The run may be ending before run_settle() has failed the runs that lost their lease to it.
    SELECT tidemark.run_abandon(collection, _run), tidemark.lease_release(collection)
    FROM tidemark.run
    WHERE id = _run;

    SELECT tidemark.run_finish(_run, CASE WHEN _error IS NULL THEN 'cancelled' ELSE 'failed' END, _error);
$$;

-- Returns a run's row, less the internal columns, and its progress. What it has for each table is left out.
CREATE FUNCTION tidemark.run_describe_briefly(_run tidemark.run) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT to_jsonb(_run) - '{id,identity,sealed_id,base,load,plan,pending,crowded_until,rows_landed}'::text[]
           || jsonb_build_object(
        'run', _run.id,

        'verification', _run.verification - 'tables',

        -- For a run of a set that is going table by table.
        'tables_done', (SELECT nullif(count(*), 0) FROM tidemark.run
                        WHERE set_run = _run.id AND state = 'succeeded' AND _run.finished_at IS NULL),

        -- Whether a follow-up run that it has requested has yet to start.
        'is_summoning', EXISTS (SELECT FROM tidemark.summons WHERE run_id = _run.id),

        -- The end of the pause that it is waiting for, at its source or at the connection that it writes back to.
        'throttled_until', (SELECT throttled_until
                            FROM tidemark.budget
                            WHERE connection IN (_run.source, _run.sink)
                              AND throttled_until > now()
                              AND _run.finished_at IS NULL
                            ORDER BY 1 DESC
                            LIMIT 1),

        'notices', _run.notices || CASE WHEN _run.pending IS NOT NULL AND _run.finished_at IS NOT NULL THEN
            ARRAY['The target could not be asked whether this run landed. The next run or retry finds out.'] END,

        'elapsed_ms', (extract(epoch FROM coalesce(_run.finished_at, now()) - _run.created_at) * 1000)::bigint,

        -- The batches of a run that succeeded may have been trimmed from the history, so they are not counted.
        'batches_done', CASE WHEN _run.state = 'succeeded' THEN _run.batches
                             ELSE count(*) FILTER (WHERE state = 'done') END,

        'batches_retrying', count(*) FILTER (WHERE state <> 'done' AND failures > 0))
    FROM tidemark.batch
    WHERE run_id = _run.id
$$;

-- Returns a run as RPC clients see it, with the counts and the findings for each table.
CREATE FUNCTION tidemark.run_describe(_run tidemark.run) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT tidemark.run_describe_briefly(_run) || jsonb_build_object(
        'verification', _run.verification,
        'tables', coalesce(jsonb_agg(to_jsonb(t) - 'run_id' ORDER BY target_table), '[]'))
    FROM tidemark.run_table t
    WHERE run_id = _run.id
$$;
