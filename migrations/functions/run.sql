-- The life of a run:
--
--   run_start, run_retry   queued, under a new lease
--   run_adopt              a coordinator begins, or takes over, with a new token
--   run_settle             running; or succeeded, if the receipt shows that it has landed
--   run_plan               the batches are stored (see batch.sql)
--   run_merge              the next checkpoint is pending
--   run_commit             succeeded
--   run_verify             in place of those two, for a verification
--   run_end                failed or cancelled

-- _request may have full, from, to, replay, verification, allow_shrink, scheduled_for, by_feed and id.
-- An id that is known gives its run again.
CREATE FUNCTION tidemark.run_start(_collection text, _holder text, _ttl_ms integer, _request jsonb) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    started bigint;
BEGIN
    PERFORM tidemark.lease_lock(_collection);
    SELECT id INTO started FROM tidemark.run WHERE collection = _collection AND request_id = _request->>'id';
    IF FOUND THEN
        RETURN started;
    END IF;
    PERFORM tidemark.collection_refuse_backfill(_collection) WHERE NOT _request ?| '{by_feed,replay,verification}';
    PERFORM tidemark.lease_require_free(_collection);
    INSERT INTO tidemark.run (
        collection, request_id, scheduled_for, full_read, range, allow_shrink, source, target, sink, priority,
        identity, sealed_id, verification)
    SELECT name, _request->>'id', (_request->>'scheduled_for')::timestamptz, _request @> '{"full": true}',
           nullif(jsonb_strip_nulls(jsonb_build_object(
               'from', _request->'from', 'to', _request->'to', 'replay', _request->'replay')), '{}'),
           _request @> '{"allow_shrink": true}', source, target, sink, priority, identity, sealed_id,
           _request->'verification'
    FROM tidemark.collection WHERE name = _collection
    RETURNING id INTO started;
    PERFORM tidemark.lease_grant(_collection, started, _holder, _ttl_ms);
    PERFORM tidemark.summons_answer(started) WHERE NOT _request ? 'verification';
    PERFORM tidemark.history_trim(_collection);
    RETURN started;
END $$;

-- Locks a run's lease row, whoever holds it, and returns the run.
CREATE FUNCTION tidemark.run_lock(_run bigint) RETURNS tidemark.run
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM tidemark.lease
    WHERE collection = (SELECT collection FROM tidemark.run WHERE id = _run) FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'there is no run %', _run USING ERRCODE = 'TM003', HINT = 'List them with tidemark runs.';
    END IF;
    RETURN (SELECT r FROM tidemark.run r WHERE id = _run);
END $$;

-- Queues a run again. It keeps its plan and its finished batches.
CREATE FUNCTION tidemark.run_retry(_run bigint, _holder text, _ttl_ms integer, _allow_shrink boolean)
RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    this tidemark.run := tidemark.run_lock(_run);
    obstacle text;
BEGIN
    PERFORM tidemark.collection_refuse_backfill(this.collection), tidemark.lease_require_free(this.collection);
    obstacle := CASE
        WHEN this.state = 'succeeded' THEN 'it has succeeded'
        WHEN EXISTS (SELECT FROM tidemark.run WHERE collection = this.collection AND id > _run)
            THEN 'a later run has taken its place'
        WHEN this.identity <> (SELECT identity FROM tidemark.collection WHERE name = this.collection)
            THEN 'its collection has changed'
    END;
    IF obstacle IS NOT NULL THEN
        RAISE 'run % cannot be retried: %', _run, obstacle
            USING ERRCODE = 'TM003', HINT = format('Start a new one with: tidemark run %s', this.collection);
    END IF;
    UPDATE tidemark.run
    SET state = 'queued', finished_at = NULL, error = NULL, error_class = NULL, error_setting = NULL,
        cancel_requested = false, allow_shrink = allow_shrink OR _allow_shrink
    WHERE id = _run;
    UPDATE tidemark.batch SET failures = 0, not_before = DEFAULT WHERE run_id = _run AND state <> 'done';
    PERFORM tidemark.lease_grant(this.collection, _run, _holder, _ttl_ms);
    RETURN _run;
END $$;

-- Asks the holder to stop a run. If the holder is gone, the caller becomes the holder.
CREATE FUNCTION tidemark.run_cancel(_run bigint, _holder text, _ttl_ms integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    this tidemark.run := tidemark.run_lock(_run);
BEGIN
    IF this.finished_at IS NULL THEN
        UPDATE tidemark.run SET cancel_requested = true WHERE id = _run;
        PERFORM tidemark.lease_grant(collection, _run, _holder, _ttl_ms)
        FROM tidemark.lease WHERE run_id = _run AND expires_at <= clock_timestamp();
    END IF;
    RETURN _run;
END $$;

-- Hands a coordinator, each under a new token, the runs that it holds but is not driving, and those
-- of _orphans, or with NULL any, whose lease has expired. Attempts in flight are void from here on.
CREATE FUNCTION tidemark.run_adopt(_holder text, _ttl_ms integer, _driving jsonb, _orphans jsonb)
RETURNS SETOF jsonb
LANGUAGE plpgsql AS $$
DECLARE
    held tidemark.lease;
BEGIN
    FOR held IN
        SELECT * FROM tidemark.lease
        WHERE (holder = _holder OR expires_at <= clock_timestamp() AND coalesce(_orphans @> to_jsonb(run_id), true))
          AND run_id NOT IN (SELECT value::bigint FROM jsonb_array_elements(_driving))
        ORDER BY run_id FOR UPDATE SKIP LOCKED
    LOOP
        held.token := tidemark.lease_grant(held.collection, held.run_id, _holder, _ttl_ms);
        UPDATE tidemark.batch SET state = 'waiting' WHERE run_id = held.run_id AND state = 'reading';
        RETURN QUERY
        SELECT jsonb_build_object(
            'run', r.id, 'token', held.token, 'installation', i.id, 'load', r.load,
            'identity', r.identity,
            'collection', tidemark.collection_describe(r.collection) || tidemark.sealed_describe(r.sealed_id),
            'source', tidemark.connection_describe(r.source),
            'target', tidemark.connection_describe(r.target),
            'sink', tidemark.connection_describe(r.sink),
            'allow_shrink', r.allow_shrink, 'range', r.range, 'cancel_requested', r.cancel_requested,
            'in_doubt', r.pending IS NOT NULL)
        FROM tidemark.run r, tidemark.installation i
        WHERE r.id = held.run_id;
    END LOOP;
END $$;

-- Every way in which a run ends comes through here. _error is {class, message, setting}, or NULL.
CREATE FUNCTION tidemark.run_finish(_run bigint, _state text, _error jsonb) RETURNS void
LANGUAGE sql AS $$
    UPDATE tidemark.run
    SET state = _state, finished_at = clock_timestamp(),
        error = concat(_error->>'setting' || ' ') || (_error->>'message'),
        error_class = _error->>'class', error_setting = _error->>'setting'
    WHERE id = _run;
    UPDATE tidemark.collection SET paused_for = CASE WHEN _state = 'failed' THEN 'credentials' END
    WHERE name = (SELECT collection FROM tidemark.run WHERE id = _run AND verification IS NULL)
      AND (_state = 'succeeded' AND paused_for = 'credentials' OR _error->>'class' = 'auth' AND paused_for IS NULL);
    -- What arrived is still there, and no look will tell of it again.
    SELECT tidemark.arrival_announce(collection, 60000) FROM tidemark.run
    WHERE id = _run AND _state <> 'succeeded' AND verification IS NULL;
    SELECT tidemark.history_tally(r), tidemark.alert_review(collection) FROM tidemark.run r
    WHERE id = _run AND verification IS NULL;
$$;

-- Fails the unfinished runs of a collection, other than _except. Their lease has gone to another.
CREATE FUNCTION tidemark.run_abandon(_collection text, _except bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.run_finish(
        id, 'failed', '{"class": "transient", "message": "its coordinator stopped, and its lease expired"}')
    FROM tidemark.run WHERE collection = _collection AND finished_at IS NULL AND id IS DISTINCT FROM _except
$$;

-- The batches stay until the next plan replaces them, so that attempts go on counting.
CREATE FUNCTION tidemark.run_forget_plan(_run bigint) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM tidemark.read_batch_result WHERE run_id = _run;
    UPDATE tidemark.batch SET state = 'waiting' WHERE run_id = _run;
    UPDATE tidemark.run SET base = NULL, load = NULL, plan = NULL, pending = NULL, rows_read = 0 WHERE id = _run;
$$;

CREATE FUNCTION tidemark.run_add_notices(_run bigint, _notices jsonb) RETURNS void
LANGUAGE sql AS $$
    UPDATE tidemark.run
    SET notices = notices || ARRAY(SELECT n FROM jsonb_array_elements_text(_notices) n WHERE n <> ALL (notices))
    WHERE id = _run AND jsonb_array_length(_notices) > 0
$$;

-- Records that a run's rows are in the target. The caller has locked the lease row.
CREATE FUNCTION tidemark.run_land(_run bigint, _counts jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    this tidemark.run := (SELECT r FROM tidemark.run r WHERE id = _run);
BEGIN
    IF this.pending IS NULL THEN
        RAISE 'run % has no pending checkpoint', _run;
    END IF;
    IF this.range IS NULL THEN
        PERFORM tidemark.checkpoint_store(this.collection, nullif(this.pending, '{}'), _run, this.load);
        UPDATE tidemark.collection SET deletes = _counts->>'deletes'
        WHERE name = this.collection AND deletes IS DISTINCT FROM _counts->>'deletes';
    ELSE
        UPDATE tidemark.checkpoint SET load = this.load WHERE collection = this.collection;
    END IF;
    INSERT INTO tidemark.run_table
    SELECT _run, "table", this.rows_read + added, written, unchanged, skipped, superseded, rejected, deleted
    FROM jsonb_to_recordset(_counts->'tables') AS c (
        "table" text, added bigint, written bigint, unchanged bigint, skipped bigint, superseded bigint,
        rejected bigint, deleted bigint);
    UPDATE tidemark.run
    SET base = NULL, plan = NULL, pending = NULL,
        (rows_written, rows_unchanged, rows_skipped, rows_superseded, rows_rejected, rows_deleted) = (
            SELECT coalesce(sum(rows_written), 0), coalesce(sum(rows_unchanged), 0), coalesce(sum(rows_skipped), 0),
                   coalesce(sum(rows_superseded), 0), coalesce(sum(rows_rejected), 0), coalesce(sum(rows_deleted), 0)
            FROM tidemark.run_table WHERE run_id = _run)
    WHERE id = _run;
    PERFORM tidemark.summons_issue(this) WHERE NOT this.is_cut AND NOT _counts @> '{"again": true}';
    PERFORM tidemark.run_add_notices(_run, _counts->'notices');
    PERFORM tidemark.run_finish(_run, 'succeeded', NULL);
END $$;

-- A run that was cut, or whose absent rows are to be looked for again, passes its lease straight on to the next.
CREATE FUNCTION tidemark.run_commit(_run bigint, _token bigint, _counts jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    held tidemark.lease := tidemark.lease_require(_run, _token);
    this tidemark.run := (SELECT r FROM tidemark.run r WHERE id = _run);
    successor bigint;
BEGIN
    PERFORM tidemark.run_land(_run, _counts);
    PERFORM tidemark.lease_release(held.collection);
    IF (this.is_cut OR _counts @> '{"again": true}') AND NOT this.cancel_requested THEN
        successor := tidemark.run_start(held.collection, held.holder, tidemark.lease_left_ms(held),
                                        jsonb_build_object('allow_shrink', this.allow_shrink, 'full', NOT this.is_cut));
        UPDATE tidemark.run SET next_runs = ARRAY[successor] WHERE id = _run;
    END IF;
END $$;

-- Squares our state with the target's receipt, {load, counts, intact}, which a worker has read
-- after fencing off every older token. Whichever run the receipt names has landed; no other can.
--
-- Returns {landed: true}, or else what the run goes on from: {base, base_load, load, plan, after_expiry}, where
-- the plan is NULL if there is none that still holds.
CREATE FUNCTION tidemark.run_settle(_run bigint, _token bigint, _receipt jsonb, _replan boolean)
RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    this tidemark.run;
    landed bigint;
    point tidemark.checkpoint;
BEGIN
    PERFORM tidemark.lease_require(_run, _token);
    SELECT * INTO this FROM tidemark.run WHERE id = _run;

    SELECT id INTO landed FROM tidemark.run
    WHERE collection = this.collection AND pending IS NOT NULL AND load = _receipt->>'load';
    IF landed = _run THEN
        PERFORM tidemark.run_commit(_run, _token, _receipt->'counts');
        RETURN '{"landed": true}';
    ELSIF landed IS NOT NULL THEN
        PERFORM tidemark.run_land(landed, _receipt->'counts');
    END IF;
    PERFORM tidemark.run_abandon(this.collection, _run);
    UPDATE tidemark.run SET pending = NULL WHERE collection = this.collection AND pending IS NOT NULL;

    SELECT * INTO point FROM tidemark.checkpoint WHERE collection = this.collection AND NOT this.full_read;
    IF point.load IS NOT NULL
       AND (point.load = _receipt->>'load' AND (_receipt->>'intact')::boolean) IS NOT TRUE THEN
        point := NULL;
        IF this.range IS NULL THEN
            PERFORM tidemark.run_add_notices(
                _run, '["The target is missing, empty or out of step with the checkpoint, so all rows were read."]');
        ELSE -- its own rows would hide that from the next run
            PERFORM tidemark.checkpoint_store(this.collection, NULL, _run, NULL);
        END IF;
    END IF;
    point.value := CASE WHEN this.range IS NULL THEN point.value END;
    IF _replan OR this.base IS DISTINCT FROM point.value THEN
        PERFORM tidemark.run_forget_plan(_run);
    END IF;

    UPDATE tidemark.run
    SET state = 'running', started_at = coalesce(started_at, clock_timestamp()), base = point.value,
        planned_at = CASE WHEN plan IS NULL THEN clock_timestamp() ELSE planned_at END
    WHERE id = _run
    RETURNING * INTO this;
    RETURN jsonb_build_object('base', this.base, 'base_load', point.load, 'load', this.load, 'plan', this.plan,
                              'after_expiry', this.after_expiry)
           || CASE WHEN this.verification IS NULL THEN '{}' ELSE jsonb_build_object('verification', this.verification) END;
END $$;

CREATE FUNCTION tidemark.run_plan(_run bigint, _token bigint, _load text, _plan jsonb, _batches jsonb)
RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);
    SELECT tidemark.run_add_notices(_run, _plan->'notices');
    UPDATE tidemark.run SET load = _load, plan = _plan, batches = jsonb_array_length(_batches) WHERE id = _run;
    DELETE FROM tidemark.batch WHERE run_id = _run AND batch > jsonb_array_length(_batches);
    INSERT INTO tidemark.batch (run_id, batch, place, spec, is_closing)
    SELECT _run, n, ARRAY[n], spec, n > jsonb_array_length(_batches) - coalesce((_plan->'closing')::integer, 0)
    FROM jsonb_array_elements(_batches) WITH ORDINALITY AS b (spec, n)
    ON CONFLICT (run_id, batch) DO UPDATE
    SET (place, spec, is_closing) = (excluded.place, excluded.spec, excluded.is_closing),
        state = 'waiting', not_before = DEFAULT;
$$;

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

-- Stores the outcome of a verification's pass. One that names another `pass` goes on to plan it.
CREATE FUNCTION tidemark.run_verify(_run bigint, _token bigint, _outcome jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    held tidemark.lease := tidemark.lease_require(_run, _token);
BEGIN
    PERFORM tidemark.run_add_notices(_run, _outcome->'notices');
    UPDATE tidemark.run
    SET verification = jsonb_build_object('limit', verification->'limit') || jsonb_strip_nulls(_outcome - 'notices'),
        full_read = NOT _outcome @> '{"pass": "recent"}', base = NULL, plan = NULL
    WHERE id = _run;
    IF _outcome ? 'pass' THEN
        PERFORM tidemark.run_forget_plan(_run);
    ELSE
        PERFORM tidemark.lease_release(held.collection), tidemark.run_finish(_run, 'succeeded', NULL);
    END IF;
END $$;

-- Fails a run with _error, or with NULL cancels it. A pending checkpoint stays:
-- if the run could not be settled, the next one learns whether it landed.
CREATE FUNCTION tidemark.run_end(_run bigint, _token bigint, _error jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT tidemark.lease_require(_run, _token);
    UPDATE tidemark.batch SET state = 'waiting' WHERE run_id = _run AND state = 'reading';
    UPDATE tidemark.run SET cancel_requested = true
    WHERE finished_at IS NULL AND request_id = (SELECT 'backfill ' || load FROM tidemark.run WHERE id = _run);
    SELECT tidemark.run_abandon(collection, _run), tidemark.lease_release(collection)
    FROM tidemark.run WHERE id = _run;
    SELECT tidemark.run_finish(_run, CASE WHEN _error IS NULL THEN 'cancelled' ELSE 'failed' END, _error);
$$;

-- A run as RPC clients see it.
CREATE FUNCTION tidemark.run_describe(_run tidemark.run) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT to_jsonb(_run) - '{id,identity,sealed_id,base,load,plan,pending,crowded_until}'::text[]
           || jsonb_build_object(
        'run', _run.id,
        'tables', (SELECT coalesce(jsonb_agg(to_jsonb(t) - 'run_id' ORDER BY target_table), '[]')
                   FROM tidemark.run_table t WHERE run_id = _run.id),
        'is_summoning', EXISTS (SELECT FROM tidemark.summons WHERE run_id = _run.id),
        'throttled_until', (SELECT throttled_until FROM tidemark.budget
                            WHERE connection IN (_run.source, _run.sink) AND throttled_until > now()
                              AND _run.finished_at IS NULL ORDER BY 1 DESC LIMIT 1),
        'notices', _run.notices || CASE WHEN _run.pending IS NOT NULL AND _run.finished_at IS NOT NULL THEN
            ARRAY['The target could not be asked whether this run landed. The next run or retry finds out.'] END,
        'elapsed_ms', (extract(epoch FROM coalesce(_run.finished_at, now()) - _run.created_at) * 1000)::bigint,
        'batches_done', CASE WHEN _run.state = 'succeeded' THEN _run.batches
                             ELSE count(*) FILTER (WHERE state = 'done') END,
        'batches_retrying', count(*) FILTER (WHERE state <> 'done' AND failures > 0))
    FROM tidemark.batch WHERE run_id = _run.id
$$;
